// The parts of the text report.
#pragma once

#include "report/grid.h"
#include "report/text/text.h"

enum { VERDICT_INDENT = 6, INVENTORY_INDENT = 25 };

extern const char *const text_outcomes[]; // "ok", by enum outcome

// "name  status  body", with each line of the body wrapped under the first. Empties `body`.
void text_section(struct text *out, const char *name, const char *status, struct text *body);
// The same with no status, and one line.
void text_item(struct text *out, const char *lead, struct text *body);
void text_notes(struct text *out, const struct record *record, int test);

// Adds the headings, or the rows. The second empties `grid`, and so does the third, which is both.
void text_headings(struct text *out, const struct grid *grid);
void text_rows(struct text *out, struct grid *grid);
void text_table(struct text *out, struct grid *grid);

// "FAIL" or "warn" if there is such a finding.
const char *text_status_by(const struct record *record, enum finding_id id, const char *otherwise);

void text_header(struct text *out, const struct record *record);
// The findings so far, which the conclusion then only recalls, unless they fail the run.
void text_early_findings(struct text *out, const struct record *record, struct text_view *view);
// A line every few seconds of a soak.
void text_soak_progress(struct text *out, const struct record *record, struct text_view *view);
void text_finding(struct text *out, const struct record *record, const struct finding *finding);
// The findings, and the verdict.
void text_conclusion(struct text *out, const struct record *record, const struct text_view *view);

// Adds what is new and final of the tests; if the run is over, also what is unfinished.
void text_tests(struct text *out, const struct record *record, struct text_view *view,
                bool is_over);

void text_workloads(struct text *out, const struct record *record, int test, bool verbose);
void text_marks(struct text *out, const struct record *record, bool verbose);
void text_nodes(struct text *out, const struct record *record);
void text_evidence(struct text *out, const struct record *record);
void text_runs(struct text *out, const struct record *record);
void text_ranks(struct text *out, const struct record *record, bool verbose);
