// Calls that run back to back, each on its own slot of the arena and with its own data. Filling,
// poisoning and checking happen outside the clock. Everything here is local to the rank, but for
// the calls themselves and a meeting after those that may connect.
#ifndef MEASURE_BATCH_H
#define MEASURE_BATCH_H

#include "measure/collective.h"
#include "measure/session.h"

enum { MOST_BATCH_CALLS = 1024, MOST_CALLS_TIMED_SINGLY = MEMORY_MARKS - 1 };

// Where one call's buffers lie, in bytes from the start of its slot: [guard, output, guard][input],
// or in place [guard, the larger of the two, guard].
struct slot {
    uint64_t send_at, send_bytes, receive_at, receive_bytes;
    uint64_t guarded_at, guarded_bytes;
    uint64_t stride;
    bool in_place; // also where the library has no other way
};

// For this rank of the trial's communicator.
struct slot slot_of(const struct trial *trial);

// No less than the stride on any communicator of up to this many ranks.
uint64_t slot_bytes(const struct trial *trial, int ranks);

struct batch {
    const struct trial *trial;
    uint64_t first_call;
    uint32_t calls;
    bool may_connect;
};

void batch_prepare(struct session *session, const struct batch *batch);
struct mismatch batch_check(struct session *session, const struct batch *batch);

// Why this rank's library cannot make the trial's call, or NULL if it can.
const char *calls_obstacle(const struct transport *transport, const struct trial *trial);

// Returns the seconds that all the calls took. With `each`, also times them one by one.
double calls_run(struct session *session, const struct batch *batch, struct histogram *each);

// Until the graph is dropped, calls_run() launches it in place of the batch's calls.
void calls_capture(struct session *session, const struct batch *batch);
void calls_drop_graph(struct session *session);

#endif
