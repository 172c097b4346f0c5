#include "suite/sweep/judge/judge.h"
#include "verdicts.h"

static const int NODE_COUNTS[] = {2, 3, 4, 5, 16, 4096};
static const double TOLERANCE = 0.1, HEALTHY_SECONDS = 0.05;
enum { WIDTH = 4 };

struct scene {
    struct record record;
    struct group_reading *readings;
    bool *is_guilty;
    uint64_t chance;
};

// Each rank is steadily up to 3% off, and each sample up to 4% more.
static struct scene noisy_scene(int nodes, enum split split, uint64_t seed)
{
    struct scene scene = {.readings = NEW_ARRAY(struct group_reading, nodes * WIDTH),
                          .is_guilty = NEW_ARRAY(bool, nodes *WIDTH),
                          .chance = seed << 32};
    make_even_cluster(&scene.record, nodes, WIDTH);
    scene.record.split = split;
    for (int rank = 0; rank < scene.record.rank_count; rank++) {
        struct group_reading *reading = &scene.readings[rank];
        reading->group = split == SPLIT_RAIL ? rank % WIDTH : rank / WIDTH;
        double own = HEALTHY_SECONDS * (1 + 0.03 * random_share(&scene.chance));
        for (int i = 0; i < GROUP_SAMPLES; i++)
            reading->seconds[i] = own * (1 + 0.04 * random_share(&scene.chance));
    }
    return scene;
}

static void slow_down(struct scene *scene, int group, double factor)
{
    for (int rank = 0; rank < scene->record.rank_count; rank++)
        for (int i = 0; scene->readings[rank].group == group && i < GROUP_SAMPLES; i++)
            scene->readings[rank].seconds[i] *= factor;
}

static void plant_slow_node(struct scene *scene, int node, double factor)
{
    slow_down(scene, node, factor);
    for (int local = 0; local < WIDTH; local++)
        scene->is_guilty[node * WIDTH + local] = true;
}

// Checks the count of findings, and that they name nobody innocent. Frees the scene.
static void expect(struct scene *scene, bool is_host_memory, int findings, int notes)
{
    struct record *record = &scene->record;
    judge_groups(record, scene->readings, 1 << 26, TOLERANCE, is_host_memory);
    bool by_node = record->split == SPLIT_NODE;
    assert_int_equal(assert_only_guilty_named(record, scene->is_guilty),
                     by_node ? findings * WIDTH : 0);
    assert_int_equal(record->finding_count, findings);
    assert_int_equal(record->note_count, notes);
    for (int i = 0; i < findings; i++)
        assert_int_equal(record->findings[i].id, by_node ? FINDING_SLOW_NODE : FINDING_SLOW_LINK);
    record_free(record);
    free(scene->readings);
    free(scene->is_guilty);
}

static void test_noise_and_passing_delays_raise_no_alarm(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(NODE_COUNTS); i++) {
        int nodes = NODE_COUNTS[i];
        for (uint64_t seed = 0; seed < (nodes < 100 ? 200 : 4); seed++) {
            struct scene scene = noisy_scene(nodes, seed % 2 ? SPLIT_RAIL : SPLIT_NODE, seed);
            // One rank is held up in all samples but one.
            struct group_reading *late =
                &scene.readings[random_below(&scene.chance, nodes * WIDTH)];
            for (uint64_t sample = 1; sample < GROUP_SAMPLES; sample++)
                late->seconds[(seed + sample) % GROUP_SAMPLES] *= 5;
            expect(&scene, false, 0, nodes < 3 && seed % 2 == 0);
        }
    }
}

static void test_slow_nodes_are_named_among_three_or_more(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(NODE_COUNTS); i++) {
        int nodes = NODE_COUNTS[i];
        for (uint64_t seed = 0; seed < (nodes < 100 ? 50 : 2); seed++) {
            struct scene scene = noisy_scene(nodes, SPLIT_NODE, seed);
            int first = random_below(&scene.chance, nodes), slow = nodes < 4 ? 1 : 2;
            for (int k = 0; k < slow; k++)
                plant_slow_node(&scene, (first + k) % nodes, 1 / 0.8);
            expect(&scene, false, nodes < 3 ? 0 : slow, nodes < 3);
        }
    }
}

static void test_a_slow_rail_fails_and_names_nobody(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(NODE_COUNTS); i++) {
        struct scene scene = noisy_scene(NODE_COUNTS[i], SPLIT_RAIL, i);
        slow_down(&scene, (int)i % WIDTH, 2);
        expect(&scene, true, 1, 0);
    }
}

static void test_one_fast_node_does_not_make_the_rest_slow(void **state)
{
    (void)state;
    for (int nodes = 3; nodes <= 8; nodes++) {
        struct scene scene = noisy_scene(nodes, SPLIT_NODE, 1);
        slow_down(&scene, 1, 0.5);
        expect(&scene, false, 0, 0);
    }
}

static void test_time_lost_to_other_work_is_forgiven(void **state)
{
    (void)state;
    struct scene scene = noisy_scene(8, SPLIT_RAIL, 1);
    slow_down(&scene, 2, 2);
    for (int i = 0; i < GROUP_SAMPLES; i++)
        scene.readings[2].cpu_wait[i] = HEALTHY_SECONDS * 1.1;
    expect(&scene, true, 0, 0);
}

static void test_shared_memory_gets_a_wide_margin(void **state)
{
    (void)state;
    struct scene scene = noisy_scene(8, SPLIT_NODE, 1);
    slow_down(&scene, 2, 2);
    plant_slow_node(&scene, 5, 10);
    expect(&scene, true, 1, 0);
    scene = noisy_scene(8, SPLIT_BY_RANK, 1);
    slow_down(&scene, 2, 2);
    expect(&scene, true, 0, 0);
}

static void test_nodes_with_other_devices_are_compared_among_themselves(void **state)
{
    (void)state;
    struct scene scene = noisy_scene(10, SPLIT_NODE, 1);
    for (int rank = 0; rank < 4 * WIDTH; rank++)
        PUT(scene.record.ranks[rank].device.name, "an older model");
    for (int node = 0; node < 4; node++)
        slow_down(&scene, node, 3);
    plant_slow_node(&scene, 1, 2);
    plant_slow_node(&scene, 7, 2);
    expect(&scene, false, 2, 0);
}

static void test_a_group_that_straddles_nodes_is_not_held_to_those_inside_one(void **state)
{
    (void)state;
    struct scene scene = noisy_scene(6, SPLIT_BY_RANK, 1);
    scene.readings[0].group = 1;
    scene.readings[WIDTH].group = 0;
    slow_down(&scene, 0, 4);
    slow_down(&scene, 1, 4);
    expect(&scene, false, 0, 0);
}

static void test_a_slow_block_fails_and_names_nobody(void **state)
{
    (void)state;
    struct scene scene = noisy_scene(8, SPLIT_BLOCK, 1);
    slow_down(&scene, 3, 2);
    expect(&scene, false, 1, 0);
}

static struct scene blocks_of(int size, int nodes)
{
    struct scene scene = noisy_scene(nodes, SPLIT_BLOCK, 1);
    for (int rank = 0; rank < scene.record.rank_count; rank++)
        scene.readings[rank].group = rank / size;
    return scene;
}

static void test_blocks_are_held_only_to_those_that_lie_alike(void **state)
{
    (void)state;
    // Of every four blocks, two straddle nodes, and the last has another place in its node.
    for (int place = 0; place < 4; place++) {
        struct scene scene = blocks_of(3, 9);
        for (int block = place; block < 12; block += 4)
            slow_down(&scene, block, 3);
        expect(&scene, false, 0, 0);
    }
    // With five nodes to a leaf, the third pair of nodes crosses the spine.
    for (int slow = 1; slow <= 2; slow++) {
        struct scene scene = blocks_of(2 * WIDTH, 10);
        for (int rank = 0; rank < scene.record.rank_count; rank++)
            scene.record.ranks[rank].leaf = rank / WIDTH / 5;
        slow_down(&scene, slow, 3);
        expect(&scene, false, slow == 1, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_noise_and_passing_delays_raise_no_alarm),
        cmocka_unit_test(test_slow_nodes_are_named_among_three_or_more),
        cmocka_unit_test(test_a_slow_rail_fails_and_names_nobody),
        cmocka_unit_test(test_one_fast_node_does_not_make_the_rest_slow),
        cmocka_unit_test(test_time_lost_to_other_work_is_forgiven),
        cmocka_unit_test(test_shared_memory_gets_a_wide_margin),
        cmocka_unit_test(test_nodes_with_other_devices_are_compared_among_themselves),
        cmocka_unit_test(test_a_group_that_straddles_nodes_is_not_held_to_those_inside_one),
        cmocka_unit_test(test_a_slow_block_fails_and_names_nobody),
        cmocka_unit_test(test_blocks_are_held_only_to_those_that_lie_alike),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
