#include "job/pulse.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/sysfile.h"

#include <math.h>

enum { START_UP_TIMEOUTS = 5, PREDICTION_MARGIN = 10 };
static const double BROKEN_BARRIER_SECONDS = 5;

static noreturn void wait_for_the_end(void)
{
    for (;;)
        clock_sleep(60);
}

static struct testimony *begin_change(struct pulse *pulse)
{
    if (atomic_load(&pulse->is_frozen))
        wait_for_the_end();
    lock(&pulse->lock);
    return &pulse->state;
}

static void end_change(struct pulse *pulse)
{
    atomic_fetch_add(&pulse->beats, 1);
    unlock(&pulse->lock);
}

void pulse_init(struct pulse *pulse, double timeout)
{
    *pulse = (struct pulse){.timeout = timeout, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct testimony *state = &pulse->state;
    state->is_present = true;
    state->left_before = NONE;
    sysfile_host_name(state->host, sizeof state->host);
    text_make_printable(state->host);
    pulse_phase(pulse, PHASE_MPI_INIT, NONE);
}

void pulse_phase(struct pulse *pulse, enum phase phase, int test)
{
    struct testimony *state = begin_change(pulse);
    state->phase = phase;
    state->test = test;
    state->subject[0] = '\0';
    state->partner = NONE;
    state->activity = ACTIVITY_WORKING;
    state->allowance_s = pulse->timeout * (phase < PHASE_TEST ? START_UP_TIMEOUTS : 1);
    end_change(pulse);
}

void pulse_subject(struct pulse *pulse, const char *subject, uint64_t first_call, int partner,
                   double predicted_seconds)
{
    struct testimony *state = begin_change(pulse);
    PUT(state->subject, "%s", subject);
    state->first_call = first_call;
    state->partner = partner;
    state->allowance_s = pulse->usual_allowance =
        fmax(pulse->timeout, PREDICTION_MARGIN * predicted_seconds);
    end_change(pulse);
}

void pulse_connecting(struct pulse *pulse, bool may_be)
{
    begin_change(pulse)->allowance_s =
        fmax(pulse->usual_allowance, may_be ? START_UP_TIMEOUTS * pulse->timeout : 0);
    end_change(pulse);
}

void pulse_activity(struct pulse *pulse, enum activity activity)
{
    begin_change(pulse)->activity = activity;
    end_change(pulse);
    if (pulse->meeting_since == 0)
        return;
    struct interval wait = {pulse->meeting_since, clock_now() - pulse->meeting_since};
    if (wait.seconds > pulse->longest_wait.seconds)
        pulse->longest_wait = wait;
    pulse->meeting_since = 0;
}

struct interval pulse_take_longest_wait(struct pulse *pulse)
{
    struct interval wait = pulse->longest_wait;
    pulse->longest_wait = (struct interval){0};
    return wait;
}

void pulse_meeting(struct pulse *pulse)
{
    struct testimony *state = begin_change(pulse);
    state->activity = ACTIVITY_MEETING;
    state->meetings++;
    pulse->meeting_since = clock_now();
    // Folded into the beats, so that the sum of the two never goes back.
    atomic_fetch_add(&pulse->beats, atomic_exchange(&pulse->calls, 0));
    end_change(pulse);
}

void pulse_left_before(struct pulse *pulse, int rank)
{
    struct testimony *state = begin_change(pulse);
    state->left_before = rank;
    if (rank != NONE)
        state->allowance_s = fmin(state->allowance_s, BROKEN_BARRIER_SECONDS);
    end_change(pulse);
}

noreturn void pulse_fail(struct pulse *pulse, const struct error *error)
{
    begin_change(pulse)->error = *error;
    end_change(pulse);
    // Only now, since a driver may never answer, and the watchdog must then have the error.
    if (pulse->explain) {
        struct error explained = *error;
        pulse->explain(pulse->explain_context, &explained);
        lock(&pulse->lock);
        pulse->state.error = explained;
        unlock(&pulse->lock);
    }
    if (pulse->escape)
        pulse->escape(pulse->escape_context);
    atomic_store(&pulse->has_failed, true);
    wait_for_the_end();
}

uint64_t pulse_progress(struct pulse *pulse)
{
    return atomic_load(&pulse->beats) + atomic_load(&pulse->calls);
}

struct testimony pulse_read(struct pulse *pulse)
{
    lock(&pulse->lock);
    struct testimony state = pulse->state;
    state.calls = atomic_load(&pulse->calls);
    unlock(&pulse->lock);
    return state;
}

void pulse_freeze(struct pulse *pulse)
{
    atomic_store(&pulse->is_frozen, true);
}
