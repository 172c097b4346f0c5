// docs/report.schema.json describes what the writer writes: the same keys, types and names.
#include "record/schema.h"

#include "synthetic_cluster.h"

#include <jansson.h>
#include <string.h>

static void compare_field(const json_t *root, const struct field *field, const json_t *schema);

static const json_t *resolve(const json_t *root, const json_t *schema)
{
    const char *reference = json_string_value(json_object_get(schema, "$ref"));
    return reference ? json_object_get(json_object_get(root, "$defs"), strrchr(reference, '/') + 1)
                     : schema;
}

static void expect_type(const struct field *field, const json_t *schema, const char *expected)
{
    const json_t *type = json_object_get(schema, "type");
    const char *name = json_string_value(json_is_array(type) ? json_array_get(type, 0) : type);
    bool lists_values = json_object_get(schema, "enum") || json_object_get(schema, "const");
    if (name ? strcmp(name, expected) != 0 : !lists_values)
        fail_msg("\"%s\" should have the type %s", field->key, expected);
}

static void compare_names(const struct field *field, const json_t *schema)
{
    const json_t *listed = json_object_get(schema, "enum");
    size_t count = 0;
    for (; field->names[count]; count++) {
        const char *name = json_string_value(json_array_get(listed, count));
        if (!name || strcmp(name, field->names[count]) != 0)
            fail_msg("\"%s\" should list \"%s\" at %zu", field->key, field->names[count], count);
    }
    if (json_array_size(listed) > count)
        assert_true(json_is_null(json_array_get(listed, count)));
    else
        assert_false(field->may_be_none);
}

static void compare_members(const json_t *root, const struct field *fields, const json_t *schema,
                            bool are_columns)
{
    json_t *properties = json_copy(json_object_get(schema, "properties"));
    for (const struct field *field = fields; field->type != FIELD_END; field++) {
        const json_t *member = json_object_get(properties, field->key);
        if (!member)
            fail_msg("\"%s\" is written, but is not in docs/report.schema.json", field->key);
        compare_field(root, field, are_columns ? json_object_get(member, "items") : member);
        assert_int_equal(json_object_del(properties, field->key), 0);
    }
    if (json_object_size(properties) > 0)
        fail_msg("\"%s\" is in docs/report.schema.json, but is never written",
                 json_object_iter_key(json_object_iter(properties)));
    json_decref(properties);
}

static void compare_field(const json_t *root, const struct field *field, const json_t *schema)
{
    static const char *const TYPES[] = {
        [FIELD_INT] = "integer",  [FIELD_INT64] = "integer", [FIELD_REAL] = "number",
        [FIELD_BOOL] = "boolean", [FIELD_CHARS] = "string",  [FIELD_STRING] = "string",
        [FIELD_NAME] = "string",  [FIELD_OBJECT] = "object", [FIELD_OPTIONAL] = "object",
        [FIELD_PAIR] = "array",   [FIELD_LIST] = "array",    [FIELD_COLUMNS] = "object"};
    schema = resolve(root, schema);
    expect_type(field, schema, TYPES[field->type]);
    if (field->type == FIELD_NAME)
        compare_names(field, schema);
    else if (field->type == FIELD_PAIR || field->type == FIELD_LIST)
        compare_field(root, field->members, json_object_get(schema, "items"));
    else if (field->members)
        compare_members(root, field->members, schema, field->type == FIELD_COLUMNS);
}

static void the_schema_matches_the_writer(void **state)
{
    (void)state;
    json_t *root =
        json_load_file(SOURCE_ROOT "/docs/report.schema.json", JSON_REJECT_DUPLICATES, NULL);
    assert_non_null(root);
    compare_members(root, record_schema, root, false);
    json_decref(root);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_schema_matches_the_writer)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
