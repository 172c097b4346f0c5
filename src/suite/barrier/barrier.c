// The barrier's latency, and a proof that it holds. All ranks meet, and one then stays away for an
// agreed time. It cannot have begun that wait before the others came to the meeting, so a rank that
// is through the barrier in less time than that, by its own clock, was let through.
#include "base/clock.h"
#include "suite/test.h"

#include <math.h>

enum { EVERY_RANK_UP_TO = 32, SAMPLED_TURNS = 16 };
static const double SHORTEST_DELAY_SECONDS = 0.02, LONGEST_DELAY_SECONDS = 0.5;
enum { DELAY_IN_MEETINGS = 20 };

static const double CLOCK_RATES_AGREE = 0.99; // NTP slews by far less

static const struct collective BARRIER = {"barrier", .kind = CALL_BARRIER};

static struct trial barrier_trial(struct session *session)
{
    struct trial trial = {.collective = &BARRIER,
                          .comm = session->world,
                          .dtype = DTYPE_INT32,
                          .op = OP_SUM,
                          .root = NONE,
                          .partner = NONE,
                          .seed = session_next_seed(session)};
    if (!transport_has(session->backend->transport, CALL_BARRIER)) {
        trial.collective = &allreduce_collective;
        trial.count = 1;
        trial.waits_for_each = true;
    }
    return trial;
}

// The hooks around one barrier call.
struct turn {
    int late_rank;
    double delay;
    double came_at, meeting_seconds;
    bool left_early;
};

static void before_barrier(struct session *session, void *context)
{
    struct turn *turn = context;
    job_meet(session->job); // so that the next meeting is short
    turn->came_at = clock_now();
    // It carries data, and so holds even where MPI's barriers do not.
    (void)job_any(session->job, false);
    double met_at = clock_now();
    turn->meeting_seconds = met_at - turn->came_at;
    while (session->job->rank == turn->late_rank && clock_now() - met_at < turn->delay)
        clock_sleep(turn->delay - (clock_now() - met_at));
}

static void after_barrier(struct session *session, void *context)
{
    struct turn *turn = context;
    turn->left_early = clock_now() - turn->came_at < CLOCK_RATES_AGREE * turn->delay;
    progress_left_before(session->job->progress, turn->left_early ? turn->late_rank : NONE);
}

// `left_before` has, for each rank, a late rank that it did not wait for, or NONE.
static void report_early_leavers(struct record *record, const int *left_before)
{
    struct new_finding finding = finding_start(FINDING_BROKEN_BARRIER, TEST_BARRIER);
    int first = NONE, count = 0;
    for (int rank = 0; rank < record->rank_count; rank++)
        if (left_before[rank] != NONE && count++ == 0)
            first = rank;
    text_add(&finding.message, "The barrier let ");
    record_name_rank(record, &finding.message, first);
    text_add(&finding.message, " leave before rank %d had entered.", left_before[first]);
    if (count == 1)
        finding_blame(&finding, first);
    text_add(&finding.message, count == 1 ? " No other rank left early."
                                          : " Several ranks left early, so nobody is named.");
    text_add(&finding.remedy, "Check that every rank loads the same library, and try it without "
                              "offloaded or tuned collectives.");
    record_add_finding(record, &finding);
}

// Repeats the turn with a longer wait if the meeting took so long that an early leaver could have
// gone unseen. True if this rank left early.
static bool take_turn(struct session *session, const struct trial *trial, struct turn *turn,
                      struct outcome *outcome)
{
    double longest = fmin(LONGEST_DELAY_SECONDS, session->options->timeout / 4);
    struct hooks hooks = {before_barrier, after_barrier, turn};
    bool left_early = false;
    for (double delay = 0; delay < longest && !session->stop_signal;) {
        delay = turn->delay = fmin(turn->delay, longest);
        measure_with_hooks(session, trial, &hooks, outcome);
        left_early |= turn->left_early;
        job_max(session->job, &turn->meeting_seconds, 1);
        turn->delay = fmax(DELAY_IN_MEETINGS * turn->meeting_seconds, SHORTEST_DELAY_SECONDS);
        if (2 * turn->meeting_seconds < delay)
            break;
    }
    return left_early;
}

// Returns how many turns were taken.
static int prove(struct session *session, const struct trial *trial, struct outcome *outcome,
                 bool *is_broken)
{
    struct job *job = session->job;
    int turns = job->size <= EVERY_RANK_UP_TO ? job->size : SAMPLED_TURNS;
    int offset = (int)(trial->seed % (uint64_t)job->size);
    struct turn turn = {.delay = SHORTEST_DELAY_SECONDS};
    int taken = 0, left_before = NONE;
    for (; taken < turns && !session->stop_signal; taken++) {
        turn.late_rank = (int)((offset + (int64_t)taken * job->size / turns) % job->size);
        if (take_turn(session, trial, &turn, outcome))
            left_before = turn.late_rank;
    }
    *is_broken = job_any(job, left_before != NONE);
    if (!*is_broken)
        return taken;
    const int *all = session_gather(session, &left_before, sizeof left_before);
    struct record *record = session_edit(session);
    if (record) {
        report_early_leavers(record, all);
        session_commit(session, true);
    }
    job_meet(job);
    progress_left_before(job->progress, NONE);
    return taken;
}

static void run(struct session *session)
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
    if (session->cycle == 0)
        session->latency_row.key = key;
    outcome.failure = is_broken ? "the barrier let a rank through" : NULL;
    // Without data, only the turns of the proof can be verified.
    if (outcome.iterations > 0 || is_broken || outcome.anyone_saw_wrong)
        rows_record(session, &trial, &outcome, key, trial.count > 0 ? NONE : turns);
    retest_if_wrong(session, &trial, &outcome);
}

const struct test barrier_test = {.run = run};
