// The one measuring loop.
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
    struct histogram *each; // NULL if the calls were too short to time singly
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

// Warm-up and timed calls, as many as the options or the time allow. Free `outcome->each`.
void measure(struct session *session, const struct trial *trial, struct outcome *outcome);

// Why not every rank can run this trial, or NULL if they can. Valid until it is asked again.
const char *measure_obstacle(struct session *session, const struct trial *trial);

#endif
