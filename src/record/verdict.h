#ifndef RECORD_VERDICT_H
#define RECORD_VERDICT_H

#include "record/record.h"

// Whether any test got as far as a result.
bool judge_anything_ran(const struct record *record);

// Derives the verdict, the exit code and each rank's status from the findings. Nothing else sets
// them, so the reports and the exit code always agree.
void judge_verdict(struct record *record);

// For a record from a file, which anyone may have edited: adds a finding for each kind of fault
// that the data shows and no finding reports. False if it claims a failure that is still
// unexplained.
bool judge_stored_data(struct record *record);

#endif
