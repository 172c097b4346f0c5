#include "record/json.h"

#include "record/schema.h"

#include <jansson.h>
#include <limits.h>

const struct json_limit json_limits[] = {
    [JSON_CONTAINERS] = {"objects and lists", 10000, 32},
    [JSON_STRINGS] = {"keys and strings", 100000, 8},
    [JSON_VALUES] = {"values", 1000000, 4},
};

struct reader {
    FILE *in;
    struct text *why;                             // empty until the file is refused
    int64_t bytes, depth, items[JSON_ITEM_COUNT]; // so far
    bool is_in_string, is_escaped;
    json_int_t rank_count, total; // the total of the summed counts
};

static void count_items(struct reader *reader, char next)
{
    if (reader->is_in_string) {
        reader->is_in_string = reader->is_escaped || next != '"';
        reader->is_escaped = !reader->is_escaped && next == '\\';
        return;
    }
    bool opens = next == '{' || next == '[';
    reader->is_in_string = next == '"';
    reader->depth += opens - (next == '}' || next == ']');
    reader->items[JSON_CONTAINERS] += opens;
    reader->items[JSON_STRINGS] += reader->is_in_string;
    reader->items[JSON_VALUES] += next == ',';
}

// Passes the file on to jansson, which has no limits of its own, until one of ours is passed.
static size_t read_within_limits(void *buffer, size_t size, void *context)
{
    struct reader *reader = context;
    size_t length = reader->why->length ? 0 : fread(buffer, 1, size, reader->in);
    for (size_t i = 0; i < length && reader->depth <= REPORT_MAX_DEPTH; i++)
        count_items(reader, ((const char *)buffer)[i]);
    reader->bytes += (int64_t)length;
    if (reader->depth > REPORT_MAX_DEPTH)
        text_complain(reader->why, "it is nested more than %d deep", REPORT_MAX_DEPTH);
    for (int i = 0; i < JSON_ITEM_COUNT; i++)
        if (reader->items[i] > json_limits[i].free + reader->bytes / json_limits[i].bytes_each)
            text_complain(reader->why,
                          "its first %" PRId64 " bytes hold more %s than a report's can",
                          reader->bytes, json_limits[i].name);
    return reader->why->length ? 0 : length;
}

static bool read_count(struct reader *reader, const struct field *field, const json_t *json,
                       void *value)
{
    json_int_t count = json_integer_value(json);
    if (field->type == FIELD_INT)
        *(int *)value = (int)count;
    else
        *(int64_t *)value = count;
    if (!json_is_integer(json) || count < 0 || (field->type == FIELD_INT && count > INT_MAX))
        return false;
    if (field->is_rank && count >= reader->rank_count)
        return text_complain(reader->why, "it refers to a rank that is not in \"ranks\"");
    if (field->is_summed && __builtin_add_overflow(reader->total, count, &reader->total))
        return text_complain(reader->why, "its counts are too large to add up");
    return true;
}

static bool read_set(const char *const *names, const json_t *json, uint64_t *set)
{
    for (size_t i = 0; i < json_array_size(json); i++) {
        const char *name = json_string_value(json_array_get(json, i));
        int index = name ? name_index(names, name) : NONE;
        if (index == NONE)
            return false;
        *set |= UINT64_C(1) << index;
    }
    return json_is_array(json);
}

static bool read_field(struct reader *reader, const struct field *field, const json_t *json,
                       char *object);

static bool read_report(struct reader *reader, const json_t *json, struct record *record);

static bool read_object(struct reader *reader, const struct field *fields, const json_t *json,
                        char *object)
{
    for (const struct field *field = fields; field->type != FIELD_END; field++)
        if (!field->is_derived &&
            !read_field(reader, field, json_object_get(json, field->key), object))
            return text_complain(reader->why, "\"%s\" has a value that it cannot have", field->key);
    return true;
}

// Grown one by one, so that APPEND can go on from here and a bad element costs no more memory.
static bool read_array(struct reader *reader, const struct field *field, const json_t *json,
                       char *object)
{
    char **elements = (char **)(object + field->offset);
    int *count = (int *)(object + field->count_offset);
    bool in_columns = field->type == FIELD_COLUMNS, is_read = true;
    size_t length = json_array_size(in_columns ? json_object_get(json, field->members->key) : json);
    for (const struct field *member = field->members; member->type && is_read; member++) {
        const json_t *array = in_columns ? json_object_get(json, member->key) : json;
        is_read = json_is_array(array) && json_array_size(array) == length;
        for (size_t i = 0; i < length && is_read; i++) {
            if (member == field->members)
                *elements = alloc_grow(*elements, (size_t)(*count)++, field->size);
            is_read =
                read_field(reader, member, json_array_get(array, i), *elements + i * field->size);
        }
    }
    return is_read;
}

static bool read_field(struct reader *reader, const struct field *field, const json_t *json,
                       char *object)
{
    void *value = object + field->offset;
    bool is_null = !json || json_is_null(json);
    const char *string = json_is_string(json) ? json_string_value(json) : "";
    if (field->members == record_schema) {
        record_init(value);
        return json_array_size(json_object_get(json, "runs")) == 0 &&
               read_report(reader, json, value);
    }
    if (!json && field->has_default) {
        field_set_default(field, object);
        return true;
    }
    switch (field->type) {
    case FIELD_INT:
    case FIELD_INT64:
        if (!is_null)
            return read_count(reader, field, json, value);
        field_set_default(&(struct field){.type = field->type}, value);
        return field->may_be_none;
    case FIELD_REAL:
        *(double *)value = is_null ? NAN : json_number_value(json);
        return is_null || json_is_number(json);
    case FIELD_BOOL:
        *(bool *)value = !is_null && json_is_true(json);
        return is_null || json_is_boolean(json);
    case FIELD_CHARS:
        text_put(value, field->size, "%s", string);
        // Tables print these words as they are. Longer text is made safe by each format.
        if (field->size <= NAME_BYTES)
            text_make_printable(value);
        return is_null || json_is_string(json);
    case FIELD_STRING:
        *(char **)value = alloc_string(string);
        return is_null || json_is_string(json);
    case FIELD_NAME:
        *(int *)value = name_index(field->names, string);
        return *(int *)value != NONE || (is_null && field->may_be_none);
    case FIELD_SET:
        return is_null || read_set(field->names, json, value);
    case FIELD_OPTIONAL:
        *(bool *)value = !is_null;
        if (is_null)
            return true;
        // fall through
    case FIELD_OBJECT:
        return (!json || json_is_object(json)) && read_object(reader, field->members, json, value);
    case FIELD_PAIR:
        return json_array_size(json) == 2 &&
               read_field(reader, field->members, json_array_get(json, 0), value) &&
               read_field(reader, field->members, json_array_get(json, 1),
                          (char *)value + field->size);
    default:
        return is_null || read_array(reader, field, json, object);
    }
}

// What readers of a record rely on, and no one key can show. NULL if all is well.
static const char *inconsistency(const struct record *record)
{
    if (record->run_count > MOST_MERGED_RUNS)
        return "it merges too many runs";
    if (record->run_count > 0 &&
        (record->rank_count > 0 || record->result_count > 0 || record->workload_count > 0))
        return "it has both \"runs\" and figures of its own";
    for (int i = 0; i < record->rank_count; i++)
        if (record->ranks[i].rank != i)
            return "its \"ranks\" are not in order";
    for (int i = 0; i < record->rank_count; i++)
        if (record->ranks[i].leaf < NONE || record->ranks[i].leaf >= record->switch_count)
            return "a \"leaf\" is not in \"switches\"";
    for (int i = 0; i < record->switch_count; i++)
        if (record->switches[i].parent < NONE || record->switches[i].parent >= i)
            return "a switch comes before its \"parent\"";
    for (int i = 0; i < record->result_count; i++)
        if (record->results[i].key.dtype == NONE && record->results[i].key.test != TEST_BARRIER)
            return "a result has no \"dtype\"";
    for (int i = 0; i < record->workload_count; i++)
        if (record->workloads[i].slowest_call >= record->workloads[i].call_count)
            return "a \"slowest_call\" is not in \"calls\"";
    return NULL;
}

static int64_t old_setting(const struct record *record, const char *name, int64_t otherwise)
{
    const char *value = record_setting(record, name);
    int64_t number = value ? strtoll(value, NULL, 10) : NONE;
    return number < 0 ? otherwise : number;
}

// Release 0.1.0 kept these facts only as text. Its wording is fixed for good, unlike today's.
static void migrate_from_0_1_0(struct record *record)
{
    static const char *const LEADS[] = {[MARK_CRITERIA] = "Pass marks: ",
                                        [MARK_BASELINE] = "Baseline: ",
                                        [MARK_FOR_INFORMATION] = "For information: "};
    for (int i = 0; i < record->note_count; i++) {
        const char *text = record->notes[i].text;
        record->groups_not_compared |= text_take(&text, "The groups are not compared: ");
        for (int kind = 0; kind < (int)COUNT_OF(LEADS); kind++)
            if (text_take(&text, LEADS[kind]))
                record->notes[i].mark_kind = kind;
    }
    // It failed a whole run unless its baseline applied to the sweep or to the devices' links.
    bool had_baseline = record_setting(record, "baseline") && record->link_count > 0 &&
                        record->finished && !record_devices_are_shared(record);
    for (int rank = 0; had_baseline && rank < record->rank_count; rank++)
        if (record->ranks[rank].device.is_present)
            record->ranks[rank].baseline_tests = 1U << TEST_LINKS;
    record->graph_launches = old_setting(record, "cudagraph", 0);
    record->registration = old_setting(record, "local_register", 0);
    record->average = old_setting(record, "average", NONE);
    const char *least = record_setting(record, "NCCL_TESTS_MIN_BW");
    record->min_mean_busbw_gb_s = least ? strtod(least, NULL) : 0;
}

static bool read_report(struct reader *reader, const json_t *json, struct record *record)
{
    json_int_t version = json_integer_value(json_object_get(json, "schema_version"));
    if (version < 1)
        return text_complain(reader->why,
                             "it has no schema_version, so it is not a ddpbench report");
    if (version > RECORD_SCHEMA_VERSION)
        return text_complain(reader->why,
                             "its schema_version is %lld, and this ddpbench reads up to %d",
                             (long long)version, RECORD_SCHEMA_VERSION);
    reader->rank_count = (json_int_t)json_array_size(json_object_get(json, "ranks"));
    if (!read_object(reader, record_schema, json, (char *)record))
        return false;
    const json_t *nodes = json_object_get(json, "nodes"); // a count, in release 0.1.0
    if (nodes && !json_is_array(nodes) &&
        !read_field(reader, &(struct field){.type = FIELD_INT, .may_be_none = true}, nodes,
                    (char *)&record->nodes))
        return text_complain(reader->why, "\"nodes\" has a value that it cannot have");
    if (!json_object_get(json, "groups_not_compared"))
        migrate_from_0_1_0(record);
    const char *problem = inconsistency(record);
    if (!problem && !judge_stored_data(record))
        problem = "it records a failure but not the finding behind it, so it has been altered";
    return !problem || text_complain(reader->why, "%s", problem);
}

bool record_read_json(struct record *record, FILE *in, struct text *why)
{
    record_init(record);
    struct reader reader = {in, why, .total = 1}; // for the cycle that follows the last
    json_error_t error;
    json_t *json = json_load_callback(read_within_limits, &reader, JSON_REJECT_DUPLICATES, &error);
    if (!json) {
        text_make_printable(error.text); // it quotes the file
        text_complain(why, "line %d: %s", error.line, error.text);
    }
    bool is_read = why->length == 0 && read_report(&reader, json, record);
    json_decref(json);
    if (!is_read)
        record_free(record);
    return is_read;
}
