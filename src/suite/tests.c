#include "suite/tests.h"

#include "base/clock.h"
#include "job/signals.h"
#include "measure/judge/soak_drift.h"
#include "measure/timeline.h"
#include "suite/replay/replay.h"

static void (*const TESTS[TEST_COUNT])(struct session *) = {
    [TEST_LINKS] = test_links,     [TEST_CORRECTNESS] = test_correctness,
    [TEST_BARRIER] = test_barrier, [TEST_BANDWIDTH] = test_bandwidth,
    [TEST_DDP] = test_replay,      [TEST_FSDP] = test_replay,
};

static void set_state(struct session *session, enum test_state state)
{
    struct record *record = session_edit(session);
    if (!record)
        return;
    if (session->cycle == 0)
        record->tests[session->test] = (int)state;
    session_commit(session, session->cycle == 0 && state == TEST_FINISHED);
}

static bool run_cycle(struct session *session)
{
    for (int test = 0; test < TEST_COUNT; test++) {
        if (!is_chosen(session->options->tests, test))
            continue;
        session->test = (enum test_id)test;
        session->trial_number = 0;
        session->widest = session->narrowest = session->job->size;
        session->pace = (struct pace){0};
        progress_phase(session->job->progress, PHASE_TEST, test);
        set_state(session, TEST_STARTED);
        session_agree(session, NULL, 0);
        if (!session->stop_signal)
            TESTS[test](session);
        if (session->stop_signal)
            return false;
        if (session->cycle == 0)
            timeline_end_span(session, test_names[test]);
        set_state(session, TEST_FINISHED);
    }
    struct record *record = session_edit(session);
    if (record) {
        if (session->options->cycles != 1)
            soak_end_cycle(&session->soak, record);
        record->cycles++;
        session_commit(session, false);
    }
    return true;
}

static bool run_cycles(struct session *session)
{
    int64_t cycles = session->options->cycles;
    session->soak.began = clock_now();
    if (session->options->duration > 0)
        session->soak.deadline = session->soak.began + session->options->duration;
    for (session->cycle = 0; cycles == 0 || session->cycle < cycles; session->cycle++)
        if (!run_cycle(session))
            // SIGUSR1 is the way to end a soak, once it has been through every test.
            return session->cycle > 0 && !signal_is_urgent(session->stop_signal);
    return true;
}

bool tests_run(struct session *session)
{
    bool is_complete = run_cycles(session);
    struct record *record = session->cycle > 1 ? session_edit(session) : NULL;
    if (record) {
        judge_soak_slump(record, session->soak.largest.key.bytes,
                         session->options->tolerance_percent / 100);
        session_commit(session, false);
    }
    return is_complete;
}

static void each_root(struct session *session, struct trial trial,
                      void (*visit)(struct session *, struct trial))
{
    int64_t root = session->options->root;
    bool takes_all = trial.collective->has_root && root == ALL;
    for (int turn = 0; turn < (takes_all ? session->narrowest : 1) && !session->stop_signal;
         turn++) {
        trial.root = !trial.collective->has_root ? NONE : takes_all ? turn : (int)root;
        visit(session, trial);
    }
}

void tests_each_choice(struct session *session, struct comm *comm, choice_set default_dtypes,
                       choice_set default_ops, void (*visit)(struct session *, struct trial))
{
    const struct options *options = session->options;
    choice_set dtypes = options->dtypes ? options->dtypes : default_dtypes;
    for (int index = 0; index < collective_count; index++) {
        struct trial trial = {.collective = collectives[index], .comm = comm, .partner = NONE};
        choice_set ops = !trial.collective->reduces ? 1 << OP_SUM
                         : options->ops             ? options->ops
                                                    : default_ops;
        for (int choice = 0; choice < DTYPE_COUNT * OP_COUNT; choice++) {
            trial.dtype = (enum dtype)(choice / OP_COUNT);
            trial.op = (enum op)(choice % OP_COUNT);
            if (is_chosen(options->collectives, index) && is_chosen(dtypes, (int)trial.dtype) &&
                is_chosen(ops, (int)trial.op))
                each_root(session, trial, visit);
        }
    }
}
