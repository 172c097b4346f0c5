// What a rank's main thread is doing, published for its watchdog. Every change counts as progress.
#ifndef JOB_PULSE_H
#define JOB_PULSE_H

#include "record/testimony.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdnoreturn.h>

struct interval {
    double start, seconds;
};

struct pulse {
    double timeout;
    double meeting_since; // these two belong to the main thread
    struct interval longest_wait;
    atomic_uint_fast64_t beats, calls;
    atomic_bool is_frozen, has_failed;
    // Lets the library leave pulse_fail() by longjmp where no rank would be stranded. May be NULL.
    void (*escape)(void *context);
    void *escape_context;
    // Asks the hardware what it knows of an error, and may make it the device's. May be NULL.
    void (*explain)(void *context, struct error *error);
    void *explain_context;
    double usual_allowance; // of the subject
    pthread_mutex_t lock;
    struct testimony state; // under `lock`
};

void pulse_init(struct pulse *pulse, double timeout);

// Also resets the subject, the partner and the allowance, which is longer for start-up phases.
void pulse_phase(struct pulse *pulse, enum phase phase, int test);

// Allows the timeout, or ten times `predicted_seconds` if that is longer.
void pulse_subject(struct pulse *pulse, const char *subject, uint64_t first_call, int partner,
                   double predicted_seconds);

// While the library may be connecting, it gets as long as start-up does.
void pulse_connecting(struct pulse *pulse, bool may_be);

void pulse_activity(struct pulse *pulse, enum activity activity);

// Entering a meeting of all ranks.
void pulse_meeting(struct pulse *pulse);

// The longest meeting since this was last asked.
struct interval pulse_take_longest_wait(struct pulse *pulse);

// Entering call number `calls` since the last meeting. One plain store, so it can be timed.
static inline void pulse_call(struct pulse *pulse, uint64_t calls)
{
    atomic_store_explicit(&pulse->calls, calls, memory_order_relaxed);
}

// This rank has left a barrier that `rank` had not entered, from which others may never return.
void pulse_left_before(struct pulse *pulse, int rank);

// Hands the error to the watchdog, which ends the job: other ranks may be stuck inside a call.
noreturn void pulse_fail(struct pulse *pulse, const struct error *error);

// For the watchdog. A frozen main thread stops at its next change, so the evidence holds still.
uint64_t pulse_progress(struct pulse *pulse);
struct testimony pulse_read(struct pulse *pulse);
void pulse_freeze(struct pulse *pulse);

#endif
