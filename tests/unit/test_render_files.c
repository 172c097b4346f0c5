// The escaping, and the renderers on records that no run would write.
#include "record/json.h"
#include "record/schema.h"
#include "report/escape.h"
#include "report/files.h"

#include "synthetic_cluster.h"

#include <float.h>
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <string.h>

typedef bool renderer(const struct record *, FILE *);
static renderer *const RENDERERS[] = {render_csv, render_junit, render_prometheus, render_html,
                                      render_trace};

static void expect(struct text *text, const char *expected)
{
    assert_string_equal(text_chars(text), expected);
    text_free(text);
}

static void only_the_arguments_are_escaped(void **state)
{
    (void)state;
    const char *name = "<a&\"'\\\n\t%s>";
    struct text text = {0};
    markup_add(&text, "<p>%s</p> %d %" PRId64 " %.1f %.2g 5%%", name, -1, INT64_MAX, 0.75, 1234.0);
    expect(&text,
           "<p>&lt;a&amp;&quot;&#39;\\&#10;&#9;%s&gt;</p> -1 9223372036854775807 0.8 1.2e+03 5%");
    labels_add(&text, "a=\"%s\"", name);
    expect(&text, "a=\"<a&\\\"'\\\\\\n\t%s>\"");
}

static void what_is_not_text_is_replaced(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"n\xc5\x93ud \xe2\x82\xac \xf0\x9f\x98\x80", "n\xc5\x93ud \xe2\x82\xac \xf0\x9f\x98\x80"},
        {"\x01\r\x1b\x7f", "    "},
        {"\xc2\x9b", "??"},           // a control character of the upper range
        {"\x80\xff", "??"},           // no first byte
        {"\xc0\xbc", "??"},           // "<", in too many bytes
        {"\xe2\x82<", "??&lt;"},      // cut short, and must not swallow what follows
        {"\xf0\x9f\x98", "???"},      // cut short by the end
        {"\xed\xa0\x80", "???"},      // a surrogate
        {"\xef\xbf\xbe", "???"},      // not allowed in XML
        {"\xf4\x90\x80\x80", "????"}, // beyond Unicode
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct text text = {0};
        markup_add(&text, "%s", CASES[i][0]);
        expect(&text, CASES[i][1]);
    }
}

static void no_cell_begins_a_formula(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"", ""},
        {"gpu-01", "gpu-01"},
        {"a,\"b\"", "\"a,\"\"b\"\"\""},
        {"=1", "'=1"},
        {"+1", "'+1"},
        {"-1", "'-1"},
        {"  @a", "'  @a"},
        {"\uff1da", "'\uff1da"},
        {"\ta", "\"'\ta\""},
        {"\r=1", "' =1"},
        {"a;=1\n+2;", "\"a;'=1\n'+2;\""},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct text text = {0};
        csv_add(&text, "%s", CASES[i][0]);
        expect(&text, CASES[i][1]);
    }
}

// The caller frees it.
static char *rendered(renderer *render, const struct record *record)
{
    char *chars = NULL;
    size_t length;
    FILE *out = open_memstream(&chars, &length);
    assert_non_null(out);
    assert_true(render(record, out));
    assert_int_equal(fclose(out), 0);
    assert_true(length > 0 && chars[length - 1] == '\n');
    return chars;
}

static void read_fixture(struct record *record)
{
    FILE *in = fopen(SOURCE_ROOT "/tests/fixtures/simulated-report-v1.json", "re");
    assert_non_null(in);
    struct text why = {0};
    assert_true(record_read_json(record, in, &why));
    assert_int_equal(fclose(in), 0);
}

static void an_empty_record_is_incomplete(void **state)
{
    (void)state;
    static const char *const SIGNS[] = {"\nincomplete,8,", "<error type=\"incomplete\"",
                                        "\nddpbench_success 0\n", "<h1>INCOMPLETE</h1>",
                                        "\"verdict: incomplete\""};
    struct record record;
    record_init(&record);
    for (size_t i = 0; i < COUNT_OF(RENDERERS); i++) {
        char *chars = rendered(RENDERERS[i], &record);
        assert_non_null(strstr(chars, SIGNS[i]));
        free(chars);
    }
}

static void a_failed_stream_is_reported(void **state)
{
    (void)state;
    struct record record;
    read_fixture(&record);
    for (size_t i = 0; i < COUNT_OF(RENDERERS); i++) {
        FILE *out = fopen("/dev/full", "we");
        assert_non_null(out);
        assert_int_equal(setvbuf(out, NULL, _IONBF, 0), 0);
        assert_false(RENDERERS[i](&record, out));
        assert_int_equal(fclose(out), 0);
    }
    record_free(&record);
}

#define HOSTILE "<x>\"\xff"

static void spoil(const struct field *field, char *object, uint64_t *chance);

static void spoil_members(const struct field *fields, char *object, uint64_t *chance)
{
    for (const struct field *field = fields; field->type != FIELD_END; field++)
        spoil(field, object, chance);
}

// The reader refuses a report in which the sum of these overflows.
static bool is_added_up(const char *key)
{
    return strstr(key, "cycle") || strstr(key, "iterations") || strstr(key, "steps") ||
           strstr(key, "wrong");
}

// Gives some of the values anything that the reader would let through. Ranks stay in range.
static void spoil(const struct field *field, char *object, uint64_t *chance)
{
    static const double REALS[] = {NAN, 0, -1, DBL_MAX, -DBL_MAX, DBL_MIN, 1e17};
    static const int64_t INTEGERS[] = {NONE, 0, 1, INT64_MAX};
    void *value = object + field->offset;
    if (field->type == FIELD_OBJECT || field->type == FIELD_OPTIONAL)
        spoil_members(field->members, value, chance);
    if (field->type == FIELD_LIST || field->type == FIELD_COLUMNS)
        for (int i = 0; i < *(int *)(object + field->count_offset); i++)
            spoil_members(field->members, *(char **)value + (size_t)i * field->size, chance);
    if (random_below(chance, 3) > 0)
        return;
    if (field->type == FIELD_REAL) {
        *(double *)value = REALS[random_below(chance, COUNT_OF(REALS))];
    } else if (field->type == FIELD_INT64) {
        *(int64_t *)value = INTEGERS[random_below(chance, COUNT_OF(INTEGERS))];
        if (*(int64_t *)value == INT64_MAX && is_added_up(field->key))
            *(int64_t *)value >>= 16;
    } else if (field->type == FIELD_BOOL) {
        *(bool *)value = !*(bool *)value;
    } else if (field->type == FIELD_CHARS) {
        text_put(value, field->size, "%s", random_below(chance, 2) ? HOSTILE : "");
    } else if (field->type == FIELD_STRING) {
        free(*(char **)value);
        *(char **)value = alloc_string(random_below(chance, 2) ? HOSTILE : "");
    } else if (field->type == FIELD_NAME) {
        int count = 0;
        while (field->names[count])
            count++;
        *(int *)value = random_below(chance, count + field->may_be_none) - field->may_be_none;
    } else if (field->type == FIELD_INT && field->key && strcmp(field->key, "rank") != 0) {
        *(int *)value = NONE;
    }
}

static void any_record_gives_well_formed_files(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 200; round++) {
        struct record record;
        read_fixture(&record);
        uint64_t chance = round << 32;
        spoil_members(record_schema, (char *)&record, &chance);
        for (size_t i = 0; i < COUNT_OF(RENDERERS); i++) {
            char *chars = rendered(RENDERERS[i], &record);
            json_t *parsed =
                RENDERERS[i] == render_trace ? json_loads(chars, 0, NULL) : json_string(chars);
            assert_non_null(parsed); // and so it is UTF-8
            json_decref(parsed);
            if (RENDERERS[i] == render_html || RENDERERS[i] == render_junit)
                assert_null(strstr(chars, "<x>"));
            assert_null(strstr(chars, "nan"));
            free(chars);
        }
        record_free(&record);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_arguments_are_escaped),
        cmocka_unit_test(what_is_not_text_is_replaced),
        cmocka_unit_test(no_cell_begins_a_formula),
        cmocka_unit_test(an_empty_record_is_incomplete),
        cmocka_unit_test(a_failed_stream_is_reported),
        cmocka_unit_test(any_record_gives_well_formed_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
