// Metrics for node_exporter's text-file collector. No label holds anything that is new in each run.
#include "report/files.h"

#include "report/escape.h"
#include "report/prometheus_gauge.h"
#include "report/summary.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

static const double GB = 1e9, MICROSECOND = 1e-6;

static double known(int64_t count)
{
    return count == NONE ? NAN : (double)count;
}

static double start_time(const struct record *record)
{
    struct tm utc = {0};
    return strptime(record->started, "%Y-%m-%dT%H:%M:%SZ", &utc) ? (double)timegm(&utc) : NAN;
}

static double job_id(const struct record *record)
{
    char *end;
    long long id = strtoll(record->slurm_job_id, &end, 10);
    return end > record->slurm_job_id && !*end ? (double)id : NAN;
}

static void add_run(struct exposition *out, const struct record *record)
{
    gauge_write_one(out, "success", "1 if the run finished and passed, else 0.",
                    record->verdict == VERDICT_PASS);
    struct gauge verdict = {"verdict", "1 for the verdict that holds, 0 for the others."};
    for (int i = 0; verdict_names[i]; i++)
        labels_add(gauge_sample(&verdict, i == record->verdict), "verdict=\"%s\"",
                   verdict_names[i]);
    gauge_write(out, &verdict);
    gauge_write_one(out, "exit_code", "The exit code; 8 while the run goes on.",
                    known(record->exit_code));
    gauge_write_one(out, "verified", "0 if verification was turned off.", record->verified);
    gauge_write_one(out, "start_timestamp_seconds", "When the run started.", start_time(record));
    gauge_write_one(out, "duration_seconds", "How long the run took.", record->elapsed_s);
    gauge_write_one(out, "slurm_job_id", "The id of the Slurm job.", job_id(record));
    gauge_write_one(out, "nodes", "The nodes in the job.", known(record->nodes));

    struct gauge info = {"info", "What ran. Always 1."};
    labels_add(gauge_sample(&info, 1),
               "version=\"%s\",command=\"%s\",backend=\"%s\",library=\"%s\"", record->version,
               command_names[record->command], record->backend,
               record->library[0] ? record->library : record->mpi_library);
    gauge_write(out, &info);

    struct gauge findings = {"findings", "Findings, by id and severity."};
    for (int i = 0; i < record->finding_count; i++)
        labels_add(gauge_sample(&findings, 1), "id=\"%s\",severity=\"%s\"",
                   finding_names[record->findings[i].id],
                   severity_names[record->findings[i].severity]);
    gauge_write(out, &findings);

    struct gauge tests = {"test_status", "1 for how each test came out."};
    for (int test = NONE; test < TEST_COUNT; test++) {
        enum standing standing = summary_standing(record, test);
        if (standing != STANDING_NOT_ASKED)
            labels_add(gauge_sample(&tests, 1), "test=\"%s\",status=\"%s\"",
                       summary_test_name(test), standing_names[standing]);
    }
    gauge_write(out, &tests);
}

static struct text *label_host(struct text *labels, const struct rank_record *rank)
{
    labels_add(labels, "host=\"%s\"", rank->host);
    if (rank->slurm_node[0])
        labels_add(labels, ",slurm_node=\"%s\"", rank->slurm_node);
    return labels;
}

static void add_ranks(struct exposition *out, const struct record *record)
{
    struct gauge ranks = {"ranks", "Ranks, by status."},
                 faulty = {"host_faulty_ranks", "The ranks of a host that were convicted."},
                 suspect = {"host_suspect_ranks", "The ranks of a host that are under suspicion."},
                 speed = {"host_link_bandwidth_bytes_per_second",
                          "A host's slowest rank, with its best partner.", MERGE_LEAST};
    for (int status = 0; rank_status_names[status]; status++)
        labels_add(gauge_sample(&ranks, 0), "status=\"%s\"", rank_status_names[status]);
    struct rank_summary *summaries = summary_ranks(record);
    double wrong = 0;
    for (int i = 0; i < record->rank_count; i++) {
        const struct rank_record *rank = &record->ranks[i];
        wrong += fmax((double)rank->wrong, 0);
        labels_add(gauge_sample(&ranks, 1), "status=\"%s\"", rank_status_names[rank->status]);
        if (rank->status == RANK_FAULTY || rank->status == RANK_SUSPECT)
            label_host(gauge_sample(rank->status == RANK_FAULTY ? &faulty : &suspect, 1), rank);
        label_host(gauge_sample(&speed, GB * summary_link_speed(&summaries[i])), rank);
    }
    free(summaries);
    gauge_write_one(out, "wrong_elements", "Elements that arrived wrong, on all ranks.",
                    record->verified && record->rank_count > 0 ? wrong : NAN);
    gauge_write(out, &ranks);
    gauge_write(out, &faulty);
    gauge_write(out, &suspect);
    gauge_write(out, &speed);
}

static void add_links(struct exposition *out, const struct record *record)
{
    static const char *const STATISTICS[] = {"min", "median", "max"};
    struct gauge links = {"links", "Directions of pairs, by status."},
                 speed = {"link_bandwidth_bytes_per_second", "The spread of the links' speeds."};
    for (int i = 0; i < record->link_count; i++)
        labels_add(gauge_sample(&links, 1), "scope=\"%s\",status=\"%s\"",
                   link_scope_names[record->links[i].scope],
                   link_status_names[record->links[i].status]);
    for (int scope = 0; scope < SCOPE_COUNT; scope++)
        for (int i = 0; i < 3; i++)
            labels_add(gauge_sample(&speed, GB * summary_link_quantile(record, scope, i / 2.0)),
                       "scope=\"%s\",statistic=\"%s\"", link_scope_names[scope], STATISTICS[i]);
    gauge_write(out, &links);
    gauge_write(out, &speed);
}

// Roots and groups are as many as the ranks, so they merge into their worst.
static struct text *label_key(struct text *labels, const struct result_key *key)
{
    labels_add(labels,
               "collective=\"%s\",dtype=\"%s\",op=\"%s\",placement=\"%s\",bytes=\"%" PRId64 "\"",
               key->collective, key->dtype == NONE ? "" : dtype_names[key->dtype],
               key->op == NONE ? "" : op_names[key->op],
               key->in_place ? "in-place" : "out-of-place", key->bytes);
    return labels;
}

static void add_results(struct exposition *out, const struct record *record)
{
    struct gauge results = {"results", "Results, by test and status."},
                 barrier = {"barrier_seconds", "The time of a barrier.", MERGE_MOST},
                 time = {"call_seconds", "The mean call on the slowest rank.", MERGE_MOST},
                 tail = {"call_p99_seconds", "The 99th percentile on that rank.", MERGE_MOST},
                 busbw = {"busbw_bytes_per_second", "Bus bandwidth.", MERGE_LEAST};
    for (int i = 0; i < record->result_count; i++) {
        const struct result *row = &record->results[i];
        labels_add(gauge_sample(&results, 1), "test=\"%s\",status=\"%s\"",
                   test_names[row->key.test], result_status_names[row->status]);
        if (row->key.test == TEST_BARRIER)
            gauge_sample(&barrier, MICROSECOND * row->time_us);
        if (row->key.test != TEST_BANDWIDTH)
            continue;
        label_key(gauge_sample(&time, MICROSECOND * row->time_us), &row->key);
        label_key(gauge_sample(&tail, MICROSECOND * row->p99_us), &row->key);
        label_key(gauge_sample(&busbw, GB * row->busbw_gb_s), &row->key);
    }
    gauge_write(out, &results);
    gauge_write(out, &barrier);
    gauge_write(out, &time);
    gauge_write(out, &tail);
    gauge_write(out, &busbw);
}

static void add_marks(struct exposition *out, const struct record *record)
{
    struct gauge marks = {"marks", "Pass marks, by kind and status."},
                 busbw = {"mark_busbw_bytes_per_second", "The least that passes.", MERGE_MOST},
                 time = {"mark_call_seconds", "The longest call that passes.", MERGE_LEAST};
    for (int i = 0; i < record->mark_count; i++) {
        const struct mark *mark = &record->marks[i];
        const char *kind = mark_kind_names[mark->kind];
        labels_add(gauge_sample(&marks, 1), "kind=\"%s\",status=\"%s\"", kind,
                   mark_status_names[mark->status]);
        labels_add(label_key(gauge_sample(&busbw, GB * mark->min_busbw_gb_s), &mark->key),
                   ",kind=\"%s\"", kind);
        labels_add(label_key(gauge_sample(&time, MICROSECOND * mark->max_time_us), &mark->key),
                   ",kind=\"%s\"", kind);
    }
    gauge_write(out, &marks);
    gauge_write(out, &busbw);
    gauge_write(out, &time);
}

static void add_workloads(struct exposition *out, const struct record *record)
{
    struct gauge step = {"step_seconds", "The communication of a training step.", MERGE_MOST};
    for (int i = 0; i < record->workload_count; i++) {
        const struct workload *workload = &record->workloads[i];
        struct text *labels = gauge_sample(&step, MICROSECOND * workload->step_time_us);
        labels_add(labels, "test=\"%s\",model=\"%s\",dtype=\"%s\"", test_names[workload->test],
                   workload->model, dtype_names[workload->dtype]);
        if (!isnan(workload->bucket_mb))
            labels_add(labels, ",bucket_mb=\"%.6g\"", workload->bucket_mb);
    }
    gauge_write(out, &step);
}

static void add_times(struct exposition *out, const struct record *record)
{
    struct gauge faulty = {"faulty_cycles", "Cycles of a soak in which a fault was found."},
                 least = {"worst_cycle_busbw_bytes_per_second",
                          "At the largest size, in the worst cycle of a soak.", MERGE_LEAST},
                 phases = {"phase_seconds", "The longest that a rank spent in a phase.",
                           MERGE_MOST};
    for (int i = 0; i < record->epoch_count; i++) {
        gauge_sample(&faulty, known(record->history[i].faulty_cycles));
        gauge_sample(&least, GB * record->history[i].worst_busbw_gb_s);
    }
    for (int i = 0; i < record->span_count; i++)
        labels_add(gauge_sample(&phases, MICROSECOND * record->timeline[i].duration_us),
                   "phase=\"%s\"", record->timeline[i].name);
    gauge_write_one(out, "cycles", "Completed cycles.", known(record->cycles));
    gauge_write(out, &faulty);
    gauge_write(out, &least);
    gauge_write(out, &phases);
}

bool render_prometheus(const struct record *record, FILE *out)
{
    struct exposition metrics = {0};
    add_run(&metrics, record);
    add_ranks(&metrics, record);
    add_links(&metrics, record);
    add_results(&metrics, record);
    add_marks(&metrics, record);
    add_workloads(&metrics, record);
    add_times(&metrics, record);
    gauge_write_one(&metrics, "omitted_series", "Series that were left out, to bound this file.",
                    metrics.omitted);
    return text_flush(&metrics.text, out);
}
