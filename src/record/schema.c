#include "record/schema.h"

#include "record/record.h"

#include <stdlib.h>

// Each table below defines OWNER as the struct that it describes.
#define MEMBER(member) (((OWNER *)0)->member)
#define KEYED(key_, type_, member, ...)                                                      \
    {                                                                                        \
        .key = (key_), .type = FIELD_##type_, .offset = offsetof(OWNER, member), __VA_ARGS__ \
    }
#define PLAIN(type, member) KEYED(#member, type, member, .size = sizeof MEMBER(member))
#define NAMED(member, names_) KEYED(#member, NAME, member, .names = (names_))
#define ARRAY(key, type, member, count, members_)                                   \
    KEYED(key, type, member, .size = sizeof *MEMBER(member), .members = (members_), \
          .count_offset = offsetof(OWNER, count))
#define ONLY(...) ((const struct field[]){{__VA_ARGS__}, {0}})
#define OBJECTS(members_) ONLY(.type = FIELD_OBJECT, .members = (members_))

#define OWNER struct device_identity
static const struct field device_fields[] = {
    PLAIN(INT, index), PLAIN(CHARS, uuid), PLAIN(CHARS, bus_id), PLAIN(CHARS, name), {0},
};
#undef OWNER

#define OWNER struct rank_record
static const struct field rank_fields[] = {
    PLAIN(INT, rank),
    PLAIN(CHARS, host),
    PLAIN(CHARS, slurm_node),
    PLAIN(INT, node),
    PLAIN(INT, local_rank),
    NAMED(status, rank_status_names),
    PLAIN(INT, pid),
    PLAIN(INT64, wrong),
    KEYED("device", OPTIONAL, device, .members = device_fields),
    {0},
};
#undef OWNER

#define OWNER struct rank_figures
static const struct field figure_fields[] = {
    PLAIN(INT, rank), PLAIN(REAL, time_us), PLAIN(INT64, wrong), {0}};
#undef OWNER

#define RESULT_KEY                                                                  \
    KEYED("test", NAME, key.test, .names = test_names),                             \
        KEYED("collective", CHARS, key.collective, .size = NAME_BYTES),             \
        KEYED("dtype", NAME, key.dtype, .names = dtype_names, .may_be_none = true), \
        KEYED("op", NAME, key.op, .names = op_names, .may_be_none = true),          \
        KEYED("in_place", BOOL, key.in_place, .size = sizeof(bool)),                \
        KEYED("root", INT, key.root, .size = sizeof(int)),                          \
        KEYED("group", INT, key.group, .size = sizeof(int)),                        \
        KEYED("bytes", INT64, key.bytes, .size = sizeof(int64_t)),                  \
        KEYED("count", INT64, key.count, .size = sizeof(int64_t))

#define OWNER struct result
static const struct field result_fields[] = {
    RESULT_KEY,
    KEYED("variant", CHARS, key.variant, .size = NAME_BYTES),
    KEYED("algorithm", CHARS, method.algorithm, .size = NAME_BYTES),
    KEYED("protocol", CHARS, method.protocol, .size = NAME_BYTES),
    NAMED(status, result_status_names),
    PLAIN(CHARS, reason),
    PLAIN(INT64, iterations),
    PLAIN(INT64, verified_iterations),
    PLAIN(INT64, wrong),
    PLAIN(REAL, time_us),
    PLAIN(REAL, algbw_gb_s),
    PLAIN(REAL, busbw_gb_s),
    PLAIN(REAL, min_us),
    PLAIN(REAL, p50_us),
    PLAIN(REAL, p90_us),
    PLAIN(REAL, p99_us),
    PLAIN(REAL, max_us),
    PLAIN(INT, slowest_rank),
    ARRAY("per_rank", COLUMNS, per_rank, rank_count, figure_fields),
    {0},
};
#undef OWNER

#define OWNER struct link
static const struct field link_fields[] = {
    KEYED("ranks", PAIR, ranks, .size = sizeof(int), .members = ONLY(.type = FIELD_INT)),
    NAMED(scope, link_scope_names),
    PLAIN(INT64, bytes),
    PLAIN(REAL, bandwidth_gb_s),
    NAMED(status, link_status_names),
    {0},
};
#undef OWNER

#define OWNER struct link_coverage
static const struct field coverage_fields[] = {
    PLAIN(INT64, pairs),
    PLAIN(INT64, possible_pairs),
    PLAIN(INT, rounds),
    PLAIN(REAL, resolution_percent),
    KEYED("not_judged_reason", CHARS, not_judged, .size = SENTENCE_BYTES),
    {0},
};
#undef OWNER

#define OWNER struct finding
static const struct field finding_fields[] = {
    NAMED(id, finding_names),
    NAMED(severity, severity_names),
    KEYED("test", NAME, test, .names = test_names, .may_be_none = true),
    ARRAY("ranks", LIST, ranks, rank_count, ONLY(.type = FIELD_INT)),
    ARRAY("hosts", LIST, hosts, host_count, ONLY(.type = FIELD_CHARS, .size = HOST_BYTES)),
    PLAIN(BOOL, names_a_path),
    PLAIN(BOOL, was_warning),
    PLAIN(STRING, message),
    PLAIN(STRING, remedy),
    PLAIN(INT64, first_cycle),
    PLAIN(INT64, last_cycle),
    {0},
};
#undef OWNER

#define OWNER struct note
static const struct field note_fields[] = {
    KEYED("test", NAME, test, .names = test_names, .may_be_none = true), PLAIN(CHARS, text), {0}};
#undef OWNER

#define OWNER struct setting
static const struct field setting_fields[] = {PLAIN(CHARS, name), PLAIN(STRING, value), {0}};
#undef OWNER

#define OWNER struct inventory_item
static const struct field inventory_fields[] = {
    PLAIN(STRING, name),
    PLAIN(STRING, value),
    KEYED("hostlist", STRING, hosts, .size = sizeof(char *)),
    PLAIN(INT, rank_count),
    {0},
};
#undef OWNER

#define OWNER struct mark
static const struct field mark_fields[] = {
    NAMED(kind, mark_kind_names),
    NAMED(status, mark_status_names),
    RESULT_KEY,
    PLAIN(REAL, min_busbw_gb_s),
    PLAIN(REAL, max_time_us),
    PLAIN(REAL, baseline_busbw_gb_s),
    PLAIN(REAL, baseline_time_us),
    PLAIN(REAL, busbw_gb_s),
    PLAIN(REAL, time_us),
    PLAIN(CHARS, source),
    {0},
};
#undef OWNER

#define OWNER struct workload_call
static const struct field call_fields[] = {
    PLAIN(CHARS, collective),
    PLAIN(INT64, bytes),
    PLAIN(REAL, time_us),
    {0},
};
#undef OWNER

#define OWNER struct workload
static const struct field workload_fields[] = {
    NAMED(test, test_names),
    PLAIN(CHARS, model),
    NAMED(dtype, dtype_names),
    PLAIN(REAL, bucket_mb),
    NAMED(status, result_status_names),
    PLAIN(CHARS, reason),
    PLAIN(INT64, parameters),
    PLAIN(INT64, bytes),
    PLAIN(INT64, steps),
    PLAIN(INT64, verified_steps),
    PLAIN(INT64, wrong),
    PLAIN(REAL, step_time_us),
    PLAIN(REAL, fastest_step_us),
    PLAIN(REAL, slowest_step_us),
    PLAIN(REAL, fastest_rank_us),
    PLAIN(INT, slowest_rank),
    PLAIN(INT, slowest_call),
    PLAIN(REAL, algbw_gb_s),
    PLAIN(REAL, busbw_gb_s),
    ARRAY("calls", LIST, calls, call_count, OBJECTS(call_fields)),
    {0},
};
#undef OWNER

#define OWNER struct epoch
static const struct field epoch_fields[] = {
    PLAIN(INT64, first_cycle),   PLAIN(INT64, cycles),
    PLAIN(CHARS, ended),         PLAIN(REAL, elapsed_s),
    PLAIN(REAL, busbw_gb_s),     PLAIN(REAL, worst_busbw_gb_s),
    PLAIN(REAL, latency_us),     PLAIN(REAL, worst_latency_us),
    PLAIN(INT64, faulty_cycles), {0},
};
#undef OWNER

#define OWNER struct span
static const struct field span_fields[] = {
    PLAIN(INT, rank), PLAIN(CHARS, name), PLAIN(REAL, start_us), PLAIN(REAL, duration_us), {0},
};
#undef OWNER

#define OWNER struct record
static const struct field test_fields[] = {
    KEYED("links", NAME, tests[TEST_LINKS], .names = test_state_names),
    KEYED("correctness", NAME, tests[TEST_CORRECTNESS], .names = test_state_names),
    KEYED("barrier", NAME, tests[TEST_BARRIER], .names = test_state_names),
    KEYED("bandwidth", NAME, tests[TEST_BANDWIDTH], .names = test_state_names),
    KEYED("ddp", NAME, tests[TEST_DDP], .names = test_state_names),
    KEYED("fsdp", NAME, tests[TEST_FSDP], .names = test_state_names),
    {0},
};

static const struct field scope_fields[] = {
    KEYED("intra_node", OBJECT, coverage[SCOPE_INTRA_NODE], .members = coverage_fields),
    KEYED("inter_node", OBJECT, coverage[SCOPE_INTER_NODE], .members = coverage_fields),
    {0},
};

const struct field record_schema[] = {
    PLAIN(INT, schema_version),
    PLAIN(CHARS, version),
    NAMED(command, command_names),
    NAMED(verdict, verdict_names),
    PLAIN(INT, exit_code),
    ARRAY("findings", LIST, findings, finding_count, OBJECTS(finding_fields)),
    ARRAY("notes", LIST, notes, note_count, OBJECTS(note_fields)),
    PLAIN(CHARS, backend),
    PLAIN(CHARS, backend_reason),
    PLAIN(CHARS, library),
    PLAIN(CHARS, memory),
    PLAIN(CHARS, network),
    PLAIN(CHARS, slurm_job_id),
    PLAIN(CHARS, set_up_summary),
    PLAIN(CHARS, mpi_library),
    PLAIN(CHARS, mpi_threads),
    PLAIN(INT64, seed),
    PLAIN(INT64, run_id),
    PLAIN(CHARS, started),
    PLAIN(REAL, elapsed_s),
    PLAIN(INT, nodes),
    PLAIN(BOOL, verified),
    PLAIN(BOOL, strict),
    NAMED(split, split_names),
    PLAIN(BOOL, set_up),
    PLAIN(BOOL, finished),
    KEYED("stopped_by_watchdog", BOOL, was_stopped, .size = sizeof(bool)),
    PLAIN(INT64, cycles),
    PLAIN(CHARS, interrupted_by),
    PLAIN(CHARS, usage_error),
    PLAIN(CHARS, output_error),
    {.key = "tests", .type = FIELD_OBJECT, .members = test_fields},
    {.key = "link_coverage", .type = FIELD_OBJECT, .members = scope_fields},
    PLAIN(BOOL, links_on_few_channels),
    ARRAY("options", LIST, settings, setting_count, OBJECTS(setting_fields)),
    ARRAY("ranks", LIST, ranks, rank_count, OBJECTS(rank_fields)),
    ARRAY("results", LIST, results, result_count, OBJECTS(result_fields)),
    ARRAY("links", LIST, links, link_count, OBJECTS(link_fields)),
    ARRAY("workloads", LIST, workloads, workload_count, OBJECTS(workload_fields)),
    ARRAY("marks", LIST, marks, mark_count, OBJECTS(mark_fields)),
    ARRAY("inventory", LIST, inventory, inventory_count, OBJECTS(inventory_fields)),
    ARRAY("history", LIST, history, epoch_count, OBJECTS(epoch_fields)),
    ARRAY("timeline", COLUMNS, timeline, span_count, span_fields),
    {0},
};
#undef OWNER

void schema_free(const struct field *fields, void *object)
{
    for (const struct field *field = fields; field->type != FIELD_END; field++) {
        void *value = (char *)object + field->offset;
        if (field->type == FIELD_OBJECT || field->type == FIELD_OPTIONAL)
            schema_free(field->members, value);
        if (field->type == FIELD_LIST || field->type == FIELD_COLUMNS) {
            int count = *(int *)((char *)object + field->count_offset);
            for (int i = 0; i < count; i++)
                schema_free(field->members, *(char **)value + (size_t)i * field->size);
        }
        if (field->type == FIELD_LIST || field->type == FIELD_COLUMNS ||
            field->type == FIELD_STRING)
            free(*(void **)value);
    }
}
