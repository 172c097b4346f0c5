// What a run sweeps, or will sweep, and whether its pass marks and baseline say anything of that.
#ifndef RUN_INPUT_PLAN_H
#define RUN_INPUT_PLAN_H

#include "limits/criteria.h"
#include "measure/session.h"

struct plan {
    struct result_key *sweeps; // one for each collective, type and operation
    int sweep_count;
    struct teams teams;
    struct wanted_size *wanted; // by the rows that apply
    int wanted_count;
};

// Local, on a recorder.
struct plan plan_of_run(const struct session *session, const struct record *record);
struct plan plan_of_stored(const struct record *record);
void plan_free(struct plan *plan);

size_rounding plan_round_size;

// Adds the sizes that the applicable rows name, and notes the rows that were left out. False, with
// the reason in `why`, if none applies.
bool plan_apply_criteria(struct plan *plan, const struct criteria *criteria, struct record *record,
                         struct text *why);

// Whether the sweep is going to measure any row that the baseline has.
bool plan_meets_baseline(const struct plan *plan, const struct session *session,
                         const struct record *baseline);

#endif
