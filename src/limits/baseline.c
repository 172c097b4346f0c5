#include "limits/baseline.h"

#include "limits/marks.h"
#include "record/curves.h"

enum { ADJACENT_SIZES = 3, FEW_CALLS = 10, MANY_SIZES = 6 };

// On a host, a call shorter than this mostly measures which cores the ranks happen to be on.
static const double HOST_BRIEF_CALL_US = 20;
static const double PERCENTILE_ERROR = 0.02;

struct comparison {
    const struct result *row, *old;
    int mark;      // in the record
    double share;  // of the baseline's speed
    bool is_short; // by the tolerance
    bool is_sure;  // and by more than noise explains
};

struct judgement {
    struct record *record;
    const struct record *baseline;
    const char *path;
    double tolerance;
    int compared, shortfalls, unsure, failed_curves;
    struct comparison worst_failure, worst_lesser;
    int64_t failure_from, failure_to; // the sizes around the worst failure
    struct new_finding failure;
    int uncompared_curves;
    const struct result *first_uncompared; // the largest size of the first such curve
};

// False too where the mean was set by hand, as a target, and they no longer describe it.
static bool has_percentiles(const struct result *row)
{
    double least = 0.5 * row->min_us + 0.4 * row->p50_us + 0.09 * row->p90_us + 0.01 * row->p99_us;
    double most = 0.5 * row->p50_us + 0.4 * row->p90_us + 0.09 * row->p99_us + 0.01 * row->max_us;
    return row->time_us >= least * (1 - PERCENTILE_ERROR) &&
           row->time_us <= most * (1 + PERCENTILE_ERROR);
}

// A device's clock is steady, so only the one slowest call is put down to chance.
static double device_allowance(const struct result *row)
{
    double calls = (double)row->iterations;
    if (calls < 3 || !has_percentiles(row))
        return 1;
    double rest = fmax((calls * row->time_us - row->max_us) / (calls - 1), row->min_us);
    return fmax(row->time_us / rest, 1);
}

// On a host, anything else that runs lengthens calls and nothing shortens them, so a run's fastest
// call is what it can do. But among a few uneven calls, that one may have been disturbed too.
static double fast_call_us(const struct result *row)
{
    if (!has_percentiles(row))
        return row->time_us;
    return row->min_us * (row->iterations < FEW_CALLS ? row->min_us / row->p50_us : 1);
}

// Of a few calls the 90th percentile is the slowest, often the first and far above the rest. So
// the median is raised by as much as the fastest lies below it.
static double slow_call_us(const struct result *row)
{
    if (!has_percentiles(row))
        return row->time_us;
    return fmax(row->time_us, row->iterations < FEW_CALLS ? row->p50_us * row->p50_us / row->min_us
                                                          : row->p90_us);
}

static double host_allowance(const struct result *row, const struct result *old)
{
    double allowance = row->time_us / fast_call_us(row) * slow_call_us(old) / old->time_us;
    if (old->time_us < HOST_BRIEF_CALL_US || isnan(row->min_us))
        allowance /= 1 - SHARED_MEMORY_MARGIN;
    return allowance;
}

// Whether `row`, at this share of the old speed, is short of it by more than noise explains.
static bool is_beyond_noise(const struct record *record, const struct result *row,
                            const struct result *old, double share, double tolerance)
{
    double allowance =
        record_has_devices(record) ? device_allowance(row) : host_allowance(row, old);
    return share * allowance < 1 - tolerance;
}

bool baseline_row_has_slowed(const struct record *record, const struct result *row,
                             const struct result *old, double tolerance)
{
    double share = old->time_us / row->time_us;
    return share < 1 - tolerance && is_beyond_noise(record, row, old, share, tolerance);
}

static struct comparison compare(struct judgement *judgement, const struct result *row,
                                 const struct result *old)
{
    double kept = 1 - judgement->tolerance;
    struct mark *mark = marks_add(judgement->record, MARK_BASELINE, &row->key, row);
    mark->baseline_busbw_gb_s = old->busbw_gb_s;
    mark->baseline_time_us = old->time_us;
    mark->min_busbw_gb_s = old->busbw_gb_s * kept;
    mark->max_time_us = kept > 0 ? old->time_us / kept : NAN;
    PUT(mark->source, "%s", basename(judgement->path));
    text_make_printable(mark->source);
    mark_assess(mark);

    struct comparison result = {row, old, judgement->record->mark_count - 1,
                                .is_short = mark->status == MARK_MISSED};
    result.share = fmin(old->time_us / row->time_us, row->busbw_gb_s / old->busbw_gb_s);
    result.is_sure = result.is_short && is_beyond_noise(judgement->record, row, old, result.share,
                                                        judgement->tolerance);
    judgement->compared++;
    return result;
}

static bool keep_worse(struct comparison *worst, const struct comparison *next)
{
    bool is_worse = !worst->row || next->share < worst->share;
    if (is_worse)
        *worst = *next;
    return is_worse;
}

static int longest_sure_run(const struct comparison *sizes, int count)
{
    int longest = 0;
    for (int at = 0, length = 0; at < count; at++) {
        length = sizes[at].is_sure ? length + 1 : 0;
        longest = length > longest ? length : longest;
    }
    return longest;
}

static bool are_many_and_all_short(const struct comparison *sizes, int count)
{
    for (int at = 0; at < count; at++)
        if (!sizes[at].is_short)
            return false;
    return count >= MANY_SIZES;
}

// Among dozens of sizes, chance makes some slower in nearly every run, so only a pattern warns.
// Here and below, `first` is the first large size.
static bool is_suspicious(const struct record *record, const struct comparison *sizes, int count,
                          int first)
{
    bool is_on_device = record_has_devices(record);
    return longest_sure_run(sizes + first, count - first) > (is_on_device ? 0 : 1) ||
           longest_sure_run(sizes, first) > (is_on_device || first < 2 ? 1 : first / 2) ||
           are_many_and_all_short(sizes + first, count - first) ||
           are_many_and_all_short(sizes, count);
}

// Whether enough adjacent sizes are short for sure.
static bool find_failure(struct judgement *judgement, const struct comparison *sizes, int count,
                         int first)
{
    int needed = first == count ? count : (int)fmin(ADJACENT_SIZES, count - first);
    bool fails = false;
    for (int from = first == count ? 0 : first, end; from < count; from = end + 1) {
        for (end = from; end < count && sizes[end].is_sure;)
            end++;
        for (int at = from; end - from >= needed && at < end; at++) {
            fails = true;
            if (keep_worse(&judgement->worst_failure, &sizes[at])) {
                judgement->failure_from = sizes[from].row->key.bytes;
                judgement->failure_to = sizes[end - 1].row->key.bytes;
            }
        }
    }
    return fails;
}

static void note_uncompared(struct judgement *judgement, const struct curve *curve,
                            int64_t largest_compared)
{
    const struct result *largest = NULL;
    int large_beyond = 0;
    for (int i = 0; i < curve->count; i++) {
        if (!row_was_measured(curve->rows[i]))
            continue;
        largest = curve->rows[i];
        large_beyond += largest->key.bytes >= LARGE_BYTES && largest->key.bytes > largest_compared;
    }
    // As many as a regression could hide in.
    bool lacks_large = large_beyond >= (largest_compared < LARGE_BYTES ? 1 : ADJACENT_SIZES);
    if (largest && (largest_compared == NONE || lacks_large) && judgement->uncompared_curves++ == 0)
        judgement->first_uncompared = largest;
}

static void compare_curve(struct judgement *judgement, const struct curve *curve,
                          const struct curve *old_curve)
{
    struct comparison *sizes = NEW_ARRAY(struct comparison, curve->count);
    int count = 0;
    for (int i = 0; i < curve->count; i++) {
        const struct result *row = curve->rows[i], *old = curve_at(old_curve, row->key.bytes);
        if (row_was_measured(row) && row_was_measured(old) &&
            row_ranks(judgement->record, row) == row_ranks(judgement->baseline, old))
            sizes[count++] = compare(judgement, row, old);
    }
    note_uncompared(judgement, curve, count > 0 ? sizes[count - 1].row->key.bytes : NONE);
    int first = 0;
    while (first < count && sizes[first].row->key.bytes < LARGE_BYTES)
        first++;
    bool fails = find_failure(judgement, sizes, count, first);
    if (fails) {
        judgement->failed_curves++;
        row_blame_node(&judgement->failure, judgement->record, curve->rows[0]);
    }
    bool is_noise = !fails && !is_suspicious(judgement->record, sizes, count, first);
    for (int i = 0; i < count; i++) {
        judgement->record->marks[sizes[i].mark].within_noise = sizes[i].is_short && is_noise;
        if (!sizes[i].is_short || is_noise)
            continue;
        judgement->shortfalls++;
        judgement->unsure += !sizes[i].is_sure;
        keep_worse(&judgement->worst_lesser, &sizes[i]);
    }
    free(sizes);
}

static void add_figures(struct text *text, const struct comparison *size)
{
    const struct result *row = size->row, *old = size->old;
    text_add(text, "%.0f%% slower at %s (", 100 * (1 - size->share),
             label_bytes((uint64_t)row->key.bytes).chars);
    if (row->key.bytes >= LARGE_BYTES && old->busbw_gb_s > 0)
        text_add(text, "%s GB/s against %s).", label_figure(row->busbw_gb_s).chars,
                 label_figure(old->busbw_gb_s).chars);
    else
        text_add(text, "%s against %s).", label_microseconds(row->time_us).chars,
                 label_microseconds(old->time_us).chars);
}

static void report_failure(struct judgement *judgement)
{
    struct new_finding *finding = &judgement->failure;
    text_add(&finding->message,
             "Slower than the baseline by more than %g%%: ", 100 * judgement->tolerance);
    if (finding->rank_count > 0) {
        record_name_blamed(judgement->record, &finding->message, finding);
        text_add(&finding->message, "; ");
    }
    if (judgement->failed_curves > 1)
        text_add(&finding->message, "%d sweeps, of which the worst is ", judgement->failed_curves);
    row_describe(&finding->message, judgement->record, judgement->worst_failure.row);
    if (judgement->failure_from < judgement->failure_to)
        text_add(&finding->message, " at every size from %s to %s",
                 label_bytes((uint64_t)judgement->failure_from).chars,
                 label_bytes((uint64_t)judgement->failure_to).chars);
    text_add(&finding->message, ", ");
    add_figures(&finding->message, &judgement->worst_failure);
    record_add_finding(judgement->record, finding);
}

void baseline_add_finding(struct record *record, enum severity severity, int test,
                          struct text *message, const char *remedy)
{
    struct new_finding finding = finding_start(FINDING_REGRESSION, test);
    finding.severity = severity;
    finding.message = *message;
    text_add(&finding.remedy, "%s", remedy);
    record_add_finding(record, &finding);
}

static void report_lesser(const struct judgement *judgement)
{
    struct text message = {0};
    text_add(&message, "%d of %d size%s %s over %g%% slower than the baseline, but ",
             judgement->shortfalls, judgement->compared, plural(judgement->compared),
             judgement->shortfalls == 1 ? "was" : "were", 100 * judgement->tolerance);
    if (judgement->unsure > 0)
        text_add(&message, "noise could explain %d of them", judgement->unsure);
    else
        text_add(&message, "not %d adjacent sizes of 1 MiB or more", ADJACENT_SIZES);
    text_add(&message, ", so this is only a warning. The worst: ");
    row_describe(&message, judgement->record, judgement->worst_lesser.row);
    text_add(&message, " is ");
    add_figures(&message, &judgement->worst_lesser);
    baseline_add_finding(judgement->record, SEVERITY_WARN, TEST_BANDWIDTH, &message,
                         "Run it again, with a larger -n, and see whether it repeats.");
}

static void compare_sweeps(struct judgement *judgement)
{
    const struct record *record = judgement->record;
    struct curves curves = curves_of(record), old_curves = curves_of(judgement->baseline);
    int *old_rank_of = baseline_match_ranks(record, judgement->baseline, BY_HOST);
    for (int i = 0; i < curves.count; i++) {
        const struct result *first = curves.list[i].rows[0];
        struct result_key key = first->key;
        int old_rank = first->rank_count > 0 ? old_rank_of[first->per_rank[0].rank] : NONE;
        if (record->split == SPLIT_NODE && old_rank != NONE)
            key.group = judgement->baseline->ranks[old_rank].node;
        const struct curve *old = curves_find(&old_curves, &key);
        if (old)
            compare_curve(judgement, &curves.list[i], old);
        else
            note_uncompared(judgement, &curves.list[i], NONE);
    }
    free(old_rank_of);
    curves_free(&curves);
    curves_free(&old_curves);
}

static void warn_of_uncompared(const struct judgement *judgement)
{
    struct text message = {0};
    text_add(&message, "The bandwidth of ");
    row_describe(&message, judgement->record, judgement->first_uncompared);
    if (judgement->uncompared_curves > 1)
        text_add(&message, " and %d more", judgement->uncompared_curves - 1);
    text_add(&message, " was not compared, because the baseline lacks the largest sizes, up to %s.",
             label_bytes((uint64_t)judgement->first_uncompared->key.bytes).chars);
    baseline_add_finding(judgement->record, SEVERITY_WARN, TEST_BANDWIDTH, &message,
                         "Run with the options of the baseline's run, or make a new baseline.");
}

static void warn_of_slow_baseline(struct record *record, const struct record *baseline)
{
    // Another failure may have decided its exit code.
    bool was_too_slow = baseline->exit_code == EXIT_SLOW;
    for (int i = 0; i < baseline->finding_count; i++)
        was_too_slow |= baseline->findings[i].severity == SEVERITY_FAIL &&
                        finding_exit_codes[baseline->findings[i].id] == EXIT_SLOW;
    if (!was_too_slow)
        return;
    struct text message = {0};
    text_add(&message, "The baseline run was itself too slow, so matching it does not show that "
                       "this run is fast enough.");
    baseline_add_finding(record, SEVERITY_WARN,
                         record->tests[TEST_BANDWIDTH] == TEST_NOT_ASKED ? TEST_LINKS
                                                                         : TEST_BANDWIDTH,
                         &message, "Compare with the report of a run that passed.");
}

static void warn_of_nothing_alike(struct record *record)
{
    struct text message = {0};
    text_add(&message,
             "Nothing was compared with the baseline, which has another number of nodes.");
    baseline_add_finding(record, SEVERITY_WARN, NONE, &message,
                         "Make a new baseline of these nodes.");
}

int judge_baseline(struct record *record, const struct record *baseline, const char *path,
                   double tolerance)
{
    if (record->rank_count == 0 || record_devices_are_shared(record))
        return 0;
    struct judgement judgement = {record, baseline, path, tolerance};
    judgement.failure = finding_start(FINDING_REGRESSION, TEST_BANDWIDTH);
    warn_of_slow_baseline(record, baseline);
    bool has_other_nodes = baseline_has_other_nodes(baseline, record);
    if (!has_other_nodes || record->split == SPLIT_NODE)
        compare_sweeps(&judgement);
    if (has_other_nodes)
        marks_note(record, MARK_BASELINE,
                   "it has %d node%s and this run has %d, so only the figures of single nodes, "
                   "devices and links can be compared.",
                   baseline->nodes, plural(baseline->nodes), record->nodes);
    if (judgement.failed_curves > 0)
        report_failure(&judgement);
    else if (judgement.shortfalls > 0)
        report_lesser(&judgement);
    int compared = judgement.compared + judge_baseline_links(record, baseline, tolerance);
    compared += judge_baseline_devices(record, baseline, tolerance);
    // With nothing compared at the same scale, the caller fails the run.
    if (judgement.uncompared_curves > 0 && compared > 0)
        warn_of_uncompared(&judgement);
    if (has_other_nodes && compared == 0 && record->finished)
        warn_of_nothing_alike(record);
    return compared;
}
