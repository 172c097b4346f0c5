#ifndef RUN_INPUT_GUARD_H
#define RUN_INPUT_GUARD_H

#include "run/run.h"

// Adds where a baseline that --json replaced has been kept, if there is such a copy.
void input_guard_mention_copy(const char *baseline, struct text *text);

// Removes that copy, if a run that passed has taken the baseline's place.
void input_guard_release(struct run *run);

#endif
