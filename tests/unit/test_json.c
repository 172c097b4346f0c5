#include "limits/marks.h"
#include "record/json.h"
#include "synthetic_run.h"

static char *new_json(const struct record *record)
{
    char *json = NULL;
    size_t length = 0;
    FILE *out = alloc_checked(open_memstream(&json, &length));
    assert_true(record_write_json(record, out));
    assert_int_equal(fclose(out), 0);
    return json;
}

static bool read_json(struct record *record, const char *json, size_t length, struct text *why)
{
    FILE *in = alloc_checked(fmemopen((void *)json, length, "r"));
    bool ok = record_read_json(record, in, why);
    assert_int_equal(fclose(in), 0);
    return ok;
}

static void assert_read(struct record *record, const char *json)
{
    struct text why = {0};
    if (!read_json(record, json, strlen(json), &why))
        fail_msg("%s", text_chars(&why));
}

static void assert_refused(const char *json, size_t length, const char *reason)
{
    struct record record;
    struct text why = {0};
    if (read_json(&record, json, length, &why))
        fail_msg("it was not refused for \"%s\"", reason);
    assert_mentions(text_chars(&why), reason);
    assert_true(record.rank_count == 0 && record.verdict == VERDICT_INCOMPLETE);
    text_free(&why);
}

static void make_eventful_run(struct record *record)
{
    make_healthy_run(record, 2, 2);
    record->ranks[0].device.is_present = false;
    record->ranks[1].wrong = (INT64_C(1) << 53) + 1;
    PUT(record->ranks[2].slurm_node, "a \"quoted\\\" caf\xc3\xa9");
    add_finding(record, FINDING_WRONG_DATA, SEVERITY_FAIL, 3);
    add_finding(record, FINDING_MEMLOCK, SEVERITY_WARN, NONE);
    record_add_note(record, NONE, "a note");
    record_add_inventory(record, "driver", "1.2", (int[]){0, 2}, 2);
    struct workload *workload = APPEND(record->workloads, record->workload_count);
    *workload = (struct workload){.test = TEST_DDP, .model = "toy", .bucket_mb = NAN};
    *APPEND(workload->calls, workload->call_count) = (struct workload_call){"allreduce", 64, 2.5};
    const struct result *largest = &record->results[record->result_count - 1];
    marks_add(record, MARK_CRITERIA, &largest->key, largest)->min_busbw_gb_s = 0.25;
    mark_assess(record->marks);
    *APPEND(record->timeline, record->span_count) = (struct span){3, "links", 1, 2};
    judge_verdict(record);
}

static char *new_eventful_json(void)
{
    struct record record;
    make_eventful_run(&record);
    char *json = new_json(&record);
    record_free(&record);
    return json;
}

static void test_a_record_survives_the_round_trip(void **state)
{
    (void)state;
    char *json = new_eventful_json();
    struct record read;
    assert_read(&read, json);
    char *again = new_json(&read);
    assert_string_equal(again, json);

    assert_true(read.verdict == VERDICT_FAIL && read.exit_code == 4 && read.seed == INT64_MAX);
    assert_true(read.rank_count == 4 && read.ranks[3].status == RANK_FAULTY);
    assert_false(read.ranks[0].device.is_present);
    assert_string_equal(read.ranks[1].device.bus_id, "0000:5d:00.0");
    assert_int_equal(read.ranks[1].wrong, (INT64_C(1) << 53) + 1);
    assert_string_equal(read.ranks[2].slurm_node, "a \"quoted\\\" caf\xc3\xa9");
    assert_true(read.findings[0].ranks[0] == 3 && read.findings[1].test == NONE);
    assert_string_equal(read.findings[0].hosts[0].chars, "gpu0001");
    assert_true(read.links[3].ranks[0] == 3 && read.links[3].bandwidth_gb_s == 48.5);
    const struct result *last = &read.results[read.result_count - 1];
    assert_true(last->key.bytes == INT64_C(8) << 30 && last->key.root == NONE);
    assert_true(fabs(last->per_rank[2].time_us - 85931.34592) < 1e-6 && isnan(last->p50_us));
    assert_true(read.workloads[0].calls[0].time_us == 2.5 && read.marks[0].min_busbw_gb_s == 0.25);
    assert_true(read.timeline[0].rank == 3 && read.inventory[0].rank_count == 2);

    // A rank that takes over a stored record goes on adding to it.
    for (int rank = 0; rank < 4; rank++)
        add_finding(&read, FINDING_HANG, SEVERITY_FAIL, rank);
    assert_int_equal(read.finding_count, 6);
    record_free(&read);
    free(json);
    free(again);
}

static void test_the_first_report_is_incomplete_with_nulls_for_the_unknown(void **state)
{
    (void)state;
    struct record record;
    record_init(&record);
    record_set_rank_count(&record, 1);
    record.elapsed_s = INFINITY;
    char *json = new_json(&record);
    static const char *const PARTS[] = {"\"schema_version\": 1,", "\"verdict\": \"incomplete\"",
                                        "\"exit_code\": 8",       "\"seed\": null",
                                        "\"backend\": null",      "\"elapsed_s\": null",
                                        "\"device\": null",       "\"node\": null",
                                        "\"results\": []",        "\"links\": []",
                                        "\"workloads\": []",      "\"findings\": []"};
    for (size_t i = 0; i < COUNT_OF(PARTS); i++)
        assert_mentions(json, PARTS[i]);
    record_free(&record);
    assert_read(&record, json);
    assert_true(record.seed == NONE && record.ranks[0].node == NONE && isnan(record.elapsed_s));
    record_free(&record);
    free(json);
}

static void test_a_name_that_is_not_utf8_is_still_written(void **state)
{
    (void)state;
    struct record record;
    make_even_cluster(&record, 1, 1);
    PUT(record.ranks[0].host, "node\xff\xc3");
    char *json = new_json(&record);
    record_free(&record);
    assert_read(&record, json);
    assert_string_equal(record.ranks[0].host, "node??");
    record_free(&record);
    free(json);
}

// The first `from` after `section` becomes `to`.
static struct text altered(const char *json, const char *section, const char *from, const char *to)
{
    const char *at = strstr(json, section);
    at = at ? strstr(at, from) : NULL;
    struct text text = {0};
    if (at)
        text_add(&text, "%.*s%s%s", (int)(at - json), json, to, at + strlen(from));
    else
        fail_msg("no %s after %s", from, section);
    return text;
}

static void test_unknown_keys_are_ignored(void **state)
{
    (void)state;
    char *json = new_eventful_json();
    struct text newer = altered(json, "\n \"results\"", "{", "{\"novelty\": [{\"a\": 1}],");
    struct record record;
    assert_read(&record, text_chars(&newer));
    char *again = new_json(&record);
    assert_string_equal(again, json);
    record_free(&record);
    text_free(&newer);
    free(json);
    free(again);
}

static void test_impossible_values_are_refused_by_name(void **state)
{
    (void)state;
    // A renamed key keeps the old value out of the way.
    static const char *const CASES[][4] = {
        {"", "\"schema_version\": 1", "\"schema_version\": 2", "schema_version is 2"},
        {"", "\"schema_version\"", "\"x\"", "not a ddpbench report"},
        {"", "\"verdict\": \"fail\"", "\"verdict\": \"fine\"", "verdict"},
        {"", "\"verdict\"", "\"x\"", "verdict"},
        {"", "\"exit_code\": 4", "\"exit_code\": \"4\"", "exit_code"},
        {"", "\"exit_code\": 4", "\"exit_code\": 4294967296", "exit_code"},
        {"", "\"notes\"", "\"findings\"", "duplicate"},
        {"", "\"finished\": true", "\"finished\": 1", "finished"},
        {"", "\n \"results\"", "\"results\": 3, \"x\"", "results"},
        {"\n \"results\"", "\"bytes\": ", "\"bytes\": -", "bytes"},
        {"\n \"results\"", "\"float32\"", "\"float33\"", "dtype"},
        {"\"per_rank\"", "\"time_us\": [", "\"time_us\": [1,", "per_rank"},
        {"\"per_rank\"", "0,", "4,", "rank"},
        {"\n \"findings\"", "\"wrong-data\"", "\"gremlins\"", "id"},
        {"\n \"findings\"", "\"ranks\": [", "\"ranks\": [4,", "rank"},
        {"\n \"findings\"", "\"ranks\": [", "\"ranks\": [null,", "rank"},
        {"\n \"links\"", "\"ranks\": [", "\"ranks\": [0,", "ranks"},
        {"\n \"links\"", "0,", "4,", "rank"},
        {"\n \"ranks\"", "\"rank\": 0", "\"rank\": 1", "rank"},
        {"\n \"ranks\"", "\"node\": 0", "\"node\": 4", "rank"},
        {"\n \"timeline\"", "3", "4", "rank"},
        {"", "\"cycles\"", "\"cycles\": 9223372036854775807, \"x\"", "too large to add up"},
        {"\n \"results\"", "\"wrong\"", "\"wrong\": 9223372036854775806, \"x\"",
         "too large to add up"},
    };
    char *json = new_eventful_json();
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct text bad = altered(json, CASES[i][0], CASES[i][1], CASES[i][2]);
        assert_refused(text_chars(&bad), bad.length, CASES[i][3]);
        text_free(&bad);
    }
    free(json);
}

static void test_other_files_and_cut_files_are_refused(void **state)
{
    (void)state;
    assert_refused("[]", 2, "not a ddpbench report");
    assert_refused("size,time\n", 10, "line 1");
    assert_refused("\x1f\x8b\x08", 3, "it is compressed");
    assert_refused("\xff\xfe{\0", 4, "it is in UTF-16");
    assert_refused("{\"schema_version\":1}", 20, "\"verdict\" is missing");
    char *json = new_eventful_json();
    for (size_t length = 1; length < strlen(json) - 1; length += 211)
        assert_refused(json, length, "line");
    free(json);
}

static void test_a_stream_that_fills_up_is_reported(void **state)
{
    (void)state;
    struct record record;
    make_eventful_run(&record);
    char room[100];
    FILE *out = alloc_checked(fmemopen(room, sizeof room, "w"));
    assert_int_equal(setvbuf(out, NULL, _IONBF, 0), 0);
    assert_false(record_write_json(&record, out));
    (void)fclose(out);
    record_free(&record);
}

static void test_keys_that_a_report_lacks_get_their_defaults(void **state)
{
    (void)state;
    struct record record;
    assert_read(&record, "{\"schema_version\": 1, \"verdict\": \"incomplete\", "
                         "\"tests\": {\"links\": \"started\"}}");
    assert_true(record.tests[TEST_LINKS] == TEST_STARTED &&
                record.tests[TEST_DDP] == TEST_NOT_ASKED);
    assert_true(record.split == SPLIT_NONE && record.cycles == 0 && record.seed == NONE);
    assert_true(!record.verified && isnan(record.coverage[SCOPE_INTER_NODE].resolution_percent));
    record_free(&record);
}

static void test_facts_that_the_first_release_kept_as_text_are_typed(void **state)
{
    (void)state;
    static const char OLD[] =
        "{\"schema_version\": 1, \"verdict\": \"incomplete\", \"split\": \"node\", "
        "\"tests\": {\"bandwidth\": \"finished\"}, \"notes\": [{\"text\": \"Pass marks: a\"}, "
        "{\"text\": \"Baseline: b\"}, {\"text\": \"For information: c\"}, "
        "{\"text\": \"The groups are not compared: d.\"}], \"options\": ["
        "{\"name\": \"cudagraph\", \"value\": \"4\"}, {\"name\": \"average\", \"value\": \"3\"}, "
        "{\"name\": \"local_register\", \"value\": \"2\"}, "
        "{\"name\": \"NCCL_TESTS_MIN_BW\", \"value\": \"1.5\"}]}";
    struct record record;
    assert_read(&record, OLD);
    char *json = new_json(&record);
    record_free(&record);
    assert_read(&record, json);
    assert_false(groups_were_compared(&record));
    assert_true(record.graph_launches == 4 && record.registration == 2 && record.average == 3 &&
                record.min_mean_busbw_gb_s == 1.5);
    for (int kind = MARK_CRITERIA; kind <= MARK_FOR_INFORMATION; kind++) {
        assert_int_equal(record.notes[0].mark_kind, kind);
        marks_forget(&record, kind);
    }
    assert_int_equal(record.note_count, 1);
    record_free(&record);

    // In a report that has the typed keys, wording decides nothing.
    struct text newer = altered(OLD, "", "{", "{\"groups_not_compared\": false, ");
    assert_read(&record, text_chars(&newer));
    marks_forget(&record, MARK_CRITERIA);
    assert_true(groups_were_compared(&record) && record.note_count == 4);
    record_free(&record);
    text_free(&newer);
    free(json);
}

// Writes the record as it is, reads it back and judges it. `id` is its one finding, or NONE.
static void assert_judged(struct record *record, int id)
{
    char *json = new_json(record);
    record_free(record);
    assert_read(record, json);
    judge_verdict(record);
    assert_int_equal(record->exit_code, id == NONE ? EXIT_PASS : finding_exit_codes[id]);
    if (id != NONE)
        assert_int_equal(only_finding(record, id)->rank_count, 0);
    record_free(record);
    free(json);
    make_healthy_run(record, 4, 2);
}

static void add_mark(struct record *record, enum mark_kind kind, enum mark_status status)
{
    marks_add(record, kind, &record->results[2].key, &record->results[2])->status = (int)status;
}

static void test_a_fault_in_the_data_fails_a_report_that_lacks_its_finding(void **state)
{
    (void)state;
    struct record record;
    make_healthy_run(&record, 4, 2);
    record.results[0].wrong = 1;
    assert_judged(&record, FINDING_WRONG_DATA);
    record.results[2].per_rank[5].wrong = 1;
    assert_judged(&record, FINDING_WRONG_DATA);
    record.results[0].status = RESULT_FAIL;
    assert_judged(&record, FINDING_WRONG_DATA);
    record.ranks[3].wrong = record.ranks[4].wrong = 1;
    assert_judged(&record, FINDING_WRONG_DATA);
    *APPEND(record.workloads, record.workload_count) =
        (struct workload){.test = TEST_DDP, .wrong = 1, .slowest_call = NONE};
    assert_judged(&record, FINDING_WRONG_DATA);
    record.results[1].status = RESULT_FAIL;
    assert_judged(&record, FINDING_BROKEN_BARRIER);
    record.links[0].status = LINK_DEAD;
    assert_judged(&record, FINDING_DEAD_LINK);
    record.links[0].status = record.links[1].status = LINK_SLOW;
    assert_judged(&record, FINDING_SLOW_LINK);
    add_mark(&record, MARK_CRITERIA, MARK_MISSED);
    assert_judged(&record, FINDING_BELOW_CRITERIA);
    add_mark(&record, MARK_CRITERIA, MARK_NOT_MEASURED);
    assert_judged(&record, FINDING_BELOW_CRITERIA);
    add_mark(&record, MARK_BASELINE, MARK_MISSED);
    assert_judged(&record, FINDING_REGRESSION);

    for (int way = 0; way < 2; way++) {
        record.verdict = way ? VERDICT_FAIL : VERDICT_PASS;
        record.ranks[0].status = way ? RANK_OK : RANK_FAULTY;
        char *json = new_json(&record);
        assert_refused(json, strlen(json), "not the finding behind it");
        free(json);
    }
    record_free(&record);
}

static void test_shortfalls_that_a_run_accepts_still_pass(void **state)
{
    (void)state;
    struct record record;
    make_healthy_run(&record, 4, 2);
    add_mark(&record, MARK_FOR_INFORMATION, MARK_MISSED);
    assert_judged(&record, NONE);
    add_mark(&record, MARK_BASELINE, MARK_MISSED);
    add_finding(&record, FINDING_REGRESSION, SEVERITY_WARN, NONE);
    assert_judged(&record, NONE);
    add_mark(&record, MARK_CRITERIA, MARK_NOT_MEASURED);
    add_finding(&record, FINDING_TOO_FEW_DEVICES, SEVERITY_INFO, NONE);
    assert_judged(&record, NONE);
    for (int i = 0; i < 6; i += 2) // the same place in most nodes
        record.links[i].status = LINK_SLOW;
    assert_judged(&record, NONE);
    record_free(&record);
}

static void test_a_file_past_a_limit_is_refused_before_its_end(void **state)
{
    (void)state;
    enum { FILE_BYTES = 10000000 };
    static const char *const CASES[][3] = {{"{\"inventory\": [", "{},", "more items"},
                                           {"{\"findings\": [{\"hosts\": [", "\"\",", "more items"},
                                           {"{\"timeline\": {\"rank\": [", "0,", "more items"},
                                           {"[", "[", "nested"},
                                           {"{\"x\": ", "{\"\\\"\":", "nested"}};
    char *json = NEW_ARRAY(char, FILE_BYTES);
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        size_t start = (size_t)(stpcpy(json, CASES[i][0]) - json), length = strlen(CASES[i][1]);
        for (size_t at = start; at < FILE_BYTES; at++)
            json[at] = CASES[i][1][(at - start) % length];
        FILE *in = alloc_checked(fmemopen(json, FILE_BYTES, "r"));
        struct record record;
        struct text why = {0};
        assert_false(record_read_json(&record, in, &why));
        assert_mentions(text_chars(&why), CASES[i][2]);
        assert_in_range(ftell(in), 1, FILE_BYTES / 2);
        assert_int_equal(fclose(in), 0);
        text_free(&why);
    }
    free(json);
}

// The limits grow with the file, so what matters is that a large report is not dense enough.
static void test_a_large_report_without_spaces_is_within_the_limits(void **state)
{
    (void)state;
    struct record record;
    make_healthy_run(&record, 2048, 8);
    for (int64_t bytes = 1; bytes <= 30; bytes++)
        add_timed_row(&record, allreduce_key(TEST_BANDWIDTH, bytes), 20, 30);
    PUT(record.ranks[0].host, "[[[[[[[[[[[[[[[[[[[[\\\"{{{{{{{{{{{{{{{{{{{{\\");
    char *json = new_json(&record), *end = json;
    for (const char *at = json; *at; at++)
        if (*at != ' ' && *at != '\n')
            *end++ = *at;
    *end = '\0';
    record_free(&record);
    assert_read(&record, json);
    assert_int_equal(record.rank_count, 16384);
    record_free(&record);
    free(json);
}

static void test_a_stored_mark_is_judged_by_its_figures(void **state)
{
    (void)state;
    struct record record;
    make_healthy_run(&record, 4, 2);
    for (int kind = MARK_CRITERIA; kind <= MARK_BASELINE; kind++) {
        int id = kind == MARK_CRITERIA ? FINDING_BELOW_CRITERIA : FINDING_REGRESSION;
        for (int edit = 0; edit < 6; edit++) {
            add_mark(&record, kind, MARK_MET);
            struct mark *mark = record.marks;
            mark->max_time_us = mark->time_us;
            mark->min_busbw_gb_s = mark->busbw_gb_s;
            double *figures[] = {&mark->time_us, &mark->min_busbw_gb_s, &record.results[2].time_us};
            if (edit < 3)
                *figures[edit] *= 2;
            else if (edit == 3)
                mark->busbw_gb_s = NAN;
            else if (edit == 4)
                mark->min_busbw_gb_s = mark->max_time_us = NAN;
            bool fails = edit < 3 || (edit < 5 && kind == MARK_CRITERIA);
            assert_judged(&record, fails ? id : NONE);
        }
    }
    record_free(&record);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_record_survives_the_round_trip),
        cmocka_unit_test(test_the_first_report_is_incomplete_with_nulls_for_the_unknown),
        cmocka_unit_test(test_a_name_that_is_not_utf8_is_still_written),
        cmocka_unit_test(test_unknown_keys_are_ignored),
        cmocka_unit_test(test_impossible_values_are_refused_by_name),
        cmocka_unit_test(test_other_files_and_cut_files_are_refused),
        cmocka_unit_test(test_a_stream_that_fills_up_is_reported),
        cmocka_unit_test(test_keys_that_a_report_lacks_get_their_defaults),
        cmocka_unit_test(test_facts_that_the_first_release_kept_as_text_are_typed),
        cmocka_unit_test(test_a_fault_in_the_data_fails_a_report_that_lacks_its_finding),
        cmocka_unit_test(test_shortfalls_that_a_run_accepts_still_pass),
        cmocka_unit_test(test_a_file_past_a_limit_is_refused_before_its_end),
        cmocka_unit_test(test_a_large_report_without_spaces_is_within_the_limits),
        cmocka_unit_test(test_a_stored_mark_is_judged_by_its_figures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
