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

// The memory that all calls are made in. All but the last three functions are local, and give the
// same on every rank.

// The arena that a call of this size takes, and the largest size for which there is room.
uint64_t arena_for(uint64_t bytes, bool in_place);
uint64_t arena_largest_size(const struct session *session, bool in_place);

// A test's usual size, or less if -e or the memory says so.
uint64_t arena_limit_size(const struct session *session, uint64_t usual);

// The room that one call takes, with the library's scratch.
uint64_t arena_need(const struct session *session, const struct trial *trial);
bool arena_fits(const struct session *session, const struct trial *trial);

// Makes one of at least `wanted` bytes, which may depend on session->room. False, with a finding,
// if there is no room for a call of `named_size`.
bool arena_allocate(struct session *session, uint64_t named_size,
                    uint64_t (*wanted)(const struct session *));
void arena_release(struct session *session);

// Reports that `what` needs more room than there is, and blames the ranks that lack it.
void arena_report_shortage(struct session *session, int test, const char *what, uint64_t need,
                           const char *remedy);

#endif
