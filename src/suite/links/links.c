// Runs whatever rounds of pairs the procedure asks for. The recorders hold the procedure; other
// ranks learn only their own part in each round.
#include "suite/links/pairs.h"
#include "suite/test.h"

#include <limits.h>

struct step {
    bool is_over;
    struct link_round round;
    struct link_order order;
};

// Not if sends and receives are swept, which would then no longer run as they do in training.
static bool widens_pairs(const struct session *session)
{
    const struct options *options = session->options;
    for (int i = 0; i < collective_count && is_chosen(options->tests, TEST_BANDWIDTH); i++)
        if (is_chosen(options->collectives, i) && collectives[i]->compose)
            return false;
    return session->job->node_count > 1 || options->loopback;
}

static void free_procedure(void *procedure)
{
    procedure_free(procedure);
}

// NULL on a rank that keeps no record.
static struct procedure *start(struct session *session)
{
    struct record *record = session_edit(session);
    if (!record)
        return NULL;
    const struct options *options = session->options;
    // A node may be wired unevenly, so only the same pairs can be held to a baseline's.
    uint64_t inside = session->baseline ? (uint64_t)session->baseline->seed : session->seed;
    struct procedure *procedure = procedure_start(
        record, &(struct link_settings){options->partners == ALL ? INT_MAX : (int)options->partners,
                                        options->tolerance_percent / 100,
                                        session_is_timed_on_host(session),
                                        {inside, session->seed}});
    session_commit(session, false);
    return session_hold(session, procedure, free_procedure);
}

static struct step next_step(struct session *session, struct procedure *procedure)
{
    struct job *job = session->job;
    struct step *steps = NULL, mine;
    if (session_edit(session)) {
        struct link_order *orders = NEW_ARRAY(struct link_order, job->size);
        struct link_round round = {0};
        bool is_over = !procedure_next_round(procedure, &round, orders);
        session_commit(session, false);
        steps = session_hold(session, NEW_ARRAY(struct step, job->size), free);
        for (int rank = 0; rank < job->size; rank++)
            steps[rank] = (struct step){is_over, round, orders[rank]};
        free(orders);
    }
    job_scatter(job, steps, &mine, sizeof mine);
    session_release(session, steps);
    return mine;
}

static void run(struct session *session)
{
    struct procedure *procedure = start(session);
    struct pairs pairs = {session};
    while (!session->stop_signal) {
        struct step step = next_step(session, procedure);
        if (step.is_over)
            break;
        if (procedure)
            session_enter_part(session, WHOLE_TEST, procedure_share_done(procedure), 0, 1);
        if (pairs.bytes == 0 || pairs.scope != step.round.scope) {
            pairs_close(&pairs);
            pairs.scope = step.round.scope;
            const char *not_judged = pairs_open(&pairs, step.order);
            if (procedure)
                procedure_set_size(procedure, pairs.scope, (int64_t)pairs.bytes,
                                   session->device_sharers > 1 ? "ranks share devices"
                                                               : not_judged);
        }
        struct link_reading mine = pairs_run_round(&pairs, step.round, step.order);
        const struct link_reading *readings = session_gather(session, &mine, sizeof mine);
        if (!session->stop_signal && session_edit(session)) {
            procedure_take(procedure, readings);
            session_commit(session, false);
        }
    }
    pairs_close(&pairs);
    if (!session->stop_signal && session_edit(session)) {
        procedure_judge(procedure);
        session_commit(session, false);
    }
    session_release(session, procedure);
}

const struct test links_test = {
    .widens_pairs = widens_pairs, .arena_bytes = pairs_arena_bytes, .run = run};
