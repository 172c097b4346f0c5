#include "measure/judge/pairing.h"
#include "suite/links/judge/scan.h"
#include "synthetic_cluster.h"

#include <limits.h>

static void test_a_tournament_pairs_everyone_once(void **state)
{
    (void)state;
    for (int members = 1; members <= 33; members++) {
        for (int member = 0; member < members; member++) {
            uint64_t met = 0;
            for (int round = 0; round < tournament_rounds(members); round++) {
                int partner = tournament_partner(members, round, member);
                if (partner == NONE)
                    continue;
                assert_int_equal(tournament_partner(members, round, partner), member);
                assert_false(met >> partner & 1);
                met |= UINT64_C(1) << partner;
            }
            assert_int_equal(met, ((UINT64_C(1) << members) - 1) & ~(UINT64_C(1) << member));
        }
    }
}

struct schedule {
    int *partners; // of each rank
    int rounds, pairs;
    int64_t possible_pairs;
};

// Checks that each round's pairs are disjoint and in scope, and that no pair comes twice.
static struct schedule schedule_for(const struct record *record, enum link_scope scope,
                                    int partners)
{
    struct cluster cluster;
    struct link_scan scan;
    cluster_of_ranks(&cluster, record, 1);
    scan_init(&scan, &cluster, scope, METRIC_BANDWIDTH, 0.1);
    plan_survey(&scan, &(struct survey){partners, 1});
    scan_begin_stage(&scan);
    struct schedule schedule = {NEW_ARRAY(int, cluster.size), scan.rounds, scan.edge_count,
                                scan.possible_pairs};
    for (int rank = 0; rank < cluster.size; rank++) {
        uint64_t rounds = 0;
        EACH_EDGE_OF (&scan, rank, edge) {
            int other = edge_other_end(edge, rank);
            assert_int_equal(record_same_node(record, rank, other), scope == SCOPE_INTRA_NODE);
            assert_ptr_equal(edge, edge_between(&scan, rank, other));
            assert_in_range(edge->round, 0, 63);
            assert_false(rounds >> edge->round & 1);
            rounds |= UINT64_C(1) << edge->round;
            schedule.partners[rank]++;
        }
    }
    scan_free(&scan);
    cluster_free(&cluster);
    return schedule;
}

static void test_rounds_do_not_grow_with_the_cluster(void **state)
{
    (void)state;
    static const int node_counts[] = {8, 9, 64, 1023, 4096};
    for (size_t i = 0; i < COUNT_OF(node_counts); i++) {
        struct record record;
        make_even_cluster(&record, node_counts[i], 8);
        for (int scope = 0; scope < SCOPE_COUNT; scope++) {
            struct schedule schedule = schedule_for(&record, (enum link_scope)scope, 3);
            assert_int_equal(schedule.rounds,
                             scope == SCOPE_INTER_NODE ? 3 + node_counts[i] % 2 : 3);
            for (int rank = 0; rank < record.rank_count; rank++)
                assert_in_range(schedule.partners[rank], 3, 4);
            free(schedule.partners);
        }
        record_free(&record);
    }
}

static void test_all_partners_covers_every_pair_on_every_rail(void **state)
{
    (void)state;
    for (int nodes = 2; nodes <= 12; nodes++) {
        struct record record;
        make_even_cluster(&record, nodes, 2);
        struct schedule schedule = schedule_for(&record, SCOPE_INTER_NODE, INT_MAX);
        for (int rank = 0; rank < record.rank_count; rank++)
            assert_int_equal(schedule.partners[rank], nodes - 1);
        assert_int_equal(schedule.pairs, nodes * (nodes - 1));
        assert_int_equal(schedule.possible_pairs, schedule.pairs);
        free(schedule.partners);
        record_free(&record);
    }
}

static void test_uneven_nodes_leave_nobody_out(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (int trial = 0; trial < 300; trial++) {
        int widths[9], nodes = 2 + random_below(&random, 8);
        for (int node = 0; node < nodes; node++)
            widths[node] = 1 + random_below(&random, 8);
        struct record record;
        make_cluster(&record, nodes, widths);
        for (int scope = 0; scope < SCOPE_COUNT; scope++) {
            struct schedule schedule = schedule_for(&record, (enum link_scope)scope, 1 + trial % 3);
            for (int rank = 0; rank < record.rank_count; rank++)
                assert_int_equal(schedule.partners[rank] > 0,
                                 scope == SCOPE_INTER_NODE || widths[record.ranks[rank].node] > 1);
            free(schedule.partners);
        }
        record_free(&record);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_tournament_pairs_everyone_once),
        cmocka_unit_test(test_rounds_do_not_grow_with_the_cluster),
        cmocka_unit_test(test_all_partners_covers_every_pair_on_every_rail),
        cmocka_unit_test(test_uneven_nodes_leave_nobody_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
