// What a scan leaves in the record.
#include "suite/device/judge/judge.h"

#include "report/summary.h"

// Each has its own cause, but a job may have thousands. The rest then share one finding.
enum { MOST_DESCRIBED = 8 };

struct judgement {
    const struct device_scan *scan;
    struct record *record;
    const struct device_report *reports;
    bool *has_slow_device; // by node: one that is slow alone
};

static const struct standing *standing_of(const struct judgement *judgement, int figure, int rank)
{
    return &judgement->scan->standings[figure * judgement->record->rank_count + rank];
}

static void add_row(const struct judgement *judgement, int at)
{
    struct record *record = judgement->record;
    const struct device_scan *scan = judgement->scan;
    const struct figure *figure = &scan->subject->figures[at];
    struct result row = result_blank(&scan->key);
    PUT(row.key.collective, "%s", figure->row);
    row.iterations = judgement->reports->calls[at];
    row.verified_iterations = record->verified ? row.iterations : 0;
    int64_t all_wrong = 0;
    int wrong_ranks = 0;
    for (int rank = 0; rank < record->rank_count; rank++) {
        int64_t wrong = judgement->reports[rank].wrong[at];
        double best = standing_of(judgement, at, rank)->best;
        *APPEND(row.per_rank, row.rank_count) = (struct rank_figures){
            rank, best > 0 ? summary_device_rate(&row.key, 1) / best : NAN,
            record->verified && !judgement->reports[rank].is_skipped ? wrong : NONE};
        record->ranks[rank].wrong += wrong;
        all_wrong += wrong;
        wrong_ranks += wrong > 0;
    }
    row.wrong = record->verified ? all_wrong : NONE;
    if (wrong_ranks > 0) {
        row.status = RESULT_FAIL;
        PUT(row.reason, "wrong data on %d rank%s", wrong_ranks, plural(wrong_ranks));
    }
    const struct result *merged = record_merge_result(record, &row, NAN);
    for (int rank = 0; figure->member && scan->is_full_size && rank < record->rank_count; rank++)
        *(double *)((char *)&record->ranks[rank].device + figure->member) =
            summary_device_rate(&merged->key, merged->per_rank[rank].time_us);
}

// Each of these says what is wrong with a rank, after its name, or adds nothing.
typedef void describer(const struct judgement *judgement, int rank, struct text *words);

static void describe_wrong(const struct judgement *judgement, int rank, struct text *words)
{
    const struct device_report *report = &judgement->reports[rank];
    const struct device_mismatch *first = &report->first;
    int64_t wrong = device_report_wrong(report);
    if (wrong > 0)
        text_add(words,
                 " gets wrong data when it %s: 0x%08" PRIx64 " instead of 0x%08" PRIx64
                 " at index %" PRIu64 ", and %" PRId64 " wrong element%s in all (seed %" PRId64
                 ").",
                 judgement->scan->subject->figures[first->figure].verb, first->actual,
                 first->expected, first->index, wrong, plural(wrong), judgement->record->seed);
}

static void describe_skipped(const struct judgement *judgement, int rank, struct text *words)
{
    if (judgement->reports[rank].is_skipped)
        text_add(words, " was skipped in %s: %s.", test_names[judgement->scan->key.test],
                 judgement->reports[rank].cause);
}

// A device that is slow alone changes the shares of its neighbours, so those are not judged.
static void describe_slowness(const struct judgement *judgement, int rank, bool may_be_wiring,
                              struct text *words)
{
    const struct device_scan *scan = judgement->scan;
    bool is_together = !judgement->has_slow_device[judgement->record->ranks[rank].node];
    for (int at = 0; at < scan->figure_count; at++) {
        const struct figure *figure = &scan->subject->figures[at];
        const struct standing *own = standing_of(judgement, at, rank);
        if (!own->is_suspect || figure->is_together != is_together ||
            own->may_be_wiring != may_be_wiring)
            continue;
        text_add_item(words, ", and", " %s at %s %s, where %s reach %s", figure->verb,
                      label_figure(own->most).chars, summary_device_unit(&scan->key),
                      words->length   ? "they"
                      : may_be_wiring ? "others of its node"
                      : is_together   ? "those in its place in other nodes"
                                      : "others of its model",
                      label_figure(own->level).chars);
    }
    if (words->length == 0)
        return;
    const struct device_report *report = &judgement->reports[rank];
    text_add(words, "%s. %d retests confirmed it.",
             is_together ? ", when all the devices of the node do so at once" : "", DEVICE_RETESTS);
    if (may_be_wiring)
        text_add(words, " The node may be built that way: the job has none like it to compare.");
    if (report->is_bound_far)
        text_add(words, " Its process is bound to CPUs far from the device.");
    if (report->cause[0])
        text_add(words, " Under load: %s.", report->cause);
}

static void describe_slow(const struct judgement *judgement, int rank, struct text *words)
{
    describe_slowness(judgement, rank, false, words);
}

static void describe_doubtful(const struct judgement *judgement, int rank, struct text *words)
{
    describe_slowness(judgement, rank, true, words);
}

static void add_findings(const struct judgement *judgement, enum finding_id id,
                         enum severity severity, describer *describe, const char *remedy)
{
    struct record *record = judgement->record;
    struct new_finding finding = finding_start(id, judgement->scan->key.test);
    for (int rank = 0, described = 0; rank < record->rank_count; rank++) {
        struct text words = {0};
        describe(judgement, rank, &words);
        if (words.length > 0)
            finding_blame(&finding, rank);
        bool is_described = words.length > 0 && described++ < MOST_DESCRIBED;
        if (is_described || (rank == record->rank_count - 1 && finding.rank_count > 0)) {
            text_add(&finding.message, is_described ? "The device of " : "The same holds for ");
            record_name_blamed(record, &finding.message, &finding);
            text_add(&finding.message, "%s", is_described ? words.chars : ".");
            text_add(&finding.remedy, "%s", remedy);
            finding.severity = severity;
            finding.subject = DEVICE_FINDING_SUBJECT;
            record_add_finding(record, &finding);
        }
        text_free(&words);
    }
}

// Separate chips do not all fail in the very same bit.
static bool blame_software(const struct judgement *judgement)
{
    const struct device_report *reports = judgement->reports;
    int first = NONE, tested = 0;
    for (int rank = 0; rank < judgement->record->rank_count; rank++) {
        if (reports[rank].is_skipped)
            continue;
        first = tested++ == 0 ? rank : first;
        if (device_report_wrong(&reports[rank]) == 0 ||
            reports[rank].first.index != reports[first].first.index ||
            reports[rank].first.actual != reports[first].first.actual)
            return false;
    }
    if (tested < 2)
        return false;
    struct new_finding finding = finding_start(FINDING_WRONG_DATA, judgement->scan->key.test);
    finding.subject = DEVICE_FINDING_SUBJECT;
    text_add(&finding.message, "Every device");
    describe_wrong(judgement, first, &finding.message);
    text_add(&finding.message, " All are wrong in the same way, so nobody is named.");
    text_add(&finding.remedy, "Try another version of the driver and of the vendor's libraries.");
    record_add_finding(judgement->record, &finding);
    return true;
}

static void note_what_was_not_judged(const struct judgement *judgement)
{
    const struct device_scan *scan = judgement->scan;
    struct record *record = judgement->record;
    int lone = 0;
    for (int rank = 0; rank < record->rank_count; rank++)
        lone +=
            !judgement->reports[rank].is_skipped && isnan(standing_of(judgement, 0, rank)->level);
    if (isnan(scan->tolerance))
        record_add_note(record, scan->key.test, "Speed was not judged, since %s.",
                        scan->is_full_size ? "ranks share devices"
                                           : "too little memory is free for a size that shows it");
    else if (lone > 0)
        record_add_note(record, scan->key.test,
                        "The speed of %d device%s was not compared: the job has no other of the "
                        "same model.",
                        lone, plural(lone));
}

void device_scan_conclude(const struct device_scan *scan, struct record *record,
                          const struct device_report *reports)
{
    const struct device_subject *subject = scan->subject;
    struct judgement judgement = {scan, record, reports, NEW_ARRAY(bool, record->nodes)};
    for (int at = 0; at < scan->figure_count; at++) {
        add_row(&judgement, at);
        for (int rank = 0; !subject->figures[at].is_together && rank < record->rank_count; rank++)
            judgement.has_slow_device[record->ranks[rank].node] |=
                standing_of(&judgement, at, rank)->is_suspect;
    }
    note_what_was_not_judged(&judgement);
    add_findings(
        &judgement, FINDING_COVERAGE, SEVERITY_WARN, describe_skipped,
        "If its node lacks a library that the others have, install it and test the node again.");
    if (!blame_software(&judgement))
        add_findings(&judgement, FINDING_WRONG_DATA, SEVERITY_FAIL, describe_wrong,
                     subject->wrong_remedy);
    if (scan->passes > DEVICE_RETESTS) {
        add_findings(&judgement, FINDING_SLOW_DEVICE, SEVERITY_FAIL, describe_slow,
                     subject->slow_remedy);
        add_findings(&judgement, FINDING_SLOW_DEVICE, SEVERITY_WARN, describe_doubtful,
                     subject->slow_remedy);
    }
    free(judgement.has_slow_device);
}
