// Finds the first cause in the output of a failed job. docs/dev/explain.md gives the method.
#pragma once

#include "record/record.h"

// What the logs have shown so far. Its size does not depend on theirs.
struct evidence;
struct evidence *evidence_new(void);
void evidence_free(struct evidence *evidence);

// Reads one log to its end. `name` must outlive the evidence. False, with a complaint, on failure.
bool evidence_read(struct evidence *evidence, FILE *in, const char *name, struct text *complaint);

// Writes the answer for a terminal, and gives the record its exit code and, if there is a known
// cause, one finding.
void explain_answer(const struct evidence *evidence, struct record *record, struct text *page);

// The findings alone: a log earns no verdict on the cluster. False if the stream failed.
bool explain_write_json(const struct record *record, FILE *out);
