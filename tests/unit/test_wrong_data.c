#include "measure/judge/wrong_data.h"
#include "verdicts.h"

static const struct cluster_shape SHAPES[] = {{1, 4}, {1, 5}, {2, 4},  {3, 4},   {4, 1},
                                              {7, 1}, {4, 8}, {64, 8}, {4096, 1}};
static const struct mismatch FLIPPED = {.wrong = 1,
                                        .partner = NONE,
                                        .call = 6,
                                        .index = 1234,
                                        .expected = 0xa0,
                                        .actual = 0xa1,
                                        .element_bytes = 4};

struct scene {
    struct record record;
    struct wrong_data evidence;
    int size;
    uint64_t chance;
    struct mismatch *seen;
    double *spoils_sent, *spoils_received; // the chance that each rank does so in a round
    bool *is_guilty;
    int path[2];     // ranks: the second receives wrong data from the first
    int spoils_node; // a node whose traffic with others goes wrong
};

static void each_scene(void (*play)(struct scene *scene))
{
    for (size_t i = 0; i < COUNT_OF(SHAPES); i++) {
        int size = SHAPES[i].nodes * SHAPES[i].width;
        for (uint64_t seed = 0; seed < (size < 100 ? 200 : 4); seed++) {
            struct scene scene = {.size = size,
                                  .chance = seed << 32,
                                  .seen = NEW_ARRAY(struct mismatch, size),
                                  .spoils_sent = NEW_ARRAY(double, size),
                                  .spoils_received = NEW_ARRAY(double, size),
                                  .is_guilty = NEW_ARRAY(bool, size),
                                  .path = {NONE, NONE},
                                  .spoils_node = NONE};
            make_even_cluster(&scene.record, SHAPES[i].nodes, SHAPES[i].width);
            scene.record.seed = 99;
            play(&scene);
            record_free(&scene.record);
            wrong_data_free(&scene.evidence);
            free(scene.seen);
            free(scene.spoils_sent);
            free(scene.spoils_received);
            free(scene.is_guilty);
        }
    }
}

static int choose_culprit(struct scene *scene)
{
    int rank = random_below(&scene->chance, scene->size);
    while (scene->is_guilty[rank])
        rank = (rank + 1) % scene->size;
    scene->is_guilty[rank] = true;
    return rank;
}

static void everyone_sees_it(struct scene *scene)
{
    for (int rank = 0; rank < scene->size; rank++)
        scene->seen[rank] = FLIPPED;
}

static bool sees_wrong(struct scene *scene, int rank, int partner)
{
    int node = scene->record.ranks[rank].node, other = scene->record.ranks[partner].node;
    return (partner == scene->path[0] && rank == scene->path[1]) ||
           (node != other && (node == scene->spoils_node || other == scene->spoils_node)) ||
           random_share(&scene->chance) < scene->spoils_sent[partner] ||
           random_share(&scene->chance) < scene->spoils_received[rank];
}

// A round of the tournament, or for NONE the planted path alone.
static void repeat_in_pairs(struct scene *scene, int round)
{
    struct pair_report *reports = NEW_ARRAY(struct pair_report, scene->size);
    for (int rank = 0; rank < scene->size; rank++) {
        int partner = round != NONE            ? tournament_partner(scene->size, round, rank)
                      : rank == scene->path[0] ? scene->path[1]
                      : rank == scene->path[1] ? scene->path[0]
                                               : NONE;
        reports[rank] =
            (struct pair_report){partner, partner != NONE && sees_wrong(scene, rank, partner)};
    }
    wrong_data_add_round(&scene->evidence, reports);
    free(reports);
}

// The report may be cut off after any verdict, so none may be unjust. Returns how many are named.
static int judge(struct scene *scene)
{
    wrong_data_judge(&scene->evidence, &scene->record);
    only_finding(&scene->record, FINDING_WRONG_DATA);
    return assert_only_guilty_named(&scene->record, scene->is_guilty);
}

static int observe(struct scene *scene, enum test_id test)
{
    wrong_data_observe(&scene->evidence, &scene->record, test, "the subject", scene->seen);
    return judge(scene);
}

static int trace(struct scene *scene)
{
    int available = tournament_rounds(scene->size), rounds = available < 4 ? available : 4;
    for (int round = 0; round < rounds; round++)
        repeat_in_pairs(scene, round * available / rounds);
    return judge(scene);
}

static const char *message(const struct scene *scene)
{
    return scene->record.findings[0].message;
}

SCENE_TEST(a_sender_is_traced)
{
    scene->spoils_sent[choose_culprit(scene)] = 1;
    everyone_sees_it(scene);
    assert_int_equal(observe(scene, TEST_BANDWIDTH), 0);
    assert_int_equal(trace(scene), 1);
    assert_mentions(message(scene), "as it is sent");
}

SCENE_TEST(a_receiver_is_named_at_once_and_confirmed)
{
    int rank = choose_culprit(scene);
    scene->spoils_received[rank] = 1;
    scene->seen[rank] = FLIPPED;
    assert_int_equal(observe(scene, TEST_BANDWIDTH), 1);
    assert_int_equal(trace(scene), 1);
    assert_true(wrong_data_judge(&scene->evidence, &scene->record));
    assert_int_equal(scene->record.ranks[rank].wrong, 1);
    const char *parts[] = {"as it is received", "call 7 of the subject", "index 1234", "seed 99",
                           "0x000000a1 instead of 0x000000a0"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        assert_mentions(message(scene), parts[i]);
}

SCENE_TEST(the_finding_keeps_the_cycle_in_which_it_was_first_seen)
{
    everyone_sees_it(scene);
    for (scene->record.cycles = 2; scene->record.cycles < 5; scene->record.cycles++)
        observe(scene, TEST_BANDWIDTH);
    assert_int_equal(scene->record.findings[0].first_cycle, 3);
    assert_int_equal(scene->record.findings[0].last_cycle, 5);
}

SCENE_TEST(a_sender_and_a_receiver_are_both_traced)
{
    scene->spoils_sent[choose_culprit(scene)] = 1;
    scene->spoils_received[choose_culprit(scene)] = 1;
    everyone_sees_it(scene);
    observe(scene, TEST_BANDWIDTH);
    // Accusers that are all on one other node prove nothing, and with few nodes they may be.
    bool has_few_nodes =
        scene->record.nodes > 1 && scene->record.nodes <= 4 && scene->size > scene->record.nodes;
    assert_in_range(trace(scene), has_few_nodes ? 0 : 2, 2);
}

SCENE_TEST(flaky_ranks_never_incriminate_their_partners)
{
    for (int faults = 1 + random_below(&scene->chance, 2); faults > 0; faults--)
        scene->spoils_sent[choose_culprit(scene)] = random_share(&scene->chance);
    everyone_sees_it(scene);
    for (int traces = 0; traces < 3; traces++) {
        observe(scene, TEST_BANDWIDTH);
        trace(scene);
    }
}

SCENE_TEST(an_error_that_was_sent_once_names_nobody)
{
    // It spreads to some of the ranks, and each copy may be damaged differently.
    int first = random_below(&scene->chance, scene->size);
    for (int i = 2 + random_below(&scene->chance, scene->size - 1); i > 0; i--) {
        struct mismatch *seen = &scene->seen[(first + i) % scene->size];
        *seen = FLIPPED;
        seen->actual += (uint64_t)random_below(&scene->chance, 3);
    }
    observe(scene, TEST_BANDWIDTH);
    trace(scene);
    assert_mentions(message(scene), "could not be reproduced");
}

SCENE_TEST(the_only_reader_is_not_blamed_for_what_it_read)
{
    int sender = choose_culprit(scene), reader = (sender + 1) % scene->size;
    bool is_transfer = random_below(&scene->chance, 2), recurs = random_below(&scene->chance, 2);
    scene->seen[reader] = FLIPPED;
    scene->seen[reader].partner = is_transfer ? sender : NONE;
    scene->seen[reader].has_one_reader = !is_transfer;
    scene->spoils_sent[sender] = recurs;
    assert_int_equal(observe(scene, is_transfer ? TEST_LINKS : TEST_BANDWIDTH), 0);
    assert_int_equal(trace(scene), recurs);
}

SCENE_TEST(damage_outside_the_output_is_the_ranks_own)
{
    for (int faults = 0; faults < 2; faults++) {
        struct mismatch *seen = &scene->seen[choose_culprit(scene)];
        *seen = FLIPPED;
        seen->damage = DAMAGE_BEFORE + random_below(&scene->chance, 3);
        seen->has_one_reader = true;
    }
    assert_int_equal(observe(scene, TEST_CORRECTNESS), 2);
    assert_int_equal(trace(scene), 2);
}

SCENE_TEST(a_path_is_named_by_its_ends)
{
    scene->path[0] = choose_culprit(scene);
    scene->path[1] = choose_culprit(scene);
    scene->seen[scene->path[1]] = FLIPPED;
    scene->seen[scene->path[1]].partner = scene->path[0];
    observe(scene, TEST_LINKS);
    repeat_in_pairs(scene, NONE);
    repeat_in_pairs(scene, NONE);
    assert_int_equal(trace(scene), 2);
    assert_true(scene->record.findings[0].names_a_path);

    // A path that is sometimes right could as well be a flaky end.
    struct pair_report *clean = NEW_ARRAY(struct pair_report, scene->size);
    clean[scene->path[0]].partner = scene->path[1];
    clean[scene->path[1]].partner = scene->path[0];
    wrong_data_add_round(&scene->evidence, clean);
    free(clean);
    assert_int_equal(judge(scene), 0);
}

SCENE_TEST(an_error_that_recurs_only_in_the_collective_may_be_a_paths)
{
    scene->seen[choose_culprit(scene)] = FLIPPED;
    observe(scene, TEST_BANDWIDTH);
    assert_true(scene->record.findings[0].names_a_path);
    assert_mentions(message(scene), "has not been retested in pairs");

    wrong_data_end_retest(&scene->evidence, true);
    assert_int_equal(trace(scene), 1);
    assert_true(scene->record.findings[0].names_a_path);

    wrong_data_end_retest(&scene->evidence, false);
    assert_int_equal(trace(scene), 1);
    assert_false(scene->record.findings[0].names_a_path);
}

SCENE_TEST(a_nodes_bad_port_incriminates_no_other_node)
{
    scene->spoils_node = random_below(&scene->chance, scene->record.nodes);
    for (int rank = 0; rank < scene->size; rank++)
        scene->is_guilty[rank] = scene->record.ranks[rank].node == scene->spoils_node;
    everyone_sees_it(scene);
    observe(scene, TEST_BANDWIDTH);
    int named = trace(scene);
    assert_true(named > 0 || scene->record.nodes < 4);
}

SCENE_TEST(a_library_that_is_wrong_everywhere_names_nobody)
{
    everyone_sees_it(scene);
    for (int rank = 0; rank < scene->size; rank++) {
        scene->spoils_received[rank] = 1;
        scene->seen[rank].damage = random_below(&scene->chance, 4) ? DAMAGE_AFTER : DAMAGE_OUTPUT;
    }
    observe(scene, TEST_CORRECTNESS);
    trace(scene);
    assert_mentions(message(scene), "singles out no rank");
}

SCENE_TEST(a_library_that_is_sometimes_wrong_anywhere_names_nobody)
{
    // Among a few ranks, chance can give exactly the picture of one faulty rank.
    if (scene->size < 32)
        return;
    double share = random_share(&scene->chance);
    for (int rank = 0; rank < scene->size; rank++)
        scene->spoils_received[rank] = share;
    everyone_sees_it(scene);
    observe(scene, TEST_CORRECTNESS);
    trace(scene);
}

static void test_two_ranks_cannot_tell_who_sent_it(void **state)
{
    (void)state;
    struct scene scene = {.size = 2,
                          .seen = (struct mismatch[]){FLIPPED, FLIPPED},
                          .spoils_sent = (double[]){1, 0},
                          .spoils_received = (double[]){0, 0},
                          .is_guilty = (bool[]){false, false},
                          .path = {NONE, NONE},
                          .spoils_node = NONE};
    make_even_cluster(&scene.record, 2, 1);
    assert_int_equal(observe(&scene, TEST_BANDWIDTH), 0);
    assert_int_equal(trace(&scene), 0);
    record_free(&scene.record);
    wrong_data_free(&scene.evidence);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_sender_is_traced),
        cmocka_unit_test(test_a_receiver_is_named_at_once_and_confirmed),
        cmocka_unit_test(test_the_finding_keeps_the_cycle_in_which_it_was_first_seen),
        cmocka_unit_test(test_a_sender_and_a_receiver_are_both_traced),
        cmocka_unit_test(test_flaky_ranks_never_incriminate_their_partners),
        cmocka_unit_test(test_an_error_that_was_sent_once_names_nobody),
        cmocka_unit_test(test_the_only_reader_is_not_blamed_for_what_it_read),
        cmocka_unit_test(test_damage_outside_the_output_is_the_ranks_own),
        cmocka_unit_test(test_a_path_is_named_by_its_ends),
        cmocka_unit_test(test_an_error_that_recurs_only_in_the_collective_may_be_a_paths),
        cmocka_unit_test(test_a_nodes_bad_port_incriminates_no_other_node),
        cmocka_unit_test(test_a_library_that_is_wrong_everywhere_names_nobody),
        cmocka_unit_test(test_a_library_that_is_sometimes_wrong_anywhere_names_nobody),
        cmocka_unit_test(test_two_ranks_cannot_tell_who_sent_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
