#ifndef HANG_JUDGE_STOP_H
#define HANG_JUDGE_STOP_H

#include "job/rank_state.h"

// Adds the findings that explain why the job stopped: always at least one.
void diagnose_stop(struct record *record, const struct job_state *job_state);

#endif
