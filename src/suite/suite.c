#include "suite/test.h"

#include "base/clock.h"
#include "job/signals.h"

#include <math.h>

#define LIST_TEST(ID, name) &name##_test,
static const struct test *const TESTS[] = {EACH_TEST(LIST_TEST)};

// One that was not chosen has no steps.
static const struct test *chosen(const struct session *session, int test)
{
    static const struct test NOTHING;
    const struct memory *memory = session->backend->memory;
    bool is_left_out = memory && TESTS[test]->suits && !TESTS[test]->suits(memory->ops) &&
                       !options_has(session->options, "tests");
    return is_chosen(session->options->tests, test) && !is_left_out ? TESTS[test] : &NOTHING;
}

void suite_load(struct session *session, struct text *complaint)
{
    for (int test = 0; test < TEST_COUNT; test++)
        if (chosen(session, test)->load)
            TESTS[test]->load(session, complaint);
}

static void record_left_out(struct session *session)
{
    struct record *record = session_edit(session);
    if (!record)
        return;
    for (int test = 0; test < TEST_COUNT; test++)
        if (!chosen(session, test)->run)
            record->tests[test] = TEST_NOT_ASKED;
    session_commit(session, false);
}

void suite_prepare_library(struct session *session)
{
    record_left_out(session);
    struct transport *transport = session->backend->transport;
    int widener = NONE;
    for (int test = 0; test < TEST_COUNT; test++)
        if (chosen(session, test)->widens_pairs && TESTS[test]->widens_pairs(session))
            widener = test;
    struct text note = {0};
    transport->is_loopback = session->options->loopback;
    bool ok = !transport->ops->prepare ||
              transport->ops->prepare(transport, session->job, widener != NONE, &note);
    if (ok && note.length > 0)
        session_note(session, widener, "%s", note.chars);
    text_free(&note);
    session_require(session, ok);
}

static uint64_t arena_wanted(const struct session *session)
{
    uint64_t most = 0;
    for (int test = 0; test < TEST_COUNT; test++)
        if (chosen(session, test)->arena_bytes)
            most = greater_of(most, TESTS[test]->arena_bytes(session));
    return most;
}

bool suite_allocate(struct session *session)
{
    uint64_t most = 0;
    for (int test = 0; test < TEST_COUNT; test++)
        if (chosen(session, test)->named_size)
            most = greater_of(most, TESTS[test]->named_size(session));
    return arena_allocate(session, most, arena_wanted);
}

static void add_to_history(struct session *session, struct record *record, double began)
{
    struct followed_row *bandwidth = &session->bandwidth_row, *latency = &session->latency_row;
    struct epoch cycle = {
        .first_cycle = record->cycles + 1, .cycles = 1, .elapsed_s = clock_now() - began};
    clock_utc(cycle.ended, sizeof cycle.ended);
    cycle.busbw_gb_s = cycle.worst_busbw_gb_s =
        bandwidth->time_us > 0 ? bandwidth->busbw_gb_s : NAN;
    cycle.latency_us = cycle.worst_latency_us = latency->time_us > 0 ? latency->time_us : NAN;
    bandwidth->time_us = latency->time_us = 0;
    for (int i = 0; i < record->finding_count; i++)
        if (record->findings[i].severity == SEVERITY_FAIL &&
            record->findings[i].last_cycle == cycle.first_cycle)
            cycle.faulty_cycles = 1;
    history_add(record, &cycle);
}

static void set_state(struct session *session, enum test_state state)
{
    struct record *record = session_edit(session);
    if (!record)
        return;
    if (session->cycle == 0)
        record->tests[session->test] = (int)state;
    session->shared->test = (int)session->test;
    session->shared->share_done = state == TEST_FINISHED;
    session_commit(session, session->cycle == 0 && state == TEST_FINISHED);
}

static bool run_cycle(struct session *session, double began)
{
    for (int test = 0; test < TEST_COUNT; test++) {
        if (!chosen(session, test)->run)
            continue;
        session->test = (enum test_id)test;
        session->trial_number = 0;
        session->part = WHOLE_TEST;
        session->widest = session->narrowest = session->job->size;
        session->pace = (struct pace){0};
        progress_phase(session->job->progress, PHASE_TEST, test);
        set_state(session, TEST_STARTED);
        session_agree(session, NULL, 0);
        if (!session->stop_signal)
            TESTS[test]->run(session);
        if (session->stop_signal)
            return false;
        if (session->cycle == 0)
            timeline_end_span(session, test_names[test]);
        set_state(session, TEST_FINISHED);
    }
    struct record *record = session_edit(session);
    if (record) {
        if (session->options->cycles != 1)
            add_to_history(session, record, began);
        record->cycles++;
        session_commit(session, false);
    }
    return true;
}

bool suite_run(struct session *session)
{
    int64_t cycles = session->options->cycles;
    double began = clock_now();
    if (session->options->duration > 0)
        session->deadline = began + session->options->duration;
    while ((cycles == 0 || session->cycle < cycles) && run_cycle(session, began))
        session->cycle++;
    struct record *record = session->cycle > 1 ? session_edit(session) : NULL;
    for (int test = 0; record && test < TEST_COUNT; test++)
        if (chosen(session, test)->judge_soak)
            TESTS[test]->judge_soak(session, record);
    if (record)
        session_commit(session, false);
    // SIGUSR1 is the way to end a soak, once it has been through every test.
    return session->cycle > 0 &&
           (session->cycle == cycles || !signal_is_urgent(session->stop_signal));
}
