// Whether the whole job was slower in one part of a soak than in another, which peers cannot show.
#ifndef MEASURE_JUDGE_SOAK_DRIFT_H
#define MEASURE_JUDGE_SOAK_DRIFT_H

#include "record/record.h"

// Adds a `flaky` warning if so. The history's bandwidths are those at `bytes`. `tolerance` is a
// share.
void judge_soak_slump(struct record *record, int64_t bytes, double tolerance);

#endif
