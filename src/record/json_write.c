// Value by value, so that a large job's report is never whole in memory.
// yajl's generator has no layout like that of separate(), which scripts read. Made to give it, it
// takes `ddpbench report --json` 1.4 times as long at 8,192 ranks.
#include "record/json.h"

#include "base/decimal.h"
#include "base/text_flush.h"
#include "record/schema.h"

#include <jansson.h>

struct writer {
    struct text text; // not yet written
    FILE *out;
    bool ok;
};

static void add(struct text *text, const char *chars)
{
    text_add_bytes(text, chars, strlen(chars));
}

// Takes over `json`.
static void add_json(struct text *text, json_t *json)
{
    char *chars = alloc_checked(json_dumps(json, JSON_ENCODE_ANY | JSON_REAL_PRECISION(12)));
    add(text, chars);
    free(chars);
    json_decref(json);
}

void json_add_string(struct text *text, const char *chars)
{
    // Most need no escape. With jansson for all, `ddpbench report --json` takes 1.8 times as long.
    const char *end = chars;
    while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\')
        end++;
    if (!*end) {
        add(text, "\"");
        text_add_bytes(text, chars, (size_t)(end - chars));
        add(text, "\"");
        return;
    }
    // Names come from the system and need not be UTF-8, which JSON must be.
    json_t *string = json_string(chars);
    char *plain = alloc_string(chars);
    text_make_printable(plain);
    add_json(text, string ? string : json_string(plain));
    free(plain);
}

static void add_count(struct text *text, int64_t count)
{
    if (count == NONE)
        add(text, "null");
    else
        decimal_add_integer(text, count);
}

// A whole number gets a point too, so that readers give a key one type.
static void add_real(struct text *text, double value)
{
    size_t start = text->length;
    if (!isfinite(value))
        add(text, "null");
    else if (!decimal_add_real(text, value, 12))
        add_json(text, json_real(value));
    else if (!strchr(text->chars + start, '.'))
        add(text, ".0");
}

static void add_name(struct text *text, const char *name)
{
    if (*name)
        json_add_string(text, name);
    else
        add(text, "null");
}

static void add_set(struct text *text, const char *const *names, uint64_t set)
{
    add(text, "[");
    for (int i = 0, count = 0; names[i]; i++) {
        if (set >> i & 1) {
            add(text, count++ ? ", " : "");
            json_add_string(text, names[i]);
        }
    }
    add(text, "]");
}

// A report has a line for each key, and for each element of a list there. Lines are indented by
// `depth`, which is NONE further in. scripts/inspect_report.sh reads a report by these lines, and
// needs a finding's id to come first.
static void separate(struct text *text, bool is_first, int depth)
{
    if (!is_first)
        add(text, depth == NONE ? ", " : ",");
    if (depth != NONE)
        text_add(text, "\n%*s", depth, "");
}

static void write_field(struct writer *writer, const struct field *field, const char *object,
                        int depth);

static void write_array(struct writer *writer, const struct field *element, const char *elements,
                        size_t size, int count, int depth)
{
    int inner = depth == NONE ? NONE : depth + 1;
    add(&writer->text, "[");
    for (int i = 0; i < count; i++) {
        separate(&writer->text, i == 0, inner);
        write_field(writer, element, elements + (size_t)i * size, inner);
        writer->ok &= text_flush_if_long(&writer->text, writer->out);
    }
    separate(&writer->text, true, count > 0 ? depth : NONE);
    add(&writer->text, "]");
}

// One struct as an object, or an array of `count` of them as an object of columns.
static void write_members(struct writer *writer, const struct field *field, const char *value,
                          int count, int depth)
{
    struct text *text = &writer->text;
    bool has_lines = field->members == record_schema;
    int inner = has_lines ? depth + 1 : NONE;
    add(text, "{");
    for (const struct field *member = field->members; member->type != FIELD_END; member++) {
        separate(text, member == field->members, inner);
        json_add_string(text, member->key);
        add(text, ": ");
        if (field->type == FIELD_COLUMNS)
            write_array(writer, member, value, field->size, count, NONE);
        else
            write_field(writer, member, value, inner);
    }
    separate(text, true, has_lines ? depth : NONE);
    add(text, "}");
}

static void write_field(struct writer *writer, const struct field *field, const char *object,
                        int depth)
{
    struct text *text = &writer->text;
    const void *value = object + field->offset;
    const int *count = (const void *)(object + field->count_offset);
    enum field_type type = field->type;
    if (type == FIELD_INT || type == FIELD_INT64)
        add_count(text, type == FIELD_INT ? *(const int *)value : *(const int64_t *)value);
    else if (type == FIELD_REAL)
        add_real(text, *(const double *)value);
    else if (type == FIELD_BOOL)
        add(text, *(const bool *)value ? "true" : "false");
    else if (type == FIELD_CHARS)
        add_name(text, value);
    else if (type == FIELD_STRING)
        json_add_string(text, *(char *const *)value);
    else if (type == FIELD_NAME)
        add_name(text, *(const int *)value == NONE ? "" : field->names[*(const int *)value]);
    else if (type == FIELD_SET)
        add_set(text, field->names, *(const uint64_t *)value);
    else if (type == FIELD_OBJECT || (type == FIELD_OPTIONAL && *(const bool *)value))
        write_members(writer, field, value, 1, depth);
    else if (type == FIELD_COLUMNS && *count > 0)
        write_members(writer, field, *(char *const *)value, *count, NONE);
    else if (type == FIELD_PAIR)
        write_array(writer, field->members, value, field->size, 2, NONE);
    else if (type == FIELD_LIST)
        write_array(writer, field->members, *(char *const *)value, field->size, *count, depth);
    else
        add(text, "null");
}

bool record_write_json(const struct record *record, FILE *out)
{
    struct writer writer = {.out = out, .ok = true};
    write_members(&writer, &(struct field){.members = record_schema}, (const char *)record, 1, 0);
    add(&writer.text, "\n");
    return text_flush(&writer.text, out) && writer.ok;
}
