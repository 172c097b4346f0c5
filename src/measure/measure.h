// The one measuring loop, and the way from its outcomes to rows in the record.
#pragma once

#include "measure/collective.h"
#include "measure/session.h"

// Calls that run back to back, each on its own slot of the arena and with its own data. Filling,
// poisoning and checking happen outside the clock. Batches are local to the rank, but for
// the calls themselves and a meeting after those that may connect.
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
    uint32_t stale_calls; // each output holds the answer of this many calls ago; 0 if poisoned
};

void batch_prepare(struct session *session, struct batch *batch);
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
