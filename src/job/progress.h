// What a rank's main thread is doing, published for its watchdog. Every change counts as progress.
#pragma once

#include "job/lifelines.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdnoreturn.h>

struct interval {
    double start, seconds;
};

struct progress {
    double timeout;
    double meeting_since; // these two belong to the main thread
    struct interval longest_wait;
    atomic_uint_fast64_t changes, calls;
    atomic_bool is_frozen, has_failed;
    // Lets the library leave progress_fail() by longjmp where no rank would be stranded. May be
    // NULL.
    void (*escape)(void *context);
    void *escape_context;
    // Asks the hardware what it knows of an error, and may make it the device's. May be NULL.
    void (*explain)(void *context, struct error *error);
    void *explain_context;
    struct lifelines lifelines; // tied when the job is joined, and closed with the watchdog
    double usual_allowance;     // of the subject
    pthread_mutex_t lock;
    struct rank_state state;  // under `lock`
    struct contact *contacts; // likewise; by rank, in a job across nodes. The watchdog frees them.
};

void progress_init(struct progress *progress, double timeout);

// Also resets the subject, the partner and the allowance, which is longer for start-up phases.
void progress_phase(struct progress *progress, enum phase phase, int test);

// Allows the timeout, or ten times `predicted_seconds` if that is longer.
void progress_subject(struct progress *progress, const char *subject, uint64_t first_call,
                      int partner, double predicted_seconds);

// While the library may be connecting, it gets as long as start-up does.
void progress_connecting(struct progress *progress, bool may_be);

void progress_activity(struct progress *progress, enum activity activity);

// Entering a meeting of all ranks.
void progress_meeting(struct progress *progress);

// The longest meeting since this was last asked.
struct interval progress_take_longest_wait(struct progress *progress);

// Entering call number `calls` since the last meeting. One plain store, so it can be timed.
static inline void progress_call(struct progress *progress, uint64_t calls)
{
    atomic_store_explicit(&progress->calls, calls, memory_order_relaxed);
}

// This rank has left a barrier that `rank` had not entered, from which others may never return.
void progress_left_before(struct progress *progress, int rank);

void progress_lacks_lifelines(struct progress *progress);

void progress_addresses(struct progress *progress, const struct addresses *addresses);

// Takes the array over.
void progress_contacts(struct progress *progress, struct contact *contacts);

// Zero if it is not known. For any thread.
struct contact progress_contact(struct progress *progress, int rank);

// Hands the error to the watchdog, which ends the job: other ranks may be stuck inside a call.
noreturn void progress_fail(struct progress *progress, const struct error *error);

// For the watchdog. A frozen main thread stops at its next change, so the evidence holds still.
uint64_t progress_count(struct progress *progress);
struct rank_state progress_read(struct progress *progress);
void progress_freeze(struct progress *progress);
