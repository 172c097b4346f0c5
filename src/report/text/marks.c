// Pass marks, the baseline and the published mark, each beside what was measured.
#include "report/text/parts.h"

#include "record/curves.h"

enum { MOST_MARKS_LISTED = 12 };

// Each sweep is named once, above its marks. `sweep` is the name that was given last.
static void add_mark(struct text *out, const struct record *record, const struct mark *mark,
                     struct text *sweep)
{
    struct grid grid = {0};
    grid_of_mark(&grid, record, mark);
    if (!sweep->chars)
        text_headings(out, &grid);
    struct result_key key = mark->key;
    key.bytes = NONE;
    struct text name = {0};
    summary_name_result(&name, record, &key);
    text_add(&name, "%s:",
             key.test == TEST_LINKS     ? ", the worst between nodes"
             : key.test == TEST_COPY    ? ", the slowest device"
             : key.test == TEST_COMPUTE ? ", the slowest device, in TFLOPS"
                                        : "");
    if (strcmp(name.chars, text_chars(sweep)) != 0)
        text_add_paragraph(out, "", 2, name.chars);
    text_free(sweep);
    *sweep = name;
    text_rows(out, &grid);
}

static bool is_noise(const struct mark *mark)
{
    return mark->status == MARK_MISSED && mark->within_noise;
}

static int count_noise(const struct record *record, enum mark_kind kind)
{
    int count = 0;
    for (int i = 0; i < record->mark_count; i++)
        count += record->marks[i].kind == (int)kind && is_noise(&record->marks[i]);
    return count;
}

static void add_table(struct text *out, const struct record *record, enum mark_kind kind,
                      const struct mark_counts *counts, bool verbose)
{
    bool lists_met = verbose || (kind != MARK_BASELINE && counts->all <= MOST_MARKS_LISTED);
    int wanted =
        counts->all - (lists_met ? 0 : counts->of_status[MARK_MET] + count_noise(record, kind));
    int room = verbose ? wanted : MOST_MARKS_LISTED, excess = wanted - room;
    struct text sweep = {0};
    for (int i = 0, skipped = 0; i < record->mark_count; i++) {
        const struct mark *mark = &record->marks[i];
        if (mark->kind != (int)kind || ((mark->status == MARK_MET || is_noise(mark)) && !lists_met))
            continue;
        // Against a baseline, it is the largest sizes that count.
        if (kind == MARK_BASELINE && skipped < excess && mark->key.bytes < LARGE_BYTES)
            skipped++;
        else if (room-- > 0)
            add_mark(out, record, mark, &sweep);
    }
    text_free(&sweep);
    if (excess > 0)
        text_add(out, "  ...   (-v lists them all)\n");
}

static void add_kind(struct text *out, const struct record *record, enum mark_kind kind,
                     bool verbose)
{
    bool is_baseline = kind == MARK_BASELINE;
    const char *file = record_setting(record, is_baseline ? "baseline" : "criteria");
    struct mark_counts counts = summary_marks(record, kind);
    const char *status =
        text_status_by(record, is_baseline ? FINDING_REGRESSION : FINDING_BELOW_CRITERIA, NULL);
    bool has_parts = is_baseline && summary_parts_had_baseline(record);
    if (!file || (counts.all + counts.unmarked == 0 && !status && !has_parts))
        return;
    int unjudged = counts.of_status[MARK_NOT_MEASURED];
    struct text body = {0};
    text_add(&body, "%s", file);
    if (counts.all > 0)
        text_add(&body, ": %d of %d %s", counts.of_status[is_baseline ? MARK_MISSED : MARK_MET],
                 counts.all, is_baseline ? "sizes are slower than the baseline" : "met");
    if (count_noise(record, kind) > 0)
        text_add(&body, ", %d within noise", count_noise(record, kind));
    if (unjudged > 0)
        text_add(&body, ", %d not judged", unjudged);
    if (counts.unmarked > 0)
        text_add(&body, "; %d size%s not compared", counts.unmarked, plural(counts.unmarked));
    text_make_printable(body.chars);
    if (!status)
        status = unjudged + counts.unmarked == 0 ? "ok" : unjudged < counts.all ? "part" : "skip";
    text_add(out, "\n");
    text_section(out, is_baseline ? "baseline" : "pass marks", status, &body);
    add_table(out, record, kind, &counts, verbose);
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
