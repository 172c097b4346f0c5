// A mark's figures against its limits.
#pragma once

#include "record/record.h"

// Sets the status from the limits and the figures.
void mark_assess(struct mark *mark);

// The least share of a limit that was reached; NaN if no limit has its figure.
double mark_attainment(const struct mark *mark);

// Whether the run got to the end of the test that measures the mark, or never meant to run it.
// A mark without a figure then fails. A run that was cut short has failed for that reason.
bool mark_is_due(const struct record *record, const struct mark *mark);

// For a record from a file: no mark is left with a better status than its figures earn.
void marks_reassess(struct record *record);
