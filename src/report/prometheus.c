// Metrics for node_exporter's text-file collector. No label holds anything that is new in each run.
#include "report/files.h"

#include "base/hash.h"
#include "base/sort.h"
#include "report/acceptance.h"
#include "report/fabric.h"

#include <time.h>

enum { MOST_SERIES = 1000 };
static const double GB = 1e9, MICROSECOND = 1e-6;

// How samples with the same labels merge. Beyond MOST_SERIES, the lowest values of a LEAST gauge
// are kept, and the highest of any other.
enum merge { SUM, LEAST, MOST };

struct sample {
    struct text labels;
    double value;
};

struct gauge {
    const char *name, *help; // the name is without its prefix
    enum merge merge;
    struct sample *samples;
    int count;
};

struct metrics {
    struct gauge *gauges;
    int count;
};

// Returns the sample's labels, to be filled with labels_add(). A NaN is never written.
static struct text *add(struct metrics *metrics, const char *name, const char *help,
                        enum merge merge, double value)
{
    int at = 0;
    while (at < metrics->count && strcmp(metrics->gauges[at].name, name) != 0)
        at++;
    if (at == metrics->count)
        *APPEND(metrics->gauges, metrics->count) = (struct gauge){name, help, merge};
    struct sample *sample = APPEND(metrics->gauges[at].samples, metrics->gauges[at].count);
    sample->value = value;
    return &sample->labels;
}

static int by_labels(const void *left, const void *right)
{
    return strverscmp(text_chars(&((const struct sample *)left)->labels),
                      text_chars(&((const struct sample *)right)->labels));
}

static int by_value(const void *left, const void *right)
{
    double a = ((const struct sample *)left)->value, b = ((const struct sample *)right)->value;
    return a != b ? ORDER(a, b) : by_labels(left, right);
}

// node_exporter rejects a series that appears twice. Returns how many are left.
static int merge_samples(struct gauge *gauge)
{
    qsort(gauge->samples, (size_t)gauge->count, sizeof *gauge->samples, by_labels);
    int kept = 0;
    for (struct sample *next = gauge->samples; next < END_OF(gauge->samples, gauge->count);
         next++) {
        if (isfinite(next->value) && (!kept || by_labels(&gauge->samples[kept - 1], next) != 0)) {
            gauge->samples[kept++] = *next;
            continue;
        }
        if (isfinite(next->value)) {
            double *value = &gauge->samples[kept - 1].value;
            *value = gauge->merge == SUM     ? *value + next->value
                     : gauge->merge == LEAST ? fmin(*value, next->value)
                                             : fmax(*value, next->value);
        }
        text_free(&next->labels);
    }
    return kept;
}

// Frees the samples, and returns how many series it left out.
static int write_gauge(struct text *out, struct gauge *gauge)
{
    int count = merge_samples(gauge), omitted = count > MOST_SERIES ? count - MOST_SERIES : 0;
    int first = gauge->merge == LEAST ? 0 : omitted;
    if (omitted > 0)
        qsort(gauge->samples, (size_t)count, sizeof *gauge->samples, by_value);
    if (count > 0)
        text_add(out, "# HELP ddpbench_%s %s\n# TYPE ddpbench_%s gauge\n", gauge->name, gauge->help,
                 gauge->name);
    for (int i = 0; i < count; i++) {
        struct text *labels = &gauge->samples[i].labels;
        if (i >= first && i < first + MOST_SERIES)
            text_add(out, labels->length ? "ddpbench_%s{%s} %.12g\n" : "ddpbench_%s%s %.12g\n",
                     gauge->name, text_chars(labels), gauge->samples[i].value);
        text_free(labels);
    }
    free(gauge->samples);
    return omitted;
}

static double known(int64_t count)
{
    return count == NONE ? NAN : (double)count;
}

static void add_run(struct metrics *out, const struct record *record)
{
    add(out, "success", "1 if the run finished and passed, else 0.", SUM,
        record->verdict == VERDICT_PASS);
    for (int i = 0; verdict_names[i]; i++)
        labels_add(add(out, "verdict", "1 for the verdict that holds, 0 for the others.", SUM,
                       i == record->verdict),
                   "verdict=\"%s\"", verdict_names[i]);
    add(out, "exit_code", "The exit code; 8 while the run goes on.", SUM, known(record->exit_code));
    add(out, "verified", "0 if verification was turned off.", SUM, record->verified);
    struct tm utc = {0};
    if (strptime(record->started, "%Y-%m-%dT%H:%M:%SZ", &utc))
        add(out, "start_timestamp_seconds", "When the run started.", SUM, (double)timegm(&utc));
    add(out, "duration_seconds", "How long the run took.", SUM, record->elapsed_s);
    char *end;
    long long job_id = strtoll(record->slurm_job_id, &end, 10);
    if (end > record->slurm_job_id && !*end)
        add(out, "slurm_job_id", "The id of the Slurm job.", SUM, (double)job_id);
    add(out, "nodes", "The nodes in the job.", SUM, known(record->nodes));
    labels_add(add(out, "info", "What ran. Always 1.", SUM, 1),
               "version=\"%s\",command=\"%s\",backend=\"%s\",library=\"%s\"", record->version,
               command_names[record->command], record->backend,
               record->library[0] ? record->library : record->mpi_library);
    for (int i = 0; i < record->finding_count; i++)
        labels_add(add(out, "findings", "Findings, by id and severity.", SUM, 1),
                   "id=\"%s\",severity=\"%s\"", finding_names[record->findings[i].id],
                   severity_names[record->findings[i].severity]);
    for (int test = NONE; record->run_count == 0 && test < TEST_COUNT; test++) {
        enum outcome outcome = outcome_of(record, test);
        if (outcome != OUTCOME_NOT_ASKED)
            labels_add(add(out, "test_status", "1 for how each test came out.", SUM, 1),
                       "test=\"%s\",status=\"%s\"", outcome_test_name(test),
                       outcome_names[outcome]);
    }
}

static void label_host(struct text *labels, const struct rank_record *rank)
{
    labels_add(labels, "host=\"%s\"", rank->host);
    if (rank->slurm_node[0])
        labels_add(labels, ",slurm_node=\"%s\"", rank->slurm_node);
}

static void add_ranks(struct metrics *out, const struct record *record)
{
    struct rank_summary *summaries = summary_ranks(record);
    int counts[RANK_FAULTY + 1] = {0};
    for (int i = 0; i < record->rank_count; i++) {
        const struct rank_record *rank = &record->ranks[i];
        counts[rank->status]++;
        add(out, "wrong_elements", "Elements that arrived wrong, on all ranks.", SUM,
            record->verified ? fmax((double)rank->wrong, 0) : NAN);
        label_host(add(out, "host_faulty_ranks", "The ranks of a host that were found faulty.", SUM,
                       rank->status == RANK_FAULTY ? 1 : NAN),
                   rank);
        label_host(add(out, "host_suspect_ranks", "The ranks of a host that are under suspicion.",
                       SUM, rank->status == RANK_SUSPECT ? 1 : NAN),
                   rank);
        label_host(add(out, "host_link_bandwidth_bytes_per_second",
                       "A host's slowest rank, with its best partner.", LEAST,
                       GB * summary_link_speed(&summaries[i])),
                   rank);
    }
    free(summaries);
    for (int status = 0; status <= RANK_FAULTY; status++)
        labels_add(add(out, "ranks", "Ranks, by status.", SUM, counts[status]), "status=\"%s\"",
                   rank_status_names[status]);
}

static void add_nodes(struct metrics *out, const struct record *record)
{
    int counts[NODE_VERDICT_COUNT] = {0};
    for (int i = 0; i < record->node_verdict_count; i++) {
        const struct node_record *node = &record->node_verdicts[i];
        counts[node->verdict]++;
        labels_add(add(out, "node_rejected", "1 for a node that is rejected.", MOST,
                       node->verdict == NODE_REJECT ? 1 : NAN),
                   "node=\"%s\"", node_name(node));
    }
    for (int verdict = 0; verdict < NODE_VERDICT_COUNT; verdict++)
        labels_add(add(out, "node_verdicts", "Nodes, by verdict.", SUM, counts[verdict]),
                   "verdict=\"%s\"", node_verdict_names[verdict]);
}

static void add_links(struct metrics *out, const struct record *record)
{
    static const char *const STATISTICS[] = {"min", "median", "max"};
    int counts[SCOPE_COUNT][LINK_DEAD + 1] = {{0}};
    for (int i = 0; i < record->link_count; i++)
        counts[record->links[i].scope][record->links[i].status]++;
    for (int scope = 0; scope < SCOPE_COUNT; scope++) {
        for (int status = 0; status <= LINK_DEAD; status++)
            labels_add(add(out, "links", "Directions of pairs, by status.", SUM,
                           counts[scope][status] > 0 ? (double)counts[scope][status] : NAN),
                       "scope=\"%s\",status=\"%s\"", link_scope_names[scope],
                       link_status_names[status]);
        struct tier_summary all = fabric_scope(record, scope);
        const double speeds[] = {all.least_gb_s, all.median_gb_s, all.most_gb_s};
        for (size_t i = 0; i < COUNT_OF(speeds); i++)
            labels_add(add(out, "link_bandwidth_bytes_per_second",
                           "The spread of the links' speeds.", SUM, GB * speeds[i]),
                       "scope=\"%s\",statistic=\"%s\"", link_scope_names[scope], STATISTICS[i]);
    }
}

static void add_tiers(struct metrics *out, const struct record *record)
{
    enum { FIGURES = 3 };
    struct tier_summary tiers[LINK_CLASSES];
    fabric_tiers(record, tiers);
    for (const struct tier_summary *tier = tiers; tier < tiers + LINK_CLASSES; tier++) {
        if (tier->links == 0)
            continue;
        struct text *labels[FIGURES] = {
            add(out, "tier_bandwidth_bytes_per_second", "The median link of a tier.", SUM,
                GB * tier->median_gb_s),
            add(out, "tier_latency_seconds", "A tier's median latency on an idle fabric.", SUM,
                MICROSECOND * tier->latency_us),
            add(out, "tier_loaded_latency_seconds", "A tier's median latency under load.", SUM,
                MICROSECOND * tier->loaded_latency_us),
        };
        for (int i = 0; i < FIGURES; i++) {
            labels_add(labels[i], "scope=\"%s\"", link_scope_names[tier->scope]);
            if (tier->tier != NONE)
                labels_add(labels[i], ",tier=\"%d\"", tier->tier);
        }
    }
}

static void add_switches(struct metrics *out, const struct record *record)
{
    struct switch_summary *summaries = fabric_switches(record, &(struct node_list){0});
    for (int i = 0; i < record->switch_count; i++) {
        const struct network_switch *entry = &record->switches[i];
        labels_add(add(out, "switches", "Switches, by the status of their uplinks.", SUM, 1),
                   "status=\"%s\"", link_status_names[entry->status]);
        labels_add(add(out, "switch_faulty", "1 for a switch that was found faulty.", MOST,
                       summaries[i].status == RANK_FAULTY ? 1 : NAN),
                   "switch=\"%s\"", entry->name);
        labels_add(add(out, "switch_uplink_bytes_per_second",
                       "What an uplink carried with all its nodes sending.", LEAST,
                       GB * entry->uplink_gb_s),
                   "switch=\"%s\"", entry->name);
    }
    fabric_switches_free(summaries, record);
    add(out, "bisection_bytes_per_second",
        "What crossed each way between two halves of the leaves.", SUM,
        GB * record->bisection_gb_s);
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

// The sweep, the barrier and workloads have metrics of their own. One serves all other tests.
static void add_result(struct metrics *out, const struct record *record, const struct result *row)
{
    const struct result_key *key = &row->key;
    double seconds = MICROSECOND * row->time_us;
    labels_add(add(out, "results", "Results, by test and status.", SUM, 1),
               "test=\"%s\",status=\"%s\"", test_names[key->test],
               result_status_names[row->status]);
    if (key->test == TEST_BARRIER) {
        add(out, "barrier_seconds", "The time of a barrier.", MOST, seconds);
    } else if (key->test == TEST_BANDWIDTH) {
        label_key(add(out, "call_seconds", "The mean call on the slowest rank.", MOST, seconds),
                  key);
        label_key(add(out, "call_p99_seconds", "The 99th percentile on that rank.", MOST,
                      MICROSECOND * row->p99_us),
                  key);
        label_key(add(out, "busbw_bytes_per_second", "Bus bandwidth.", LEAST, GB * row->busbw_gb_s),
                  key);
    } else if (!summary_has_workloads(record, key->test)) {
        struct text *labels = add(out, "result_seconds", "The mean call of a test.", MOST, seconds);
        labels_add(label_key(labels, key), ",test=\"%s\"", test_names[key->test]);
    }
}

static void add_mark(struct metrics *out, const struct mark *mark)
{
    const char *kind = mark_kind_names[mark->kind];
    labels_add(add(out, "marks", "Pass marks, by kind and status.", SUM, 1),
               "kind=\"%s\",status=\"%s\"", kind, mark_status_names[mark->status]);
    struct text *labels = add(out, "mark_busbw_bytes_per_second", "The least that passes.", MOST,
                              GB * mark->min_busbw_gb_s);
    labels_add(label_key(labels, &mark->key), ",kind=\"%s\"", kind);
    labels_add(add(out, "mark_compute_flops", "The least that passes in compute, per second.", MOST,
                   1e12 * mark->min_tflops),
               "kind=\"%s\"", kind);
    labels_add(add(out, "compute_flops", "The slowest device that a mark applies to, per second.",
                   LEAST, 1e12 * mark->tflops),
               "kind=\"%s\"", kind);
    labels = add(out, "mark_call_seconds", "The longest call that passes.", LEAST,
                 MICROSECOND * mark->max_time_us);
    labels_add(label_key(labels, &mark->key), ",kind=\"%s\"", kind);
}

static void add_workload(struct metrics *out, const struct workload *workload)
{
    struct text *labels = add(out, "step_seconds", "The communication of a training step.", MOST,
                              MICROSECOND * workload->step_time_us);
    labels_add(labels, "test=\"%s\",model=\"%s\",dtype=\"%s\"", test_names[workload->test],
               workload->model, dtype_names[workload->dtype]);
    if (!isnan(workload->bucket_mb))
        labels_add(labels, ",bucket_mb=\"%.6g\"", workload->bucket_mb);
}

static void add_times(struct metrics *out, const struct record *record)
{
    add(out, "cycles", "Completed cycles.", SUM, known(record->cycles));
    for (int i = 0; i < record->epoch_count; i++) {
        add(out, "faulty_cycles", "Cycles of a soak in which a fault was found.", SUM,
            known(record->history[i].faulty_cycles));
        add(out, "worst_cycle_busbw_bytes_per_second",
            "At the largest size, in the worst cycle of a soak.", LEAST,
            GB * record->history[i].worst_busbw_gb_s);
    }
}

// Of millions of spans, only the few that may be the longest of their name become samples.
static void add_phases(struct metrics *out, const struct record *record)
{
    enum { SLOTS = 1024 };
    const struct span *longest[SLOTS] = {NULL};
    for (int i = 0; i < record->span_count; i++) {
        const struct span *span = &record->timeline[i],
                          **known = &longest[hash_string(0, span->name) % SLOTS];
        if (*known && (*known)->duration_us >= span->duration_us &&
            strcmp((*known)->name, span->name) == 0)
            continue;
        *known = span;
        labels_add(add(out, "phase_seconds", "The longest that a rank spent in a phase.", MOST,
                       MICROSECOND * span->duration_us),
                   "phase=\"%s\"", span->name);
    }
}

bool render_prometheus(const struct record *record, FILE *out)
{
    struct metrics metrics = {0};
    add_run(&metrics, record);
    add_nodes(&metrics, record);
    if (record->run_count == 0)
        add_ranks(&metrics, record);
    add_links(&metrics, record);
    add_tiers(&metrics, record);
    add_switches(&metrics, record);
    for (int i = 0; i < record->result_count; i++)
        add_result(&metrics, record, &record->results[i]);
    for (int i = 0; i < record->mark_count; i++)
        add_mark(&metrics, &record->marks[i]);
    for (int i = 0; i < record->workload_count; i++)
        add_workload(&metrics, &record->workloads[i]);
    add_times(&metrics, record);
    add_phases(&metrics, record);

    struct text text = {0};
    int omitted = 0;
    for (int i = 0; i < metrics.count; i++)
        omitted += write_gauge(&text, &metrics.gauges[i]);
    add(&metrics, "omitted_series", "Series that were left out, to bound this file.", SUM, omitted);
    write_gauge(&text, &metrics.gauges[metrics.count - 1]);
    free(metrics.gauges);
    return text_flush(&text, out);
}
