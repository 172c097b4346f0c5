#include "limits/marks.h"

#include "record/curves.h"
#include "record/schema.h"

static const char *const NOTE_LEADS[] = {
    [MARK_CRITERIA] = "Pass marks: ",
    [MARK_BASELINE] = "Baseline: ",
    [MARK_FOR_INFORMATION] = "For information: ",
};

struct mark *marks_add(struct record *record, enum mark_kind kind, const struct result_key *key,
                       const struct result *row)
{
    struct mark *mark = APPEND(record->marks, record->mark_count);
    schema_set_defaults(mark_schema, mark);
    mark->kind = (int)kind;
    mark->key = *key;
    if (row_was_measured(row)) {
        mark->busbw_gb_s = row->busbw_gb_s;
        mark->time_us = row->time_us;
    }
    return mark;
}

// With as many digits as it takes to tell the two apart.
static void add_pair(struct text *text, const char *verb, double figure, const char *unit,
                     double limit)
{
    int digits = 4;
    while (digits < 12 && fabs(figure - limit) < fabs(limit) * pow(10, 1 - digits))
        digits++;
    int decimals = figure > 0 ? digits - 1 - (int)floor(log10(figure)) : 0;
    text_add(text, "%s %.*f %s, and the mark is %.12g", verb, decimals > 0 ? decimals : 0, figure,
             unit, limit);
}

void mark_describe_miss(struct text *text, const struct mark *mark)
{
    if (!isnan(mark->min_tflops))
        add_pair(text, "reaches", mark->tflops, "TFLOPS", mark->min_tflops);
    else if (mark_attainment(mark) == mark->busbw_gb_s / mark->min_busbw_gb_s)
        add_pair(text, "reaches", mark->busbw_gb_s, "GB/s", mark->min_busbw_gb_s);
    else if (mark->max_time_us >= 1000 && mark->time_us > 1.02 * mark->max_time_us)
        text_add(text, "takes %s, and the limit is %s", label_microseconds(mark->time_us).chars,
                 label_microseconds(mark->max_time_us).chars);
    else
        add_pair(text, "takes", mark->time_us, "us", mark->max_time_us);
    text_add(text, " (%s).", mark->source);
}

void marks_forget(struct record *record, enum mark_kind kind)
{
    int kept = 0;
    for (int i = 0; i < record->mark_count; i++)
        if (record->marks[i].kind != (int)kind)
            record->marks[kept++] = record->marks[i];
    record->mark_count = kept;

    kept = 0;
    for (int i = 0; i < record->note_count; i++)
        if (record->notes[i].mark_kind != (int)kind)
            record->notes[kept++] = record->notes[i];
    record->note_count = kept;

    for (int rank = 0; kind == MARK_BASELINE && rank < record->rank_count; rank++)
        record->ranks[rank].baseline_tests = record->ranks[rank].unmeasured_tests = 0;

    int id = kind == MARK_CRITERIA ? FINDING_BELOW_CRITERIA : FINDING_REGRESSION;
    for (int i = record->finding_count; kind != MARK_FOR_INFORMATION && i-- > 0;)
        if (record->findings[i].id == id)
            record_remove_finding(record, i);
}

void marks_note(struct record *record, enum mark_kind kind, const char *format, ...)
{
    int test = record->tests[TEST_BANDWIDTH] == TEST_NOT_ASKED ? TEST_LINKS : TEST_BANDWIDTH;
    struct note note = {.test = test, .mark_kind = (int)kind};
    PUT(note.text, "%s", NOTE_LEADS[kind]);
    size_t lead = strlen(note.text);
    va_list arguments;
    va_start(arguments, format);
    text_put_list(note.text + lead, sizeof note.text - lead, format, arguments);
    va_end(arguments);
    record_keep_note(record, &note);
}

void marks_reweigh_findings(struct record *record, bool strict, uint64_t waived)
{
    record->strict |= strict;
    record->waived = waived;
    for (int i = 0; i < record->finding_count; i++)
        if (record->findings[i].severity != SEVERITY_INFO)
            record_weigh_finding(record, &record->findings[i]);
}
