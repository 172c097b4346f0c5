// What TCP probes say before the tests, and in a job that has stopped.
#include "synthetic_states.h"

#include <errno.h>

enum { NODES = 6, PROBES = 2 * NODES, EVERY_NODE = -2 };
static const struct addresses TCP = {.carry_data = true, .need_any_port = true},
                              PORT_RANGE = {.carry_data = true}, RDMA = {0};

// Each node of a ring probes both its neighbours.
struct ring {
    struct scene scene;
    struct tcp_probe probes[PROBES];
};

static struct ring healthy_ring(void)
{
    struct ring ring = {stuck_scene((struct cluster_shape){NODES, 1}, 0)};
    for (int i = 0; i < PROBES; i++) {
        int from = i / 2, to = (from + (i % 2 ? 1 : NODES - 1)) % NODES;
        ring.probes[i] = (struct tcp_probe){{from, to},
                                            {0x0a000001 + from, 0x0a000001 + to},
                                            {from == 2 ? 1500 : 9000, to == 2 ? 1500 : 9000},
                                            .reach = REACH_RANK,
                                            .error = ECONNREFUSED,
                                            .lost_bytes = 2048};
    }
    return ring;
}

static void spoil(struct ring *ring, int from, int to, enum reach reach)
{
    for (struct tcp_probe *probe = ring->probes; probe < ring->probes + PROBES; probe++)
        if ((from == EVERY_NODE || probe->ranks[0] == from) &&
            (to == EVERY_NODE || probe->ranks[1] == to))
            probe->reach = reach;
}

static void spoil_both_ways(struct ring *ring, int one, int other, enum reach reach)
{
    spoil(ring, one, other, reach);
    spoil(ring, other, one, reach);
}

// `named` lists the ranks, as "1-2".
static void assert_finding(struct ring *ring, enum finding_id id, enum severity severity,
                           const char *named, const char *words)
{
    const struct record *record = &ring->scene.record;
    assert_int_equal(record->finding_count, 1);
    const struct finding *finding = record->findings;
    struct text ranks = {0};
    text_add_ranges(&ranks, finding->ranks, finding->rank_count);
    assert_string_equal(finding_names[finding->id], finding_names[id]);
    assert_int_equal(finding->severity, severity);
    assert_string_equal(text_chars(&ranks), named);
    assert_mentions(finding->message, words);
    text_free(&ranks);
    free_scene(&ring->scene);
}

static bool can_run(struct ring *ring, const struct addresses *addresses)
{
    return judge_reach(&ring->scene.record, ring->probes, PROBES, addresses);
}

static void test_a_small_mtu_fails_only_a_library_that_uses_tcp(void **state)
{
    (void)state;
    for (int is_tcp = 0; is_tcp < 2; is_tcp++) {
        struct ring ring = healthy_ring();
        spoil_both_ways(&ring, 2, EVERY_NODE, REACH_SMALL_ONLY);
        assert_int_equal(can_run(&ring, is_tcp ? &PORT_RANGE : &RDMA), !is_tcp);
        assert_mentions(ring.scene.record.findings->message, "1 KiB gets from rank 1");
        assert_finding(&ring, FINDING_MTU, is_tcp ? SEVERITY_FAIL : SEVERITY_WARN, "2",
                       "2 KiB never arrives. The sender's MTU is 9000, and the receiver's is 1500");
    }
}

static void test_an_mtu_that_no_node_explains_names_none(void **state)
{
    (void)state;
    for (int is_everywhere = 0; is_everywhere < 2; is_everywhere++) {
        struct ring ring = healthy_ring();
        spoil_both_ways(&ring, 1, 2, REACH_SMALL_ONLY);
        spoil_both_ways(&ring, is_everywhere ? EVERY_NODE : 3, is_everywhere ? EVERY_NODE : 4,
                        REACH_SMALL_ONLY);
        assert_false(can_run(&ring, &TCP));
        assert_finding(&ring, FINDING_MTU, SEVERITY_FAIL, "", "none is named");
    }
}

static void test_a_firewall_fails_only_a_library_that_needs_any_port(void **state)
{
    (void)state;
    const struct addresses *const USES[] = {&TCP, &PORT_RANGE, &RDMA};
    for (int i = 0; i < 6; i++) {
        struct ring ring = healthy_ring();
        spoil(&ring, EVERY_NODE, 3, i % 2 ? REACH_NOTHING : REACH_REJECTION);
        assert_int_equal(can_run(&ring, USES[i / 2]), i / 2 > 0);
        assert_mentions(ring.scene.record.findings->message, "at 10.0.0.4, port");
        assert_finding(&ring, FINDING_INTERFACE, i / 2 ? SEVERITY_WARN : SEVERITY_FAIL, "3",
                       i % 2 ? "drops" : "Connection refused");
    }
}

static void test_what_a_healthy_cluster_shows_is_no_finding(void **state)
{
    (void)state;
    const struct {
        int from, to;
        enum reach reach;
        int notes;
    } CASES[] = {
        {EVERY_NODE, EVERY_NODE, REACH_REJECTION, 1},
        {EVERY_NODE, EVERY_NODE, REACH_NOTHING, 1},
        {EVERY_NODE, EVERY_NODE, REACH_NOT_TRIED, 0},
        {EVERY_NODE, 1, REACH_KERNEL, 0},
        {0, 1, REACH_NOTHING, 0},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct ring ring = healthy_ring();
        spoil(&ring, CASES[i].from, CASES[i].to, CASES[i].reach);
        assert_true(can_run(&ring, &TCP));
        assert_int_equal(ring.scene.record.finding_count, 0);
        assert_int_equal(ring.scene.record.note_count, CASES[i].notes);
        free_scene(&ring.scene);
    }
}

static void test_silence_both_ways_is_no_firewall(void **state)
{
    (void)state;
    struct ring ring = healthy_ring();
    spoil_both_ways(&ring, 4, EVERY_NODE, REACH_NOTHING);
    assert_false(can_run(&ring, &TCP));
    assert_finding(&ring, FINDING_DEAD_LINK, SEVERITY_FAIL, "4", "No TCP connection");

    ring = healthy_ring();
    spoil_both_ways(&ring, 4, 5, REACH_NOTHING);
    assert_false(can_run(&ring, &TCP));
    assert_finding(&ring, FINDING_DEAD_LINK, SEVERITY_FAIL, "4-5", "No TCP connection");
}

static void test_a_cut_uplink_names_no_node_even_if_a_router_answers(void **state)
{
    (void)state;
    for (int i = 0; i < 4; i++) {
        struct ring ring = healthy_ring();
        struct record *record = &ring.scene.record;
        for (int leaf = 0; i / 2 && leaf < NODES / 2; leaf++) {
            *APPEND(record->switches, record->switch_count) =
                (struct network_switch){{(char)('a' + leaf)}, NONE};
            for (int rank = 2 * leaf; rank < 2 * leaf + 2; rank++)
                record->ranks[rank].leaf = leaf;
        }
        spoil_both_ways(&ring, 1, 2, i % 2 ? REACH_NOTHING : REACH_REJECTION);
        spoil_both_ways(&ring, 3, 4, i % 2 ? REACH_NOTHING : REACH_REJECTION);
        assert_false(can_run(&ring, &TCP));
        assert_finding(&ring, i / 2 ? FINDING_DEAD_SWITCH : FINDING_DEAD_LINK, SEVERITY_FAIL, "",
                       i / 2 ? "switch b. " : "none is named");
    }
}

// Every rank answers over MPI.
static void stop_in(struct ring *ring, enum phase phase, bool is_mpi)
{
    struct scene *scene = &ring->scene;
    for (int rank = 0; rank < NODES; rank++) {
        probe_neighbours(scene, &scene->state[rank]);
        scene->state[rank].phase = phase;
        scene->state[rank].addresses = is_mpi ? TCP : RDMA;
    }
    for (int i = 0; i < PROBES; i++)
        scene->state[i / 2].tcp_probes[i % 2] = ring->probes[i];
    diagnose_stop(&scene->record, &(struct job_state){0, NODES, true, is_mpi, scene->state});
}

static void test_a_firewall_explains_only_a_stop_while_connecting(void **state)
{
    (void)state;
    const struct {
        enum phase phase;
        bool is_mpi, has_error, is_explained;
    } CASES[] = {
        {PHASE_FIRST_EXCHANGE, true, false, true}, {PHASE_COMM_SETUP, false, false, true},
        {PHASE_COMM_SETUP, false, true, true},     {PHASE_FIRST_EXCHANGE, false, false, false},
        {PHASE_TEST, true, false, false},          {PHASE_TEST, false, false, false},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct ring ring = healthy_ring();
        spoil(&ring, EVERY_NODE, 3, REACH_REJECTION);
        if (CASES[i].has_error)
            error_set(&ring.scene.state[1].error, ERROR_NETWORK, "connect failed");
        stop_in(&ring, CASES[i].phase, CASES[i].is_mpi);
        if (CASES[i].is_explained)
            assert_finding(&ring, FINDING_DEAD_LINK, SEVERITY_FAIL, "3", "A firewall rejects");
        else
            assert_finding(&ring, FINDING_HANG, SEVERITY_FAIL, "", "Every rank is present");
    }
}

static void test_no_probe_goes_to_an_address_that_this_node_has(void **state)
{
    (void)state;
    const struct addresses own = {{0xac110001, 0x0a000001}};
    int at[2] = {0};
    assert_true(
        nearest_addresses(&own, &(struct addresses){{0xac110001, 0xc0a80002, 0x0a000002}}, at));
    assert_true(at[0] == 1 && at[1] == 2);
    assert_false(nearest_addresses(&own, &(struct addresses){{0xac110001}}, at));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_small_mtu_fails_only_a_library_that_uses_tcp),
        cmocka_unit_test(test_an_mtu_that_no_node_explains_names_none),
        cmocka_unit_test(test_a_firewall_fails_only_a_library_that_needs_any_port),
        cmocka_unit_test(test_what_a_healthy_cluster_shows_is_no_finding),
        cmocka_unit_test(test_silence_both_ways_is_no_firewall),
        cmocka_unit_test(test_a_cut_uplink_names_no_node_even_if_a_router_answers),
        cmocka_unit_test(test_a_firewall_explains_only_a_stop_while_connecting),
        cmocka_unit_test(test_no_probe_goes_to_an_address_that_this_node_has),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
