// The links procedure on modelled fabrics with several switches.
#include "fat_trees.h"
#include "link_findings.h"

#ifdef __SANITIZE_ADDRESS__
enum { REPEATS = 4 };
#else
enum { REPEATS = 20 };
#endif

// Oversubscribed twice, with 40 GB/s across for 48 within.
static struct world two_tiers(int leaves, int per_leaf, int width, int seed)
{
    struct world world = make_world(leaves * per_leaf, width, (uint64_t)seed);
    world.stumbles = 0.005;
    world.per_leaf = per_leaf;
    world.across = 40.0 / 48;
    world.uplink_links = per_leaf / 2.0;
    return world;
}

static struct world noisy_pair_behind_a_slow_uplink(int seed, double share)
{
    struct world world = two_tiers(3, 2, 1, seed);
    world.across = 1;
    world.uplink_links = 2;
    plant(&world, SLOW_UPLINK, 2, NONE, 0.2);
    plant(&world, FITFUL_PATH, 2, 3, share);
    return world;
}

static void test_a_slow_uplink_names_its_leaf_and_no_host(void **state)
{
    (void)state;
    // Too slow for a lone pair, and only for the load of all its nodes.
    for (int seed = 0; seed < 2 * REPEATS; seed++) {
        struct world world = two_tiers(3 + seed % 5, 4, 2, seed);
        declare_switches(&world, 0);
        plant(&world, SLOW_UPLINK, 2 * 4 * 2, NONE, seed % 2 ? 0.2 : 0.7);
        assert_true(run_cycle(&world));
        assert_int_equal(world.record.switches[3].status, LINK_SLOW);
        assert_findings(&world, "slow-switch leaf2");
    }
}

static void test_one_rail_of_a_leaf_is_named(void **state)
{
    (void)state;
    struct world world = two_tiers(4, 4, 4, 1);
    declare_switches(&world, 0);
    plant(&world, SLOW_RAIL_UPLINK, 3, NONE, 0.7);
    assert_true(run_cycle(&world));
    assert_mentions(only_finding(&world.record, FINDING_SLOW_SWITCH)->message, "on rail 3");
    assert_findings(&world, "slow-switch leaf0");
}

static void test_of_two_leaves_either_may_be_the_slow_one(void **state)
{
    (void)state;
    struct world world = two_tiers(2, 3, 1, 1);
    declare_switches(&world, 0);
    plant(&world, SLOW_UPLINK, 0, NONE, 0.2);
    assert_true(run_cycle(&world));
    assert_findings(&world, "slow-switch leaf0,leaf1");
}

static void test_one_slow_rail_between_two_leaves_is_found(void **state)
{
    (void)state;
    struct world world = two_tiers(2, 4, 4, 1);
    declare_switches(&world, 0);
    plant(&world, SLOW_RAIL_UPLINK, 2, NONE, 0.1);
    assert_true(run_cycle(&world));
    assert_int_equal(world.record.finding_count, 1);
    assert_non_null(strstr(world.record.findings[0].message, "is slow on rail 2."));
    assert_findings(&world, "slow-switch leaf0,leaf1");
}

static void test_without_a_topology_it_is_a_slow_group(void **state)
{
    (void)state;
    for (int seed = 0; seed < 3 * REPEATS; seed++) {
        struct world world = two_tiers(2 + seed % 6, 3 + seed % 2, 1, seed);
        world.across = 1;
        world.uplink_links = world.per_leaf;
        plant(&world, SLOW_UPLINK, 0, NONE, 0.1);
        assert_true(run_cycle(&world));
        assert_findings(&world, "warn slow-group ");
    }
}

static void test_healthy_tiers_pass_with_their_figures(void **state)
{
    (void)state;
    struct world world = two_tiers(8, 8, 2, 1);
    world.stumbles = 0;
    declare_switches(&world, 4);
    assert_true(run_cycle(&world));
    const struct record *record = &world.record;
    double across = world.across * MODEL_NIC_GB_S, uplink = 2 * world.uplink_links * across;
    unsigned tiers = 0;
    for (const struct link *link = record->links; link < record->links + record->link_count;
         link++) {
        tiers |= 1U << link->tier;
        assert_true(link->latency_us >= 2 && (link->tier == 0 || link->loaded_latency_us >= 4));
    }
    assert_int_equal(tiers, 15);
    for (int rank = 0; rank < record->rank_count; rank++) {
        const struct network_switch *leaf = &record->switches[record->ranks[rank].leaf];
        assert_int_equal(leaf->status, LINK_OK);
        assert_float_equal(leaf->uplink_gb_s, uplink, 0.04 * uplink);
    }
    assert_float_equal(record->bisection_gb_s, 4 * uplink, 0.16 * uplink);
    assert_findings(&world, "%s", "");
}

static void test_healthy_tiers_and_racks_name_nobody_even_if_undeclared(void **state)
{
    (void)state;
    for (int seed = 0; seed < 4 * REPEATS; seed++) {
        bool are_racks = seed % 2, is_declared = seed / 2 % 2;
        struct world world = are_racks ? two_tiers(3 + seed % 3, 18, 2, seed)
                                       : two_tiers(seed % 3 ? 4 : 8, seed % 3 ? 16 : 8, 1, seed);
        world.are_racks = are_racks;
        world.uplink_links = 0;
        if (is_declared)
            declare_switches(&world, 0);
        assert_true(run_cycle(&world));
        assert_only_guilty_named(&world.record, (bool[256]){false});
        assert_false(record_findings(&world.record, is_declared ? SEVERITY_WARN : SEVERITY_FAIL));
        record_free(&world.record);
    }
}

static void test_an_undeclared_tier_at_the_tolerance_or_in_the_noise_fails_nothing(void **state)
{
    (void)state;
    for (int seed = 0; seed < 6 * REPEATS; seed++) {
        struct world world = two_tiers(3 + seed % 3 / 2, seed % 3 ? 4 : 2, 1, seed);
        world.uplink_links = 0;
        world.across = seed % 2 ? 0.88 : 0.82;
        world.jitter = seed % 2 ? 0.06 : 0.2;
        assert_true(run_cycle(&world));
        assert_false(record_findings(&world.record, SEVERITY_FAIL));
        record_free(&world.record);
    }
}

static void test_the_slowest_of_many_slower_pairs_is_no_slow_path(void **state)
{
    (void)state;
    for (int are_others_slower = 0; are_others_slower < 2; are_others_slower++) {
        struct world world = make_world(6, 1, 1);
        world.partners = 5;
        world.stumbles = world.jitter = 0;
        plant(&world, SLOW_PATH, 0, 3, 0.85);
        for (int at = 1; at < 9 && are_others_slower; at++)
            plant(&world, SLOW_PATH, at / 3, 3 + at % 3, 0.91);
        assert_true(run_cycle(&world));
        assert_findings(&world, "%s", are_others_slower ? "" : "slow-link 0,3");
    }
}

static void test_noise_inside_a_slow_group_does_not_hide_it(void **state)
{
    (void)state;
    for (int seed = 0; seed < 2 * REPEATS; seed++) {
        struct world world = noisy_pair_behind_a_slow_uplink(seed, 0.8);
        assert_true(run_cycle(&world));
        assert_findings(&world, "warn slow-group ");
    }
}

static void test_loss_is_judged_where_transfers_are_too_small_for_speed(void **state)
{
    (void)state;
    struct world world = make_world(4, 1, 1);
    world.not_judged = "the transfers are too small";
    plant(&world, LOSSY_NODE, 1, NONE, 0.1);
    plant(&world, SLOW_NODE, 2, NONE, 0.5);
    assert_true(run_cycle(&world));
    assert_findings(&world, "lossy-link 1");
}

static void test_a_node_with_no_healthy_mate_under_an_undeclared_leaf_is_not_named(void **state)
{
    (void)state;
    for (int seed = 0; seed < 5 * REPEATS; seed++) {
        int nodes = 9 + seed % 2;
        struct world world = make_world(nodes, 1, (uint64_t)seed);
        world.per_leaf = 4;
        world.across = 40.0 / 48;
        if (nodes == 10)
            plant(&world, SLOW_NODE, 9, NONE, 0.5);
        assert_true(run_cycle(&world));
        bool is_noted = false;
        for (int i = 0; i < world.record.note_count; i++)
            is_noted |= strstr(world.record.notes[i].text, "0008") != NULL;
        assert_true(is_noted || nodes == 10);
        assert_findings(&world, "%s", nodes == 10 ? "slow-node 9" : "");
    }
}

static void test_a_lossy_node_is_named_even_if_unlike_the_rest(void **state)
{
    (void)state;
    struct world world = make_world(6, 1, 1);
    PUT(world.record.ranks[2].device.name, "a newer GPU");
    plant(&world, LOSSY_NODE, 2, NONE, 0.05);
    assert_true(run_cycle(&world));
    assert_findings(&world, "lossy-link 2");
}

static void test_two_faults_under_known_switches_are_not_taken_for_wiring(void **state)
{
    (void)state;
    for (int seed = 0; seed < 2 * REPEATS; seed++) {
        struct world world = two_tiers(seed % 2 ? 3 : 5, seed % 2 ? 2 : 1, 1, seed);
        world.uplink_links = 0;
        declare_switches(&world, 0);
        plant(&world, SLOW_NODE, 1, NONE, 0.4);
        plant(&world, SLOW_UPLINK, 4, NONE, 0.125);
        assert_true(run_cycle(&world));
        assert_only_guilty_named(&world.record, (bool[6]){[1] = true});
        assert_true(record_findings(&world.record, SEVERITY_FAIL));
        record_free(&world.record);
    }
}

static void test_a_nic_in_a_rack_is_named(void **state)
{
    (void)state;
    struct world world = two_tiers(3, 18, 2, 1);
    world.are_racks = true;
    declare_switches(&world, 0);
    plant(&world, SLOW_NIC, 41, NONE, 0.5);
    assert_true(run_cycle(&world));
    assert_findings(&world, "slow-rank 41");
}

static void test_a_slow_majority_is_named(void **state)
{
    (void)state;
    for (int seed = 0; seed < 2 * REPEATS; seed++) {
        struct world world = make_world(6, 1, (uint64_t)seed);
        world.stumbles = 0;
        world.partners = 5; // so that the two fast ones meet
        if (seed % 2)
            declare_switches(&world, 0);
        for (int node = 1; node < 5; node++)
            plant(&world, SLOW_NODE, node, NONE, 0.5);
        assert_true(run_cycle(&world));
        assert_findings(&world, "slow-node 1; slow-node 2; slow-node 3; slow-node 4");
    }
}

static void test_a_leafs_only_node_is_not_told_from_it(void **state)
{
    (void)state;
    struct world world = make_world(13, 1, 1);
    world.per_leaf = 4;
    declare_switches(&world, 0);
    plant(&world, SLOW_NODE, 12, NONE, 0.5);
    assert_true(run_cycle(&world));
    assert_mentions(only_finding(&world.record, FINDING_SLOW_LINK)->message,
                    "gpu0012 is this job's only node under leaf3");
    assert_findings(&world, "slow-link ");
}

static void test_loss_latency_and_direction_are_told(void **state)
{
    (void)state;
    static const struct {
        enum fault_kind kind;
        enum finding_id id;
        double share;
        const char *words;
    } CASES[] = {
        {LOSSY_NODE, FINDING_LOSSY_LINK, 0.03, "3.0% of packets resent"},
        {LATE_NODE, FINDING_SLOW_NODE, 0.2, "high latency"},
        {LATE_UNDER_LOAD, FINDING_SLOW_NODE, 0.02, "under load"},
        {SLOW_SENDER, FINDING_SLOW_NODE, 0.5, "when sending"},
        {SLOW_RECEIVER, FINDING_SLOW_NODE, 0.5, "when receiving"},
    };
    for (int seed = 0; seed < REPEATS * (int)COUNT_OF(CASES); seed++) {
        int at = seed / REPEATS;
        struct world world =
            seed % 2 ? make_world(4 + seed % 9, 1, (uint64_t)seed) : two_tiers(3, 4, 1, seed);
        if (world.per_leaf)
            declare_switches(&world, 0);
        plant(&world, CASES[at].kind, 2, NONE, CASES[at].share);
        assert_true(run_cycle(&world));
        assert_mentions(only_finding(&world.record, CASES[at].id)->message, CASES[at].words);
        assert_findings(&world, "%s 2", finding_names[CASES[at].id]);
    }
}

static void test_a_doubt_about_bandwidth_does_not_excuse_latency(void **state)
{
    (void)state;
    for (int seed = 0; seed < 5 * REPEATS; seed++) {
        struct world world = make_world(4, 1, (uint64_t)seed);
        plant(&world, SLOW_SENDER, 2, NONE, 0.89);
        plant(&world, LATE_NODE, 2, NONE, 0.1);
        assert_true(run_cycle(&world));
        assert_findings(&world, "slow-node 2");
    }
}

static void test_a_node_whose_pairs_have_no_peers_is_not_judged(void **state)
{
    (void)state;
    struct world world = make_world(7, 1, 1);
    world.per_leaf = 3;
    declare_switches(&world, 2);
    plant(&world, SLOW_NODE, 6, NONE, 0.3);
    assert_true(run_cycle(&world));
    int links = 0;
    for (const struct link *link = world.record.links;
         link < world.record.links + world.record.link_count; link++) {
        links += link->ranks[0] == 6;
        assert_true(link->ranks[0] != 6 || link->status == LINK_NOT_JUDGED);
    }
    assert_true(links >= 2);
    assert_findings(&world, "%s", "");
}

static void test_noise_between_two_nodes_behind_a_slow_uplink_convicts_neither(void **state)
{
    (void)state;
    for (int seed = 0; seed < 5 * REPEATS; seed++) {
        struct world world = noisy_pair_behind_a_slow_uplink(seed, 0.6);
        assert_true(run_cycle(&world));
        assert_only_guilty_named(&world.record, (bool[6]){false});
        record_free(&world.record);
    }
}

static void test_a_queue_at_a_loaded_uplink_is_no_fault(void **state)
{
    (void)state;
    for (int seed = 0; seed < 2 * REPEATS; seed++) {
        struct world world = two_tiers(4, 3, 1, seed);
        world.across = 1;
        world.uplink_links = 0;
        world.queues_across = true;
        if (seed % 2)
            declare_switches(&world, 0);
        assert_true(run_cycle(&world));
        assert_findings(&world, "%s", "");
    }
}

static void test_a_soak_or_other_seeds_meet_every_pair(void **state)
{
    (void)state;
    struct world world = two_tiers(3, 4, 1, 1);
    declare_switches(&world, 0);
    for (int cycle = 0; cycle < 100; cycle++)
        assert_true(run_cycle(&world));
    assert_int_equal(world.record.link_count, 12 * 11);
    assert_findings(&world, "%s", "");

    unsigned met = 0;
    for (uint64_t seed = 0; seed < 40; seed++) {
        world = make_world(16, 1, seed);
        assert_true(run_cycle(&world));
        for (int i = 0; i < world.record.link_count; i++)
            met |= (world.record.links[i].ranks[0] == 0) << world.record.links[i].ranks[1];
        record_free(&world.record);
    }
    assert_int_equal(met, 0xfffe);
}

static void test_rounds_do_not_grow_with_the_nodes(void **state)
{
    (void)state;
    int rounds[2];
    for (int i = 0; i < 2; i++) {
        struct world world = two_tiers(8 << 4 * i, 8, 1, 1);
        world.stumbles = 0;
        declare_switches(&world, 0);
        assert_true(run_cycle(&world));
        rounds[i] = world.rounds;
        assert_findings(&world, "%s", "");
    }
    assert_int_equal(rounds[0], rounds[1]);
}

static void test_random_fat_trees(void **state)
{
    (void)state;
    struct tree_score score = {0};
    for (int seed = 0; seed < 5 * REPEATS; seed++) {
        struct world world = random_tree((uint64_t)seed, 128);
        (void)score_tree(&score, &world);
        record_free(&world.record);
    }
    assert_int_equal(score.healthy_nodes_named + score.healthy_switches_named + score.false_alarms,
                     0);
    // Faults hide each other more in these small ones than in the benchmark's.
    assert_true(score.named_nodes >= 0.99 * score.slow_nodes && score.slow_nodes > REPEATS);
    assert_true(score.named_uplinks >= 0.95 * score.slow_uplinks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_slow_uplink_names_its_leaf_and_no_host),
        cmocka_unit_test(test_one_rail_of_a_leaf_is_named),
        cmocka_unit_test(test_of_two_leaves_either_may_be_the_slow_one),
        cmocka_unit_test(test_one_slow_rail_between_two_leaves_is_found),
        cmocka_unit_test(test_without_a_topology_it_is_a_slow_group),
        cmocka_unit_test(test_healthy_tiers_pass_with_their_figures),
        cmocka_unit_test(test_healthy_tiers_and_racks_name_nobody_even_if_undeclared),
        cmocka_unit_test(test_an_undeclared_tier_at_the_tolerance_or_in_the_noise_fails_nothing),
        cmocka_unit_test(test_the_slowest_of_many_slower_pairs_is_no_slow_path),
        cmocka_unit_test(test_noise_inside_a_slow_group_does_not_hide_it),
        cmocka_unit_test(test_loss_is_judged_where_transfers_are_too_small_for_speed),
        cmocka_unit_test(test_a_node_with_no_healthy_mate_under_an_undeclared_leaf_is_not_named),
        cmocka_unit_test(test_a_lossy_node_is_named_even_if_unlike_the_rest),
        cmocka_unit_test(test_two_faults_under_known_switches_are_not_taken_for_wiring),
        cmocka_unit_test(test_a_nic_in_a_rack_is_named),
        cmocka_unit_test(test_a_slow_majority_is_named),
        cmocka_unit_test(test_a_leafs_only_node_is_not_told_from_it),
        cmocka_unit_test(test_loss_latency_and_direction_are_told),
        cmocka_unit_test(test_a_doubt_about_bandwidth_does_not_excuse_latency),
        cmocka_unit_test(test_a_node_whose_pairs_have_no_peers_is_not_judged),
        cmocka_unit_test(test_noise_between_two_nodes_behind_a_slow_uplink_convicts_neither),
        cmocka_unit_test(test_a_queue_at_a_loaded_uplink_is_no_fault),
        cmocka_unit_test(test_a_soak_or_other_seeds_meet_every_pair),
        cmocka_unit_test(test_rounds_do_not_grow_with_the_nodes),
        cmocka_unit_test(test_random_fat_trees),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
