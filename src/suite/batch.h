// Calls that run back to back, each on its own slot of the arena and with its own data. Filling,
// poisoning and checking happen outside the clock. Everything here is local to the rank.
#ifndef SUITE_BATCH_H
#define SUITE_BATCH_H

#include "suite/collective.h"
#include "suite/session.h"

enum { MOST_BATCH_CALLS = 1024, MOST_CALLS_TIMED_SINGLY = MEMORY_MARKS - 1 };

struct batch {
    const struct trial *trial;
    uint64_t first_call;
    uint32_t calls;
};

// The arena that one call takes, on a communicator of this many ranks.
uint64_t batch_slot_bytes(const struct trial *trial, int ranks);

void batch_prepare(struct session *session, const struct batch *batch);

// Returns the seconds that all the calls took. With `each`, also times them one by one.
double batch_run(struct session *session, const struct batch *batch, struct histogram *each);

struct mismatch batch_check(struct session *session, const struct batch *batch);

#endif
