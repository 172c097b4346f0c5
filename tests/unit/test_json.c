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
    *APPEND(record->marks, record->mark_count) =
        (struct mark){.key = allreduce_key(TEST_BANDWIDTH, 8), .min_busbw_gb_s = 0.25};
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
        {"", "\"finished\": true", "\"finished\": 1", "finished"},
        {"", "\n \"results\"", "\"results\": 3, \"x\"", "results"},
        {"\n \"results\"", "\"bytes\": ", "\"bytes\": -", "bytes"},
        {"\n \"results\"", "\"float32\"", "\"float33\"", "dtype"},
        {"\"per_rank\"", "\"time_us\": [", "\"time_us\": [1,", "time_us"},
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
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
