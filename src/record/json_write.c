#include "record/json.h"

#include "record/schema.h"

#include <jansson.h>

static json_t *write_field(const struct field *field, const char *object);

// Names come from the system and need not be UTF-8, which JSON must be.
static json_t *write_string(const char *chars)
{
    json_t *string = json_string(chars);
    if (string)
        return string;
    char *plain = alloc_string(chars);
    text_make_printable(plain);
    string = json_string(plain);
    free(plain);
    return string;
}

static json_t *write_array(const struct field *element, const char *elements, size_t size,
                           int count)
{
    json_t *array = json_array();
    for (int i = 0; i < count; i++)
        if (json_array_append_new(array, write_field(element, elements + (size_t)i * size)) != 0)
            alloc_checked(NULL);
    return array;
}

static json_t *write_set(const char *const *names, uint64_t set)
{
    json_t *array = json_array();
    for (int i = 0; names[i]; i++)
        if (set >> i & 1 && json_array_append_new(array, json_string(names[i])) != 0)
            alloc_checked(NULL);
    return array;
}

// One struct as an object, or an array of `count` of them as an object of columns.
static json_t *write_members(const struct field *field, const char *value, int count)
{
    json_t *json = json_object();
    for (const struct field *member = field->members; member->type != FIELD_END; member++)
        if (json_object_set_new(json, member->key,
                                field->type == FIELD_COLUMNS
                                    ? write_array(member, value, field->size, count)
                                    : write_field(member, value)) != 0)
            alloc_checked(NULL);
    return json;
}

static json_t *write_field(const struct field *field, const char *object)
{
    const void *value = object + field->offset;
    const int *count = (const void *)(object + field->count_offset);
    switch (field->type) {
    case FIELD_INT:
        return *(const int *)value == NONE ? json_null() : json_integer(*(const int *)value);
    case FIELD_INT64:
        return *(const int64_t *)value == NONE ? json_null()
                                               : json_integer(*(const int64_t *)value);
    case FIELD_REAL:
        return isfinite(*(const double *)value) ? json_real(*(const double *)value) : json_null();
    case FIELD_BOOL:
        return json_boolean(*(const bool *)value);
    case FIELD_CHARS:
        return *(const char *)value ? write_string(value) : json_null();
    case FIELD_STRING:
        return write_string(*(char *const *)value);
    case FIELD_NAME:
        return *(const int *)value == NONE ? json_null()
                                           : json_string(field->names[*(const int *)value]);
    case FIELD_SET:
        return write_set(field->names, *(const uint64_t *)value);
    case FIELD_OBJECT:
        return write_members(field, value, 1);
    case FIELD_OPTIONAL:
        return *(const bool *)value ? write_members(field, value, 1) : json_null();
    case FIELD_PAIR:
        return write_array(field->members, value, field->size, 2);
    case FIELD_LIST:
        return write_array(field->members, *(char *const *)value, field->size, *count);
    case FIELD_COLUMNS:
        return *count ? write_members(field, *(char *const *)value, *count) : json_null();
    case FIELD_END:
        break;
    }
    return json_null();
}

static bool dump(json_t *json, FILE *out)
{
    bool written = json_dumpf(json, out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(12)) == 0;
    json_decref(json);
    return written;
}

static bool dump_record(const char *record, int indent, FILE *out);

// One element at a time, each on a line, so that a large job's report is never whole in memory.
// scripts/inspect_report.sh reads it by these lines, and needs a finding's id to come first.
static bool dump_list(const struct field *field, const char *object, int indent, FILE *out)
{
    const char *element = *(char *const *)(object + field->offset);
    int count = *(const int *)(object + field->count_offset);
    bool written = fputc('[', out) != EOF, are_runs = field->members->members == record_schema;
    for (int i = 0; written && i < count; i++, element += field->size)
        written = fprintf(out, "%s\n%*s", i ? "," : "", indent + 1, "") > 0 &&
                  (are_runs ? dump_record(element, indent + 1, out)
                            : dump(write_field(field->members, element), out));
    return written && fprintf(out, count ? "\n%*s]" : "%*s]", count ? indent : 0, "") > 0;
}

static bool dump_record(const char *record, int indent, FILE *out)
{
    bool written = true;
    for (const struct field *field = record_schema; written && field->type != FIELD_END; field++)
        written = fprintf(out, "%c\n%*s\"%s\": ", field == record_schema ? '{' : ',', indent + 1,
                          "", field->key) > 0 &&
                  (field->type == FIELD_LIST ? dump_list(field, record, indent + 1, out)
                                             : dump(write_field(field, record), out));
    return written && fprintf(out, "\n%*s}", indent, "") > 0;
}

bool record_write_json(const struct record *record, FILE *out)
{
    return dump_record((const char *)record, 0, out) && fputc('\n', out) != EOF;
}
