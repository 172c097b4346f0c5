#include "synthetic_states.h"
#include "vendor/gaudi/rules/rules.h"
#include "vendor/nvidia/rules/rules.h"

static const struct cluster_shape SHAPES[] = {{1, 2}, {1, 8}, {2, 1},  {2, 8},  {3, 1},   {3, 4},
                                              {4, 1}, {5, 8}, {37, 1}, {64, 8}, {4096, 1}};

static void each_scene(void (*play)(struct scene *scene))
{
    for (size_t i = 0; i < COUNT_OF(SHAPES); i++) {
        int seeds = SHAPES[i].nodes < 64 ? 24 : 4;
        for (int seed = 0; seed < seeds; seed++) {
            struct scene scene = stuck_scene(SHAPES[i], (uint64_t)seed);
            play(&scene);
            free_scene(&scene);
        }
    }
}

// The first and the last are special, so they come up often.
static int pick(struct scene *scene, int count)
{
    int choice = random_below(&scene->chance, 4);
    return choice == 0 ? 0 : choice == 1 ? count - 1 : random_below(&scene->chance, count);
}

static int pick_other(struct scene *scene, int count, int taken)
{
    int other = pick(scene, count - 1);
    return other + (other >= taken);
}

static void mark_node(const struct scene *scene, bool *by_rank, int node)
{
    for (int local = 0; local < scene->width; local++)
        by_rank[node * scene->width + local] = true;
}

static const struct finding *expect(struct scene *scene, enum finding_id id, int named)
{
    exchange_with_peers(scene);
    assert_int_equal(assert_only_guilty_named(&scene->record, scene->is_guilty), named);
    return only_finding(&scene->record, id);
}

static void enter_meeting(struct rank_state *state)
{
    state->activity = ACTIVITY_MEETING;
    state->meetings++;
    state->calls = 0;
}

// Two ranks are in a transfer, and the rest have finished theirs.
static void stall_pair(struct scene *scene, int a, int b)
{
    for (int rank = 0; rank < scene->size; rank++) {
        scene->state[rank].test = TEST_LINKS;
        if (rank == a || rank == b)
            scene->state[rank].partner = a + b - rank;
        else
            enter_meeting(&scene->state[rank]);
    }
}

static void raise_error(struct scene *scene, int rank, enum error_origin origin)
{
    error_set(&scene->state[rank].error, origin, "the library's own words");
    for (int other = 0; other < scene->size; other++)
        scene->state[other].quiet_s = 0.4;
}

SCENE_TEST(a_stopped_rank_is_named)
{
    int rank = pick(scene, scene->size);
    scene->is_stopped[rank] = scene->is_guilty[rank] = true;
    const struct finding *finding = expect(scene, FINDING_HANG, 1);
    assert_false(finding->names_a_path);
    assert_string_equal(finding->hosts[0].chars, scene->record.ranks[rank].host);
    assert_mentions(finding->message, "bandwidth test (allreduce float32 sum, 8 MiB, call 3)");
}

SCENE_TEST(two_stopped_ranks_are_named_by_a_majority)
{
    if (scene->size == 2)
        return;
    int first = pick(scene, scene->size), second = pick_other(scene, scene->size, first);
    scene->is_stopped[first] = scene->is_guilty[first] = true;
    scene->is_stopped[second] = scene->is_guilty[second] = true;
    expect(scene, FINDING_HANG, scene->size > 4 ? 2 : 0);
}

SCENE_TEST(the_partner_of_a_stopped_rank_is_not_named)
{
    int rank = pick(scene, scene->size);
    stall_pair(scene, rank, pick_other(scene, scene->size, rank));
    scene->is_stopped[rank] = scene->is_guilty[rank] = true;
    expect(scene, FINDING_HANG, 1);
}

SCENE_TEST(an_unrelated_retransmission_makes_no_link_inside_a_node)
{
    if (scene->width == 1)
        return;
    scene->is_stopped[1] = scene->is_guilty[1] = true;
    scene->state[0].network_is_silent = true;
    expect(scene, FINDING_HANG, 1);
}

SCENE_TEST(a_node_that_is_down_is_named)
{
    if (scene->record.nodes < 3)
        return;
    int node = pick(scene, scene->record.nodes);
    scene->is_apart[node] = true;
    mark_node(scene, scene->is_stopped, node);
    mark_node(scene, scene->is_guilty, node);
    assert_int_equal(expect(scene, FINDING_HANG, scene->width)->host_count, 1);
}

SCENE_TEST(a_judge_that_is_cut_off_blames_none_of_the_others)
{
    if (scene->record.nodes < 3)
        return;
    scene->is_apart[0] = true;
    mark_node(scene, scene->is_guilty, 0);
    const struct finding *finding = expect(scene, FINDING_HANG, scene->uses_tcp ? scene->width : 0);
    // It would see the same if the whole network were down.
    assert_int_equal(finding->names_a_path, scene->uses_tcp);
}

SCENE_TEST(neither_side_of_a_partition_is_named)
{
    if (scene->record.nodes < 4)
        return;
    int nodes = scene->record.nodes, first = pick(scene, nodes);
    int apart = 2 + pick(scene, nodes / 2 - 1);
    for (int i = 0; i < apart; i++)
        scene->is_apart[(first + i) % nodes] = true;
    assert_int_equal(expect(scene, FINDING_DEAD_SWITCH, 0)->switch_count, 0);
}

// Leaves of `per_leaf` nodes under one spine. Returns how many.
static int add_leaves(struct scene *scene, int per_leaf)
{
    struct record *record = &scene->record;
    int leaves = (record->nodes + per_leaf - 1) / per_leaf;
    for (int i = 0; i <= leaves; i++) {
        struct network_switch *entry = APPEND(record->switches, record->switch_count);
        PUT(entry->name, "s%d", i);
        entry->parent = i == 0 ? NONE : 0;
    }
    for (int rank = 0; rank < scene->size; rank++)
        record->ranks[rank].leaf = 1 + record->ranks[rank].node / per_leaf;
    return leaves;
}

SCENE_TEST(a_cut_uplink_is_named_from_either_side)
{
    if (scene->record.nodes < 4)
        return;
    int per_leaf = scene->record.nodes > 32 ? 8 : 2, leaves = add_leaves(scene, per_leaf);
    int leaf = pick(scene, scene->record.nodes / per_leaf);
    for (int i = 0; i < per_leaf; i++)
        scene->is_apart[leaf * per_leaf + i] = true;
    // The uplinks of only two leaves carry the same paths.
    assert_int_equal(expect(scene, FINDING_DEAD_SWITCH, 0)->switch_count, leaves == 2 ? 2 : 1);
    for (int i = 0; i <= leaves; i++)
        assert_int_equal(scene->record.switches[i].status == LINK_DEAD,
                         i > 0 && (leaves == 2 || i == 1 + leaf));
}

SCENE_TEST(a_switch_is_not_named_for_what_lies_beneath_it)
{
    if (scene->record.nodes < 37)
        return;
    bool are_stopped = scene->width == 1 && random_below(&scene->chance, 2);
    add_leaves(scene, are_stopped ? 2 : 4);
    for (int node = 4; node < 6; node++) {
        scene->is_apart[node] = !are_stopped;
        scene->is_stopped[node] = scene->is_guilty[node] = are_stopped;
    }
    assert_int_equal(expect(scene, FINDING_HANG, are_stopped ? 2 : 0)->switch_count, 0);
}

SCENE_TEST(the_only_node_under_a_switch_is_only_a_suspect)
{
    if (scene->record.nodes < 3)
        return;
    add_leaves(scene, scene->record.nodes - 1);
    scene->is_apart[scene->record.nodes - 1] = true;
    mark_node(scene, scene->is_guilty, scene->record.nodes - 1);
    assert_true(expect(scene, FINDING_HANG, scene->width)->names_a_path);
}

SCENE_TEST(a_cut_link_is_named_by_its_ends_or_not_at_all)
{
    if (scene->record.nodes < 2)
        return;
    int nodes = scene->record.nodes;
    scene->uses_tcp |= nodes == 2; // nothing else then tells a cut from a stopped peer
    scene->cut[0] = pick(scene, nodes);
    scene->cut[1] = pick_other(scene, nodes, scene->cut[0]);
    mark_node(scene, scene->is_guilty, scene->cut[0]);
    mark_node(scene, scene->is_guilty, scene->cut[1]);
    bool is_in_use = random_below(&scene->chance, 2);
    if (is_in_use)
        stall_pair(scene, scene->cut[0] * scene->width, scene->cut[1] * scene->width);
    exchange_with_peers(scene);
    int named = assert_only_guilty_named(&scene->record, scene->is_guilty);
    if (named == 0 && !is_in_use && scene->size > PROBES_ALL_UP_TO)
        return;
    const struct finding *finding = only_finding(&scene->record, FINDING_DEAD_LINK);
    assert_true(finding->names_a_path);
    assert_int_equal(finding->host_count, 2);
}

SCENE_TEST(a_stalled_pair_is_a_dead_link)
{
    int a = pick(scene, scene->size), b = pick_other(scene, scene->size, a);
    stall_pair(scene, a, b);
    scene->is_guilty[a] = scene->is_guilty[b] = true;
    assert_true(expect(scene, FINDING_DEAD_LINK, 2)->names_a_path);
    assert_int_equal(scene->record.link_count, 2);
    assert_int_equal(record_link(&scene->record, a, b)->status, LINK_DEAD);
    assert_int_equal(record_link(&scene->record, b, a)->status, LINK_DEAD);
}

SCENE_TEST(when_every_pair_stalls_no_link_is_named)
{
    if (scene->record.nodes < 6)
        return;
    int half = scene->record.nodes / 2 * scene->width;
    for (int rank = 0; rank < 2 * half; rank++)
        scene->state[rank].partner = (rank + half) % (2 * half);
    expect(scene, FINDING_HANG, 0);
}

SCENE_TEST(waiting_longest_or_least_convicts_nobody)
{
    scene->data_uses_mpi_network = true;
    scene->state[pick(scene, scene->size)].quiet_s = 0.5;
    scene->state[pick(scene, scene->size)].quiet_s = 2 * ALLOWANCE_SECONDS;
    assert_mentions(expect(scene, FINDING_HANG, 0)->message, "Every rank is present");
}

SCENE_TEST(a_dead_device_is_named_and_not_its_partner)
{
    int rank = pick(scene, scene->size);
    stall_pair(scene, rank, pick_other(scene, scene->size, rank));
    scene->state[rank].device_is_silent = scene->is_guilty[rank] = true;
    bool is_gaudi = random_below(&scene->chance, 2);
    PUT(scene->record.memory, "%s", is_gaudi ? "gaudi" : "cuda");
    scene->record.terms = is_gaudi ? gaudi_rules.terms : nvidia_rules.terms;
    assert_mentions(expect(scene, FINDING_HANG, 1)->remedy, is_gaudi ? "hl-smi" : "Xid");
}

SCENE_TEST(a_device_that_is_silent_only_behind_a_stuck_call_is_not_named)
{
    int a = pick(scene, scene->size), b = pick_other(scene, scene->size, a);
    stall_pair(scene, a, b);
    scene->state[a].device_is_silent = scene->state[b].device_is_silent = true;
    scene->is_stopped[b] = random_below(&scene->chance, 2);
    scene->is_guilty[a] = !scene->is_stopped[b];
    scene->is_guilty[b] = true;
    if (scene->is_stopped[b])
        expect(scene, FINDING_HANG, 1);
    else
        assert_true(expect(scene, FINDING_DEAD_LINK, 2)->names_a_path);
}

SCENE_TEST(a_device_error_beside_a_dead_process_is_its_echo)
{
    if (scene->width == 1)
        return;
    int first = pick(scene, scene->record.nodes) * scene->width;
    scene->is_stopped[first + 1] = scene->is_guilty[first + 1] = true;
    raise_error(scene, first, ERROR_DEVICE);
    exchange_with_peers(scene);
    assert_int_equal(assert_only_guilty_named(&scene->record, scene->is_guilty), 1);
}

SCENE_TEST(a_rank_that_never_arrived_is_named)
{
    int rank = pick(scene, scene->size);
    scene->state[rank].activity = ACTIVITY_WORKING;
    scene->is_guilty[rank] = true;
    expect(scene, FINDING_HANG, 1);
}

SCENE_TEST(a_symptom_that_all_share_convicts_nobody)
{
    int symptom = random_below(&scene->chance, 3);
    for (int rank = 0; rank < scene->size; rank++) {
        scene->state[rank].device_is_silent = symptom == 0;
        scene->state[rank].activity = symptom == 1 ? ACTIVITY_WORKING : ACTIVITY_CALLING;
        scene->state[rank].error.origin = symptom == 2 ? ERROR_DEVICE : ERROR_NONE;
    }
    expect(scene, symptom == 2 ? FINDING_LIBRARY_ERROR : FINDING_HANG, 0);
}

SCENE_TEST(a_laggard_is_convicted_only_if_no_link_could_hold_it_up)
{
    int last = pick(scene, scene->size);
    for (int rank = 0; rank < scene->size; rank++)
        if (rank != last)
            enter_meeting(&scene->state[rank]);
    scene->is_guilty[last] = true;
    scene->data_uses_mpi_network = random_below(&scene->chance, 2);
    bool is_one_node = scene->record.nodes == 1;
    int named = is_one_node || scene->data_uses_mpi_network;
    assert_int_equal(expect(scene, FINDING_HANG, named)->names_a_path,
                     named && scene->size > PROBES_ALL_UP_TO);
}

SCENE_TEST(a_library_error_is_quoted_and_blames_nobody)
{
    raise_error(scene, pick(scene, scene->size), scene->uses_tcp ? ERROR_NETWORK : ERROR_LIBRARY);
    assert_mentions(expect(scene, FINDING_LIBRARY_ERROR, 0)->message, "the library's own words");
}

SCENE_TEST(a_network_error_is_a_dead_link_unless_the_partner_explains_it)
{
    if (scene->record.nodes < 2)
        return;
    int node = pick(scene, scene->record.nodes);
    int a = node * scene->width, b = pick_other(scene, scene->record.nodes, node) * scene->width;
    stall_pair(scene, a, b);
    raise_error(scene, a, ERROR_NETWORK);
    enum { LINK, STOPPED, DEVICE, LIBRARY } cause = random_below(&scene->chance, 4);
    scene->is_guilty[a] = cause == LINK;
    scene->is_guilty[b] = cause != LIBRARY;
    scene->is_stopped[b] = cause == STOPPED;
    if (cause == DEVICE || cause == LIBRARY)
        raise_error(scene, b, cause == DEVICE ? ERROR_DEVICE : ERROR_LIBRARY);
    exchange_with_peers(scene);
    assert_int_equal(assert_only_guilty_named(&scene->record, scene->is_guilty),
                     scene->is_guilty[a] + scene->is_guilty[b]);
}

SCENE_TEST(a_rank_that_may_have_left_is_not_named)
{
    for (int rank = 0; rank < scene->size; rank++)
        scene->state[rank].phase = PHASE_LEAVING;
    scene->is_stopped[pick(scene, scene->size)] = true;
    expect(scene, FINDING_HANG, 0);
}

SCENE_TEST(a_broken_barrier_is_not_called_a_hang)
{
    int late = pick(scene, scene->size);
    scene->state[late].left_before = pick_other(scene, scene->size, late);
    expect(scene, FINDING_BROKEN_BARRIER, 0);
}

static void test_a_judge_alone_names_the_phase_and_nobody(void **state)
{
    (void)state;
    struct rank_state said[3] = {[1] = {.is_present = true,
                                        .rank = 1,
                                        .phase = PHASE_MPI_INIT,
                                        .test = NONE,
                                        .activity = ACTIVITY_WORKING,
                                        .partner = NONE,
                                        .left_before = NONE,
                                        .quiet_s = 600}};
    struct record record;
    record_init(&record);
    diagnose_stop(&record, &(struct job_state){.reporter = 1, .rank_count = 3, .states = said});
    assert_int_equal(record.rank_count, 3);
    assert_int_equal(only_finding(&record, FINDING_HANG)->rank_count, 0);
    assert_mentions(record.findings[0].message, "MPI_Init");
    record_free(&record);
}

static void test_each_direction_of_a_dead_path_is_on_record_once(void **state)
{
    (void)state;
    struct scene scene = stuck_scene((struct cluster_shape){8, 1}, 0);
    record_new_link(&scene.record, 0, 1)->status = LINK_OK;
    record_new_link(&scene.record, 5, 2)->status = LINK_OK;
    scene.state[2].partner = 5;
    scene.state[5].partner = 2;
    exchange_with_peers(&scene);
    assert_int_equal(scene.record.link_count, 3);
    assert_int_equal(record_link(&scene.record, 0, 1)->status, LINK_OK);
    assert_int_equal(record_link(&scene.record, 5, 2)->status, LINK_DEAD);
    assert_int_equal(record_link(&scene.record, 2, 5)->status, LINK_DEAD);
    free_scene(&scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_stopped_rank_is_named),
        cmocka_unit_test(test_two_stopped_ranks_are_named_by_a_majority),
        cmocka_unit_test(test_the_partner_of_a_stopped_rank_is_not_named),
        cmocka_unit_test(test_an_unrelated_retransmission_makes_no_link_inside_a_node),
        cmocka_unit_test(test_a_node_that_is_down_is_named),
        cmocka_unit_test(test_a_judge_that_is_cut_off_blames_none_of_the_others),
        cmocka_unit_test(test_neither_side_of_a_partition_is_named),
        cmocka_unit_test(test_a_cut_uplink_is_named_from_either_side),
        cmocka_unit_test(test_a_switch_is_not_named_for_what_lies_beneath_it),
        cmocka_unit_test(test_the_only_node_under_a_switch_is_only_a_suspect),
        cmocka_unit_test(test_a_cut_link_is_named_by_its_ends_or_not_at_all),
        cmocka_unit_test(test_a_stalled_pair_is_a_dead_link),
        cmocka_unit_test(test_each_direction_of_a_dead_path_is_on_record_once),
        cmocka_unit_test(test_when_every_pair_stalls_no_link_is_named),
        cmocka_unit_test(test_waiting_longest_or_least_convicts_nobody),
        cmocka_unit_test(test_a_dead_device_is_named_and_not_its_partner),
        cmocka_unit_test(test_a_device_that_is_silent_only_behind_a_stuck_call_is_not_named),
        cmocka_unit_test(test_a_device_error_beside_a_dead_process_is_its_echo),
        cmocka_unit_test(test_a_rank_that_never_arrived_is_named),
        cmocka_unit_test(test_a_symptom_that_all_share_convicts_nobody),
        cmocka_unit_test(test_a_laggard_is_convicted_only_if_no_link_could_hold_it_up),
        cmocka_unit_test(test_a_library_error_is_quoted_and_blames_nobody),
        cmocka_unit_test(test_a_network_error_is_a_dead_link_unless_the_partner_explains_it),
        cmocka_unit_test(test_a_rank_that_may_have_left_is_not_named),
        cmocka_unit_test(test_a_broken_barrier_is_not_called_a_hang),
        cmocka_unit_test(test_a_judge_alone_names_the_phase_and_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
