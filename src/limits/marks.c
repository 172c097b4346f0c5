#include "limits/marks.h"

#include "base/alloc.h"
#include "record/curves.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

// A stored figure has 12 digits, and must meet a limit that was copied from it.
static const double ROUNDING = 1e-10;

static const char *const NOTE_LEADS[] = {
    [MARK_CRITERIA] = "Pass marks: ",
    [MARK_BASELINE] = "Baseline: ",
    [MARK_FOR_INFORMATION] = "For information: ",
};

struct mark *marks_add(struct record *record, enum mark_kind kind, const struct result_key *key,
                       const struct result *row)
{
    bool is_measured = row_was_measured(row);
    struct mark *mark = APPEND(record->marks, record->mark_count);
    *mark = (struct mark){
        .kind = (int)kind,
        .status = MARK_NOT_MEASURED,
        .key = *key,
        .min_busbw_gb_s = NAN,
        .max_time_us = NAN,
        .baseline_busbw_gb_s = NAN,
        .baseline_time_us = NAN,
        .busbw_gb_s = is_measured ? row->busbw_gb_s : NAN,
        .time_us = is_measured ? row->time_us : NAN,
    };
    return mark;
}

void mark_assess(struct mark *mark)
{
    bool lacks_figure =
        isnan(mark->time_us) || (isnan(mark->busbw_gb_s) && !isnan(mark->min_busbw_gb_s));
    bool misses = mark->busbw_gb_s < mark->min_busbw_gb_s * (1 - ROUNDING) ||
                  mark->time_us > mark->max_time_us * (1 + ROUNDING);
    mark->status = misses ? MARK_MISSED : lacks_figure ? MARK_NOT_MEASURED : MARK_MET;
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
        if (strncmp(record->notes[i].text, NOTE_LEADS[kind], strlen(NOTE_LEADS[kind])) != 0)
            record->notes[kept++] = record->notes[i];
    record->note_count = kept;

    int id = kind == MARK_CRITERIA ? FINDING_BELOW_CRITERIA : FINDING_REGRESSION;
    for (int i = record->finding_count; kind != MARK_FOR_INFORMATION && i-- > 0;)
        if (record->findings[i].id == id)
            record_remove_finding(record, i);
}

void marks_note(struct record *record, enum mark_kind kind, const char *format, ...)
{
    char text[SENTENCE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    text_put_list(text, sizeof text, format, arguments);
    va_end(arguments);
    int test = record->tests[TEST_BANDWIDTH] == TEST_NOT_ASKED ? TEST_LINKS : TEST_BANDWIDTH;
    record_add_note(record, test, "%s%s", NOTE_LEADS[kind], text);
}

void marks_reweigh_findings(struct record *record, bool strict, uint64_t waived)
{
    record->strict |= strict;
    record->waived = waived;
    for (int i = 0; i < record->finding_count; i++) {
        struct finding *finding = &record->findings[i];
        if (finding->severity != SEVERITY_INFO && record_waives(record, finding->id)) {
            struct text message = {0};
            text_add(&message, "%s (Waived.)", finding->message);
            free(finding->message);
            finding->message = message.chars;
            finding->severity = SEVERITY_INFO;
            finding->was_warning = false;
        } else if (strict && finding->severity == SEVERITY_WARN) {
            finding->severity = SEVERITY_FAIL;
            finding->was_warning = true;
        }
    }
}
