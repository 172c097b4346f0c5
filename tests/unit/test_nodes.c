// The verdict on each node, from one run and from several.
#include "synthetic_cluster.h"
#include "synthetic_run.h"

#include "limits/baseline.h"
#include "limits/marks.h"
#include "record/json.h"
#include "report/files.h"
#include "report/text/text.h"

enum { WIDTH = 2, NOBODY = -1, LINK_BYTES = 1 << 28 };

// A pass, with links compared among peers, on the nodes that are named by these digits.
static struct record run_on(const char *digits)
{
    struct record run;
    int nodes = (int)strlen(digits);
    make_healthy_run(&run, nodes, WIDTH);
    run.link_count = 0;
    for (int rank = 0; rank < run.rank_count; rank++) {
        PUT(run.ranks[rank].host, "host%c", digits[rank / WIDTH]);
        PUT(run.ranks[rank].slurm_node, "n%c", digits[rank / WIDTH]);
        PUT(run.ranks[rank].device.uuid, "GPU-%c-%d", digits[rank / WIDTH], rank % WIDTH);
    }
    for (int rank = 0; rank < run.rank_count; rank++) {
        struct link *link =
            record_new_link(&run, rank, nodes > 1 ? (rank + WIDTH) % run.rank_count : !rank);
        link->bytes = LINK_BYTES;
        link->bandwidth_gb_s = 48;
        link->status = LINK_OK;
    }
    for (int scope = 0; scope < SCOPE_COUNT; scope++)
        run.coverage[scope].resolution_percent = 10;
    return run;
}

// Of the first rank of the node at this place in the run.
static struct finding *find(struct record *run, enum finding_id id, int test, int node)
{
    struct new_finding finding = finding_start(id, test);
    if (node != NOBODY)
        finding_blame(&finding, node * WIDTH);
    record_add_finding(run, &finding);
    return &run->findings[run->finding_count - 1];
}

static struct record faulty(const char *digits, enum finding_id id, int test, int node)
{
    struct record run = run_on(digits);
    find(&run, id, test, node);
    return run;
}

static void keep_only(struct record *run, int test)
{
    for (int other = 0; other < TEST_COUNT; other++)
        run->tests[other] = other == test ? TEST_FINISHED : TEST_NOT_ASKED;
    run->link_count = test == TEST_LINKS ? run->link_count : 0;
}

static void meet_mark(struct record *run, int group)
{
    struct result_key key = allreduce_key(TEST_BANDWIDTH, 4096);
    key.group = group;
    struct mark *mark = marks_add(run, MARK_CRITERIA, &key, NULL);
    mark->busbw_gb_s = mark->min_busbw_gb_s = 1;
    mark->status = MARK_MET;
}

static struct record merge(struct record first, struct record second)
{
    struct record merged;
    record_init(&merged);
    record_merge(&merged, &first);
    record_merge(&merged, &second);
    return merged;
}

static char *rendered(const struct record *record, enum report_file file)
{
    char *chars = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&chars, &size);
    assert_true(out && file_renderers[file](record, out));
    assert_int_equal(fclose(out), 0);
    return chars;
}

// A letter for each node: accepted, X for rejected, or to retest. They must be the same once the
// report has been stored and read. Frees the record, and returns the first node.
static struct node_record expect(struct record record, const char *letters, enum exit_code code)
{
    judge_verdict(&record);
    char *json = rendered(&record, FILE_JSON);
    struct record stored = {0};
    struct text why = {0};
    FILE *in = fmemopen(json, strlen(json), "r");
    assert_true(in && record_read_json(&stored, in, &why));
    assert_int_equal(fclose(in), 0);
    assert_int_equal(record.exit_code, code);
    struct node_record first = record.node_verdicts[0];
    for (struct record *each = &record; each; each = each == &record ? &stored : NULL) {
        struct text got = {0};
        for (int i = 0; i < each->node_verdict_count; i++)
            text_add(&got, "%c", "?aX"[each->node_verdicts[i].verdict]);
        assert_string_equal(text_chars(&got), letters);
        text_free(&got);
        record_free(each);
    }
    free(json);
    return first;
}

static void expect_gaps(struct record record, const char *letters, uint64_t gaps)
{
    assert_int_equal(expect(record, letters, EXIT_PASS).gaps, gaps);
}

static void a_pass_accepts_only_what_it_judged(void **state)
{
    (void)state;
    expect_gaps(run_on("012"), "aaa", 0);
    expect_gaps(run_on("0"), "a", 0);
    struct record run = run_on("012");
    run.verified = false;
    expect_gaps(run, "???", GAP_BIT(UNVERIFIED));
    run = run_on("012");
    run.coverage[SCOPE_INTER_NODE].resolution_percent = 51;
    expect_gaps(run, "???", GAP_BIT(SPEED));
    run = run_on("012");
    run.links[0].status = run.links[4].status = LINK_NOT_JUDGED; // all of rank 0's
    expect_gaps(run, "?aa", GAP_BIT(SPEED));
    run = run_on("012");
    find(&run, FINDING_DUPLICATE_DEVICE, NONE, NOBODY)->severity = SEVERITY_INFO;
    expect_gaps(run, "???", GAP_BIT(SPEED));
    run = run_on("012");
    run.ranks[1].granted_devices = WIDTH + 1;
    run.ranks[2].granted_devices = WIDTH;
    expect_gaps(run, "?aa", GAP_BIT(UNTESTED_DEVICES));
    run = run_on("012");
    run.ranks[0].granted_devices = 1;
    run.ranks[0].device.is_present = run.ranks[1].device.is_present = false;
    expect_gaps(run, "?aa", GAP_BIT(HOST_MEMORY));
}

static void marks_and_baselines_judge_the_nodes_that_they_cover(void **state)
{
    (void)state;
    struct record run = run_on("01");
    keep_only(&run, TEST_BANDWIDTH);
    meet_mark(&run, NONE);
    expect_gaps(run, "aa", 0);
    run = run_on("01");
    keep_only(&run, TEST_BANDWIDTH);
    run.split = SPLIT_NODE;
    run.groups_not_compared = true;
    meet_mark(&run, 1);
    expect_gaps(run, "?a", GAP_BIT(SPEED));

    // One node of the baseline is gone, and one is new.
    struct record baseline = run_on("0123");
    run = run_on("124");
    run.coverage[SCOPE_INTER_NODE].resolution_percent = NAN;
    struct text why = {0};
    assert_true(baseline_can_serve(&baseline, &run, &why));
    assert_true(judge_baseline(&run, &baseline, "old.json", 0.1) > 0);
    assert_int_equal(run.mark_count, 0); // a collective's speed depends on the number of nodes
    expect_gaps(run, "aa?", 0);
    run = run_on("567");
    assert_false(baseline_can_serve(&baseline, &run, &why));
    text_free(&why);
    record_free(&run);
    record_free(&baseline);
}

static struct record computing(double tflops)
{
    struct record run = run_on("012");
    run.tests[TEST_COMPUTE] = TEST_FINISHED;
    for (int rank = 0; rank < run.rank_count; rank++)
        run.ranks[rank].device.compute_tflops = tflops;
    return run;
}

static struct record against(struct record run, const struct record *baseline)
{
    assert_true(judge_baseline(&run, baseline, "old.json", 0.1) > 0);
    return run;
}

static void a_figure_of_the_baseline_must_be_measured_again(void **state)
{
    (void)state;
    struct record old = computing(600);
    expect_gaps(against(computing(NAN), &old), "???", GAP_BIT(BASELINE));
    expect_gaps(against(run_on("012"), &old), "aaa", 0); // it was not asked for
    expect_gaps(merge(against(computing(NAN), &old), run_on("012")), "???", GAP_BIT(BASELINE));
    expect_gaps(merge(against(computing(NAN), &old), against(computing(600), &old)), "aaa", 0);
    record_free(&old);
}

static void expect_words(const char *chars, const char *words)
{
    if (!strstr(chars, words))
        fail_msg("'%s' is not in:\n%s", words, chars);
}

static void a_skipped_test_that_misses_its_mark_was_not_tested(void **state)
{
    (void)state;
    struct record run = computing(NAN);
    find(&run, FINDING_BELOW_CRITERIA, TEST_COMPUTE, NOBODY);
    judge_verdict(&run);
    char *page = rendered(&run, FILE_HTML);
    expect_words(page, "Not tested</dt><dd>copy, compute");
    free(page);
    record_free(&run);
}

static void a_pass_says_why_it_accepts_nobody(void **state)
{
    (void)state;
    struct record run = computing(600);
    run.link_count = 0;
    judge_verdict(&run);
    char *page = rendered(&run, FILE_HTML);
    expect_words(page, "for single devices only, and not judged for communication");
    expect_words(page, "the speed of its communication was not judged");
    expect_words(page, "0 of 3 nodes accepted, 3 to retest (nothing failed, but");
    free(page);
    record_free(&run);
}

static void the_page_has_the_last_figures_of_each_device(void **state)
{
    (void)state;
    struct record last = computing(620);
    PUT(last.ranks[1].device.serial, "1650000000042");
    struct record merged = merge(merge(computing(610), last), run_on("012"));
    judge_verdict(&merged);
    char *page = rendered(&merged, FILE_HTML);
    expect_words(page, ">1650000000042</td>");
    expect_words(page, "data-v=\"620\"");
    assert_null(strstr(page, "data-v=\"610\""));
    free(page);
    record_free(&merged);
}

static void the_text_takes_back_a_set_up_that_fails_later(void **state)
{
    (void)state;
    struct record run = run_on("012");
    struct text_view view = {0};
    struct text text = {0};
    render_text_progress(&view, &run, &text);
    find(&run, FINDING_DEVICE_HEALTH, NONE, 1);
    judge_verdict(&run);
    render_text_end(&view, &run, &text);
    expect_words(text.chars, "FAIL  a fault has shown since the first check");
    text_free(&text);
    record_free(&run);
}

static void a_fault_spoils_the_collectives_of_the_others(void **state)
{
    (void)state;
    assert_int_equal(expect(faulty("012", FINDING_SLOW_NODE, TEST_LINKS, 1), "?X?", EXIT_SLOW).gaps,
                     GAP_BIT(SPOILED));
    struct record run = faulty("012", FINDING_SLOW_NODE, TEST_LINKS, 1);
    keep_only(&run, TEST_LINKS);
    expect(run, "aXa", EXIT_SLOW);
    run = faulty("012", FINDING_SLOW_NODE, TEST_BANDWIDTH, 1);
    keep_only(&run, TEST_BANDWIDTH);
    run.split = SPLIT_NODE;
    expect(run, "aXa", EXIT_SLOW);
    run = faulty("012", FINDING_DEVICE_HEALTH, NONE, 0);
    run.findings[0].severity = SEVERITY_WARN;
    assert_int_equal(expect(run, "aaa", EXIT_PASS).warnings, FINDING_BIT(FINDING_DEVICE_HEALTH));
}

static void what_convicts_nobody_rejects_nobody(void **state)
{
    (void)state;
    expect(faulty("012", FINDING_WRONG_DATA, TEST_LINKS, NOBODY), "???", EXIT_WRONG);
    struct record run = faulty("012", FINDING_SLOW_LINK, TEST_LINKS, 0);
    keep_only(&run, TEST_LINKS);
    assert_int_equal(expect(run, "?aa", EXIT_SLOW).reasons, FINDING_BIT(FINDING_SLOW_LINK));
}

static void a_slow_switch_excuses_the_marks_of_the_nodes_behind_it(void **state)
{
    (void)state;
    for (int test = TEST_COMPUTE; test <= TEST_LINKS; test++) {
        struct record run = run_on("0123");
        keep_only(&run, TEST_LINKS);
        *APPEND(run.switches, run.switch_count) = (struct network_switch){"spine", NONE};
        *APPEND(run.switches, run.switch_count) = (struct network_switch){"pod", 0};
        *APPEND(run.switches, run.switch_count) = (struct network_switch){"leaf1", 1};
        *APPEND(run.switches, run.switch_count) = (struct network_switch){"leaf0", 0};
        for (int rank = 0; rank < run.rank_count; rank++)
            run.ranks[rank].leaf = rank < 2 * WIDTH ? 2 : 3;
        struct new_finding finding = finding_start(FINDING_SLOW_SWITCH, TEST_LINKS);
        *APPEND(finding.switches, finding.switch_count) = 1;
        record_add_finding(&run, &finding);
        find(&run, FINDING_REGRESSION, test, 0);
        find(&run, FINDING_REGRESSION, test, 3);
        judge_verdict(&run);
        assert_int_equal(run.node_verdicts[0].switch_count, 3);
        assert_string_equal(run.node_verdicts[0].switches[0].chars, "spine");
        expect(run, test == TEST_LINKS ? "??aX" : "X?aX", EXIT_SLOW);
    }
}

static void a_rerun_without_the_rejected_accepts_the_rest(void **state)
{
    (void)state;
    struct record first = faulty("012345", FINDING_SLOW_NODE, TEST_LINKS, 1);
    find(&first, FINDING_WRONG_DATA, TEST_CORRECTNESS, 4);
    find(&first, FINDING_BELOW_CRITERIA, TEST_BANDWIDTH, NOBODY);
    struct record rerun = run_on("0235");
    meet_mark(&rerun, NONE);
    struct record merged = merge(first, rerun);
    judge_verdict(&merged);
    assert_int_equal(merged.finding_count, 2);
    char *good = rendered(&merged, FILE_GOOD_NODES), *bad = rendered(&merged, FILE_BAD_NODES);
    assert_string_equal(good, "n0\nn2\nn3\nn5\n");
    assert_string_equal(bad, "n1\nn4\n");
    free(good);
    free(bad);
    expect(merged, "aXaaXa", EXIT_WRONG);

    first = faulty("0123", FINDING_HANG, TEST_BARRIER, 0);
    first.finished = false;
    first.tests[TEST_BARRIER] = TEST_STARTED;
    first.tests[TEST_BANDWIDTH] = TEST_NOT_RUN;
    expect(merge(first, run_on("12")), "Xaa?", EXIT_HANG);
}

static void a_conviction_is_cleared_by_a_repeat_that_passes(void **state)
{
    (void)state;
    struct record merged = merge(faulty("012", FINDING_SLOW_NODE, TEST_LINKS, 0), run_on("012"));
    assert_int_equal(expect(merged, "aaa", EXIT_PASS).cleared, FINDING_BIT(FINDING_SLOW_NODE));
    expect(merge(faulty("012", FINDING_PORT_HEALTH, NONE, 0), run_on("012")), "aaa", EXIT_PASS);
    expect(merge(run_on("012"), faulty("012", FINDING_SLOW_NODE, TEST_LINKS, 0)), "X??", EXIT_SLOW);

    struct record outside = run_on("012"); // of Slurm
    for (int rank = 0; rank < outside.rank_count; rank++)
        outside.ranks[rank].slurm_node[0] = '\0';
    expect(merge(faulty("012", FINDING_SLOW_NODE, TEST_LINKS, 0), outside), "aaa", EXIT_PASS);
}

enum { LESSER_RERUNS = 11 };

static struct record lesser_rerun(int way, struct record *first)
{
    struct record run = run_on(way == 0 ? "0" : "012");
    if (way == 1)
        keep_only(&run, TEST_BANDWIDTH);
    run.verified = way != 2;
    run.coverage[SCOPE_INTER_NODE].resolution_percent = way == 3 ? 80 : 10;
    for (int i = 0; way == 4 && i < run.link_count; i++)
        run.links[i].bytes = LINK_BYTES / 2;
    run.ranks[0].device.is_present = way != 5;
    PUT(run.backend, "%s", way == 6 ? "mpi-cuda" : first->backend);
    first->cycles = way == 7 ? 100 : 1;
    PUT(first->started, "2026-01-02T00:00:00Z");
    PUT(run.started, "2026-01-0%dT00:00:00Z", way == 8 ? 1 : 2);
    if (way == 9)
        find(&run, FINDING_SLOW_NODE, TEST_LINKS, 0)->severity = SEVERITY_WARN;
    if (way == 10)
        find(&run, FINDING_SLOW_LINK, TEST_LINKS, NOBODY);
    return run;
}

static void a_lesser_rerun_clears_nothing(void **state)
{
    (void)state;
    for (int way = 0; way <= LESSER_RERUNS; way++) {
        struct record first = faulty("012", FINDING_SLOW_NODE, TEST_LINKS, 0);
        struct record rerun = lesser_rerun(way, &first), merged = merge(first, rerun);
        judge_verdict(&merged);
        if ((merged.node_verdicts[0].verdict == NODE_REJECT) != (way < LESSER_RERUNS))
            fail_msg("rerun %d", way);
        record_free(&merged);
    }
    expect(merge(faulty("01", FINDING_BELOW_CRITERIA, TEST_BANDWIDTH, 0), run_on("01")), "Xa",
           EXIT_SLOW);

    struct record first = faulty("01", FINDING_WRONG_DATA, TEST_CORRECTNESS, 0);
    first.results[0].key.dtype = DTYPE_INT8;
    first.results[0].status = RESULT_FAIL;
    expect(merge(first, run_on("01")), "X?", EXIT_WRONG);
    first = faulty("012", FINDING_SLOW_NODE, TEST_BANDWIDTH, 0);
    keep_only(&first, TEST_BANDWIDTH);
    first.split = SPLIT_NODE;
    expect(merge(first, run_on("012")), "Xaa", EXIT_SLOW);
}

static void an_incomplete_run_holds_its_nodes_back(void **state)
{
    (void)state;
    struct record cut = run_on("12");
    cut.finished = false;
    assert_int_equal(expect(merge(run_on("012"), cut), "a??", EXIT_INTERRUPTED).gaps, 0);
    cut = run_on("12");
    cut.finished = false;
    expect(merge(cut, run_on("012")), "aaa", EXIT_PASS);

    record_init(&cut); // as it is saved before MPI starts
    cut.tests[TEST_LINKS] = TEST_NOT_RUN;
    assert_int_equal(expect(merge(run_on("012"), cut), "???", EXIT_INTERRUPTED).gaps,
                     GAP_BIT(CUT_SHORT));
}

static void speed_inside_nodes_does_not_stand_for_the_network(void **state)
{
    (void)state;
    struct record inside = run_on("012"), whole = run_on("012");
    keep_only(&inside, TEST_BANDWIDTH);
    inside.split = SPLIT_NODE;
    whole.coverage[SCOPE_INTER_NODE].resolution_percent = NAN;
    expect_gaps(merge(inside, whole), "???", GAP_BIT(NETWORK_SPEED));
}

// Every other node is rejected, each by a finding of its own, so that no list folds.
static void the_largest_job_is_merged_and_shown(void **state)
{
    (void)state;
    enum { NODES = 16384, RANKS_EACH = 8 };
    struct record runs[2];
    for (int i = 0; i < 2; i++)
        make_healthy_run(&runs[i], NODES, RANKS_EACH);
    for (int node = 0; node < NODES; node += 2)
        find(&runs[0], FINDING_DEVICE_HEALTH, NONE, node * RANKS_EACH / WIDTH);
    runs[1].verified = false;
    struct record merged = merge(runs[0], runs[1]);
    merged.drain_limit.percent = 50;
    judge_verdict(&merged);
    char *script = rendered(&merged, FILE_DRAIN), *page = rendered(&merged, FILE_HTML);
    assert_non_null(strstr(script, "NodeName=gpu16382 State=DRAIN"));
    assert_non_null(strstr(page, "0 of 16384 nodes accepted, 8192 rejected, 8192 to retest"));
    merged.shown_node = "gpu16382";
    struct text text = {0};
    render_text_end(&(struct text_view){0}, &merged, &text);
    assert_non_null(strstr(text.chars, "gpu16382: device-health"));
    text_free(&text);
    free(script);
    free(page);
    record_free(&merged);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pass_accepts_only_what_it_judged),
        cmocka_unit_test(marks_and_baselines_judge_the_nodes_that_they_cover),
        cmocka_unit_test(a_figure_of_the_baseline_must_be_measured_again),
        cmocka_unit_test(a_skipped_test_that_misses_its_mark_was_not_tested),
        cmocka_unit_test(a_pass_says_why_it_accepts_nobody),
        cmocka_unit_test(the_page_has_the_last_figures_of_each_device),
        cmocka_unit_test(the_text_takes_back_a_set_up_that_fails_later),
        cmocka_unit_test(a_fault_spoils_the_collectives_of_the_others),
        cmocka_unit_test(what_convicts_nobody_rejects_nobody),
        cmocka_unit_test(a_slow_switch_excuses_the_marks_of_the_nodes_behind_it),
        cmocka_unit_test(a_rerun_without_the_rejected_accepts_the_rest),
        cmocka_unit_test(a_conviction_is_cleared_by_a_repeat_that_passes),
        cmocka_unit_test(a_lesser_rerun_clears_nothing),
        cmocka_unit_test(an_incomplete_run_holds_its_nodes_back),
        cmocka_unit_test(speed_inside_nodes_does_not_stand_for_the_network),
        cmocka_unit_test(the_largest_job_is_merged_and_shown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
