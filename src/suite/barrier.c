// The barrier's latency, and a proof that it holds. One rank stays away on purpose, and each of
// the others sends it a word on leaving. A word that arrives before the late rank has entered
// shows that the barrier let someone through, whatever the clocks say.
#include "base/alloc.h"
#include "base/clock.h"
#include "suite/rows.h"
#include "suite/tests.h"
#include "suite/trace.h"

#include <math.h>
#include <stdlib.h>

enum { EVERY_RANK_UP_TO = 32, SAMPLED_TURNS = 16 };
static const double SHORTEST_DELAY_SECONDS = 0.02, LONGEST_DELAY_SECONDS = 0.5;
enum { DELAY_IN_MEETINGS = 20 };

// What one rank learnt while it was the late one.
struct breach {
    int early_leavers;
    int first;
};

static struct trial barrier_trial(struct session *session)
{
    struct trial trial = {.collective = &barrier_collective,
                          .comm = session->world,
                          .dtype = DTYPE_INT32,
                          .op = OP_SUM,
                          .root = NONE,
                          .partner = NONE,
                          .seed = session_next_seed(session)};
    if (!session->backend->transport->ops->calls[CALL_BARRIER]) {
        trial.collective = &allreduce_collective;
        trial.count = 1;
        trial.waits_for_each = true;
    }
    return trial;
}

static struct breach stay_away(struct session *session, double seconds)
{
    struct breach breach = {0, NONE};
    struct backoff backoff = backoff_start();
    while (clock_now() - backoff.since < seconds) {
        int leaver = job_take_signal(session->job);
        if (leaver == NONE) {
            backoff_pause(&backoff);
            continue;
        }
        breach.first = breach.early_leavers++ ? breach.first : leaver;
    }
    return breach;
}

// The hooks around one barrier call.
struct turn {
    int late_rank;
    double delay;
    struct breach breach;
};

static void before_barrier(struct session *session, void *context)
{
    struct turn *turn = context;
    job_meet(session->job);
    if (session->job->rank != turn->late_rank)
        return;
    turn->breach = stay_away(session, turn->delay);
    pulse_early_leaver(session->job->pulse, turn->breach.first);
}

static void after_barrier(struct session *session, void *context)
{
    const struct turn *turn = context;
    struct job *job = session->job;
    if (job->rank != turn->late_rank) {
        job_signal(job, turn->late_rank);
        return;
    }
    pulse_activity(job->pulse, ACTIVITY_MEETING);
    struct backoff backoff = backoff_start();
    for (int heard = turn->breach.early_leavers; heard < job->size - 1;) {
        if (job_take_signal(job) != NONE)
            heard++;
        else
            backoff_pause(&backoff);
    }
}

static void report_breaches(struct record *record, const struct breach *breaches)
{
    struct draft draft = draft_finding(FINDING_BROKEN_BARRIER, TEST_BARRIER);
    int culprit = NONE;
    bool is_one_rank = true;
    for (int late = 0; late < record->rank_count; late++) {
        const struct breach *breach = &breaches[late];
        if (breach->early_leavers == 0)
            continue;
        if (culprit == NONE) {
            text_add(&draft.message, "The barrier let ");
            record_name_rank(record, &draft.message, breach->first);
            text_add(&draft.message, " leave before rank %d had entered.", late);
            culprit = breach->first;
        }
        is_one_rank &= breach->early_leavers == 1 && breach->first == culprit;
    }
    if (is_one_rank)
        draft_blame(&draft, culprit);
    text_add(&draft.message, is_one_rank ? " No other rank left early."
                                         : " Several ranks left early, so nobody is named.");
    text_add(&draft.remedy, "Check that every rank loads the same library, and try it without "
                            "offloaded or tuned collectives.");
    record_add_finding(record, &draft);
}

// Long enough for a barrier that is going to end early to end, and for the word to arrive.
static double choose_delay(struct session *session)
{
    job_meet(session->job);
    double start = clock_now();
    job_meet(session->job);
    double seconds = clock_now() - start;
    job_max(session->job, &seconds, 1);
    double longest = fmin(LONGEST_DELAY_SECONDS, session->options->timeout / 4);
    return fmin(fmax(DELAY_IN_MEETINGS * seconds, SHORTEST_DELAY_SECONDS), longest);
}

// Returns how many turns were taken.
static int prove(struct session *session, const struct trial *trial, struct outcome *outcome,
                 bool *is_broken)
{
    struct job *job = session->job;
    int turns = job->size <= EVERY_RANK_UP_TO ? job->size : SAMPLED_TURNS;
    int offset = (int)(trial->seed % (uint64_t)job->size);
    struct turn turn = {.delay = choose_delay(session)};
    struct breach mine = {0};
    struct hooks hooks = {before_barrier, after_barrier, &turn};
    int taken = 0;
    for (; taken < turns && !session->stop_signal; taken++) {
        turn.late_rank = (int)((offset + (int64_t)taken * job->size / turns) % job->size);
        measure_with_hooks(session, trial, &hooks, outcome);
        if (turn.late_rank == job->rank)
            mine = turn.breach;
    }
    *is_broken = job_any(job, mine.early_leavers > 0);
    if (!*is_broken)
        return taken;
    struct breach *breaches = job_gather(job, &mine, sizeof mine);
    struct record *record = session_edit(session);
    if (record) {
        report_breaches(record, breaches);
        session_commit(session, true);
    }
    free(breaches);
    job_meet(job);
    pulse_early_leaver(job->pulse, NONE);
    return taken;
}

void test_barrier(struct session *session)
{
    struct trial trial = barrier_trial(session);
    struct outcome outcome = {0};
    bool is_broken = false;
    if (trial.count > 0)
        measure_untimed(session, &trial, 1, &outcome); // connects
    int turns = prove(session, &trial, &outcome, &is_broken);
    // A barrier that does not hold is not worth timing, and might strand ranks if it were.
    if (!is_broken)
        measure(session, &trial, &outcome);

    struct result_key key = {TEST_BARRIER, "barrier", NONE, NONE, false, NONE, NONE, 0, 0};
    outcome.failure = is_broken ? "the barrier let a rank through" : NULL;
    // Without data, only the turns of the proof can be verified.
    if (outcome.iterations > 0 || is_broken || outcome.anyone_saw_wrong)
        rows_record(session, &trial, &outcome, key, trial.count > 0 ? NONE : turns);
    free(outcome.each);
    trace_if_wrong(session, &trial, &outcome);
}
