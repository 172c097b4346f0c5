// What judging by pass marks and judging by a baseline have in common.
#pragma once

#include "record/mark.h"

// A mark with no limit, beside the figures of `row` if it has any. Valid until the next is added.
struct mark *marks_add(struct record *record, enum mark_kind kind, const struct result_key *key,
                       const struct result *row);

// "reaches 24.10 GB/s, and the mark is 45 (marks.csv:2).", of the limit that it misses by most.
void mark_describe_miss(struct text *text, const struct mark *mark);

// Removes the marks, findings and notes of an earlier judgement of this kind.
void marks_forget(struct record *record, enum mark_kind kind);

// A note that marks_forget() will remove.
void marks_note(struct record *record, enum mark_kind kind, const char *format, ...) PRINTF_LIKE(3);

// Applies --waive and --strict to the findings that a stored run already has.
void marks_reweigh_findings(struct record *record, bool strict, uint64_t waived);
