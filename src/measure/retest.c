// Repeats a call that gave wrong data, to find its source.
#include "measure/measure.h"

#include "base/clock.h"
#include "measure/judge/pairing.h"

// A fault that shows in every row needs one retest, and one that hides gets a few chances.
enum { MOST_RETESTS = 3, ROUNDS = 4, CALLS_AT_A_TIME = 8, MOST_CALLS = 64 };
static const double ROUND_SECONDS = 0.3;

enum persistence { TO_THE_END, TO_THE_FIRST_ERROR };

// Each repeat gets a short time, but never fewer calls than the error takes to show.
static struct outcome repeat_call(struct session *session, const struct trial *trial,
                                  uint64_t least_calls, enum persistence persistence)
{
    struct outcome outcome = {0};
    double start = clock_now();
    for (;;) {
        measure_untimed(session, trial, outcome.calls ? CALLS_AT_A_TIME : 1, &outcome);
        if (session->stop_signal || (persistence == TO_THE_FIRST_ERROR && outcome.anyone_saw_wrong))
            return outcome;
        if (outcome.calls >= least_calls &&
            (outcome.calls >= MOST_CALLS ||
             job_any(session->job, clock_now() - start > ROUND_SECONDS)))
            return outcome;
    }
}

static bool repeat_in_pair(struct session *session, const struct trial *failed, int partner,
                           uint64_t least_calls)
{
    int rank = session->job->rank;
    int lower = partner == NONE ? NONE : rank < partner ? rank : partner;
    struct trial trial = *failed;
    bool saw_wrong = false;
    if (trial.aim) {
        for (int direction = 0; direction < 2; direction++) {
            trial.aim(&trial, partner, direction);
            saw_wrong |= repeat_call(session, &trial, least_calls, TO_THE_END).wrong > 0;
        }
        return saw_wrong;
    }
    const struct method *variant = &failed->comm->variant;
    trial.partner = partner;
    trial.comm =
        session_connect(session, lower, PURPOSE_PAIR, variant->algorithm[0] ? variant : NULL);
    // Each is the root in turn, so that both send and both receive.
    for (int root = 0; root < (trial.collective->has_root ? 2 : 1); root++) {
        trial.root = trial.collective->has_root ? root : NONE;
        saw_wrong |= repeat_call(session, &trial, least_calls, TO_THE_END).wrong > 0;
    }
    session_disconnect(session, trial.comm);
    return saw_wrong;
}

static void run_round(struct session *session, const struct trial *failed, int partner,
                      uint64_t least_calls)
{
    struct pair_report mine = {partner, repeat_in_pair(session, failed, partner, least_calls)};
    const struct pair_report *all = session_gather(session, &mine, sizeof mine);
    // A round that was cut short has not cleared anyone.
    if (all && !session->stop_signal)
        wrong_data_add_round(&session->wrong_data, all);
}

void retest_if_wrong(struct session *session, const struct trial *trial,
                     const struct outcome *outcome)
{
    struct job *job = session->job;
    // After groups of one, the arena need not hold a pair's buffers.
    if (!outcome->anyone_saw_wrong || session->retests >= MOST_RETESTS || session->widest == 1)
        return;
    session->is_retesting = true;
    if (session->stop_signal == STOP_AT_DEADLINE)
        session->stop_signal = 0; // until the next agreement after this
    uint64_t calls_to_recur = 0;
    // The pairs that failed go first and last, in case the fault is the path's.
    if (trial->aim) {
        run_round(session, trial, trial->partner, 0);
    } else {
        struct outcome again = repeat_call(session, trial, 2 * outcome->calls, TO_THE_FIRST_ERROR);
        calls_to_recur = again.anyone_saw_wrong ? again.calls : 0;
    }
    int available = tournament_rounds(job->size);
    int rounds = available < ROUNDS ? available : ROUNDS;
    // Rounds far apart give partners far apart, and so on different nodes.
    for (int round = 0; round < rounds && !session->stop_signal; round++)
        run_round(
            session, trial,
            tournament_partner(job->size, (int)((int64_t)round * available / rounds), job->rank),
            calls_to_recur);
    if (trial->aim && !session->stop_signal)
        run_round(session, trial, trial->partner, 0);
    if (!trial->aim && !session->stop_signal && job_keeps_record(job))
        wrong_data_end_retest(&session->wrong_data, calls_to_recur > 0);
    session->is_retesting = false;

    bool is_solved = false;
    struct record *record = session_edit(session);
    if (record) {
        is_solved = wrong_data_judge(&session->wrong_data, record);
        session_commit(session, true);
    }
    session->retests = job_any(job, is_solved) ? MOST_RETESTS : session->retests + 1;
}
