// Calls that run back to back, each on its own slot of the arena and with its own data. Filling,
// poisoning and checking happen outside the clock. Everything here is local to the rank.
#ifndef MEASURE_BATCH_H
#define MEASURE_BATCH_H

#include "measure/collective.h"
#include "measure/session.h"

enum { MOST_BATCH_CALLS = 1024, MOST_CALLS_TIMED_SINGLY = MEMORY_MARKS - 1 };

struct batch {
    const struct trial *trial;
    uint64_t first_call;
    uint32_t calls;
    bool may_connect;
};

void batch_prepare(struct session *session, const struct batch *batch);

struct mismatch batch_check(struct session *session, const struct batch *batch);

#endif
