// The whole links procedure, on modelled clusters with noise and planted faults.
#include "suite/links/judge/scan.h"
#include "synthetic_cluster.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum fault_kind {
    SLOW_RANK,
    SLOW_SENDER,
    SLOW_NIC,
    SLOW_NODE,
    SLOW_INSIDE,
    SLOW_PATH,
    SHARED_NIC,
    FITFUL_RANK,
    STARVED_RANK
};

struct fault {
    enum fault_kind kind;
    int rank, other;
    double share;
};

struct world {
    struct record record;
    uint64_t random;
    double jitter;     // every sample is up to this much slower
    double stumbles;   // the chance that a sample takes up to four times as long
    double idle_waits; // ranks wait up to this long for a CPU, while the wire goes on
    int partners;      // 3 if not set
    int island; // inside a node, only ranks in the same block of this many have the fast path
    bool is_congested; // pairs far apart halve when most of the cluster sends
    struct fault faults[8];
    int fault_count;
    int rounds; // that were run
};

static double fault_share(struct world *world, const struct fault *fault, int from, int to,
                          const int *partner_of)
{
    const struct record *record = &world->record;
    bool is_inside = record_same_node(record, from, to),
         has_rank = from == fault->rank || to == fault->rank;
    bool has_node =
        record_same_node(record, from, fault->rank) || record_same_node(record, to, fault->rank);
    bool applies = false;
    switch (fault->kind) {
    case SLOW_RANK:
        applies = has_rank;
        break;
    case SLOW_SENDER:
        applies = from == fault->rank;
        break;
    case SLOW_NIC:
        applies = has_rank && !is_inside;
        break;
    case SLOW_NODE:
    case SLOW_INSIDE:
        applies = has_node && is_inside == (fault->kind == SLOW_INSIDE);
        break;
    case SLOW_PATH:
        applies = has_rank && (from == fault->other || to == fault->other);
        break;
    case SHARED_NIC:
        applies = !is_inside && (has_rank || from == fault->other || to == fault->other) &&
                  partner_of[fault->rank] != NONE && partner_of[fault->other] != NONE;
        break;
    case STARVED_RANK:
        applies = has_rank;
        break;
    case FITFUL_RANK:
        applies = has_rank && random_share(&world->random) < 0.6;
        break;
    }
    return applies ? fault->share : 1;
}

static float transfer_seconds(struct world *world, int from, int to, const int *partner_of,
                              int senders)
{
    const struct rank_record *a = &world->record.ranks[from], *b = &world->record.ranks[to];
    double share = 1;
    for (int i = 0; i < world->fault_count; i++)
        share = fmin(share, fault_share(world, &world->faults[i], from, to, partner_of));
    if (a->node == b->node && world->island &&
        a->local_rank / world->island != b->local_rank / world->island)
        share *= 0.4;
    if (world->is_congested && 2 * senders > world->record.rank_count &&
        (a->node + b->node) % 4 == 0)
        share *= 0.5;
    double seconds = (a->node == b->node ? 0.003 : 0.02) / share *
                     (1 + world->jitter * random_share(&world->random));
    if (random_share(&world->random) < world->stumbles)
        seconds *= 1 + 3 * random_share(&world->random);
    return (float)seconds;
}

static float cpu_wait(struct world *world, int rank, int partner, float seconds)
{
    const struct fault *fault = &world->faults[0];
    if (fault->kind == STARVED_RANK && (rank == fault->rank || partner == fault->rank))
        return (float)(seconds * (1 - fault->share));
    return world->idle_waits > 0 ? (float)(world->idle_waits * random_share(&world->random)) : 0;
}

static void run_scan(struct world *world, struct link_scan *scan)
{
    int size = world->record.rank_count;
    int *partner_of = NEW_ARRAY(int, size);
    struct link_reading *readings = NEW_ARRAY(struct link_reading, size);
    for (struct link_round round; scan_next_round(scan, &round, partner_of); world->rounds++) {
        int senders = 0;
        for (int rank = 0; rank < size; rank++)
            senders += partner_of[rank] != NONE;
        for (int rank = 0; rank < size; rank++) {
            int partner = partner_of[rank];
            if (partner != NONE && partner_of[partner] != rank)
                fail_msg("rank %d is in two pairs at once", partner);
            for (int sample = 0; partner != NONE && sample < round.samples; sample++) {
                float seconds = transfer_seconds(world, partner, rank, partner_of, senders);
                readings[rank].seconds[partner > rank][sample] = seconds;
                readings[rank].cpu_wait[partner > rank][sample] =
                    cpu_wait(world, rank, partner, seconds);
                readings[partner].cpu_wait[partner > rank][sample] = 0;
            }
        }
        scan_take(scan, readings, &world->record);
    }
    free(partner_of);
    free(readings);
}

static void run_cycle(struct world *world)
{
    struct cluster cluster;
    cluster_init(&cluster, &world->record);
    struct link_scan scans[SCOPE_COUNT];
    for (int scope = 0; scope < SCOPE_COUNT; scope++) {
        scan_init(&scans[scope], &cluster, (enum link_scope)scope,
                  world->partners ? world->partners : 3, 0.1);
        scans[scope].bytes = 1000000000;
        run_scan(world, &scans[scope]);
    }
    scans_judge(scans, &world->record);
    for (int scope = 0; scope < SCOPE_COUNT; scope++)
        scan_free(&scans[scope]);
    cluster_free(&cluster);
    world->record.cycles++;
}

static void plant(struct world *world, enum fault_kind kind, int rank, int other, double share)
{
    world->faults[world->fault_count++] = (struct fault){kind, rank, other, share};
}

static struct world make_world(int nodes, int width, uint64_t seed)
{
    struct world world = {.random = seed << 32, .jitter = 0.03, .stumbles = 0.02};
    make_even_cluster(&world.record, nodes, width);
    return world;
}

// Such as "slow-rank 3; slow-link 1,5". Frees the world.
static void assert_findings(struct world *world, const char *format, ...) PRINTF_LIKE(2);
static void assert_findings(struct world *world, const char *format, ...)
{
    struct text found = {0};
    for (int i = 0; i < world->record.finding_count; i++) {
        const struct finding *finding = &world->record.findings[i];
        text_add(&found, "%s%s%s ", i ? "; " : "",
                 finding->severity == SEVERITY_WARN ? "warn " : "", finding_names[finding->id]);
        text_add_ranges(&found, finding->ranks, finding->rank_count);
    }
    char expected[256];
    va_list arguments;
    va_start(arguments, format);
    assert_true(vsnprintf(expected, sizeof expected, format, arguments) >= 0);
    va_end(arguments);
    if (strcmp(text_chars(&found), expected) != 0)
        fail_msg("%d nodes, %d ranks: '%s' and not '%s'", world->record.nodes,
                 world->record.rank_count, text_chars(&found), expected);
    text_free(&found);
    record_free(&world->record);
}

#ifdef __SANITIZE_ADDRESS__ // the larger ones would take minutes
static const int NODE_COUNTS[] = {2, 3, 4, 5, 8, 17};
#else
static const int NODE_COUNTS[] = {2, 3, 4, 5, 8, 17, 64, 513, 4096};
#endif

static int repeats_for(int nodes)
{
    return nodes > 64 ? 1 : 20;
}

static void test_healthy_clusters_raise_no_alarm_at_any_noise(void **state)
{
    (void)state;
    static const double noises[][2] = {{0.03, 0.02}, {0.3, 0.1}, {2, 0.4}};
    for (size_t i = 0; i < COUNT_OF(NODE_COUNTS) * COUNT_OF(noises); i++) {
        int nodes = NODE_COUNTS[i / COUNT_OF(noises)];
        for (int seed = 0; seed < repeats_for(nodes); seed++) {
            struct world world = make_world(nodes, seed % 2 ? 1 : 4, i * 100 + (uint64_t)seed);
            world.jitter = noises[i % COUNT_OF(noises)][0];
            world.stumbles = noises[i % COUNT_OF(noises)][1];
            run_cycle(&world);
            assert_findings(&world, "%s", "");
        }
    }
}

static void test_one_fault_of_each_kind_is_named(void **state)
{
    (void)state;
    for (size_t i = 1; i < COUNT_OF(NODE_COUNTS); i++) {
        for (int seed = 0; seed < repeats_for(NODE_COUNTS[i]) * (SHARED_NIC + 1); seed++) {
            enum fault_kind kind = (enum fault_kind)(seed % (SHARED_NIC + 1));
            struct world world = make_world(NODE_COUNTS[i], 4, i * 1000 + (uint64_t)seed);
            int rank = random_below(&world.random, world.record.rank_count), first = rank / 4 * 4;
            plant(&world, kind, rank, rank ^ 1, kind == SHARED_NIC ? 0.5 : 0.8);
            run_cycle(&world);
            if (kind == SLOW_PATH)
                assert_findings(&world, "slow-link %d-%d", rank & ~1, rank | 1);
            else if (kind <= SLOW_NIC)
                assert_findings(&world, "slow-rank %d", rank);
            else
                assert_findings(&world, "slow-node %d-%d", first, first + 3);
        }
    }
}

static void test_several_faults_are_told_apart(void **state)
{
    (void)state;
    for (size_t i = 4; i < COUNT_OF(NODE_COUNTS); i++) {
        struct world world = make_world(NODE_COUNTS[i], 8, i);
        world.partners = NODE_COUNTS[i] < 64 ? INT_MAX : 3;
        // Node 0 meets the last node in the first round.
        int far = 8 * (NODE_COUNTS[i] % 2 ? 4 : NODE_COUNTS[i] - 1) + 2;
        int near = NODE_COUNTS[i] == 513 ? 8 * 509 + 2 : 2;
        plant(&world, SLOW_NODE, 8, NONE, 0.5);
        plant(&world, SLOW_NIC, 21, NONE, 0.7);
        plant(&world, SLOW_RANK, 24, NONE, 0.6);
        plant(&world, SLOW_PATH, near, far, 0.5);
        run_cycle(&world);
        assert_findings(&world, "slow-node 8-15; slow-rank 21; slow-rank 24; slow-link %d,%d",
                        near < far ? near : far, near < far ? far : near);
    }
}

static void test_a_healthy_node_between_slow_ones_is_cleared(void **state)
{
    (void)state;
    // With one partner each, only fresh partners can tell the two ends apart.
    struct world world = make_world(16, 1, 1);
    world.partners = 1;
    plant(&world, SLOW_NODE, 5, NONE, 0.5);
    run_cycle(&world);
    assert_findings(&world, "slow-node 5");

    // All three partners of node 0.
    world = make_world(16, 1, 2);
    for (int round = 0; round < 3; round++)
        plant(&world, SLOW_NODE, tournament_partner(16, 5 * round, 0), NONE, 0.5);
    run_cycle(&world);
    assert_findings(&world, "slow-node 5; slow-node 10; slow-node 15");
}

static void test_a_fault_at_the_tolerance_never_drags_in_a_partner(void **state)
{
    (void)state;
    for (int seed = 0; seed < 400; seed++) {
        struct world world = make_world(4 + seed % 5, 1, (uint64_t)seed);
        plant(&world, SLOW_NODE, 2, NONE, 0.86 + 0.06 * random_share(&world.random));
        run_cycle(&world);
        for (int i = 0; i < world.record.finding_count; i++)
            for (int k = 0; k < world.record.findings[i].rank_count; k++)
                assert_int_equal(world.record.findings[i].ranks[k], 2);
        record_free(&world.record);
    }
}

static void test_waiting_for_a_cpu_excuses_only_what_it_explains(void **state)
{
    (void)state;
    for (int seed = 0; seed < 40; seed++) {
        struct world world = make_world(4 + seed % 5, 1, (uint64_t)seed);
        world.idle_waits = 0.015;
        plant(&world, SLOW_NODE, 2, NONE, 0.8);
        run_cycle(&world);
        assert_findings(&world, "slow-node 2");

        world = make_world(4 + seed % 5, 1, (uint64_t)seed);
        world.idle_waits = 0.001;
        plant(&world, STARVED_RANK, 2, NONE, 0.4);
        run_cycle(&world);
        assert_findings(&world, "%s", "");
    }
}

static void test_a_slow_node_is_named_though_its_pairs_differ(void **state)
{
    (void)state;
    for (int seed = 0; seed < 40; seed++) {
        struct world world = make_world(3 + seed % 4, 1, (uint64_t)seed);
        plant(&world, SLOW_NODE, 2, NONE, 0.12);
        plant(&world, SLOW_PATH, 0, 2, 0.09);
        plant(&world, SLOW_PATH, 2, 3, 0.09);
        run_cycle(&world);
        assert_findings(&world, "slow-node 2");
    }
}

static void test_slow_pairs_with_an_end_in_common_are_never_the_topology(void **state)
{
    (void)state;
    struct world world = make_world(5, 1, 1);
    world.partners = 4;
    world.stumbles = 0;
    for (int other = 1; other < 4; other++)
        plant(&world, SLOW_PATH, 0, other, 0.5);
    run_cycle(&world);
    assert_findings(&world, "slow-link 0-1; slow-link 0,2; slow-link 0,3");

    world = make_world(4, 1, 1);
    world.stumbles = 0;
    for (int other = 1; other < 4; other++)
        plant(&world, SLOW_PATH, 0, other, other == 1 ? 0.8 : 0.2);
    run_cycle(&world);
    assert_findings(&world, "slow-link ; slow-link ; slow-link ");
}

static void test_two_nodes_are_not_judged(void **state)
{
    (void)state;
    struct world world = make_world(2, 2, 1);
    plant(&world, SLOW_NIC, 1, NONE, 0.5);
    run_cycle(&world);
    for (int i = 0; i < world.record.link_count; i++)
        assert_int_equal(world.record.links[i].status, LINK_NOT_JUDGED);
    assert_non_null(strstr(world.record.coverage[SCOPE_INTER_NODE].not_judged, "at least 3"));
    assert_findings(&world, "%s", "");
}

static void test_the_wiring_of_a_node_is_no_fault(void **state)
{
    (void)state;
    static const int shapes[][2] = {{4, 2}, {6, 2},  {6, 3},  {8, 2},
                                    {8, 4}, {10, 5}, {16, 4}, {16, 8}};
    for (size_t i = 0; i < 3 * COUNT_OF(shapes); i++) {
        struct world world = make_world(i % 3 ? 5 : 1, shapes[i / 3][0], i);
        world.island = shapes[i / 3][1];
        world.partners = i % 3 == 2 ? INT_MAX : 3;
        run_cycle(&world);
        assert_findings(&world, "%s", "");
    }
}

static void test_congestion_warns_and_names_nobody(void **state)
{
    (void)state;
    struct world world = make_world(64, 2, 1);
    world.is_congested = true;
    run_cycle(&world);
    assert_findings(&world, "warn slow-link ");
}

static void test_a_rank_that_is_slow_on_and_off_is_flaky_or_goes_unnamed(void **state)
{
    (void)state;
    int flaky = 0;
    for (int seed = 0; seed < 100; seed++) {
        struct world world = make_world(8, 1, (uint64_t)seed);
        plant(&world, FITFUL_RANK, 3, NONE, 0.5);
        run_cycle(&world);
        for (int i = 0; i < world.record.finding_count; i++) {
            const struct finding *finding = &world.record.findings[i];
            flaky += finding->id == FINDING_FLAKY;
            for (int k = 0; k < finding->rank_count; k++)
                assert_int_equal(finding->ranks[k], 3);
        }
        record_free(&world.record);
    }
    assert_in_range(flaky, 70, 100);
}

static void test_a_fault_that_comes_and_goes_over_cycles_is_one_flaky_finding(void **state)
{
    (void)state;
    for (int is_path = 0; is_path < 2; is_path++) {
        struct world world = make_world(4, 2, 1);
        plant(&world, is_path ? SLOW_PATH : SLOW_NIC, 3, 5, 0.5);
        for (int cycle = 0; cycle < 5; cycle++) {
            world.fault_count = cycle % 2;
            run_cycle(&world);
        }
        assert_findings(&world, is_path ? "flaky 3,5" : "flaky 3");
    }
}

static void test_retests_are_bounded_and_noise_is_reported(void **state)
{
    (void)state;
    struct world quiet = make_world(1024, 2, 1), noisy = make_world(1024, 2, 1);
    noisy.jitter = 1;
    run_cycle(&quiet);
    run_cycle(&noisy);
    assert_in_range(noisy.rounds, 4, 4 + 3 * 32 * (RETEST_SAMPLES + 1));
    assert_in_range(quiet.record.coverage[SCOPE_INTER_NODE].resolution_percent, 10, 13);
    assert_in_range(noisy.record.coverage[SCOPE_INTER_NODE].resolution_percent, 30, 60);
    record_free(&quiet.record);
    record_free(&noisy.record);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_healthy_clusters_raise_no_alarm_at_any_noise),
        cmocka_unit_test(test_one_fault_of_each_kind_is_named),
        cmocka_unit_test(test_several_faults_are_told_apart),
        cmocka_unit_test(test_a_healthy_node_between_slow_ones_is_cleared),
        cmocka_unit_test(test_a_fault_at_the_tolerance_never_drags_in_a_partner),
        cmocka_unit_test(test_waiting_for_a_cpu_excuses_only_what_it_explains),
        cmocka_unit_test(test_a_slow_node_is_named_though_its_pairs_differ),
        cmocka_unit_test(test_slow_pairs_with_an_end_in_common_are_never_the_topology),
        cmocka_unit_test(test_two_nodes_are_not_judged),
        cmocka_unit_test(test_the_wiring_of_a_node_is_no_fault),
        cmocka_unit_test(test_congestion_warns_and_names_nobody),
        cmocka_unit_test(test_a_rank_that_is_slow_on_and_off_is_flaky_or_goes_unnamed),
        cmocka_unit_test(test_a_fault_that_comes_and_goes_over_cycles_is_one_flaky_finding),
        cmocka_unit_test(test_retests_are_bounded_and_noise_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
