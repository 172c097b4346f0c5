// What reading a report piece by piece must get right.
#include "record/json.h"
#include "record/schema.h"
#include "synthetic_run.h"

#define START "{\"schema_version\": 1, \"verdict\": \"incomplete\", "
#define RANK "\"ranks\": [{\"status\": \"unknown\", \"rank\": 0}]"

static bool read_json(struct record *record, const char *json, struct text *why)
{
    FILE *in = alloc_checked(fmemopen((void *)json, strlen(json), "r"));
    bool is_read = record_read_json(record, in, why);
    assert_int_equal(fclose(in), 0);
    return is_read;
}

static void assert_refused(const char *json, const char *reason)
{
    struct record record;
    struct text why = {0};
    assert_false(read_json(&record, json, &why));
    assert_mentions(text_chars(&why), reason);
    text_free(&why);
}

static void test_keys_may_come_in_any_order(void **state)
{
    (void)state;
    struct record record;
    struct text why = {0};
    assert_true(read_json(&record,
                          "{\"timeline\": {\"duration_us\": [2, 4.5], \"name\": [\"a\", \"b\"], "
                          "\"rank\": [0, 0], \"start_us\": [1, 3]}, \"nodes\": 1, " RANK
                          ", \"verdict\": \"incomplete\", \"schema_version\": 1}",
                          &why));
    assert_true(record.nodes == 1 && record.span_count == 2 &&
                record.timeline[1].duration_us == 4.5);
    assert_string_equal(record.timeline[1].name, "b");
    record_free(&record);
}

static void test_a_refusal_gives_the_cause_that_counts(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"{\"verdict\": \"novel\", \"x\": {\"schema_version\": 3}, \"schema_version\": 2}",
         "schema_version is 2"},
        {"{\"results\": 3}", "not a ddpbench report"},
        {"{\"results\": 3,\n\n\"schema_version\": 1", "line 3"},
        {START "\n\"x\": 1 \"y\": 2}", "line 2: parse error"},
        {START "\"seed\": 1, \"x\": 1, \"seed\": 2}", "\"seed\" is a duplicate"},
        {START "\"x\": 1}\n{}", "line 2"},
        {START "\"x\": \"\xe9t\xe9\"}", "UTF8"},
        {START "\"backend\": \"a\\u0000b\"}", "backend"},
        {START "\"backend\": \"\xc0\x80\"}", "backend"},
        {START "\"split\": \"node\\u0000\"}", "split"},
        {START "\"seed\": 18446744073709551617}", "seed"},
        {START "\"seed\": 1.0}", "seed"},
        {START "\"elapsed_s\": 1e999}", "elapsed_s"},
        {START "\"tests\": null}", "tests"},
        {START "\"nodes\": {}}", "nodes"},
        {START RANK ", \"links\": [{\"ranks\": [0]}]}", "ranks"},
        {START RANK ", \"timeline\": {\"rank\": [0]}}", "timeline"},
        {START RANK ", \"timeline\": {\"name\": [\"a\"], \"rank\": [0, 0]}}", "timeline"},
        {START RANK ", \"timeline\": {\"name\": [\"a\"], \"rank\": []}}", "timeline"},
        {START "\"runs\": [" START "\"runs\": [" START RANK "}]}]}", "runs"},
        {START "\"findings\": [{\"id\": \"hang\", \"severity\": \"fail\", \"ranks\": [0]}], "
               "\"runs\": [" START RANK "}]}",
         "not in \"ranks\""},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_refused(CASES[i][0], CASES[i][1]);
}

static void test_strings_and_lines_run_on_across_chunks(void **state)
{
    (void)state;
    enum { LENGTH = 1000000, LINES = 50000 };
    struct text json = {0}, why = {0};
    text_add(&json, START "\"options\": [{\"name\": \"a\", \"value\": \"%*s\"}]", LENGTH, "z");
    for (int line = 0; line < LINES; line++)
        text_add(&json, ",\n\"key %d\": %d", line, line);
    text_add(&json, "}");
    struct record record;
    assert_true(read_json(&record, json.chars, &why));
    assert_string_equal(record.settings[0].value + LENGTH - 2, " z");
    record_free(&record);
    json.chars[json.length - 1] = '?';
    assert_refused(json.chars, "line 50001:");
    text_free(&json);
}

static void assert_few_keys(const struct field *fields)
{
    for (const struct field *field = fields; field->type != FIELD_END; field++) {
        assert_true(field - fields < SCHEMA_MOST_KEYS);
        if (field->members && field->members != record_schema)
            assert_few_keys(field->members);
    }
}

static void test_no_object_has_more_keys_than_the_reader_can_mark(void **state)
{
    (void)state;
    assert_few_keys(record_schema);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_keys_may_come_in_any_order),
        cmocka_unit_test(test_a_refusal_gives_the_cause_that_counts),
        cmocka_unit_test(test_strings_and_lines_run_on_across_chunks),
        cmocka_unit_test(test_no_object_has_more_keys_than_the_reader_can_mark),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
