// Pass marks, the baseline and the published mark, each beside what was measured.
#include "report/text/parts.h"

#include "report/summary.h"

#include <math.h>
#include <string.h>

enum { MOST_MARKS_LISTED = 12 };

struct tally {
    int all, unmarked, of_status[MARK_MISSED + 1];
};

static struct tally count_marks(const struct record *record, enum mark_kind kind)
{
    struct tally tally = {0};
    for (int i = 0; i < record->mark_count; i++) {
        if (record->marks[i].kind == (int)kind) {
            tally.all++;
            tally.of_status[record->marks[i].status]++;
        }
    }
    // A size that the baseline lacks has no mark.
    for (int i = 0; kind == MARK_BASELINE && i < record->result_count; i++)
        tally.unmarked +=
            record->results[i].key.test == TEST_BANDWIDTH && record->results[i].time_us > 0;
    tally.unmarked = tally.unmarked > tally.all ? tally.unmarked - tally.all : 0;
    return tally;
}

// What sets a mark's sweep apart from the usual float32 sum out of place.
static void describe_sweep(struct text *text, const struct record *record,
                           const struct result_key *key)
{
    text_add(text, "%s", key->collective);
    if (key->dtype != NONE && key->dtype != DTYPE_FLOAT32)
        text_add(text, " %s", dtype_names[key->dtype]);
    if (key->op != NONE && key->op != OP_SUM)
        text_add(text, " %s", op_names[key->op]);
    if (key->root > 0)
        text_add(text, " root %d", key->root);
    if (key->in_place)
        text_add(text, " in place");
    const char *host = summary_group_host(record, key->group);
    if (*host)
        text_add(text, " on %s", host);
    else if (key->group != NONE)
        text_add(text, ", %s %d", split_names[record->split], key->group);
}

static void add_mark(struct text *out, const struct record *record, const struct mark *mark)
{
    static const char *const WORDS[] = {
        [MARK_NOT_MEASURED] = "-", [MARK_MET] = "met", [MARK_MISSED] = "missed"};
    enum { SWEEP_COLUMNS = 22 };
    bool is_baseline = mark->kind == MARK_BASELINE;
    struct text sweep = {0};
    describe_sweep(&sweep, record, &mark->key);
    if (sweep.length > SWEEP_COLUMNS) {
        text_add_paragraph(out, "", 2, sweep.chars);
        text_free(&sweep);
    }
    text_add_line(
        out, "  %-*s %9s %7s %8s %8s %8s  %s", SWEEP_COLUMNS, text_chars(&sweep),
        label_bytes((uint64_t)mark->key.bytes).chars, label_figure(mark->busbw_gb_s).chars,
        label_figure(is_baseline ? mark->baseline_busbw_gb_s : mark->min_busbw_gb_s).chars,
        label_microseconds(mark->time_us).chars,
        label_microseconds(is_baseline ? mark->baseline_time_us : mark->max_time_us).chars,
        WORDS[mark->status]);
    text_free(&sweep);
}

static void add_table(struct text *out, const struct record *record, enum mark_kind kind,
                      const struct tally *tally, bool verbose)
{
    bool is_baseline = kind == MARK_BASELINE;
    bool lists_met = verbose || (!is_baseline && tally->all <= MOST_MARKS_LISTED);
    // Against a baseline, it is the largest sizes that count.
    int skipped =
        is_baseline && !verbose ? tally->all - tally->of_status[MARK_MET] - MOST_MARKS_LISTED : 0;
    int listed = 0;
    bool is_cut = false;
    for (int i = 0; i < record->mark_count; i++) {
        const struct mark *mark = &record->marks[i];
        if (mark->kind != (int)kind || (mark->status == MARK_MET && !lists_met))
            continue;
        if (skipped > 0 && mark->key.bytes < 1 << 20) {
            skipped--;
            is_cut = true;
            continue;
        }
        if (listed == 0)
            text_add(out, "%34s %7s %8s %8s %8s\n", "size", "busbw",
                     is_baseline ? "before" : "at least", "time",
                     is_baseline ? "before" : "at most");
        if (listed++ == MOST_MARKS_LISTED && !verbose) {
            is_cut = true;
            break;
        }
        add_mark(out, record, mark);
    }
    if (is_cut)
        text_add(out, "  ...   (-v lists them all)\n");
}

static void add_kind(struct text *out, const struct record *record, enum mark_kind kind,
                     bool verbose)
{
    bool is_baseline = kind == MARK_BASELINE;
    const char *file = record_setting(record, is_baseline ? "baseline" : "criteria");
    struct tally tally = count_marks(record, kind);
    const char *status =
        text_status_of_findings(record, is_baseline ? FINDING_REGRESSION : FINDING_BELOW_CRITERIA);
    bool has_links = is_baseline && record->link_count > 0 && summary_has_baseline(record);
    if (!file || (tally.all + tally.unmarked == 0 && !status && !has_links))
        return;
    int unjudged = tally.of_status[MARK_NOT_MEASURED];
    struct text body = {0};
    text_add(&body, "%s", file);
    if (tally.all > 0)
        text_add(&body, ": %d of %d %s", tally.of_status[MARK_MET], tally.all,
                 is_baseline ? "figures of the sweep within the tolerance" : "met");
    if (unjudged > 0)
        text_add(&body, ", %d not judged", unjudged);
    if (tally.unmarked > 0)
        text_add(&body, "; %d figure%s of the sweep not compared", tally.unmarked,
                 plural(tally.unmarked));
    text_make_printable(body.chars);
    if (!status)
        status = unjudged + tally.unmarked == 0 ? "ok" : unjudged < tally.all ? "part" : "skip";
    text_add(out, "\n");
    text_section(out, is_baseline ? "baseline" : "pass marks", status, &body);
    add_table(out, record, kind, &tally, verbose);
}

static void add_information(struct text *out, const struct record *record)
{
    const struct mark *slowest = NULL;
    for (int i = 0; i < record->mark_count; i++) {
        const struct mark *mark = &record->marks[i];
        if (mark->kind == MARK_FOR_INFORMATION &&
            (!slowest || mark->busbw_gb_s < slowest->busbw_gb_s))
            slowest = mark;
    }
    if (!slowest)
        return;
    struct text body = {0};
    text_add(&body, "For information, the published mark for this hardware is %s GB/s at %s (%s). ",
             label_figure(slowest->min_busbw_gb_s).chars,
             label_bytes((uint64_t)slowest->key.bytes).chars, slowest->source);
    if (isnan(slowest->busbw_gb_s))
        text_add(&body, "--criteria published measures that size and applies it.");
    else
        text_add(&body, "%s reaches %s. --criteria published applies it.",
                 slowest->key.group == NONE ? "This run" : "The slowest group",
                 label_figure(slowest->busbw_gb_s).chars);
    text_add(out, "\n");
    text_section(out, "pass marks", "none", &body);
}

void text_marks(struct text *out, const struct record *record, bool verbose)
{
    add_kind(out, record, MARK_CRITERIA, verbose);
    add_information(out, record);
    add_kind(out, record, MARK_BASELINE, verbose);
}
