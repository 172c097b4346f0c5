// What a pass claims, and that the rows of any test reach every format.
#include "lines.h"
#include "report/acceptance.h"
#include "report/files.h"
#include "report/summary.h"
#include "report/text/text.h"
#include "synthetic_run.h"

#define VERIFIED "Every byte was verified on every rank. "
#define AMONG_PEERS VERIFIED "Speed was compared among peers only, with no pass marks."
#define NOT_JUDGED VERIFIED "Speed was not judged."

static int set_up(void **state)
{
    struct record *record = *state = NEW_ARRAY(struct record, 1);
    make_healthy_run(record, 4, 1);
    record->coverage[SCOPE_INTER_NODE].resolution_percent = 11;
    return 0;
}

static int tear_down(void **state)
{
    record_free(*state);
    free(*state);
    return 0;
}

static void assert_closes_with(struct record *record, const char *expected)
{
    judge_verdict(record);
    assert_int_equal(record->verdict, VERDICT_PASS);
    struct text words = {0};
    outcome_verdict(&words, record);
    assert_string_equal(text_chars(&words), expected);
    text_free(&words);
}

static void give_option(struct record *record, const char *name)
{
    struct setting *setting = APPEND(record->settings, record->setting_count);
    PUT(setting->name, "%s", name);
    setting->value = alloc_string("file");
}

static void add_mark(struct record *record, enum mark_kind kind, enum mark_status status)
{
    *APPEND(record->marks, record->mark_count) =
        (struct mark){(int)kind, (int)status, record->results[record->result_count - 1].key};
}

static void drop_links(struct record *record)
{
    record->link_count = 0;
    record->tests[TEST_LINKS] = TEST_NOT_ASKED;
}

static void test_only_a_sharp_comparison_of_links_is_claimed(void **state)
{
    struct record *record = *state;
    double *resolution = &record->coverage[SCOPE_INTER_NODE].resolution_percent;
    assert_closes_with(record, AMONG_PEERS);
    *resolution = 92;
    assert_closes_with(record, NOT_JUDGED " Links between nodes could be up to 92% slower than "
                                          "their peers and still pass.");
    *resolution = 99.5;
    assert_closes_with(record,
                       NOT_JUDGED " Timings between nodes were too noisy to catch a slow link.");
    *resolution = NAN;
    assert_closes_with(record, NOT_JUDGED " Links between nodes were not compared.");
    PUT(record->coverage[SCOPE_INTER_NODE].not_judged, "too few peers");
    assert_closes_with(record, NOT_JUDGED " Links between nodes were not compared: too few peers.");
    drop_links(record);
    assert_closes_with(record, NOT_JUDGED " The links were not tested.");
    record->tests[TEST_LINKS] = TEST_FINISHED;
    assert_closes_with(record, NOT_JUDGED " The links test was skipped.");
}

static void test_a_test_that_hung_was_cut_short_and_not_left_out(void **state)
{
    struct record *record = *state;
    for (int test = 0; test < TEST_COUNT; test++)
        record->tests[test] = test == TEST_BANDWIDTH ? TEST_STARTED : TEST_NOT_ASKED;
    struct text tested = {0}, untested = {0};
    acceptance_tested(&tested, record);
    acceptance_untested(&untested, record);
    assert_string_equal(tested.chars, "bandwidth (cut short)");
    assert_string_equal(untested.chars, "the network between nodes (only begun), copy, compute, "
                                        "links, correctness, barrier, ddp, fsdp, a soak");
    text_free(&tested);
    text_free(&untested);
}

static void test_links_that_were_left_out_are_named(void **state)
{
    struct record *record = *state;
    record->links[0].status = LINK_NOT_JUDGED;
    assert_closes_with(record, AMONG_PEERS " 1 of 4 links between nodes were not compared.");
    record->links[0].scope = SCOPE_INTRA_NODE;
    assert_closes_with(record, AMONG_PEERS " Links inside nodes were not compared.");
    record->links[0] = record->links[1];
    record->links_on_few_channels = true;
    assert_closes_with(record, AMONG_PEERS
                       " Pairs between nodes had too few channels to be sure to fill a link.");
}

static void test_shared_devices_leave_speed_unjudged(void **state)
{
    give_option(*state, "baseline");
    add_finding(*state, FINDING_DUPLICATE_DEVICE, SEVERITY_INFO, NONE);
    assert_closes_with(*state, VERIFIED "Speed was not judged, since ranks share devices.");
}

static void test_groups_count_only_if_they_were_compared(void **state)
{
    struct record *record = *state;
    drop_links(record);
    record->split = SPLIT_NODE;
    groups_note_not_compared(record, "there are too few");
    assert_closes_with(record,
                       NOT_JUDGED " The groups were not compared. The links were not tested.");
}

static void test_a_skipped_sweep_compares_no_groups(void **state)
{
    struct record *record = *state;
    drop_links(record);
    record->split = SPLIT_NODE;
    for (int i = 0; i < record->result_count; i++)
        if (record->results[i].key.test == TEST_BANDWIDTH)
            record->results[i].status = RESULT_SKIPPED;
    assert_closes_with(record,
                       NOT_JUDGED " The links were not tested. The bandwidth test was skipped.");
}

static void test_pass_marks_count_only_where_they_applied(void **state)
{
    struct record *record = *state;
    give_option(record, "criteria");
    assert_closes_with(record, AMONG_PEERS " None of the given pass marks applied to this run.");
    add_mark(record, MARK_CRITERIA, MARK_NOT_MEASURED);
    add_mark(record, MARK_FOR_INFORMATION, MARK_MET);
    assert_closes_with(record, AMONG_PEERS " None of the given pass marks applied to this run.");
    add_mark(record, MARK_CRITERIA, MARK_MET);
    assert_closes_with(record, VERIFIED
                       "Speed was judged by the pass marks. 1 of 2 pass marks were not judged.");
}

static void test_a_baseline_counts_only_where_it_applied(void **state)
{
    struct record *record = *state;
    drop_links(record);
    give_option(record, "baseline");
    assert_closes_with(record, NOT_JUDGED
                       " Nothing was compared with the baseline. The links were not tested.");
    add_mark(record, MARK_BASELINE, MARK_MET);
    assert_closes_with(record, VERIFIED "Speed was judged by the baseline. 3 of 4 sizes were not "
                                        "compared with the baseline. The links were not tested.");
}

static void assert_opens_with(struct record *record, const char *expected)
{
    struct text words = {0};
    outcome_verdict(&words, record);
    if (strncmp(text_chars(&words), expected, strlen(expected)) != 0)
        fail_msg("it says: %s", text_chars(&words));
    text_free(&words);
}

static void test_only_verified_data_is_claimed(void **state)
{
    struct record *record = *state;
    record->results[record->result_count - 1].verified_iterations = 0;
    assert_opens_with(record, "Every byte was verified on every rank, except in bandwidth. ");
    drop_links(record);
    for (int i = 0; i < record->result_count; i++)
        if (record->results[i].key.test != TEST_BARRIER)
            record->results[i].status = RESULT_SKIPPED;
    *APPEND(record->workloads, record->workload_count) =
        (struct workload){TEST_DDP, RESULT_SKIPPED};
    assert_opens_with(record, "The barrier held. No data was checked. ");
    record->verified = false;
    assert_opens_with(record, "Verification was off, so no data was checked. ");
}

static void test_the_doctor_counts_its_warnings(void **state)
{
    struct record *record = *state;
    record->command = COMMAND_DOCTOR;
    assert_closes_with(record, "The set-up checks passed. No test was run.");
    add_finding(record, FINDING_MEMLOCK, SEVERITY_WARN, 1);
    assert_closes_with(record, "The set-up checks passed, with 1 warning. No test was run.");
}

static bool render_text(const struct record *record, FILE *out)
{
    struct text page = {0};
    render_text_end(&(struct text_view){0}, record, &page);
    assert_whole_lines_that_fit(text_chars(&page));
    bool written = fputs(text_chars(&page), out) != EOF;
    text_free(&page);
    return written;
}

static void assert_shows(bool (*render)(const struct record *, FILE *), const struct record *record,
                         const char *const *words)
{
    char *chars = NULL;
    size_t length;
    FILE *out = open_memstream(&chars, &length);
    assert_non_null(out);
    assert_true(render(record, out));
    assert_int_equal(fclose(out), 0);
    for (; *words; words++)
        assert_mentions(chars, *words);
    free(chars);
}

static struct result *add_case(struct record *record, int test, const char *name, int64_t bytes,
                               double time_us)
{
    struct result_key key = {test, "", NONE, NONE, false, NONE, NONE, bytes, NONE};
    PUT(key.collective, "%s", name);
    return add_timed_row(record, key, 5, time_us);
}

// A renderer that looked at a test's name or place would lose these rows under some test.
static void test_every_format_shows_the_rows_of_any_test(void **state)
{
    (void)state;
    for (int test = 0; test < TEST_COUNT; test++) {
        if (test == TEST_BANDWIDTH || test == TEST_BARRIER) // these have metrics of their own
            continue;
        struct record record;
        make_even_cluster(&record, 1, 2);
        record.set_up = record.finished = true;
        record.tests[test] = TEST_FINISHED;
        add_case(&record, test, "sized", 1 << 20, 100);
        add_case(&record, test, "timed", 0, 200);
        add_case(&record, test, "untimed", 0, NAN);
        add_case(&record, test, "broken", 0, NAN)->status = RESULT_FAIL;
        add_case(&record, test, "lacking", NONE, NAN)->status = RESULT_SKIPPED;
        record_add_note(&record, test, "A remark.");
        static const char *const WORDS[] = {"sized",  "101 us",  "timed: 201 us", "untimed: ok",
                                            "broken", "lacking", "A remark.",     NULL};
        assert_shows(render_text, &record, WORDS);
        assert_shows(render_html, &record, WORDS);
        assert_shows(render_junit, &record, WORDS);
        assert_shows(render_trace, &record, WORDS);
        assert_shows(
            render_csv, &record,
            (const char *[]){",sized,", ",timed,", ",untimed,", ",fail,", ",skipped,", NULL});
        assert_shows(render_prometheus, &record,
                     (const char *[]){"collective=\"sized\"", "collective=\"timed\"",
                                      "status=\"pass\"} 3", "status=\"skipped\"} 1", NULL});
        assert_int_equal(outcome_of(&record, test), OUTCOME_FAIL);
        record_free(&record);
    }
}

#define ON_A_HEALTHY_RUN(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

static void test_a_pass_says_how_many_sizes_were_slower_than_the_baseline(void **state)
{
    struct record *record = *state;
    give_option(record, "baseline");
    for (int size = 0; size < 4; size++) {
        add_mark(record, MARK_BASELINE, MARK_MISSED);
        record->marks[size].baseline_time_us = 100;
        record->marks[size].time_us = size ? 200 : 120;
    }
    assert_closes_with(record,
                       VERIFIED "Speed was judged by the baseline. 4 of 4 sizes were slower "
                                "than the baseline, typically by 50.0%, which is too little "
                                "evidence to fail the run.");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_A_HEALTHY_RUN(test_only_a_sharp_comparison_of_links_is_claimed),
        ON_A_HEALTHY_RUN(test_a_test_that_hung_was_cut_short_and_not_left_out),
        ON_A_HEALTHY_RUN(test_links_that_were_left_out_are_named),
        ON_A_HEALTHY_RUN(test_shared_devices_leave_speed_unjudged),
        ON_A_HEALTHY_RUN(test_groups_count_only_if_they_were_compared),
        ON_A_HEALTHY_RUN(test_a_skipped_sweep_compares_no_groups),
        ON_A_HEALTHY_RUN(test_pass_marks_count_only_where_they_applied),
        ON_A_HEALTHY_RUN(test_a_baseline_counts_only_where_it_applied),
        ON_A_HEALTHY_RUN(test_only_verified_data_is_claimed),
        ON_A_HEALTHY_RUN(test_the_doctor_counts_its_warnings),
        cmocka_unit_test(test_every_format_shows_the_rows_of_any_test),
        ON_A_HEALTHY_RUN(test_a_pass_says_how_many_sizes_were_slower_than_the_baseline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
