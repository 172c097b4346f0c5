// The replay of a training step: one table for each type, with a row for each bucket size.
#include "report/text/parts.h"

#include <inttypes.h>
#include <math.h>

enum { REMARK_INDENT = 19 };

// Neighbours in the record that differ only in their bucket size.
struct series {
    const struct workload *workloads;
    int count;
};

static struct label label_bucket(const struct workload *workload)
{
    struct label label;
    if (isnan(workload->bucket_mb))
        PUT(label.chars, "%s", workload->test == TEST_DDP ? "default" : "-");
    else
        PUT(label.chars, workload->bucket_mb < 1e4 ? "%.4g MiB" : "%.0f MiB", workload->bucket_mb);
    return label;
}

static const struct workload_call *slowest_call(const struct workload *workload)
{
    return workload->slowest_call < 0 ? NULL : &workload->calls[workload->slowest_call];
}

static const struct workload *fastest_of(const struct series *series)
{
    const struct workload *fastest = NULL;
    for (int i = 0; i < series->count; i++) {
        const struct workload *workload = &series->workloads[i];
        if (slowest_call(workload) && (!fastest || workload->step_time_us < fastest->step_time_us))
            fastest = workload;
    }
    return fastest;
}

static void add_remark(struct text *out, struct text *remark)
{
    if (remark->length > 0)
        text_add_paragraph(out, "", REMARK_INDENT, remark->chars);
    text_free(remark);
}

static void add_title(struct text *out, const struct record *record, const struct series *series)
{
    const struct workload *first = series->workloads, *timed = fastest_of(series);
    bool has_failed = false, has_run = false;
    for (int i = 0; i < series->count; i++) {
        has_failed |= series->workloads[i].status == RESULT_FAIL;
        has_run |= series->workloads[i].status != RESULT_SKIPPED;
    }
    struct text body = {0};
    text_add(&body, "%s in %s: %s a step", first->model, dtype_names[first->dtype],
             label_bytes((uint64_t)first->bytes).chars);
    if (timed)
        text_add(&body, ", %" PRId64 " step%s, in GB/s", timed->steps, plural(timed->steps));
    const char *status = has_failed                                    ? "FAIL"
                         : !has_run                                    ? "skip"
                         : record->tests[first->test] == TEST_FINISHED ? "ok"
                                                                       : "part";
    text_section(out, test_names[first->test], status, &body);
}

static void add_row(struct text *out, const struct workload *workload)
{
    double spread =
        workload->step_time_us > 0 ? 1 - workload->fastest_rank_us / workload->step_time_us : 0;
    text_add(out, "%9s %5d %8s %8s %8s %5.0f%% %7s %7s %7s %5s\n", label_bucket(workload).chars,
             workload->call_count, label_microseconds(workload->step_time_us).chars,
             label_microseconds(workload->fastest_step_us).chars,
             label_microseconds(workload->slowest_step_us).chars, 100 * spread,
             label_count(workload->slowest_rank).chars, label_figure(workload->algbw_gb_s).chars,
             label_figure(workload->busbw_gb_s).chars, label_count(workload->wrong).chars);
}

static void add_table(struct text *out, const struct series *series)
{
    if (!fastest_of(series))
        return;
    text_add(out, "%9s %5s %8s %8s %8s %6s %7s %7s %7s %5s\n",
             series->workloads->test == TEST_DDP ? "bucket" : "", "calls", "step", "min", "max",
             "spread", "slowest", "algbw", "busbw", "wrong");
    for (int i = 0; i < series->count; i++)
        if (slowest_call(&series->workloads[i]))
            add_row(out, &series->workloads[i]);
}

static void add_outcome(struct text *out, const struct workload *workload, bool names_bucket)
{
    const struct workload_call *call = slowest_call(workload);
    struct text remark = {0};
    if (names_bucket)
        text_add(&remark, "%s: ", label_bucket(workload).chars);
    if (call)
        text_add(&remark, "slowest call: #%d, %s %s, %s", workload->slowest_call + 1,
                 call->collective, label_bytes((uint64_t)call->bytes).chars,
                 label_microseconds(call->time_us).chars);
    else
        text_add(&remark, "%s: %s", workload->status == RESULT_SKIPPED ? "skipped" : "not timed",
                 workload->reason);
    add_remark(out, &remark);
}

// A size is called slower only if its every step was slower than every step of the best.
static void add_comparison(struct text *out, const struct series *series)
{
    const struct workload *best = fastest_of(series);
    struct text remark = {0};
    for (int i = 0; best && i < series->count; i++) {
        const struct workload *other = &series->workloads[i];
        if (other == best || !slowest_call(other) || !(best->step_time_us > 0))
            continue;
        if (remark.length == 0)
            text_add(&remark, "Buckets of %s took the least time.", label_bucket(best).chars);
        bool is_apart = other->steps > 1 && other->fastest_step_us > best->slowest_step_us;
        text_add(&remark, " %s took %.0f%% more%s.", label_bucket(other).chars,
                 100 * (other->step_time_us / best->step_time_us - 1),
                 is_apart ? "" : ", which may be noise");
    }
    if (remark.length > 0)
        text_add(&remark, " Overlap with compute, which favours small buckets, is not modelled.");
    add_remark(out, &remark);
}

static void add_calls(struct text *out, const struct workload *workload)
{
    text_add(out, "\n%9s  %-13s %9s %8s", "call", "collective", "size", "time");
    if (!isnan(workload->bucket_mb))
        text_add(out, "   with buckets of %s", label_bucket(workload).chars);
    text_add(out, "\n");
    for (int i = 0; i < workload->call_count; i++) {
        const struct workload_call *call = &workload->calls[i];
        text_add(out, "%9d  %-13s %9s %8s\n", i + 1, call->collective,
                 label_bytes((uint64_t)call->bytes).chars, label_microseconds(call->time_us).chars);
    }
}

static void add_series(struct text *out, const struct record *record, const struct series *series,
                       bool verbose)
{
    add_title(out, record, series);
    add_table(out, series);
    for (int i = 0; i < series->count; i++)
        add_outcome(out, &series->workloads[i], series->count > 1);
    add_comparison(out, series);
    for (int i = 0; verbose && i < series->count; i++)
        add_calls(out, &series->workloads[i]);
}

void text_workloads(struct text *out, const struct record *record, int test, bool verbose)
{
    bool has_any = false;
    for (int first = 0, end = 0; first < record->workload_count; first = end) {
        const struct workload *workloads = record->workloads;
        while (end < record->workload_count && workloads[end].test == workloads[first].test &&
               workloads[end].dtype == workloads[first].dtype)
            end++;
        if (workloads[first].test != test)
            continue;
        add_series(out, record, &(struct series){&workloads[first], end - first}, verbose);
        has_any = true;
    }
    if (!has_any) {
        struct text body = {0};
        text_add(&body, "no step was completed");
        text_section(out, test_names[test], text_status(record, test), &body);
    }
}
