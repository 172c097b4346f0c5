// The sweep's sizes and groups, and what its pass marks and baseline say of them.
#pragma once

#include "limits/criteria.h"
#include "suite/test.h"

enum { SWEEP_DTYPES = 1 << DTYPE_FLOAT32, SWEEP_OPS = 1 << OP_SUM }; // unless -d and -o say more

// What a run sweeps, or has swept. Only the recorders have more of it than `wanted`.
struct sweep_plan {
    struct result_key *sweeps; // one for each collective, type and operation
    struct teams teams;
    // The sizes that must be measured besides the sweep's own, since pass marks name them.
    struct wanted_size {
        int collective, dtype, op; // the first is an index into `collectives`
        uint64_t bytes;
    } * wanted;
    int sweep_count, wanted_count;
};

// Only plan_share() and the last two functions are collective.

// Makes it the session's plan, which the caller still owns. `record` is NULL but on a recorder.
void plan_of_run(struct sweep_plan *plan, struct session *session, const struct record *record);
struct sweep_plan plan_of_stored(const struct record *record);
void plan_share(struct sweep_plan *plan, struct job *job);
void plan_free(struct sweep_plan *plan);

size_rounding plan_round_size;

// Adds the sizes that the applicable rows name, and notes the rows that were left out. False, with
// the reason in `why`, if none applies.
bool plan_apply_criteria(struct sweep_plan *plan, const struct criteria *criteria,
                         struct record *record, struct text *why);

// Whether the sweep is going to measure any row that the baseline has.
bool plan_meets_baseline(const struct session *session, const struct record *baseline);

// The sizes that are left, in bytes, before they are rounded to a count.
struct sizes {
    uint64_t first, last;
    bool is_open_ended;    // the user named no end, so it may stop early
    bool is_over;          // only the sizes that pass marks name are left
    uint64_t least_wanted; // of those
};
struct sizes sizes_start(const struct session *session);

// Takes the next size off the sweep, or one that a pass mark names for this trial (for any, if it
// is NULL) if that is smaller. False after the last.
bool sizes_take(const struct session *session, const struct trial *trial, struct sizes *sizes,
                uint64_t *bytes);

// Says in `why` if the job's ranks do not make whole blocks or strides.
void groups_check_fit(const struct options *options, int ranks, struct text *why);

void sweep_warn_of_no_traffic(struct session *session, const char *cause, const char *remedy);

// Numbers the ranks' groups from 0, in the order of their first ranks. The caller frees the array.
int *groups_number(const struct session *session);

// Sorts the ranks into the groups of the split, and gives this rank its group's communicator.
struct comm *groups_form(struct session *session);

// Repeats the largest call of a split sweep in every group, and has the groups judged on it.
void groups_compare(struct session *session, const struct trial *largest);
