// The parts of the text report.
#ifndef REPORT_TEXT_PARTS_H
#define REPORT_TEXT_PARTS_H

#include "report/text/text.h"

enum { HOPELESS_RESOLUTION_PERCENT = 99 };

// "name  status  body", with the body wrapped under itself. Empties `body`.
void text_section(struct text *out, const char *name, const char *status, struct text *body);
void text_notes(struct text *out, const struct record *record, int test);

// "FAIL" if the test, or the set-up for NONE, has a failure; else "ok", or why there is neither.
const char *text_status(const struct record *record, int test);

// "FAIL" or "warn"; NULL if there is no such finding.
const char *text_status_of_findings(const struct record *record, enum finding_id id);

void text_header(struct text *out, const struct record *record);
// The findings so far, which the conclusion then only recalls, unless they fail the run.
void text_early_findings(struct text *out, const struct record *record, struct text_view *view);
// The findings, and the verdict.
void text_conclusion(struct text *out, const struct record *record, const struct text_view *view);

// A line every few seconds; and the tails, the drift and the course of the whole soak.
void text_soak_progress(struct text *out, const struct record *record, struct text_view *view);
void text_soak(struct text *out, const struct record *record);

void text_links(struct text *out, const struct record *record);
void text_correctness(struct text *out, const struct record *record, bool verbose);
void text_barrier(struct text *out, const struct record *record);

// Adds the rows that the view has not shown; and what follows the last of them.
void text_bandwidth_rows(struct text *out, const struct record *record, struct text_view *view);
void text_bandwidth_end(struct text *out, const struct record *record,
                        const struct text_view *view);

// For TEST_DDP or TEST_FSDP.
void text_workloads(struct text *out, const struct record *record, int test, bool verbose);

void text_marks(struct text *out, const struct record *record, bool verbose);
void text_inventory(struct text *out, const struct record *record);
void text_ranks(struct text *out, const struct record *record, bool verbose);

#endif
