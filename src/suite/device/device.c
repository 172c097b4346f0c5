// The course of a test: a size that suits the devices, a pass of rounds, and retests if need be.
#include "suite/device/device.h"

#include "base/clock.h"
#include "base/sort.h"

static bool release_pinned(struct device_run *run)
{
    void *pinned = run->pinned;
    run->pinned = NULL;
    return !pinned || run->memory->ops->release_pinned(run->memory, pinned);
}

static bool close_device(struct device_run *run)
{
    bool ok = release_pinned(run);
    if (run->memory && run->memory != run->session->backend->memory)
        ok &= run->memory->ops->close(run->memory);
    run->memory = NULL;
    return ok;
}

static void free_run(void *thing)
{
    struct device_run *run = thing;
    (void)close_device(run); // it is still open only after an error
    free(run->scan.standings);
    free(run);
}

static void skip(struct device_run *run, int rank, const char *reason)
{
    struct record *record = session_edit(run->session);
    if (!record)
        return;
    struct result row = result_blank(&run->scan.key);
    row.status = RESULT_SKIPPED;
    PUT(row.key.collective, "%s", run->work->name);
    if (rank == NONE)
        PUT(row.reason, "%s", reason);
    else
        PUT(row.reason, "on %s, %s", record->ranks[rank].host, reason);
    record_merge_result(record, &row, NAN);
    session_commit(run->session, false);
}

// Only the recorders know the identities.
static void learn_device(struct device_run *run)
{
    struct session *session = run->session;
    struct device_identity *all = NULL;
    struct record *record = session_edit(session);
    if (record) {
        all = session_hold(session, NEW_ARRAY(struct device_identity, record->rank_count), free);
        for (int rank = 0; rank < record->rank_count; rank++)
            all[rank] = record->ranks[rank].device;
        session_commit(session, false);
    }
    job_scatter(session->job, all, &run->device, sizeof run->device);
    session_release(session, all);
}

// False, with a skipped row, if no rank can do the work.
static bool open_device(struct device_run *run)
{
    struct session *session = run->session;
    struct obstacle obstacle = {0};
    learn_device(run);
    run->memory = session->backend->memory;
    if (!run->work->open)
        return true;
    // Its own stream can run beside a collective, and closing it frees the library's memory.
    run->memory = run->memory->ops->open(run->device.index, &session->backend->error);
    session_require(session, run->memory && run->work->open(run->memory, &obstacle));
    device_wait(run);
    text_make_printable(obstacle.cause);
    run->report.is_skipped = obstacle.cause[0] != '\0';
    PUT(run->report.cause, "%s", obstacle.cause);
    if (job_any(session->job, !run->report.is_skipped))
        return true;
    job_broadcast(session->job, REPORTER, obstacle.cause, sizeof obstacle.cause);
    skip(run, REPORTER, obstacle.cause);
    return false;
}

static void load(struct device_run *run)
{
    session_require(run->session, !run->work->load || run->work->load(run));
    device_wait(run);
}

// False, with nothing changed, unless every rank has the memory.
static bool take_size(struct device_run *run, uint64_t size, int calls)
{
    struct session *session = run->session;
    uint64_t bytes = run->work->device_bytes(size, calls);
    if (bytes > session->arena_bytes)
        return false;
    void *before = run->pinned, *fresh = device_pin(run, run->work->pinned_bytes(size, calls));
    bool fits = !job_any(session->job, !fresh);
    void *spare = fits ? before : fresh;
    run->pinned = fits ? fresh : before;
    session_require(session, !spare || run->memory->ops->release_pinned(run->memory, spare));
    if (!fits)
        return false;
    run->plan->size = size;
    run->plan->calls = calls;
    run->buffer =
        session->arena + (session->arena_bytes - bytes) / MEMORY_ALIGNMENT * MEMORY_ALIGNMENT;
    load(run);
    return true;
}

static bool try_size(void *context, uint64_t size, int most_calls, int calls,
                     struct size_trial *trial)
{
    struct device_run *run = context;
    if (!take_size(run, size, most_calls))
        return false;
    struct leg_time times[MOST_FIGURES];
    run->plan->calls = calls;
    device_round(run, AT_WILL, times);
    double agreed[] = {-times->least, 0};
    for (int leg = 0; !run->report.is_skipped && leg < run->work->legs; leg++)
        agreed[1] += times[leg].least;
    job_max(run->session->job, agreed, COUNT_OF(agreed));
    *trial = (struct size_trial){-agreed[0], agreed[1]};
    return true;
}

static bool make_plan(struct device_run *run)
{
    // Each device alone, and then all at once.
    int turns = run->scan.figure_count > run->work->legs ? device_turns(run->session->job) + 1 : 1;
    *run->plan = device_plan_make(run->work->sizes, turns, try_size, run);
    return run->plan->size > 0;
}

// Each figure is the median of its rounds, so that one disturbed round does not count.
static void measure_pass(struct device_run *run)
{
    int legs = run->work->legs, figures = run->scan.figure_count, rounds = 0;
    double seconds[MOST_FIGURES][MOST_ROUNDS], began = clock_now();
    for (double elapsed = 0; device_plan_allows_round(run->plan, rounds, elapsed); rounds++) {
        for (int first = 0; first < figures; first += legs) {
            struct leg_time times[MOST_FIGURES];
            device_round(run, figures == legs ? AT_WILL : first == 0 ? IN_TURN : TOGETHER, times);
            for (int leg = 0; leg < legs; leg++)
                seconds[first + leg][rounds] = times[leg].mean;
        }
        elapsed = clock_now() - began;
        session_agree(run->session, &elapsed, 1);
    }
    for (int figure = 0; figure < figures; figure++) {
        run->report.time_us[figure] = 1e6 * sort_quantile(seconds[figure], rounds, 0.5);
        run->report.calls[figure] += (int64_t)rounds * run->plan->calls;
    }
}

static void measure_and_judge(struct device_run *run)
{
    struct session *session = run->session;
    struct device_scan *scan = &run->scan;
    run->work->put_size(&scan->key, run->plan->size);
    scan->is_full_size = run->plan->is_full_size;
    scan->tolerance = scan->is_full_size && session->device_sharers == 1
                          ? session->options->tolerance_percent / 100
                          : NAN;
    do {
        measure_pass(run);
        const struct device_report *all = session_gather(session, &run->report, sizeof run->report);
        struct record *record = session_edit(session);
        bool retests = record && device_scan_add(scan, record, all) && !session->stop_signal;
        if (record && !retests)
            device_scan_conclude(scan, record, all);
        if (record)
            session_commit(session, false);
        run->is_retest = job_any(session->job, retests);
    } while (run->is_retest);
}

static void test(struct device_run *run)
{
    struct session *session = run->session;
    const struct device_work *work = run->work;
    struct device_plan *plan = run->plan;
    struct progress *progress = session->job->progress;
    progress_subject(progress, work->name, 0, NONE, 0);
    // A library of hundreds of megabytes may have to be read, and its kernels compiled.
    progress_connecting(progress, work->open != NULL);
    if (!open_device(run))
        return;
    if (plan->size > 0 ? !take_size(run, plan->size, plan->calls) : !make_plan(run)) {
        skip(run, NONE, "too little memory is free");
        return;
    }
    progress_connecting(progress, false);
    // For as long as the other tests took, so that half of a soak is hot.
    if (work->warms_soak && session->options->cycles != 1) {
        device_work_beside_collective(run, plan->ended_at > 0 ? clock_now() - plan->ended_at : 0);
        load(run); // the search for the source of wrong data takes the whole arena
    }
    measure_and_judge(run);
}

void device_test(struct session *session, const struct device_work *work, const char *obstacle)
{
    void **plan = &session->inputs[session->test];
    if (!*plan)
        *plan = session_hold(session, NEW_ARRAY(struct device_plan, 1), free);
    struct device_run *run = session_hold(session, NEW_ARRAY(struct device_run, 1), free_run);
    bool has_neighbours = session->job->size > session->job->node_count;
    *run = (struct device_run){
        .session = session,
        .work = work,
        .plan = *plan,
        .seed = session_next_seed(session),
        .scan = {&work->subject,
                 has_neighbours ? work->subject.figure_count : work->legs,
                 {(int)session->test, "", (int)work->dtype, NONE, false, NONE, NONE, NONE, NONE}},
    };
    if (obstacle)
        skip(run, NONE, obstacle);
    else
        test(run);
    session_require(session, close_device(run));
    run->plan->ended_at = clock_now();
    session_release(session, run);
}
