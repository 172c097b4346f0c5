#include "lines.h"
#include "report/text/text.h"
#include "synthetic_run.h"

static struct text render(struct record *record, bool verbose)
{
    judge_verdict(record);
    struct text page = {0};
    render_text_end(&(struct text_view){.verbose = verbose}, record, &page);
    assert_whole_lines_that_fit(text_chars(&page));
    return page;
}

// One line of the table of ranks.
struct line {
    int first, last;
    char host[TERMINAL_COLUMNS + 1];
    int status;
};

// Checks that the lines cover every rank once, in order. The caller frees them.
static struct line *read_table(const struct text *page, int ranks, int *count)
{
    const char *at = strstr(text_chars(page), "rank  host");
    assert_non_null(at);
    struct line *lines = NEW_ARRAY(struct line, ranks);
    *count = 0;
    for (int next = 0; at && next < ranks; next = lines[(*count)++].last + 1) {
        struct line *line = &lines[*count];
        char text[TERMINAL_COLUMNS + 1], *end;
        at += strcspn(at, "\n") + 1;
        PUT(text, "%.*s", (int)strcspn(at, "\n"), at);
        line->first = line->last = (int)strtol(text, &end, 10);
        if (*end == '-')
            line->last = (int)strtol(end + 1, &end, 10);
        end += strspn(end, " ");
        PUT(line->host, "%.*s", (int)strcspn(end, " "), end);
        const char *last_word = strrchr(text, ' ');
        line->status = name_index(rank_status_names, last_word ? last_word + 1 : "");
        if (line->first != next || line->last >= ranks || line->status == NONE)
            fail_msg("rank %d should be next: %s", next, text);
    }
    return lines;
}

static int count_table_lines(struct record *record, bool verbose)
{
    struct text page = render(record, verbose);
    int count;
    struct line *lines = read_table(&page, record->rank_count, &count);
    for (int i = 0; i < count; i++)
        for (int rank = lines[i].first; rank <= lines[i].last; rank++)
            assert_int_equal(record->ranks[rank].status, lines[i].status);
    free(lines);
    text_free(&page);
    return count;
}

static void test_healthy_ranks_fold_beyond_32_unless_verbose(void **state)
{
    (void)state;
    static const struct cluster_shape SHAPES[] = {{1, 1}, {1, 4}, {4, 8}, {33, 1}, {2048, 8}};
    for (size_t i = 0; i < COUNT_OF(SHAPES); i++) {
        struct record record;
        make_healthy_run(&record, SHAPES[i].nodes, SHAPES[i].width);
        int ranks = record.rank_count;
        assert_int_equal(count_table_lines(&record, false), ranks > 32 ? 1 : ranks);
        assert_int_equal(count_table_lines(&record, true), ranks);
        record_free(&record);
    }
}

static void test_a_remarkable_rank_keeps_its_own_line(void **state)
{
    (void)state;
    struct record record;
    make_healthy_run(&record, 64, 8);
    add_finding(&record, FINDING_SLOW_RANK, SEVERITY_FAIL, 19);
    add_finding(&record, FINDING_DEVICE_HEALTH, SEVERITY_WARN, 300);
    record.ranks[511].wrong = 7;
    struct text page = render(&record, false);
    int count;
    struct line *lines = read_table(&page, record.rank_count, &count);
    assert_int_equal(count, 6);
    assert_string_equal(lines[0].host, "gpu[0000-0002]");
    assert_true(lines[1].first == 19 && lines[1].last == 19 && lines[1].status == RANK_FAULTY);
    assert_string_equal(lines[1].host, "gpu0002");
    assert_string_equal(lines[2].host, "gpu[0002-0037]");
    assert_true(lines[3].first == 300 && lines[3].status == RANK_SUSPECT);
    assert_int_equal(lines[5].first, 511);
    free(lines);
    text_free(&page);
    record_free(&record);
}

static void test_long_host_names_fit_and_keep_what_tells_them_apart(void **state)
{
    (void)state;
    static const char PADDING[] = "a-very-long-name-such-as-a-cloud-gives-to-its-machines-";
    for (int way = 0; way < 8; way++) {
        struct record record;
        make_healthy_run(&record, way & 1 ? 40 : 3, 2);
        for (int rank = 0; rank < record.rank_count; rank++) {
            PUT(record.ranks[rank].host, "%sn%03d.%scom", way & 2 ? PADDING : "", rank / 2,
                PADDING);
            record.ranks[rank].device.is_present = way & 4;
        }
        add_finding(&record, FINDING_SLOW_RANK, SEVERITY_FAIL, 4);
        struct text page = render(&record, false);
        int count;
        struct line *lines = read_table(&page, record.rank_count, &count);
        assert_mentions(lines[way & 1 ? 1 : 4].host, "n002");
        if (way & 1)
            assert_mentions(lines[2].host, "002-039]");
        free(lines);
        text_free(&page);
        record_free(&record);
    }
}

static void test_extreme_figures_and_long_words_fit(void **state)
{
    (void)state;
    struct record record;
    make_healthy_run(&record, 2, 2);
    memset(record.library, 'L', sizeof record.library - 1);
    memset(record.ranks[1].device.name, 'D', sizeof record.ranks[1].device.name - 1);
    record_add_note(&record, TEST_LINKS, "%0200d", 0);
    struct result *row = add_timed_row(&record, allreduce_key(TEST_BANDWIDTH, 1023 << 20), 1, 9e9);
    row->wrong = record.ranks[1].wrong = INT64_MAX;
    add_timed_row(&record, allreduce_key(TEST_BANDWIDTH, INT64_C(1) << 40), 1, 1e5);
    add_finding(&record, FINDING_WRONG_DATA, SEVERITY_FAIL, 1);
    assert_int_equal(count_table_lines(&record, false), 4);
    assert_int_equal(count_table_lines(&record, true), 4);
    record_free(&record);
}

// The last line that is not indented starts with `verdict`, and only a pass says PASS.
static void assert_ends_with(struct record *record, const char *verdict)
{
    struct text page = render(record, false);
    const char *last = text_chars(&page);
    for (const char *at = last; (at = strchr(at, '\n')) && *++at;)
        last = *at == ' ' || *at == '\n' ? last : at;
    if (strncmp(last, verdict, strlen(verdict)) != 0)
        fail_msg("it ends with: %s", last);
    assert_int_equal(count_mentions(page.chars, "PASS"), record->verdict == VERDICT_PASS);
    for (int i = 0; i < record->finding_count; i++)
        assert_mentions(page.chars, finding_names[record->findings[i].id]);
    text_free(&page);
}

static void test_the_verdict_comes_last(void **state)
{
    (void)state;
    struct record record;
    make_healthy_run(&record, 2, 2);
    assert_ends_with(&record, "PASS");
    add_finding(&record, FINDING_MEMLOCK, SEVERITY_WARN, 2);
    assert_ends_with(&record, "PASS");
    record.finished = false;
    assert_ends_with(&record, "INCOMPLETE");
    add_finding(&record, FINDING_HANG, SEVERITY_FAIL, 1);
    add_finding(&record, FINDING_PRELOAD, SEVERITY_WARN, 3);
    assert_ends_with(&record, "FAIL");
    record_free(&record);

    record_set_rank_count(&record, 2);
    assert_ends_with(&record, "INCOMPLETE");
    record.finished = true;
    assert_ends_with(&record, "FAIL");
    record_free(&record);
}

static void test_an_unchecked_run_says_so_and_claims_no_verification(void **state)
{
    (void)state;
    struct record record;
    make_healthy_run(&record, 1, 2);
    record.verified = false;
    struct text page = render(&record, false);
    assert_mentions(page.chars, "-c 0");
    assert_int_equal(count_mentions(page.chars, "was verified"), 0);
    text_free(&page);
    record_free(&record);
}

static void test_rows_appear_as_they_are_measured_and_add_up_to_the_whole(void **state)
{
    (void)state;
    struct record record;
    make_healthy_run(&record, 2, 2);
    struct text whole = render(&record, false), shown = {0};
    struct text_view view = {0};
    int rows = record.result_count;
    record.tests[TEST_BANDWIDTH] = TEST_STARTED;
    for (record.result_count = 2; record.result_count <= rows; record.result_count++) {
        size_t before = shown.length;
        render_text_progress(&view, &record, &shown);
        assert_true(shown.length > before);
        assert_whole_lines_that_fit(shown.chars);
        before = shown.length;
        render_text_progress(&view, &record, &shown);
        assert_int_equal(shown.length, before);
    }
    record.result_count = rows;
    record.tests[TEST_BANDWIDTH] = TEST_FINISHED;
    render_text_end(&view, &record, &shown);
    assert_string_equal(shown.chars, whole.chars);
    text_free(&shown);
    text_free(&whole);
    record_free(&record);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_healthy_ranks_fold_beyond_32_unless_verbose),
        cmocka_unit_test(test_a_remarkable_rank_keeps_its_own_line),
        cmocka_unit_test(test_long_host_names_fit_and_keep_what_tells_them_apart),
        cmocka_unit_test(test_extreme_figures_and_long_words_fit),
        cmocka_unit_test(test_the_verdict_comes_last),
        cmocka_unit_test(test_an_unchecked_run_says_so_and_claims_no_verification),
        cmocka_unit_test(test_rows_appear_as_they_are_measured_and_add_up_to_the_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
