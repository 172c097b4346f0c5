// Each call of a step is a batch of its own, so that one slot of the arena serves them all.
#include "suite/replay/replay.h"

#include "base/alloc.h"
#include "base/numbers.h"
#include "measure/rows.h"
#include "measure/sizes.h"
#include "measure/slot.h"
#include "measure/trace.h"
#include "suite/replay/script.h"

#include <stdlib.h>

static struct workload *entry_for(const struct session *session, struct record *record,
                                  const struct act *act)
{
    return tally_entry(record, &act->key, session->options->model, session->model->parameters,
                       &act->plan);
}

static void record_skip(struct session *session, const struct act *act, const char *reason)
{
    struct record *record = session_edit(session);
    if (!record)
        return;
    PUT(entry_for(session, record, act)->reason, "%s", reason);
    session_commit(session, false);
}

static void report_shortage(struct session *session, const struct act *act,
                            const struct trial *trial)
{
    uint64_t need = sizes_need(session, trial);
    uint64_t *rooms = job_gather(session->job, &session->own_room, sizeof session->own_room);
    struct record *record = session_edit(session);
    if (!record)
        return;
    struct new_finding finding = finding_start(FINDING_OUT_OF_MEMORY, (int)session->test);

    char call[SENTENCE_BYTES];
    trial_describe(trial, session->job->size, call, sizeof call);
    text_add(&finding.message, "The largest call of %s (%s)",
             entry_for(session, record, act)->model, call);
    sizes_describe_shortage(session, record, rooms, need, &finding);
    text_add(&finding.message, ".");
    text_add(&finding.remedy,
             "Free the memory, or use a narrower type (-d)%s or a smaller --model.",
             session->options->bucket_mb.count > 0 && session->test == TEST_DDP
                 ? ", a smaller --bucket-mb"
                 : "");
    record_add_finding(record, &finding);
    session_commit(session, true);
    free(rooms);
}

// An act in progress, on this rank.
struct performance {
    const struct script *script;
    const struct act *act;
    struct step_share share; // since the last step that was recorded
    double *call_seconds;
    struct call_class *first_wrong; // in this step; the same on all ranks
};

static void make_call(struct session *session, struct performance *performance, int index,
                      enum timing timing)
{
    struct call_class *class =
        script_class(performance->script, &performance->act->plan.calls[index]);
    struct outcome outcome = {.calls = class->outcome.calls};
    // The same call predicts this one best, and spares it the trial calls that a jump in size gets.
    if (class->pace.bytes > 0)
        session->pace = class->pace;
    measure_batch(session, &class->trial, 1, timing, &outcome);
    class->pace = session->pace;

    class->outcome.calls = outcome.calls;
    if (outcome.method.algorithm[0])
        class->outcome.method = outcome.method;
    class->outcome.iterations += outcome.iterations;
    class->outcome.seconds += outcome.seconds;
    class->outcome.wrong += outcome.wrong;
    class->outcome.anyone_saw_wrong |= outcome.anyone_saw_wrong;
    performance->call_seconds[index] = session->pace.call_seconds;
    performance->share.seconds += outcome.seconds;
    performance->share.seconds_so_far += outcome.seconds;
    performance->share.wrong += outcome.wrong;
    if (outcome.anyone_saw_wrong && !performance->first_wrong)
        performance->first_wrong = class;
}

static void record_step(struct session *session, const struct performance *performance,
                        bool is_timed)
{
    const struct act *act = performance->act;
    struct step_share *shares =
        job_gather(session->job, &performance->share, sizeof performance->share);
    struct record *record = session_edit(session);
    if (!record)
        return;
    // Allgather and reducescatter have the same factor, so one holds for the whole step.
    const struct trial *any = &script_class(performance->script, &act->plan.calls[0])->trial;
    struct step step = {
        .shares = shares,
        .ranks = session->job->size,
        .is_checked = session->options->check > 0,
        .call_seconds = is_timed ? performance->call_seconds : NULL,
        .bus_factor = any->collective->bus_factor(session->job->size),
    };
    tally_step(entry_for(session, record, act), &step);
    session_commit(session, false);
    free(shares);
}

static void make_step(struct session *session, struct performance *performance, enum timing timing)
{
    int made = 0, count = performance->act->plan.call_count;
    performance->share = (struct step_share){.seconds_so_far = performance->share.seconds_so_far};
    performance->first_wrong = NULL;
    while (made < count && !session->stop_signal)
        make_call(session, performance, made++, timing);

    bool is_timed = timing == TIMED && made == count;
    const struct call_class *wrong = performance->first_wrong;
    if (is_timed || wrong)
        record_step(session, performance, is_timed);
    if (wrong)
        trace_if_wrong(session, &wrong->trial, &wrong->outcome);
}

static void perform(struct session *session, const struct script *script, const struct act *act)
{
    struct performance performance = {script, act,
                                      .call_seconds = NEW_ARRAY(double, act->plan.call_count)};
    if (session->options->warmup_iterations != 0)
        make_step(session, &performance, UNTIMED);
    for (int64_t step = 0; step < session->options->steps && !session->stop_signal; step++)
        make_step(session, &performance, TIMED);
    free(performance.call_seconds);
}

// The first class and the last have all of a script's collectives between them.
static const char *find_obstacle(struct session *session, const struct script *script)
{
    const struct trial *last = &script->classes[script->class_count - 1].trial;
    const char *obstacle = measure_obstacle(session, last);
    obstacle = obstacle ? obstacle : measure_obstacle(session, &script->classes[0].trial);
    if (obstacle)
        rows_record_skip(session, row_key(session, last), obstacle);
    return obstacle;
}

static void follow(struct session *session, const struct script *script)
{
    const char *obstacle = find_obstacle(session, script);
    for (int i = 0; i < script->class_count; i++)
        script->classes[i].trial.seed = session_next_seed(session);
    for (int i = 0; i < script->act_count && !session->stop_signal; i++) {
        const struct act *act = &script->acts[i];
        const struct trial *largest = &script_hungriest(script, session, act)->trial;
        if (obstacle) {
            record_skip(session, act, obstacle);
        } else if (!sizes_fit(session, largest)) {
            record_skip(session, act, "there is no memory for its largest call");
            report_shortage(session, act, largest);
        } else {
            perform(session, script, act);
        }
    }
    for (int i = 0; i < script->class_count; i++) {
        struct call_class *class = &script->classes[i];
        if (class->outcome.iterations > 0 || class->outcome.anyone_saw_wrong)
            rows_record(session, &class->trial, &class->outcome, row_key(session, &class->trial),
                        NONE);
    }
}

void test_replay(struct session *session)
{
    for (int dtype = 0; dtype < DTYPE_COUNT && !session->stop_signal; dtype++) {
        struct script script;
        if (script_write(&script, session, session->test, (enum dtype)dtype))
            follow(session, &script);
        script_free(&script);
    }
}

static uint64_t arena_for(const struct session *session, const struct script *script)
{
    uint64_t most = 0;
    for (int i = 0; i < script->act_count; i++) {
        const struct act *act = &script->acts[i];
        if (sizes_need(session, &script_hungriest(script, session, act)->trial) > session->room)
            continue;
        for (int k = 0; k < act->plan.call_count; k++) {
            uint64_t slot =
                slot_bytes(&script_class(script, &act->plan.calls[k])->trial, session->job->size);
            most = greater_of(most, slot);
        }
    }
    return most;
}

uint64_t replay_arena_bytes(const struct session *session)
{
    uint64_t most = 0;
    for (int test = TEST_DDP; test <= TEST_FSDP; test++) {
        for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
            struct script script;
            bool is_asked = script_write(&script, session, (enum test_id)test, (enum dtype)dtype);
            uint64_t bytes = is_asked ? arena_for(session, &script) : 0;
            most = greater_of(most, bytes);
            script_free(&script);
        }
    }
    return most;
}
