#include "job/progress.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/sysfile.h"

enum { START_UP_TIMEOUTS = 5, PREDICTION_MARGIN = 10 };
static const double BROKEN_BARRIER_SECONDS = 5;

static noreturn void wait_for_the_end(void)
{
    for (;;)
        clock_sleep(60);
}

static struct rank_state *begin_change(struct progress *progress)
{
    if (atomic_load(&progress->is_frozen))
        wait_for_the_end();
    lock(&progress->lock);
    return &progress->state;
}

static void end_change(struct progress *progress)
{
    atomic_fetch_add(&progress->changes, 1);
    unlock(&progress->lock);
}

void progress_init(struct progress *progress, double timeout)
{
    *progress = (struct progress){.timeout = timeout, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct rank_state *state = &progress->state;
    state->is_present = true;
    state->left_before = NONE;
    sysfile_host_name(state->host, sizeof state->host);
    text_make_printable(state->host);
    const char *slurm_node = getenv("SLURMD_NODENAME");
    PUT(state->slurm_node, "%s", slurm_node ? slurm_node : "");
    text_make_printable(state->slurm_node);
    PUT(progress->lifelines.own.host, "%s", state->host);
    progress_phase(progress, PHASE_MPI_INIT, NONE);
}

void progress_phase(struct progress *progress, enum phase phase, int test)
{
    struct rank_state *state = begin_change(progress);
    state->phase = phase;
    state->test = test;
    state->subject[0] = '\0';
    state->partner = NONE;
    state->activity = ACTIVITY_WORKING;
    state->allowance_s = progress->timeout * (phase < PHASE_TEST ? START_UP_TIMEOUTS : 1);
    end_change(progress);
}

void progress_subject(struct progress *progress, const char *subject, uint64_t first_call,
                      int partner, double predicted_seconds)
{
    struct rank_state *state = begin_change(progress);
    PUT(state->subject, "%s", subject);
    state->first_call = first_call;
    state->partner = partner;
    state->allowance_s = progress->usual_allowance =
        fmax(progress->timeout, PREDICTION_MARGIN * predicted_seconds);
    end_change(progress);
}

void progress_connecting(struct progress *progress, bool may_be)
{
    begin_change(progress)->allowance_s =
        fmax(progress->usual_allowance, may_be ? START_UP_TIMEOUTS * progress->timeout : 0);
    end_change(progress);
}

void progress_activity(struct progress *progress, enum activity activity)
{
    begin_change(progress)->activity = activity;
    end_change(progress);
    if (progress->meeting_since == 0)
        return;
    struct interval wait = {progress->meeting_since, clock_now() - progress->meeting_since};
    if (wait.seconds > progress->longest_wait.seconds)
        progress->longest_wait = wait;
    progress->meeting_since = 0;
}

struct interval progress_take_longest_wait(struct progress *progress)
{
    struct interval wait = progress->longest_wait;
    progress->longest_wait = (struct interval){0};
    return wait;
}

void progress_meeting(struct progress *progress)
{
    struct rank_state *state = begin_change(progress);
    state->activity = ACTIVITY_MEETING;
    state->meetings++;
    progress->meeting_since = clock_now();
    // Folded into the changes, so that the sum of the two never goes back.
    atomic_fetch_add(&progress->changes, atomic_exchange(&progress->calls, 0));
    end_change(progress);
}

void progress_left_before(struct progress *progress, int rank)
{
    struct rank_state *state = begin_change(progress);
    state->left_before = rank;
    if (rank != NONE)
        state->allowance_s = fmin(state->allowance_s, BROKEN_BARRIER_SECONDS);
    end_change(progress);
}

void progress_lacks_lifelines(struct progress *progress)
{
    begin_change(progress)->lacks_lifelines = true;
    end_change(progress);
}

void progress_addresses(struct progress *progress, const struct addresses *addresses)
{
    begin_change(progress)->addresses = *addresses;
    end_change(progress);
}

void progress_contacts(struct progress *progress, struct contact *contacts)
{
    (void)begin_change(progress);
    free(progress->contacts);
    progress->contacts = contacts;
    end_change(progress);
}

struct contact progress_contact(struct progress *progress, int rank)
{
    lock(&progress->lock);
    struct contact contact = progress->contacts ? progress->contacts[rank] : (struct contact){0};
    unlock(&progress->lock);
    return contact;
}

noreturn void progress_fail(struct progress *progress, const struct error *error)
{
    begin_change(progress)->error = *error;
    end_change(progress);
    // Only now, since a driver may never answer, and the watchdog must then have the error.
    if (progress->explain) {
        struct error explained = *error;
        progress->explain(progress->explain_context, &explained);
        lock(&progress->lock);
        progress->state.error = explained;
        unlock(&progress->lock);
    }
    if (progress->escape)
        progress->escape(progress->escape_context);
    atomic_store(&progress->has_failed, true);
    wait_for_the_end();
}

uint64_t progress_count(struct progress *progress)
{
    return atomic_load(&progress->changes) + atomic_load(&progress->calls);
}

struct rank_state progress_read(struct progress *progress)
{
    lock(&progress->lock);
    struct rank_state state = progress->state;
    state.calls = atomic_load(&progress->calls);
    unlock(&progress->lock);
    return state;
}

void progress_freeze(struct progress *progress)
{
    atomic_store(&progress->is_frozen, true);
}
