// The whole links procedure, on modelled clusters with noise and planted faults.
#include "base/sort.h"
#include "link_findings.h"

#include <limits.h>
#include <math.h>
#include <string.h>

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
            assert_true(run_cycle(&world));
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
            // Of three nodes only one pair is healthy, so its stumbling would hide the fault.
            world.stumbles *= NODE_COUNTS[i] > 3;
            plant(&world, kind, rank, rank ^ 1, kind == SHARED_NIC ? 0.5 : 0.8);
            assert_true(run_cycle(&world));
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
        // With the same seed, the same pairs meet again.
        assert_true(run_cycle(&world));
        const struct link *link = &world.record.links[world.record.link_count - 1];
        while (link->ranks[0] < 32 || link->ranks[1] < 32 || link->ranks[0] % 8 != 2)
            link--;
        int near = link->ranks[0], far = link->ranks[1];
        record_free(&world.record);
        world = make_world(NODE_COUNTS[i], 8, i);
        plant(&world, SLOW_NODE, 8, NONE, 0.5);
        plant(&world, SLOW_NIC, 21, NONE, 0.7);
        plant(&world, SLOW_RANK, 24, NONE, 0.6);
        plant(&world, SLOW_PATH, near, far, 0.5);
        assert_true(run_cycle(&world));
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
    assert_true(run_cycle(&world));
    assert_findings(&world, "slow-node 5");

    // All three partners of node 0.
    struct world healthy = make_world(16, 1, 2);
    healthy.stumbles = 0;
    assert_true(run_cycle(&healthy));
    world = make_world(16, 1, 2);
    int partners[16], count = 0;
    for (int i = 0; i < healthy.record.link_count; i++)
        if (healthy.record.links[i].ranks[0] == 0)
            plant(&world, SLOW_NODE, partners[count++] = healthy.record.links[i].ranks[1], NONE,
                  0.5);
    record_free(&healthy.record);
    assert_int_equal(sort_distinct(partners, count), 3);
    assert_true(run_cycle(&world));
    assert_findings(&world, "slow-node %d; slow-node %d; slow-node %d", partners[0], partners[1],
                    partners[2]);
}

static void test_a_fault_at_the_tolerance_never_drags_in_a_partner(void **state)
{
    (void)state;
    for (int seed = 0; seed < 400; seed++) {
        struct world world = make_world(4 + seed % 5, 1, (uint64_t)seed);
        plant(&world, SLOW_NODE, 2, NONE, 0.86 + 0.06 * random_share(&world.random));
        assert_true(run_cycle(&world));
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
        assert_true(run_cycle(&world));
        assert_findings(&world, "slow-node 2");

        world = make_world(4 + seed % 5, 1, (uint64_t)seed);
        world.idle_waits = 0.001;
        plant(&world, STARVED_RANK, 2, NONE, 0.4);
        assert_true(run_cycle(&world));
        assert_findings(&world, "%s", "");
    }
}

// The best pings show no wait. However long the others' waits, they excuse only 200 us.
static void test_latency_within_the_waits_of_a_crowded_cpu_is_no_fault(void **state)
{
    (void)state;
    static const struct {
        double wait, added;
        const char *findings;
    } CASES[] = {{0, 20e-6, "slow-node 2"}, {300e-6, 80e-6, ""}, {5e-3, 300e-6, "slow-node 2"}};
    for (int seed = 0; seed < 20 * (int)COUNT_OF(CASES); seed++) {
        struct world world = make_world(4 + seed % 5, 1, (uint64_t)seed);
        world.ping_waits = CASES[seed / 20].wait;
        plant(&world, LATE_NODE, 2, NONE, MODEL_HOP_SECONDS / CASES[seed / 20].added);
        assert_true(run_cycle(&world));
        assert_findings(&world, "%s", CASES[seed / 20].findings);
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
        assert_true(run_cycle(&world));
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
    assert_true(run_cycle(&world));
    assert_findings(&world, "slow-link 0-1; slow-link 0,2; slow-link 0,3");

    world = make_world(4, 1, 1);
    world.stumbles = 0;
    for (int other = 1; other < 4; other++)
        plant(&world, SLOW_PATH, 0, other, other == 1 ? 0.8 : 0.2);
    assert_true(run_cycle(&world));
    assert_findings(&world, "slow-link ");
}

static void test_two_nodes_are_not_judged(void **state)
{
    (void)state;
    struct world world = make_world(2, 2, 1);
    plant(&world, SLOW_NIC, 1, NONE, 0.5);
    assert_true(run_cycle(&world));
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
        assert_true(run_cycle(&world));
        assert_findings(&world, "%s", "");
    }
}

static void test_congestion_warns_and_names_nobody(void **state)
{
    (void)state;
    struct world world = make_world(64, 2, 1);
    world.is_congested = true;
    assert_true(run_cycle(&world));
    assert_findings(&world, "warn slow-link ");
}

static void test_a_rank_that_is_slow_on_and_off_is_flaky_or_goes_unnamed(void **state)
{
    (void)state;
    int flaky = 0;
    for (int seed = 0; seed < 100; seed++) {
        struct world world = make_world(8, 1, (uint64_t)seed);
        plant(&world, FITFUL_RANK, 3, NONE, 0.5);
        assert_true(run_cycle(&world));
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
            assert_true(run_cycle(&world));
        }
        assert_findings(&world, is_path ? "flaky 3,5" : "flaky 3");
    }
}

static void test_retests_are_bounded_and_noise_is_reported(void **state)
{
    (void)state;
    struct world quiet = make_world(1024, 2, 1), noisy = make_world(1024, 2, 1);
    noisy.jitter = 1;
    assert_true(run_cycle(&quiet) && run_cycle(&noisy));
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
        cmocka_unit_test(test_latency_within_the_waits_of_a_crowded_cpu_is_no_fault),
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
