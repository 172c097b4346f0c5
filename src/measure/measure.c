// Every decision here rests on agreed figures, so that all ranks make the same calls. Calls that
// are aggregated count as one in the pace and in a batch's length, and singly in an outcome.
#include "measure/measure.h"

#include "base/clock.h"
#include "record/curves.h"

#include <math.h>

static const double WARM_UP_SECONDS = 0.004, TIMED_SECONDS = 0.03;
static const double SMALL_TIMED_SECONDS = 0.01;   // which holds many calls all the same
static const double LONGEST_BATCH_SECONDS = 0.25; // signals are heeded between batches
// Reading the clock then costs under 0.5% of a call. An event costs far more than a clock.
static const double HOST_SINGLY_SECONDS = 10e-6, DEVICE_SINGLY_SECONDS = 500e-6;
static const double SLOW_CALL_SECONDS = 0.02;
static const double SLOWEST_LINK_BYTES_PER_SECOND = 1e6;
enum { FEWEST_ITERATIONS = 5, FEWEST_SLOW_ITERATIONS = 3, MOST_ITERATIONS = 20000 };
// The slots of more small calls would not stay in cache, as a program's buffers do.
enum { MOST_HOST_CALLS = 256 };
// Further than this, a size that was bound by latency would predict absurdly long calls.
enum { PREDICTION_REACH = 16 };

void trial_describe(const struct trial *trial, int ranks, char *text, size_t size)
{
    const struct collective *collective = trial->collective;
    bool is_barrier = trial->waits_for_each && !trial->is_swept;
    struct text words = {0};
    text_add(&words, "%s", is_barrier ? "barrier" : collective->name);
    if (collective->bus_factor && !is_barrier)
        text_add(&words, " %s", dtype_names[trial->dtype]);
    if (collective->reduces && !is_barrier)
        text_add(&words, " %s", op_names[trial->op]);
    if (collective->has_root)
        text_add(&words, ", root %d", trial->root);
    if (trial->count > 0 && !is_barrier)
        text_add(&words, ", %s", label_bytes(collective_bytes(trial, ranks)).chars);
    if (trial->in_place)
        text_add(&words, ", in place");
    if (trial->comm && trial->comm->variant.algorithm[0])
        text_add(&words, ", under %s", label_method(&trial->comm->variant).chars);
    text_put(text, size, "%s", words.chars);
    text_free(&words);
}

// Sizes are reckoned for the widest group, since groups may differ in size and must stay in step.
static uint64_t agreed_bytes(const struct session *session, const struct trial *trial)
{
    uint64_t bytes = collective_bytes(trial, session->widest) * trial_launch_calls(trial);
    return bytes > 0 ? bytes : 1;
}

// How much longer than the last batch's a call of this trial may take; 0 if there is no telling.
static double growth(const struct session *session, const struct trial *trial)
{
    double ratio = (double)agreed_bytes(session, trial) / (double)session->pace.bytes;
    return ratio > PREDICTION_REACH + 1 ? 0 : ratio < 1.0 / PREDICTION_REACH ? 0 : fmax(ratio, 1);
}

static uint32_t batch_length(const struct session *session, const struct trial *trial,
                             uint64_t wanted, bool singly)
{
    double wall = session->pace.wall_seconds * growth(session, trial);
    uint64_t by_room = session->arena_bytes / slot_bytes(trial, session->widest);
    double most = wall > 0 ? LONGEST_BATCH_SECONDS / wall : 1;
    if (singly)
        most = fmin(most, MOST_CALLS_TIMED_SINGLY);
    if (!session_is_on_device(session))
        most = fmin(most, MOST_HOST_CALLS);
    most = fmax(
        1, floor(fmin(most, fmin((double)by_room, MOST_BATCH_CALLS) / trial_launch_calls(trial))));
    // Of even length, since a short last batch would be timed less well.
    return (uint32_t)ceil((double)wanted / ceil((double)wanted / most));
}

// At once, in case the job does not get much further.
static void record_mismatches(struct session *session, const char *subject,
                              const struct mismatch *mine)
{
    const struct mismatch *all = session_gather(session, mine, sizeof *mine);
    struct record *record = session_edit(session);
    if (!record)
        return;
    wrong_data_observe(&session->wrong_data, record, session->test, subject, all);
    wrong_data_judge(&session->wrong_data, record);
    session_commit(session, session->wrong_data.batches == 1);
}

static void run_batch(struct session *session, const struct trial *trial, uint32_t calls,
                      enum timing timing, const struct hooks *hooks, struct outcome *outcome)
{
    struct job *job = session->job;
    bool is_first = outcome->calls == 0 || session->pace.bytes != agreed_bytes(session, trial);
    struct batch batch = {trial, outcome->calls, calls * trial_launch_calls(trial),
                          .may_connect = is_first && !hooks &&
                                         session->backend->transport->ops->connects_lazily};
    const struct transport_ops *ops = session->backend->transport->ops;
    bool tells_method =
        ops->read_log && trial->comm && trial->comm->rank == 0 && timing != TIMED_IN_PAIRS;
    if (tells_method)
        session_require(session,
                        ops->log_calls(trial->comm, timing == UNTIMED || outcome->calls == 0));
    char subject[sizeof job->progress->state.subject];
    trial_describe(trial, trial->comm ? trial->comm->size : job->size, subject, sizeof subject);
    progress_subject(job->progress, subject, batch.first_call, trial->partner,
                     session->pace.wall_seconds * growth(session, trial) * calls);

    double began = clock_now();
    batch_prepare(session, &batch);
    bool minds_cpu = timing != UNTIMED && session_is_timed_on_host(session) && outcome->minds_cpu;
    if (timing != UNTIMED)
        job_meet(job);
    if (timing == TIMED)
        job_align(job);
    if (timing == TIMED_IN_PAIRS && trial->comm)
        job_handshake(job, trial->partner);
    if (hooks)
        hooks->before(session, hooks->context);
    double cpu_wait = minds_cpu ? clock_cpu_wait() : 0;
    double seconds = calls_run(session, &batch, timing == TIMED ? outcome->each : NULL);
    cpu_wait = minds_cpu ? clock_cpu_wait() - cpu_wait : 0;
    if (hooks)
        hooks->after(session, hooks->context);
    if (timing != UNTIMED)
        job_meet(job); // an early rank's checking would disturb a late rank's call
    struct mismatch mismatch = batch_check(session, &batch);

    double agreed[] = {seconds / calls, (clock_now() - began) / calls, mismatch.wrong > 0};
    session_agree(session, agreed, COUNT_OF(agreed));
    session->pace = (struct pace){agreed_bytes(session, trial), agreed[0], agreed[1]};
    struct method chosen =
        tells_method ? ops->read_log(trial->comm->transport).method : (struct method){0};
    outcome->method = chosen.algorithm[0] ? chosen : outcome->method;
    outcome->calls += batch.calls;
    outcome->wrong += mismatch.wrong;
    if (timing != UNTIMED) {
        outcome->iterations += batch.calls;
        outcome->seconds += seconds;
        outcome->cpu_wait += cpu_wait;
    }
    outcome->anyone_saw_wrong |= agreed[2] > 0;
    if (agreed[2] > 0 && !session->is_retesting)
        record_mismatches(session, subject, &mismatch);
}

// A large first call on a slow link must not pass for a hang, so smaller ones come first to
// predict it.
void measure_batch(struct session *session, const struct trial *trial, uint32_t calls,
                   enum timing timing, struct outcome *outcome)
{
    double safe_bytes = session->options->timeout * SLOWEST_LINK_BYTES_PER_SECOND;
    int steps = 0;
    struct trial pilot = *trial;
    while ((double)agreed_bytes(session, &pilot) > safe_bytes && growth(session, &pilot) == 0 &&
           pilot.count >= PREDICTION_REACH) {
        pilot.count /= PREDICTION_REACH;
        steps++;
    }
    for (; steps > 0; steps--) {
        pilot.count = trial->count >> (steps * __builtin_ctz(PREDICTION_REACH));
        run_batch(session, &pilot, 1, UNTIMED, NULL, outcome);
    }
    run_batch(session, trial, calls, timing, NULL, outcome);
}

void measure_with_hooks(struct session *session, const struct trial *trial,
                        const struct hooks *hooks, struct outcome *outcome)
{
    run_batch(session, trial, 1, UNTIMED, hooks, outcome);
    session->pace = (struct pace){0}; // the hooks' time predicts nothing
}

void measure_untimed(struct session *session, const struct trial *trial, uint64_t calls,
                     struct outcome *outcome)
{
    for (uint32_t length; calls > 0 && !session->stop_signal; calls -= length) {
        length = batch_length(session, trial, calls, false);
        measure_batch(session, trial, length, UNTIMED, outcome);
    }
}

// How many calls fill this much time. The wall clock counts too, since a device's clock leaves
// out what the host spends on launching and checking.
static double calls_in(const struct session *session, const struct trial *trial, double seconds)
{
    const struct pace *pace = &session->pace;
    double each = fmax(pace->call_seconds, pace->wall_seconds / 2) * growth(session, trial);
    return each > 0 ? fmin(floor(seconds / each), MOST_ITERATIONS) : 1;
}

static double timed_calls(const struct session *session, const struct trial *trial)
{
    bool is_large = agreed_bytes(session, trial) >= LARGE_BYTES;
    return calls_in(session, trial, is_large ? TIMED_SECONDS : SMALL_TIMED_SECONDS);
}

static void warm_up(struct session *session, const struct trial *trial, struct outcome *outcome)
{
    int64_t asked = session->options->warmup_iterations;
    // A call that connects says nothing of the next, so another must follow before any count is
    // worked out from the pace.
    if (asked != 0 && session->backend->transport->ops->connects_lazily) {
        measure_untimed(session, trial, 1, outcome);
        asked -= asked > 1 || (asked == 1 && session->options->iterations != NONE);
    }
    if (asked != NONE) {
        measure_untimed(session, trial, (uint64_t)asked, outcome);
        return;
    }
    // The first call may be slow, and a short batch is mostly overhead, so each batch gives a
    // better measure for the next.
    measure_untimed(session, trial, 1, outcome);
    if (session->pace.call_seconds < 10 * SLOW_CALL_SECONDS && session->pace.bytes < LARGE_BYTES)
        measure_untimed(session, trial, 4, outcome);
    measure_untimed(session, trial, (uint64_t)calls_in(session, trial, WARM_UP_SECONDS), outcome);
}

static void measure_as_graphs(struct session *session, const struct trial *trial,
                              struct outcome *outcome)
{
    // Connecting allocates, which a capture must not do.
    if (outcome->calls == 0)
        measure_untimed(session, trial, 1, outcome);
    int64_t wanted = session->options->iterations;
    if (wanted == NONE)
        wanted = (int64_t)fmax(timed_calls(session, trial) / (double)trial->graph_launches,
                               FEWEST_ITERATIONS);
    uint32_t together = trial_launch_calls(trial);
    int most = session->backend->transport->most_graph_calls / (int)together;
    for (uint32_t calls; wanted > 0 && !session->stop_signal; wanted -= calls) {
        calls =
            batch_length(session, trial, (uint64_t)(most && most < wanted ? most : wanted), false);
        calls_capture(session, &(struct batch){trial, outcome->calls, calls * together});
        // The first launch also uploads the graph.
        for (int64_t launch = 0; launch <= trial->graph_launches && !session->stop_signal; launch++)
            run_batch(session, trial, calls, launch == 0 ? UNTIMED : TIMED, NULL, outcome);
        calls_drop_graph(session);
    }
}

void measure(struct session *session, const struct trial *trial, struct outcome *outcome)
{
    warm_up(session, trial, outcome);
    if (trial->graph_launches > 0) {
        measure_as_graphs(session, trial, outcome);
        return;
    }
    double expected = session->pace.call_seconds * growth(session, trial);
    double singly_from =
        session_is_timed_on_host(session) ? HOST_SINGLY_SECONDS : DEVICE_SINGLY_SECONDS;
    // With nothing to go by, the first batch is a single call, which can always be timed.
    session->each = (struct histogram){0};
    uint32_t together = trial_launch_calls(trial);
    outcome->each =
        together == 1 && (expected == 0 || expected >= singly_from) ? &session->each : NULL;

    int64_t wanted = session->options->iterations;
    if (wanted == NONE)
        wanted = (int64_t)fmax(timed_calls(session, trial), expected > SLOW_CALL_SECONDS
                                                                ? FEWEST_SLOW_ITERATIONS
                                                                : FEWEST_ITERATIONS);
    struct part outer = session->part;
    for (uint64_t done;
         (done = outcome->iterations / together) < (uint64_t)wanted && !session->stop_signal;) {
        session_enter_part(session, outer, (double)done, 0, (double)wanted);
        uint32_t calls =
            batch_length(session, trial, (uint64_t)wanted - done, outcome->each != NULL);
        measure_batch(session, trial, calls, TIMED, outcome);
        if (expected == 0 && (expected = session->pace.call_seconds) < singly_from)
            outcome->each = NULL;
    }
}
