// The replay of a training step: one table for each type, with a row for each bucket size.
#include "report/text/parts.h"

// Neighbours in the record that differ only in their bucket size.
struct series {
    const struct workload *first, *end;
    const struct workload *fastest; // NULL if none was timed
    bool has_status[RESULT_SKIPPED + 1];
};

static bool was_timed(const struct workload *workload)
{
    return workload->slowest_call >= 0;
}

static struct series series_from(const struct record *record, const struct workload *first)
{
    struct series series = {first, first};
    for (; series.end < record->workloads + record->workload_count; series.end++) {
        const struct workload *next = series.end;
        if (next->test != first->test || next->dtype != first->dtype)
            break;
        series.has_status[next->status] = true;
        if (was_timed(next) &&
            (!series.fastest || next->step_time_us < series.fastest->step_time_us))
            series.fastest = next;
    }
    return series;
}

static void add_title(struct text *out, const struct record *record, const struct series *series)
{
    const struct workload *first = series->first, *timed = series->fastest;
    struct text body = {0};
    text_add(&body, "%s in %s: %s a step", first->model, dtype_names[first->dtype],
             label_bytes((uint64_t)first->bytes).chars);
    if (timed)
        text_add(&body, ", %" PRId64 " step%s, in GB/s", timed->steps, plural(timed->steps));
    enum outcome outcome = series->has_status[RESULT_FAIL]               ? OUTCOME_FAIL
                           : !series->has_status[RESULT_PASS]            ? OUTCOME_SKIPPED
                           : record->tests[first->test] == TEST_FINISHED ? OUTCOME_PASS
                                                                         : OUTCOME_UNFINISHED;
    text_section(out, test_names[first->test], text_outcomes[outcome], &body);
}

static void add_remark(struct text *remarks, const struct workload *workload)
{
    if (!was_timed(workload)) {
        text_add(remarks, "%s: %s\n", workload->status == RESULT_SKIPPED ? "skipped" : "not timed",
                 workload->reason);
        return;
    }
    const struct workload_call *call = &workload->calls[workload->slowest_call];
    text_add(remarks, "slowest call: #%d, %s %s, %s\n", workload->slowest_call + 1,
             call->collective, label_bytes((uint64_t)call->bytes).chars,
             label_microseconds(call->time_us).chars);
}

// A size is called slower only if its every step was slower than every step of the best.
static void add_comparison(struct text *remarks, const struct series *series)
{
    const struct workload *best = series->fastest;
    int compared = 0;
    for (const struct workload *other = series->first; best && other < series->end; other++) {
        if (other == best || !was_timed(other) || !(best->step_time_us > 0))
            continue;
        if (compared++ == 0)
            text_add(remarks, "Buckets of %s took the least time.", label_bucket(best).chars);
        bool is_apart = other->steps > 1 && other->fastest_step_us > best->slowest_step_us;
        text_add(remarks, " %s took %.0f%% more%s.", label_bucket(other).chars,
                 100 * (other->step_time_us / best->step_time_us - 1),
                 is_apart ? "" : ", which may be noise");
    }
    if (compared > 0)
        text_add(remarks, " Overlap with compute, which favours small buckets, is not modelled.");
}

static void add_series(struct text *out, const struct series *series, bool verbose)
{
    struct grid grid = {0};
    struct text remarks = {0};
    for (const struct workload *workload = series->first; workload < series->end; workload++) {
        if (was_timed(workload))
            grid_of_workload(&grid, workload);
        if (series->end - series->first > 1)
            text_add(&remarks, "%s: ", label_bucket(workload).chars);
        add_remark(&remarks, workload);
    }
    add_comparison(&remarks, series);
    text_table(out, &grid);
    text_section(out, "", "", &remarks);
    for (const struct workload *each = series->first; verbose && each < series->end; each++) {
        text_add(out, isnan(each->bucket_mb) ? "\n" : "\nWith buckets of %s:\n",
                 label_bucket(each).chars);
        grid_of_calls(&grid, each, each->call_count);
        text_table(out, &grid);
    }
}

void text_workloads(struct text *out, const struct record *record, int test, bool verbose)
{
    for (int at = 0; at < record->workload_count;) {
        struct series series = series_from(record, &record->workloads[at]);
        if (series.first->test == test) {
            add_title(out, record, &series);
            add_series(out, &series, verbose);
        }
        at = (int)(series.end - record->workloads);
    }
}
