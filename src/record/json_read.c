// Fills a record by the schema, as yajl calls back with each token. The keys may come in any order.
#include "record/json.h"

#include "base/decimal.h"
#include "record/json_stream.h"
#include "record/schema.h"
#include "record/stored.h"

#include <limits.h>
#include <unistr.h>

// Small enough to be passed in registers. No token is longer than REPORT_MAX_BYTES.
struct token {
    enum { IS_NULL, IS_FALSE, IS_TRUE, IS_NUMBER, IS_STRING, IS_OBJECT, IS_LIST } type;
    uint32_t size;
    const char *bytes;
};

// An object or a list that is open.
struct frame {
    enum frame_kind { SKIPPED, STRUCT, COLUMNS, ARRAY, PAIR, SET } kind;
    const struct field *field;  // that it is the value of
    char *object;               // that this field belongs to
    const struct field *member; // that the next value is for; NULL if that is skipped
    int count, next;            // of keys or elements so far; the member after the last key's
    bool grows;                 // else an earlier column has made the elements
    uint64_t seen[SCHEMA_MOST_KEYS / 64];
};

struct reader {
    struct json_stream stream;
    struct text problem;   // with its content. The rest is then searched only for a graver one.
    int64_t memory, total; // that the record holds; of the summed counts
    struct frame frames[1 + REPORT_MAX_DEPTH], *top;
    struct open_report {
        int64_t highest_rank;
        int old_nodes;     // the count that release 0.1.0 kept under the key of today's list
    } reports[2], *report; // the file's, and one of its runs
};

static bool is_word(const char *word, struct token token)
{
    return strlen(word) == token.size && memcmp(word, token.bytes, token.size) == 0;
}

static int find_name(const char *const *names, struct token token)
{
    for (int at = 0; token.type == IS_STRING && names[at]; at++)
        if (is_word(names[at], token))
            return at;
    return NONE;
}

// The search begins at `next`, since keys mostly come in the schema's order.
static int find_key(const struct field *fields, int next, struct token key)
{
    for (int at = next; fields[at].type != FIELD_END; at++)
        if (is_word(fields[at].key, key))
            return at;
    return next > 0 ? find_key(fields, 0, key) : NONE;
}

static bool has_seen(const struct frame *frame, int at)
{
    return frame->seen[at / 64] >> at % 64 & 1;
}

static bool open_frame(struct reader *reader, enum frame_kind kind, const struct field *field,
                       char *object, const struct field *member)
{
    if (reader->top == &reader->frames[REPORT_MAX_DEPTH])
        return text_complain(reader->stream.why, "it is nested more than %d deep",
                             REPORT_MAX_DEPTH);
    *++reader->top = (struct frame){kind, field, object, member, .grows = true};
    return true;
}

static bool may_allocate(struct reader *reader, size_t size)
{
    reader->memory += (int64_t)size;
    return reader->memory <= REPORT_FREE_MEMORY + REPORT_MEMORY_PER_BYTE * reader->stream.bytes ||
           text_complain(reader->stream.why,
                         "its first %" PRId64 " bytes hold more items than a report's can",
                         reader->stream.bytes);
}

static bool read_count(struct reader *reader, const struct field *field, struct token token,
                       void *value)
{
    int64_t count = 0;
    for (const char *at = token.bytes; at < token.bytes + token.size; at++)
        if (*at < '0' || *at > '9' || __builtin_mul_overflow(count, 10, &count) ||
            __builtin_add_overflow(count, *at - '0', &count))
            return false;
    if (field->type == FIELD_INT64)
        *(int64_t *)value = count;
    else if (count <= INT_MAX)
        *(int *)value = (int)count;
    else
        return false;
    if (field->is_rank && count > reader->report->highest_rank)
        reader->report->highest_rank = count;
    return !field->is_summed || !__builtin_add_overflow(reader->total, count, &reader->total) ||
           text_complain(&reader->problem, "its counts are too large to add up");
}

static bool read_text(struct reader *reader, const struct field *field, struct token token,
                      char *value)
{
    enum { ALLOCATION_OVERHEAD = 32 };
    bool is_plain = true;
    for (size_t at = 0; at < token.size; at++)
        is_plain &= token.bytes[at] >= ' ' && token.bytes[at] <= '~';
    if (!is_plain && (u8_check((const uint8_t *)token.bytes, token.size) ||
                      memchr(token.bytes, '\0', token.size)))
        return false;
    if (field->type == FIELD_STRING) {
        *(char **)value = alloc_checked(strndup(token.bytes, token.size));
        return may_allocate(reader, token.size + ALLOCATION_OVERHEAD);
    }
    size_t size = token.size < field->size
                      ? token.size
                      : (size_t)text_length_within(token.bytes, (int)field->size - 1);
    *(char *)mempcpy(value, token.bytes, size) = '\0';
    // Tables print these words as they are. Longer text is made safe by each format.
    if (!is_plain && field->size <= NAME_BYTES)
        text_make_printable(value);
    return true;
}

static bool open_struct(struct reader *reader, const struct field *field, char *object)
{
    if (field->members == record_schema && reader->top > reader->frames) {
        if (reader->report > reader->reports)
            return false;
        record_init((struct record *)object);
        *++reader->report = (struct open_report){NONE, NONE};
    }
    return open_frame(reader, STRUCT, field, object, NULL);
}

static const struct token NULL_TOKEN = {IS_NULL, 0, ""};

static bool read_field(struct reader *reader, const struct field *field, struct token token,
                       char *object)
{
    static const struct field OLD_NODES = {.type = FIELD_INT, .may_be_none = true};
    void *value = object + field->offset;
    bool is_null = token.type == IS_NULL;
    switch (field->type) {
    case FIELD_INT:
    case FIELD_INT64:
        if (!is_null)
            return token.type == IS_NUMBER && read_count(reader, field, token, value);
        if (field->type == FIELD_INT)
            *(int *)value = NONE;
        else
            *(int64_t *)value = NONE;
        return field->may_be_none;
    case FIELD_REAL:
        *(double *)value = token.type == IS_NUMBER ? decimal_read(token.bytes, token.size) : NAN;
        return is_null || isfinite(*(double *)value);
    case FIELD_BOOL:
        *(bool *)value = token.type == IS_TRUE;
        return is_null || token.type == IS_TRUE || token.type == IS_FALSE;
    case FIELD_CHARS:
    case FIELD_STRING:
        return (is_null || token.type == IS_STRING) && read_text(reader, field, token, value);
    case FIELD_NAME:
        *(int *)value = find_name(field->names, token);
        return *(int *)value != NONE || (is_null && field->may_be_none);
    case FIELD_SET:
        return is_null || (token.type == IS_LIST && open_frame(reader, SET, field, object, field));
    case FIELD_OPTIONAL:
        *(bool *)value = !is_null;
        return is_null || (token.type == IS_OBJECT && open_struct(reader, field, object));
    case FIELD_OBJECT:
        return token.type == IS_OBJECT && open_struct(reader, field, object);
    case FIELD_PAIR:
        return token.type == IS_LIST && open_frame(reader, PAIR, field, object, field->members);
    case FIELD_COLUMNS:
        return is_null ||
               (token.type == IS_OBJECT && open_frame(reader, COLUMNS, field, object, NULL));
    default:
        if (field->is_derived)
            return token.type == IS_LIST ||
                   read_field(reader, &OLD_NODES, token, (char *)&reader->report->old_nodes);
        return is_null ||
               (token.type == IS_LIST && open_frame(reader, ARRAY, field, object, field->members));
    }
}

static int *length_of(const struct frame *array)
{
    return (int *)(array->object + array->field->count_offset);
}

static bool read_member(struct reader *reader, struct frame *frame, struct token token)
{
    const struct field *field = frame->field;
    char *value = frame->object + field->offset;
    if (frame->kind == COLUMNS) {
        if (token.type != IS_LIST ||
            !open_frame(reader, ARRAY, field, frame->object, frame->member))
            return false;
        reader->top->grows = frame->count == 1;
        return true;
    }
    if (frame->kind == SET) {
        int at = find_name(field->names, token);
        *(uint64_t *)value |= at == NONE ? 0 : UINT64_C(1) << at;
        return at != NONE;
    }
    if (frame->kind == ARRAY) {
        // One by one, so that APPEND can go on from here.
        if (frame->grows && may_allocate(reader, field->size))
            *(char **)value =
                alloc_grow(*(char **)value, (size_t)(*length_of(frame))++, field->size);
        if (frame->count == *length_of(frame))
            return false;
        value = *(char **)value + (size_t)frame->count++ * field->size;
    } else if (frame->kind == PAIR) {
        if (frame->count == 2)
            return false;
        value += (size_t)frame->count++ * field->size;
    }
    return read_field(reader, frame->member, token, value);
}

static void refuse_value(struct reader *reader)
{
    const struct frame *frame = reader->top;
    while (frame->kind != STRUCT)
        frame--;
    text_complain(&reader->problem, "\"%s\" has a value that it cannot have", frame->member->key);
}

static bool knows_version(struct text *why, int version)
{
    if (version < 1)
        return text_complain(
            why, "it has no schema_version that is a whole number, so it is not a ddpbench report");
    return version <= RECORD_SCHEMA_VERSION ||
           text_complain(why, "its schema_version is %d, and this ddpbench reads up to %d", version,
                         RECORD_SCHEMA_VERSION);
}

static bool close_report(struct reader *reader, const struct frame *frame)
{
    static const char NEW_KEY[] = "groups_not_compared";
    int new_key =
        find_key(record_schema, 0, (struct token){IS_STRING, sizeof NEW_KEY - 1, NEW_KEY});
    struct record *record = (struct record *)frame->object;
    struct open_report report = *reader->report;
    reader->report = reader->reports;
    if (!knows_version(&reader->problem, record->schema_version))
        return false;
    record->nodes = report.old_nodes == NONE ? record->nodes : report.old_nodes;
    const char *problem = report.highest_rank >= record->rank_count
                              ? "it refers to a rank that is not in \"ranks\""
                              : stored_accept(record, !has_seen(frame, new_key));
    return !problem || text_complain(&reader->problem, "%s", problem);
}

// Gives the members that the file lacks their defaults.
static bool close_struct(struct reader *reader, struct frame *frame)
{
    const struct field *members = frame->field->members;
    char *object = frame->object + frame->field->offset;
    for (int at = 0; members[at].type != FIELD_END; at++) {
        if (has_seen(frame, at))
            continue;
        const struct field *member = frame->member = &members[at];
        if (member->has_default) {
            field_set_default(member, object);
        } else if (member->type == FIELD_OBJECT) {
            schema_set_defaults(member->members, object + member->offset);
        } else if (!member->is_derived && !read_field(reader, member, NULL_TOKEN, object)) {
            return text_complain(&reader->problem, "\"%s\" is missing", member->key);
        }
    }
    return members != record_schema || close_report(reader, frame);
}

static int on_end(void *context)
{
    struct reader *reader = context;
    struct frame *frame = reader->top;
    bool is_whole =
        reader->problem.length > 0 ||
        (frame->kind == STRUCT    ? close_struct(reader, frame)
         : frame->kind == COLUMNS ? frame->field->members[frame->count].type == FIELD_END
         : frame->kind == ARRAY   ? frame->count == *length_of(frame)
                                  : frame->kind != PAIR || frame->count == 2);
    reader->top--;
    if (!is_whole)
        refuse_value(reader);
    return reader->stream.why->length == 0;
}

static int on_key(void *context, const uint8_t *bytes, size_t size)
{
    struct reader *reader = context;
    struct frame *frame = reader->top;
    reader->stream.has_token = true;
    frame->member = NULL;
    struct token key = {IS_STRING, (uint32_t)size, (const char *)bytes};
    int at = frame->kind == SKIPPED ? NONE : find_key(frame->field->members, frame->next, key);
    if (at != NONE && has_seen(frame, at)) {
        text_complain(&reader->problem, "\"%s\" is a duplicate key", frame->field->members[at].key);
    } else if (at != NONE) {
        frame->seen[at / 64] |= UINT64_C(1) << at % 64;
        frame->member = &frame->field->members[at];
        frame->next = at + 1;
        frame->count++;
    }
    return true;
}

// A value that was refused may be one of a newer version, so the version is always read.
static int on_value(struct reader *reader, struct token token)
{
    struct frame *frame = reader->top;
    reader->stream.has_token = true;
    bool is_wanted =
        reader->problem.length == 0 ? frame->member != NULL : frame->member == record_schema;
    if (is_wanted && !read_member(reader, frame, token))
        refuse_value(reader);
    if ((token.type == IS_OBJECT || token.type == IS_LIST) && reader->top == frame)
        return reader->stream.why->length == 0 && open_frame(reader, SKIPPED, NULL, NULL, NULL);
    return reader->stream.why->length == 0;
}

static int on_null(void *reader)
{
    return on_value(reader, NULL_TOKEN);
}

static int on_bool(void *reader, int value)
{
    return on_value(reader, (struct token){value ? IS_TRUE : IS_FALSE});
}

static int on_number(void *reader, const char *bytes, size_t size)
{
    return on_value(reader, (struct token){IS_NUMBER, (uint32_t)size, bytes});
}

static int on_string(void *reader, const uint8_t *bytes, size_t size)
{
    return on_value(reader, (struct token){IS_STRING, (uint32_t)size, (const char *)bytes});
}

static int on_object(void *reader)
{
    return on_value(reader, (struct token){IS_OBJECT});
}

static int on_list(void *reader)
{
    return on_value(reader, (struct token){IS_LIST});
}

bool record_read_json(struct record *record, FILE *in, struct text *why)
{
    static const yajl_callbacks CALLBACKS = {on_null,   on_bool,   NULL,      NULL,
                                             on_number, on_string, on_object, on_key,
                                             on_end,    on_list,   on_end};
    static const struct field ROOT = {"", .type = FIELD_OBJECT, .members = record_schema};
    record_init(record);
    record->schema_version = NONE;
    struct reader reader = {{in, why},
                            .total = 1, // for the cycle after the last
                            .frames = {{STRUCT, &ROOT, (char *)record, &ROOT}},
                            .top = reader.frames,
                            .reports = {{NONE, NONE}},
                            .report = reader.reports};
    json_stream_parse(&reader.stream, REPORT_MAX_BYTES, &CALLBACKS, &reader);
    if (knows_version(why, record->schema_version) && reader.problem.length > 0)
        text_complain(why, "%s", reader.problem.chars);
    text_free(&reader.problem);
    if (why->length > 0)
        record_free(record);
    return why->length == 0;
}
