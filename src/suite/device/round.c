// Issuing, timing and checking the calls.
#include "suite/device/device.h"

#include "base/clock.h"

// After this long, a device that is still busy is left to the watchdog.
static const double LONGEST_OVERLAP_SECONDS = 1;
enum { MOST_CALLS_BESIDE = 8 };

void device_wait(struct device_run *run)
{
    session_require(run->session, backend_wait(&(struct backend){run->memory}, NULL));
}

struct fetched device_fetch(struct device_run *run, const void *element, unsigned bytes)
{
    session_require(run->session, run->memory->ops->fetch(run->memory, element, bytes));
    device_wait(run);
    return *run->memory->fetched;
}

// A rank that cannot do the work still goes through its rounds with the others.
static int own_calls(const struct device_run *run)
{
    return run->report.is_skipped ? 0 : run->plan->calls;
}

static void issue(struct device_run *run, int leg)
{
    for (int call = 0; call < own_calls(run); call++)
        session_require(run->session, run->work->call(run, leg, call, 2 * call));
}

static struct leg_time read_marks(const struct device_run *run)
{
    struct leg_time time = {0, INFINITY};
    for (int call = 0; call < own_calls(run); call++) {
        double seconds = 0;
        session_require(run->session,
                        run->memory->ops->elapsed(run->memory, 2 * call, 2 * call + 1, &seconds));
        time = (struct leg_time){time.mean + seconds / run->plan->calls, fmin(time.least, seconds)};
    }
    return time;
}

static void check(struct device_run *run, int first_figure)
{
    struct device_report *report = &run->report;
    struct pattern_tally tally = PATTERN_TALLY_CLEAN;
    if (run->session->options->check > 0) {
        session_require(run->session, !run->work->check || run->work->check(run));
        tally = device_fetch(run, NULL, 0).tally;
    }
    if (tally.wrong > 0) {
        struct device_mismatch mismatch = run->work->explain(run, tally.first);
        mismatch.figure += first_figure;
        if (!device_report_wrong(report))
            report->first = mismatch;
        report->wrong[mismatch.figure] += (int64_t)tally.wrong;
    }
    run->call += (uint64_t)run->plan->calls;
}

static void note_cause(struct device_run *run)
{
    struct text words = {0};
    run->session->describe_speed(run->session->describe_context, &words);
    PUT(run->report.cause, "%s", text_chars(&words));
    text_make_printable(run->report.cause);
    text_free(&words);
}

// Without kernels, filling and checking take the very link that is timed, so they stay apart from
// other ranks' calls.
static void time_legs(struct device_run *run, enum schedule schedule, struct leg_time *times)
{
    struct job *job = run->session->job;
    const struct device_work *work = run->work;
    for (int leg = 0; leg < work->legs; leg++) {
        session_require(run->session, !work->prepare || work->prepare(run, leg));
        device_wait(run);
        if (schedule == TOGETHER) {
            job_meet(job);
            job_align(job);
        }
        issue(run, leg);
        if (run->is_retest && !run->report.is_skipped && schedule != IN_TURN)
            note_cause(run); // now, since an idle device drops its clocks and its link
        device_wait(run);
        times[leg] = read_marks(run);
        if (schedule == TOGETHER)
            job_meet(job);
    }
}

int device_turns(const struct job *job)
{
    int widest = 0;
    for (int rank = 0; rank < job->size; rank++)
        widest = job->local_rank_of[rank] < widest ? widest : job->local_rank_of[rank] + 1;
    return widest;
}

void device_round(struct device_run *run, enum schedule schedule, struct leg_time *times)
{
    struct job *job = run->session->job;
    int widest = schedule == IN_TURN ? device_turns(job) : 0;
    if (schedule != IN_TURN)
        time_legs(run, schedule, times);
    // The last turn is nobody's: it ends the one before.
    for (int turn = 0; schedule == IN_TURN && turn <= widest; turn++) {
        job_meet(job);
        if (turn == job->local_rank)
            time_legs(run, schedule, times);
    }
    check(run, schedule == TOGETHER ? run->work->legs : 0);
}

// The collective takes the part of the arena that the work leaves, and is not timed.
void device_work_beside_collective(struct device_run *run, double seconds)
{
    struct session *session = run->session;
    uint64_t room = (uint64_t)(run->buffer - session->arena);
    uint64_t bytes = arena_limit_size(session, run->plan->size * run->plan->size);
    while (bytes > 0 && arena_for(bytes, false) > room)
        bytes /= 2;
    struct trial trial = {.collective = &allreduce_collective,
                          .comm = session->world,
                          .dtype = DTYPE_FLOAT32,
                          .op = OP_SUM,
                          .root = NONE,
                          .partner = NONE,
                          .count = bytes / sizeof(float),
                          .is_untimed = true,
                          .seed = session_next_seed(session)};
    if (trial.count == 0 || rows_skip_unsupported(session, &trial))
        return;
    uint32_t calls = (uint32_t)lesser_of(room / arena_for(bytes, false), MOST_CALLS_BESIDE);
    struct outcome outcome = {0};
    double end = clock_now() + seconds;
    for (bool is_over = false; !is_over;) {
        double limit = clock_now() + LONGEST_OVERLAP_SECONDS;
        issue(run, 0);
        for (bool is_busy = true; is_busy && !session->stop_signal;) {
            measure_batch(session, &trial, calls, UNTIMED, &outcome);
            enum stream_state state = run->memory->ops->poll(run->memory);
            session_require(session, state != STREAM_FAILED);
            is_busy = job_any(session->job, state == STREAM_BUSY && clock_now() < limit);
        }
        progress_subject(session->job->progress, run->work->name, run->call, NONE, 0);
        device_wait(run);
        check(run, 0);
        is_over = job_any(session->job, clock_now() > end || device_report_wrong(&run->report)) ||
                  session->stop_signal || outcome.anyone_saw_wrong;
    }
    rows_record(session, &trial, &outcome, row_key(session, &trial), NONE);
    retest_if_wrong(session, &trial, &outcome);
}
