#include "base/sort.h"
#include "record/paths.h"
#include "synthetic_run.h"

static void assert_near(double actual, double expected, double share)
{
    if (!(fabs(actual - expected) <= share * expected))
        fail_msg("%.10g is not %.10g", actual, expected);
}

static void test_percentiles_are_within_their_stated_error(void **state)
{
    (void)state;
    enum { MOST_SAMPLES = 3000 };
    uint64_t chance = 0;
    for (int samples = 1; samples <= MOST_SAMPLES; samples += 1 + samples / 2) {
        struct histogram histogram = {0};
        double times[MOST_SAMPLES];
        for (int i = 0; i < samples; i++)
            histogram_add(&histogram, times[i] = exp2(3 + 25 * random_share(&chance)));
        assert_true(histogram_percentile(&histogram, 100) == sort_quantile(times, samples, 1));
        assert_true(histogram_percentile(&histogram, 0) == times[0]);
        for (int percent = 1; percent < 100; percent++)
            assert_near(histogram_percentile(&histogram, percent),
                        times[(percent * samples + 99) / 100 - 1], 0.011);
    }
}

static void test_a_histogram_holds_nothing_and_extremes(void **state)
{
    (void)state;
    struct histogram histogram = {0};
    assert_true(isnan(histogram_percentile(&histogram, 50)));
    histogram_add(&histogram, 0);
    histogram_add(&histogram, 1e30);
    assert_true(histogram.buckets[0] == 1 && histogram.buckets[HISTOGRAM_BUCKETS - 1] == 1);
    assert_true(histogram.least_us == 0 && histogram.most_us == 1e30);
}

static void test_merged_histograms_equal_one_of_all_the_samples(void **state)
{
    (void)state;
    uint64_t chance = 0;
    struct histogram whole = {0}, merged = {0};
    for (int part = 0; part < 6; part++) {
        struct histogram piece = {0};
        for (int i = 0; i < part % 3 * 100; i++) {
            double us = 10 + 1000 * random_share(&chance);
            histogram_add(&piece, us);
            histogram_add(&whole, us);
        }
        histogram_merge(&merged, &piece);
    }
    assert_true(merged.samples == 600 && merged.least_us == whole.least_us &&
                merged.most_us == whole.most_us);
    assert_memory_equal(merged.buckets, whole.buckets, sizeof whole.buckets);
}

static void test_a_row_takes_its_figures_from_the_slowest_rank(void **state)
{
    (void)state;
    struct record record;
    make_even_cluster(&record, 1, 4);
    struct result row = timed_row(allreduce_key(TEST_BANDWIDTH, 8000000), 4, 10, 100);
    row.per_rank[2].time_us = 2000;
    const struct result *kept = record_merge_result(&record, &row, 1.5);
    assert_true(kept->time_us == 2000 && kept->slowest_rank == 2);
    assert_true(kept->algbw_gb_s == 4 && kept->busbw_gb_s == 6);
    assert_true(isnan(kept->p50_us));
    assert_null(row.per_rank);
    kept = add_timed_row(&record, allreduce_key(TEST_CORRECTNESS, 8), 1, NAN);
    assert_true(isnan(kept->time_us) && isnan(kept->algbw_gb_s) && kept->slowest_rank == NONE);
    record_free(&record);
}

static struct result *add_cycle(struct record *record, int64_t iterations, double time_us,
                                int64_t wrong)
{
    struct result row = timed_row(allreduce_key(TEST_BANDWIDTH, 1024), 2, iterations, time_us);
    row.wrong = row.per_rank[1].wrong = wrong;
    row.status = wrong ? RESULT_FAIL : RESULT_PASS;
    PUT(row.reason, "%s", wrong ? "wrong data" : "");
    row.histogram = NEW_ARRAY(struct histogram, 1);
    for (int64_t i = 0; i < iterations; i++)
        histogram_add(row.histogram, time_us);
    struct result *kept = record_merge_result(record, &row, 1);
    record->cycles++;
    return kept;
}

static void test_percentiles_of_a_few_slow_cycles_are_not_shown(void **state)
{
    (void)state;
    struct record record;
    make_even_cluster(&record, 1, 2);
    assert_true(add_cycle(&record, 10, 12, 0)->max_us == 12);
    const struct result *row = add_timed_row(&record, allreduce_key(TEST_BANDWIDTH, 1024), 90, 3);
    assert_true(row->iterations == 100 && isnan(row->p50_us) && isnan(row->max_us));
    record_free(&record);
}

static void test_cycles_merge_by_weight_and_a_failure_sticks(void **state)
{
    (void)state;
    struct record record;
    make_even_cluster(&record, 1, 2);
    add_cycle(&record, 10, 100, 0);
    add_cycle(&record, 30, 200, 5);
    const struct result *row = add_cycle(&record, 10, 50, 0);
    assert_int_equal(record.result_count, 1);
    assert_true(row->iterations == 50 && row->verified_iterations == 50);
    assert_near(row->per_rank[0].time_us, 150, 1e-12);
    assert_near(row->time_us, 151, 1e-12);
    assert_true(row->min_us == 50 && row->max_us == 200);
    assert_near(row->p50_us, 200, 0.011);
    assert_int_equal(row->status, RESULT_FAIL);
    assert_string_equal(row->reason, "wrong data");
    assert_true(row->wrong == 5 && row->per_rank[0].wrong == 0 && row->per_rank[1].wrong == 5);
    record_free(&record);
}

static void test_rows_that_differ_in_any_part_of_the_key_stay_apart(void **state)
{
    (void)state;
    struct result_key keys[9];
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        keys[i] = allreduce_key(TEST_BANDWIDTH, 64);
    keys[1].test = TEST_CORRECTNESS;
    PUT(keys[2].collective, "reduce");
    keys[3].dtype = DTYPE_INT32;
    keys[4].op = OP_MAX;
    keys[5].in_place = true;
    keys[6].root = 0;
    keys[7].group = 0;
    keys[8].bytes += INT64_C(1) << 32;
    struct record record;
    make_even_cluster(&record, 1, 2);
    for (size_t stride = 1; stride <= 4; stride *= 2, record.cycles++)
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            add_timed_row(&record, keys[i * stride % COUNT_OF(keys)], 1, 10);
    assert_int_equal(record.result_count, COUNT_OF(keys));
    for (int i = 0; i < record.result_count; i++)
        assert_int_equal(record.results[i].iterations, 3);
    record_free(&record);
}

static void test_a_finding_lists_each_rank_and_host_once_in_order(void **state)
{
    (void)state;
    struct record record;
    make_even_cluster(&record, 4, 2);
    struct new_finding finding = finding_start(FINDING_SLOW_RANK, TEST_LINKS);
    static const int BLAMED[] = {7, 2, 3, 7, 4};
    for (size_t i = 0; i < COUNT_OF(BLAMED); i++)
        finding_blame(&finding, BLAMED[i]);
    record_name_blamed(&record, &finding.message, &finding);
    record_add_finding(&record, &finding);
    const struct finding *added = only_finding(&record, FINDING_SLOW_RANK);
    assert_true(added->rank_count == 4 && added->host_count == 3);
    assert_memory_equal(added->ranks, ((int[]){2, 3, 4, 7}), 4 * sizeof(int));
    assert_string_equal(added->hosts[2].chars, "gpu0003");
    assert_string_equal(added->message, "ranks 2-4,7 (gpu[0001-0003])");
    record_free(&record);
}

static void test_a_soak_does_not_repeat_findings_or_notes(void **state)
{
    (void)state;
    struct record record;
    make_even_cluster(&record, 2, 2);
    for (; record.cycles < 5; record.cycles++) {
        add_finding(&record, FINDING_SLOW_RANK, SEVERITY_FAIL, 1);
        add_finding(&record, FINDING_SLOW_RANK, SEVERITY_FAIL, 2);
        record_add_note(&record, TEST_LINKS, "the same");
    }
    assert_true(record.finding_count == 2 && record.note_count == 1);
    assert_int_equal(record_new_link(&record, 0, 1)->scope, SCOPE_INTRA_NODE);
    assert_int_equal(record_new_link(&record, 2, 0)->scope, SCOPE_INTER_NODE);
    assert_true(record.findings[0].first_cycle == 1 && record.findings[0].last_cycle == 5);
    record_free(&record);
}

static void add_unnamed(struct record *record, uint64_t subject, const char *what)
{
    struct new_finding finding = finding_start(FINDING_SLOW_LINK, TEST_BANDWIDTH);
    finding.subject = subject;
    text_add(&finding.message, "%s is slow in cycle %d", what, (int)record->cycles);
    record_add_finding(record, &finding);
}

static void test_findings_of_one_cycle_stay_apart_and_their_recurrences_merge(void **state)
{
    (void)state;
    struct record record;
    make_even_cluster(&record, 2, 2);
    for (; record.cycles < 1000; record.cycles++) {
        add_unnamed(&record, 0, "one rail");
        add_unnamed(&record, 0, "another");
        assert_int_equal(record.finding_count, 2);
    }
    assert_mentions(record.findings[1].message, "another is slow in cycle 0");
    assert_true(record.findings[0].last_cycle == 1000 && record.findings[1].last_cycle == 1000);
    add_unnamed(&record, 7, "a third");
    assert_true(record.finding_count == 3 && record.findings[2].first_cycle == 1001);
    record.finished = true;
    add_unnamed(&record, 0, "a judgement after the run");
    add_unnamed(&record, 0, "a second judgement");
    assert_int_equal(record.finding_count, 5);
    record_free(&record);
}

static void test_a_later_finding_of_another_path_or_gravity_is_no_recurrence(void **state)
{
    (void)state;
    struct record record;
    make_even_cluster(&record, 4, 1);
    for (; record.cycles < 6; record.cycles++) {
        struct paths paths = {0};
        paths_add(&paths, &record, 0, 1 + (int)record.cycles % 3);
        struct new_finding finding = finding_start(FINDING_SLOW_LINK, TEST_LINKS);
        paths_describe(&record, &paths, 0, &finding);
        finding.rank_count = 0; // as when neither end is cleared
        record_add_finding(&record, &finding);
        free(paths.all);
    }
    assert_int_equal(record.finding_count, 3);
    record.strict = true;
    add_finding(&record, FINDING_FLAKY, SEVERITY_WARN, 1);
    record.cycles++;
    add_finding(&record, FINDING_FLAKY, SEVERITY_FAIL, 1);
    assert_true(record.finding_count == 5 && !record.findings[4].was_warning);
    record_free(&record);
}

static void test_a_finding_takes_its_defaults_from_its_row(void **state)
{
    (void)state;
    struct record record;
    make_even_cluster(&record, 1, 1);
    for (int id = 0; id < FINDING_COUNT; id++) {
        struct new_finding finding = finding_start(id, NONE);
        record_add_finding(&record, &finding);
        assert_true(record.findings[id].remedy[0] && finding_kinds[id].explanation[0]);
        // Only a fault of the set-up or the hardware may be waived.
        assert_int_equal(finding_can_be_waived(id), finding_exit_codes[id] == EXIT_SETUP);
    }
    assert_int_equal(record.findings[FINDING_MEMLOCK].severity, SEVERITY_WARN);
    assert_int_equal(record.findings[FINDING_HANG].severity, SEVERITY_FAIL);
    assert_mentions(record.findings[FINDING_MEMLOCK].remedy, "memlock=-1");
    add_finding(&record, FINDING_MEMLOCK, SEVERITY_WARN, 0);
    assert_string_equal(record.findings[FINDING_COUNT].remedy, "Something should be done.");
    record_free(&record);
}

static void test_findings_are_told_apart_by_their_switches_and_not_their_words(void **state)
{
    (void)state;
    struct record record;
    make_even_cluster(&record, 2, 1);
    for (int leaf = 0; leaf < 2; leaf++)
        PUT(APPEND(record.switches, record.switch_count)->name, "leaf%d", leaf);
    for (; record.cycles < 6; record.cycles++) {
        struct new_finding finding = finding_start(FINDING_SLOW_SWITCH, TEST_LINKS);
        *APPEND(finding.switches, finding.switch_count) = (int)record.cycles % 2;
        text_add(&finding.message, "A switch is slow.");
        record_add_finding(&record, &finding);
    }
    assert_int_equal(record.finding_count, 2);
    assert_true(record.findings[0].last_cycle == 5 && record.findings[1].last_cycle == 6);
    record_free(&record);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_percentiles_are_within_their_stated_error),
        cmocka_unit_test(test_a_histogram_holds_nothing_and_extremes),
        cmocka_unit_test(test_merged_histograms_equal_one_of_all_the_samples),
        cmocka_unit_test(test_a_row_takes_its_figures_from_the_slowest_rank),
        cmocka_unit_test(test_percentiles_of_a_few_slow_cycles_are_not_shown),
        cmocka_unit_test(test_cycles_merge_by_weight_and_a_failure_sticks),
        cmocka_unit_test(test_rows_that_differ_in_any_part_of_the_key_stay_apart),
        cmocka_unit_test(test_a_finding_lists_each_rank_and_host_once_in_order),
        cmocka_unit_test(test_a_soak_does_not_repeat_findings_or_notes),
        cmocka_unit_test(test_findings_of_one_cycle_stay_apart_and_their_recurrences_merge),
        cmocka_unit_test(test_a_later_finding_of_another_path_or_gravity_is_no_recurrence),
        cmocka_unit_test(test_a_finding_takes_its_defaults_from_its_row),
        cmocka_unit_test(test_findings_are_told_apart_by_their_switches_and_not_their_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
