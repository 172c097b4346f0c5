#include "synthetic_sweep.h"

#include "limits/baseline.h"
#include "limits/marks.h"

struct runs {
    struct record old, new;
};

static struct runs make_runs(int nodes, int width, const char *device)
{
    struct runs runs;
    make_finished_run(&runs.old, nodes, width, device);
    make_finished_run(&runs.new, nodes, width, device);
    return runs;
}

static void conclude(struct runs *runs, const char *expected)
{
    assert_true(judge_baseline(&runs->new, &runs->old, "old.json", 0.1) > 0);
    expect_findings(&runs->new, expected);
    record_free(&runs->old);
    record_free(&runs->new);
}

static void test_it_takes_three_adjacent_large_sizes_or_all(void **state)
{
    (void)state;
    // Doubling from 256 KiB, so the third is 1 MiB. x is 11% slower, and o 9%.
    static const char *const cases[][2] = {
        {"ooooooo", ""},       {"ooxxxoo", "fail[]"},
        {"ooooxxx", "fail[]"}, {"xxxxooo", "warn[]"},
        {"ooxxoxx", "warn[]"}, {"ooxx", "fail[]"},
        {"xxxo", "warn[]"},    {"oox", "fail[]"},
        {"xx", "fail[]"},      {"xo", ""},
        {"oxoo", ""},          {"xxoo", "warn[]"},
        {"oooxo", "warn[]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct runs runs = make_runs(1, 2, "H100");
        for (int size = 0; cases[i][0][size]; size++) {
            add_size(&runs.old, NONE, MIB / 4 << size, 100);
            add_size(&runs.new, NONE, MIB / 4 << size, cases[i][0][size] == 'x' ? 89 : 91);
        }
        conclude(&runs, cases[i][1]);
    }
}

static void test_a_baseline_that_was_too_slow_warns(void **state)
{
    (void)state;
    struct runs runs = make_runs(1, 2, "H100");
    runs.old.exit_code = EXIT_SLOW;
    add_size(&runs.old, NONE, MIB, 50);
    add_size(&runs.new, NONE, MIB, 50);
    conclude(&runs, "warn[]");
}

static void test_a_baseline_that_was_slow_and_wrong_warns(void **state)
{
    (void)state;
    struct runs runs = make_runs(1, 2, "H100");
    runs.old.exit_code = EXIT_WRONG;
    struct new_finding finding = finding_start(FINDING_SLOW_RANK, TEST_LINKS);
    record_add_finding(&runs.old, &finding);
    add_size(&runs.old, NONE, MIB, 50);
    add_size(&runs.new, NONE, MIB, 50);
    conclude(&runs, "warn[]");
}

static void test_a_baseline_with_no_large_size_warns(void **state)
{
    (void)state;
    for (int old_mib = 0; old_mib <= 1; old_mib++) {
        struct runs runs = make_runs(1, 2, "H100");
        for (int64_t bytes = MIB / 2; bytes <= INT64_C(2) * MIB; bytes *= 2) {
            add_size(&runs.new, NONE, bytes, 50);
            if (bytes / MIB <= old_mib)
                add_size(&runs.old, NONE, bytes, 50);
        }
        conclude(&runs, old_mib ? "" : "warn[]");
    }
}

static void test_a_baseline_that_lacks_the_three_largest_sizes_warns(void **state)
{
    (void)state;
    for (int lacking = 2; lacking <= 3; lacking++) {
        struct runs runs = make_runs(1, 2, "H100");
        for (int size = 0; size < 6; size++) {
            add_size(&runs.new, NONE, MIB << size, 50);
            if (size < 6 - lacking)
                add_size(&runs.old, NONE, MIB << size, 50);
        }
        conclude(&runs, lacking == 3 ? "warn[]" : "");
    }
}

// Five calls at each of three sizes, in microseconds.
static void add_calls(struct record *record, const double *calls)
{
    for (int64_t bytes = MIB; bytes <= INT64_C(4) * MIB; bytes *= 2) {
        double mean = (calls[0] + calls[1] + calls[2] + calls[3] + calls[4]) / 5;
        struct result *row = add_size(record, NONE, bytes, (double)bytes / mean / 1e3);
        row->min_us = calls[0];
        row->p50_us = calls[2];
        row->p90_us = row->p99_us = row->max_us = calls[4];
    }
}

static void test_noise_is_quiet_and_a_steady_slowdown_fails(void **state)
{
    (void)state;
    static const struct {
        const char *device;
        double old[5], new[5];
        const char *expected;
    } cases[] = {
        {"H100", {99, 100, 100, 100, 101}, {112, 113, 113, 113, 114}, "fail[]"},
        {"H100", {99, 100, 100, 100, 101}, {99, 100, 100, 100, 900}, ""},
        {"H100", {99, 100, 100, 100, 101}, {99, 100, 100, 900, 900}, "fail[]"},
        {NULL, {99, 100, 100, 100, 101}, {114, 115, 115, 115, 116}, "fail[]"},
        {NULL, {99, 100, 100, 100, 101}, {105, 300, 400, 900, 900}, ""},
        {NULL, {80, 90, 100, 110, 130}, {120, 125, 130, 135, 140}, ""},
        {NULL, {80, 90, 100, 110, 130}, {240, 270, 300, 330, 390}, "fail[]"},
        {NULL, {95, 98, 100, 104, 170}, {143, 147, 150, 156, 255}, "fail[]"},
        {NULL, {99, 100, 100, 100, 101}, {150, 250, 300, 400, 500}, ""},
        {NULL, {1, 1, 1, 1, 1}, {3, 3, 3, 3, 3}, ""},
        {NULL, {1, 1, 1, 1, 1}, {5, 5, 5, 5, 5}, "fail[]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct runs runs = make_runs(1, 2, cases[i].device);
        add_calls(&runs.old, cases[i].old);
        add_calls(&runs.new, cases[i].new);
        conclude(&runs, cases[i].expected);
    }
}

static void test_a_node_is_compared_with_its_own_host(void **state)
{
    (void)state;
    struct runs runs = make_runs(3, 2, "H100");
    runs.old.split = runs.new.split = SPLIT_NODE;
    for (int rank = 0; rank < 6; rank++)
        PUT(runs.new.ranks[rank].host, "gpu%04d", 2 - rank / 2);
    for (int node = 0; node < 3; node++) {
        add_size(&runs.old, node, MIB, (double[]){50, 100, 100}[node]);
        add_size(&runs.new, node, MIB, (double[]){100, 70, 50}[node]);
    }
    conclude(&runs, "fail[2-3]");
}

// Every rank with `partners` neighbours on either side, in its node or else on its rail.
static void add_links(struct record *record, int partners, uint64_t slow_ranks)
{
    int width = record->rank_count / record->nodes, members = width > 1 ? width : record->nodes;
    for (int from = 0; from < record->rank_count; from++) {
        int first = from / members * members;
        for (int to = first; to < first + members; to++) {
            int distance = abs(from - to);
            if (distance == 0 || (distance > partners && members - distance > partners))
                continue;
            struct link *link = record_new_link(record, from, to);
            link->bytes = MIB;
            link->bandwidth_gb_s = (slow_ranks >> from | slow_ranks >> to) & 1 ? 85 : 100;
        }
    }
}

static void test_links_name_only_what_they_single_out(void **state)
{
    (void)state;
    static const struct {
        int nodes, width;
        uint64_t slow;
        const char *expected;
    } cases[] = {
        {1, 8, 0, ""},           {1, 8, 0x04, "fail[2]"},   {8, 1, 0x21, "fail[0] fail[5]"},
        {1, 3, 0x01, "fail[0]"}, {1, 2, 0x01, "fail[]"},    {1, 3, 0x03, "fail[]"},
        {1, 8, 0xff, "fail[]"},  {3, 4, 0xf0, "fail[4-7]"}, {3, 4, 0xfff, "fail[]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct runs runs = make_runs(cases[i].nodes, cases[i].width, "H100");
        add_links(&runs.old, 2, 0);
        add_links(&runs.new, 2, cases[i].slow);
        conclude(&runs, cases[i].expected);
    }
}

static void test_one_slower_link_warns(void **state)
{
    (void)state;
    struct runs runs = make_runs(1, 4, "H100");
    add_links(&runs.old, 2, 0);
    add_links(&runs.new, 2, 0);
    record_link(&runs.new, 1, 2)->bandwidth_gb_s = 10;
    record_link(&runs.new, 2, 1)->bandwidth_gb_s = 10;
    conclude(&runs, "warn[]");
}

static void test_a_device_is_followed_to_its_new_rank(void **state)
{
    (void)state;
    // The device of rank 1 was always slow. That of rank 6 has become so, or has been replaced.
    for (int is_replaced = 0; is_replaced < 2; is_replaced++) {
        struct runs runs = make_runs(1, 8, "H100");
        for (int rank = 0; rank < 8; rank++)
            PUT(runs.new.ranks[rank].device.uuid, "GPU-%d", rank * 3 % 8);
        if (is_replaced)
            PUT(runs.new.ranks[2].device.uuid, "GPU-new");
        add_links(&runs.old, 2, 1 << 1);
        add_links(&runs.new, 2, 1 << 3 | 1 << 2);
        assert_int_equal(baseline_linked_devices(&runs.old, &runs.new), 8 - is_replaced);
        conclude(&runs, is_replaced ? "warn[]" : "fail[2]");
    }
}

static void test_a_smaller_transfer_is_not_held_to_a_larger_one(void **state)
{
    (void)state;
    struct runs runs = make_runs(1, 4, "H100");
    add_links(&runs.old, 2, 0);
    add_links(&runs.new, 2, 0xf);
    for (int i = 0; i < runs.old.link_count; i++)
        runs.old.links[i].bytes = INT64_C(256) * MIB;
    assert_int_equal(judge_baseline(&runs.new, &runs.old, "old.json", 0.1), 0);
    for (int i = 0; i < runs.new.link_count; i++)
        runs.new.links[i].bandwidth_gb_s = 0.1;
    conclude(&runs, "fail[]");
}

static void expect_unlike(struct runs runs, const char *reason)
{
    struct text why = {0};
    assert_false(baseline_is_like(&runs.old, &runs.new, &why));
    expect_within(why.chars, reason);
    text_free(&why);
    record_free(&runs.old);
    record_free(&runs.new);
}

static void test_another_scale_or_device_is_refused(void **state)
{
    (void)state;
    struct runs runs;
    make_finished_run(&runs.old, 2, 4, "H100");
    make_finished_run(&runs.new, 4, 2, "H100");
    expect_unlike(runs, "it has 8 ranks on 2 nodes, and this run has 8 ranks on 4 nodes");
    runs = make_runs(2, 4, "H100");
    runs.old.split = SPLIT_RAIL;
    expect_unlike(runs, "split by rail");
    runs = make_runs(2, 4, "H100");
    PUT(runs.new.backend, "mpi-cuda");
    expect_unlike(runs, "another back end");
    runs = make_runs(2, 4, "H100");
    runs.old.graph_launches = 2;
    expect_unlike(runs, "it has CUDA graphs (-G), and this run has plain calls");
    runs = make_runs(2, 4, "H100");
    runs.new.registration = 1;
    expect_unlike(runs, "registered buffers (-R 1)");
    runs = make_runs(2, 4, "H100");
    runs.new.aggregation = 8;
    expect_unlike(runs, "plain calls in groups (-m 8)");
    runs = make_runs(2, 4, "H100");
    runs.old.blocking = 1;
    expect_unlike(runs, "plain calls that block (-z 1)");
    runs = make_runs(2, 4, "H100");
    runs.old.split = runs.new.split = SPLIT_BLOCK;
    runs.old.split_size = 2;
    runs.new.split_size = 4;
    expect_unlike(runs, "split by block:4");
    runs = make_runs(2, 4, "H100");
    PUT(runs.new.ranks[3].device.name, "A100");
    expect_unlike(runs, "it has 8 x H100, and this run has 1 x A100, 7 x H100");
}

static void test_judging_again_replaces_the_earlier_judgement(void **state)
{
    (void)state;
    struct runs runs = make_runs(1, 2, "H100");
    add_size(&runs.old, NONE, MIB, 100);
    add_size(&runs.new, NONE, MIB, 80);
    marks_note(&runs.new, MARK_BASELINE, "old");
    record_add_note(&runs.new, TEST_BANDWIDTH, "another");
    judge_baseline(&runs.new, &runs.old, "old.json", 0.1);
    expect_findings(&runs.new, "fail[]");
    marks_forget(&runs.new, MARK_BASELINE);
    judge_baseline(&runs.new, &runs.old, "old.json", 0.2);
    expect_findings(&runs.new, "");
    assert_true(runs.new.mark_count == 1 && runs.new.note_count == 1);
    assert_true(runs.new.marks[0].status == MARK_MET);
    record_free(&runs.old);
    record_free(&runs.new);
}

static void test_copy_and_compute_follow_a_device_to_its_new_rank(void **state)
{
    (void)state;
    struct runs runs = make_runs(1, 4, "H100");
    for (int rank = 0; rank < 4; rank++) {
        struct device_identity *old = &runs.old.ranks[rank].device;
        old->copy_in_gb_s = old->copy_out_gb_s = 10 << rank;
        old->compute_tflops = 100 << rank;
        runs.new.ranks[3 - rank].device = *old;
    }
    runs.new.ranks[0].device.copy_out_gb_s *= 0.89;
    runs.new.ranks[1].device.compute_tflops *= 0.89;
    runs.new.ranks[2].device.copy_in_gb_s *= 0.91;
    runs.new.ranks[3].device.compute_tflops = 1;
    PUT(runs.new.ranks[3].device.uuid, "GPU-new");
    assert_true(baseline_has_figures(&runs.old) && baseline_is_covered(&runs.old, &runs.new));
    conclude(&runs, "fail[0] fail[1]");
}

static void test_on_a_host_only_a_pattern_of_slower_sizes_warns(void **state)
{
    (void)state;
    // Doubling from 16 KiB, so the seventh is 1 MiB. x is within the noise, and X beyond it.
    static const char *const cases[][2] = {
        {"XXXoXoXxXoxXo", ""},      {"oXXXXoooooooo", "warn[]"}, {"ooooooooXXooo", "warn[]"},
        {"ooooooxxxxxx", "warn[]"}, {"ooooooxxxxx", ""},         {"xxxxxxx", "warn[]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct runs runs = make_runs(1, 2, NULL);
        for (int size = 0; cases[i][0][size]; size++) {
            char kind = cases[i][0][size];
            add_size(&runs.old, NONE, MIB / 64 << size, 10);
            add_size(&runs.new, NONE, MIB / 64 << size, kind == 'X' ? 1 : kind == 'x' ? 5 : 10);
        }
        conclude(&runs, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_it_takes_three_adjacent_large_sizes_or_all),
        cmocka_unit_test(test_a_baseline_that_was_too_slow_warns),
        cmocka_unit_test(test_a_baseline_that_was_slow_and_wrong_warns),
        cmocka_unit_test(test_a_baseline_with_no_large_size_warns),
        cmocka_unit_test(test_a_baseline_that_lacks_the_three_largest_sizes_warns),
        cmocka_unit_test(test_noise_is_quiet_and_a_steady_slowdown_fails),
        cmocka_unit_test(test_a_node_is_compared_with_its_own_host),
        cmocka_unit_test(test_links_name_only_what_they_single_out),
        cmocka_unit_test(test_one_slower_link_warns),
        cmocka_unit_test(test_a_device_is_followed_to_its_new_rank),
        cmocka_unit_test(test_a_smaller_transfer_is_not_held_to_a_larger_one),
        cmocka_unit_test(test_another_scale_or_device_is_refused),
        cmocka_unit_test(test_judging_again_replaces_the_earlier_judgement),
        cmocka_unit_test(test_copy_and_compute_follow_a_device_to_its_new_rank),
        cmocka_unit_test(test_on_a_host_only_a_pattern_of_slower_sizes_warns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
