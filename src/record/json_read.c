#include "record/json.h"

#include "base/alloc.h"
#include "record/schema.h"

#include <jansson.h>
#include <limits.h>
#include <math.h>

// Each reader returns the field that it could not read, or NULL. A missing key reads as null.
typedef const struct field *refusal;

static refusal read_field(const struct field *field, const json_t *json, char *object);

static bool is_null(const json_t *json)
{
    return !json || json_is_null(json);
}

static refusal read_object(const struct field *fields, const json_t *json, char *object)
{
    for (const struct field *field = fields; field->type != FIELD_END; field++) {
        refusal refused = read_field(field, json_object_get(json, field->key), object);
        if (refused)
            return refused->key ? refused : field;
    }
    return NULL;
}

static refusal read_array(const struct field *element, const json_t *json, char *elements,
                          size_t size, int count)
{
    if (json_array_size(json) != (size_t)count)
        return element;
    for (int i = 0; i < count; i++) {
        refusal refused =
            read_field(element, json_array_get(json, (size_t)i), elements + (size_t)i * size);
        if (refused)
            return refused;
    }
    return NULL;
}

static refusal read_owned_array(const struct field *field, const json_t *json, char *object)
{
    bool in_columns = field->type == FIELD_COLUMNS;
    const json_t *first = in_columns ? json_object_get(json, field->members->key) : json;
    if (!is_null(json) && (!json_is_array(first) || json_array_size(first) > INT_MAX))
        return field;
    // Grown one by one, so that APPEND can go on from here.
    char **elements = (char **)(object + field->offset);
    int *count = (int *)(object + field->count_offset);
    for (*count = 0; *count < (int)json_array_size(first); ++*count)
        *elements = alloc_grow(*elements, (size_t)*count, field->size);

    refusal refused = NULL;
    for (const struct field *member = field->members; member->type && !refused; member++)
        refused = read_array(member, in_columns ? json_object_get(json, member->key) : json,
                             *elements, field->size, *count);
    return refused;
}

static bool read_scalar(const struct field *field, const json_t *json, void *value)
{
    bool absent = is_null(json);
    json_int_t integer = absent ? NONE : json_integer_value(json);
    bool is_count = absent || (json_is_integer(json) && integer >= 0);
    const char *string = json_is_string(json) ? json_string_value(json) : "";
    switch (field->type) {
    case FIELD_INT:
        *(int *)value = (int)integer;
        return is_count && integer <= INT_MAX;
    case FIELD_INT64:
        *(int64_t *)value = integer;
        return is_count;
    case FIELD_REAL:
        *(double *)value = absent ? NAN : json_number_value(json);
        return absent || json_is_number(json);
    case FIELD_BOOL:
        *(bool *)value = !absent && json_is_true(json);
        return absent || json_is_boolean(json);
    case FIELD_CHARS:
        text_put(value, field->size, "%s", string);
        return absent || json_is_string(json);
    case FIELD_STRING:
        *(char **)value = alloc_string(string);
        return absent || json_is_string(json);
    default:
        *(int *)value = name_index(field->names, string);
        return *(int *)value != NONE || (absent && field->may_be_none);
    }
}

static refusal read_field(const struct field *field, const json_t *json, char *object)
{
    char *value = object + field->offset;
    switch (field->type) {
    case FIELD_OPTIONAL:
        *(bool *)value = !is_null(json);
        if (is_null(json))
            return NULL;
        // fall through
    case FIELD_OBJECT:
        return json_is_object(json) ? read_object(field->members, json, value) : field;
    case FIELD_PAIR:
        return read_array(field->members, json, value, field->size, 2);
    case FIELD_LIST:
    case FIELD_COLUMNS:
        return read_owned_array(field, json, object);
    default:
        return read_scalar(field, json, value) ? NULL : field;
    }
}

static bool is_rank(const struct record *record, int rank)
{
    return rank >= 0 && rank < record->rank_count;
}

// Readers of a record use these numbers as indices.
static bool ranks_are_in_range(const struct record *record)
{
    bool ok = true;
    for (int i = 0; i < record->rank_count; i++)
        ok &= record->ranks[i].rank == i && record->ranks[i].node < record->rank_count;
    for (int i = 0; i < record->link_count; i++)
        ok &= is_rank(record, record->links[i].ranks[0]) &&
              is_rank(record, record->links[i].ranks[1]);
    for (int i = 0; i < record->finding_count; i++)
        for (int k = 0; k < record->findings[i].rank_count; k++)
            ok &= is_rank(record, record->findings[i].ranks[k]);
    for (int i = 0; i < record->result_count; i++)
        for (int k = 0; k < record->results[i].rank_count; k++)
            ok &= is_rank(record, record->results[i].per_rank[k].rank);
    for (int i = 0; i < record->span_count; i++)
        ok &= is_rank(record, record->timeline[i].rank);
    for (int i = 0; i < record->workload_count; i++)
        ok &= record->workloads[i].slowest_rank < record->rank_count &&
              record->workloads[i].slowest_call < record->workloads[i].call_count;
    for (int i = 0; i < record->result_count; i++)
        ok &= record->results[i].slowest_rank < record->rank_count;
    return ok;
}

// Only a barrier has no type.
static bool types_are_given(const struct record *record)
{
    bool ok = true;
    for (int i = 0; i < record->result_count; i++)
        ok &= record->results[i].key.dtype != NONE || record->results[i].key.test == TEST_BARRIER;
    return ok;
}

static void tally(uint64_t *total, int64_t count)
{
    if (count > 0 && *total <= INT64_MAX)
        *total += (uint64_t)count;
}

// Readers of a record add these up in many ways, none of which may overflow.
static bool counts_add_up(const struct record *record)
{
    uint64_t total = 1; // for the cycle that follows the last
    tally(&total, record->cycles);
    for (int i = 0; i < record->rank_count; i++)
        tally(&total, record->ranks[i].wrong);
    for (int i = 0; i < record->result_count; i++) {
        const struct result *row = &record->results[i];
        tally(&total, row->iterations);
        tally(&total, row->verified_iterations);
        tally(&total, row->wrong);
        for (int k = 0; k < row->rank_count; k++)
            tally(&total, row->per_rank[k].wrong);
    }
    for (int i = 0; i < record->workload_count; i++) {
        tally(&total, record->workloads[i].steps);
        tally(&total, record->workloads[i].verified_steps);
        tally(&total, record->workloads[i].wrong);
    }
    for (int i = 0; i < record->epoch_count; i++) {
        tally(&total, record->history[i].first_cycle);
        tally(&total, record->history[i].cycles);
        tally(&total, record->history[i].faulty_cycles);
    }
    return total <= INT64_MAX;
}

static bool read_report(struct record *record, const json_t *json, struct text *why)
{
    json_int_t version = json_integer_value(json_object_get(json, "schema_version"));
    if (version < 1) {
        text_add(why, "it has no schema_version, so it is not a ddpbench report");
        return false;
    }
    if (version > RECORD_SCHEMA_VERSION) {
        text_add(why, "its schema_version is %lld, and this ddpbench reads up to %d",
                 (long long)version, RECORD_SCHEMA_VERSION);
        return false;
    }
    refusal refused = read_object(record_schema, json, (char *)record);
    if (refused) {
        text_add(why, "\"%s\" has a value that it cannot have", refused->key);
        return false;
    }
    if (!types_are_given(record)) {
        text_add(why, "a result has no \"dtype\"");
        return false;
    }
    if (!counts_add_up(record)) {
        text_add(why, "its counts are too large to add up");
        return false;
    }
    if (!ranks_are_in_range(record)) {
        text_add(why, "it refers to a rank that is not in \"ranks\"");
        return false;
    }
    return true;
}

bool record_read_json(struct record *record, FILE *in, struct text *why)
{
    record_init(record);
    json_error_t error;
    json_t *json = json_loadf(in, 0, &error);
    if (!json) {
        text_add(why, "line %d: %s", error.line, error.text);
        return false;
    }
    bool ok = read_report(record, json, why);
    json_decref(json);
    if (!ok)
        record_free(record);
    return ok;
}
