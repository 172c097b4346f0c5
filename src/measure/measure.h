// The one measuring loop, and the way from its outcomes to rows in the record.
#ifndef MEASURE_MEASURE_H
#define MEASURE_MEASURE_H

#include "measure/batch.h"

// What a trial has come to, on this rank.
struct outcome {
    uint64_t calls;      // all of them, so also the number of the next
    uint64_t iterations; // the timed ones
    double seconds;      // of those
    bool minds_cpu;      // asks for `cpu_wait`, which costs a system call on either side
    double cpu_wait;     // during those, on a host: time lost to other work on this CPU
    int64_t wrong;
    bool anyone_saw_wrong;  // the same on all ranks
    const char *failure;    // why it failed, if not by wrong data
    struct method method;   // of the latest call for which the library told
    struct histogram *each; // the session's; NULL if the calls were too short to time singly
};

enum timing {
    UNTIMED,
    TIMED,          // from a common start of all ranks
    TIMED_IN_PAIRS, // from a common start of the two; the others sleep
};

// "allreduce float32 sum, 8 MiB, in place". Local.
void trial_describe(const struct trial *trial, int ranks, char *text, size_t size);

// One batch on every rank: prepared, run, checked, and agreed on.
void measure_batch(struct session *session, const struct trial *trial, uint32_t calls,
                   enum timing timing, struct outcome *outcome);

// One untimed call, with something done just before and just after it.
struct hooks {
    void (*before)(struct session *session, void *context);
    void (*after)(struct session *session, void *context);
    void *context;
};
void measure_with_hooks(struct session *session, const struct trial *trial,
                        const struct hooks *hooks, struct outcome *outcome);

// Untimed calls, in as many batches as they need.
void measure_untimed(struct session *session, const struct trial *trial, uint64_t calls,
                     struct outcome *outcome);

// Warm-up and timed calls, as many as the options or the time allow.
void measure(struct session *session, const struct trial *trial, struct outcome *outcome);

// If the trial went wrong, repeats its call in pairs, to find who is common to the failures.
void retest_if_wrong(struct session *session, const struct trial *trial,
                     const struct outcome *outcome);

// Local.
struct result_key row_key(const struct session *session, const struct trial *trial);

// One row, or one for each group of a split run. `verified` is how many calls were checked, if that
// is not all of them; else NONE.
void rows_record(struct session *session, const struct trial *trial, const struct outcome *outcome,
                 struct result_key key, int64_t verified);
void rows_skip(struct session *session, const struct trial *trial, const char *reason); // local

// If not every rank can run this trial, skips its row and gives the reason, which is valid until
// the next call. Else NULL.
const char *rows_skip_unsupported(struct session *session, const struct trial *trial);

// Measures, records and retests the trial on fresh data. Returns the seconds that a call took.
double rows_measure(struct session *session, struct trial trial);

// Calls `visit` for each collective, type, operation and root that the options choose, where an
// option that was not given chooses from the defaults here. Local, unless `visit` is not.
void rows_each_choice(struct session *session, struct comm *comm, choice_set default_dtypes,
                      choice_set default_ops, void (*visit)(struct session *, struct trial));

#endif
