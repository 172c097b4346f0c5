// A workload's entry in the record. Steps merge into it, so a soak stays in constant memory.
#ifndef SUITE_REPLAY_MODEL_TALLY_H
#define SUITE_REPLAY_MODEL_TALLY_H

#include "record/record.h"
#include "suite/replay/model/plan.h"

// What tells one workload from another.
struct workload_key {
    enum test_id test;
    enum dtype dtype;
    double bucket_mb; // NaN if none was given
};

// The entry for `key`. A new one has the plan's calls and no figures, and counts as skipped.
struct workload *tally_entry(struct record *record, const struct workload_key *key,
                             const char *model, uint64_t parameters, const struct plan *plan);

// What one rank measured in one step.
struct step_share {
    double seconds;
    double seconds_so_far; // in all the steps of this cycle
    int64_t wrong;
};

struct step {
    const struct step_share *shares; // by rank
    int ranks;
    bool is_checked;
    // Each call's, on its slowest rank. NULL if the step was not timed to its end.
    const double *call_seconds;
    double bus_factor;
};

void tally_step(struct workload *workload, const struct step *step);

#endif
