#include "run/emergency.h"

#include "base/clock.h"
#include "base/lock.h"
#include "hang/judge/stop.h"
#include "job/signals.h"

#include <math.h>
#include <unistd.h>

static const double LOCK_SECONDS = 1, ABORT_SECONDS = 2, REPORT_SECONDS = 8;
static const double SHORTEST_EXIT_SECONDS = 3;

static void give_up(void *context, enum exit_code exit_code)
{
    (void)context;
    _exit((int)exit_code);
}

struct fuse {
    double seconds;
    enum exit_code exit_code;
};

static void *burn(void *argument)
{
    const struct fuse *fuse = argument;
    for (double start = clock_now(); clock_now() - start < fuse->seconds;)
        clock_sleep(0.1);
    _exit((int)fuse->exit_code);
}

// Writing a file, and even MPI_Abort, can hang too. The fuse must outlive the process's work.
static void light(struct fuse *fuse)
{
    pthread_t thread;
    (void)pthread_create(&thread, NULL, burn, fuse); // without it there is only less certainty
}

noreturn void emergency_end_job(MPI_Comm abort_on, enum exit_code exit_code)
{
    struct fuse fuse = {ABORT_SECONDS, exit_code};
    light(&fuse);
    output_wait_until_read();
    if (abort_on != MPI_COMM_NULL)
        (void)MPI_Abort(abort_on, (int)exit_code);
    else if (launch_ask_for_abort((int)exit_code))
        burn(&fuse);
    _exit((int)exit_code);
}

// The main thread may itself be stuck while it holds the record, as on a dead file system.
static bool seize_record(struct run *run)
{
    for (double start = clock_now(); clock_now() - start < LOCK_SECONDS; clock_sleep(0.005))
        if (pthread_mutex_trylock(&run->reports.shared.lock) == 0)
            return true;
    return false;
}

static void interrupted(void *context, int signal_number)
{
    struct run *run = context;
    if (!seize_record(run))
        return;
    struct shared_record *shared = &run->reports.shared;
    PUT(shared->record.interrupted_by, "%s", signal_name(signal_number));
    shared->changed(shared->context, true);
    unlock(&shared->lock);
}

static void conclude(void *context, struct job_state *job_state, MPI_Comm abort_on)
{
    struct run *run = context;
    struct reports *reports = &run->reports;
    struct record *record = &reports->shared.record;
    enum exit_code fallback =
        !job_state ? EXIT_INTERRUPTED : likely_exit_code(&job_state->states[job_state->judge]);
    if (!seize_record(run)) {
        static const char STUCK[] =
            "ddpbench: stuck while reading or writing a file; check the file system\n";
        (void)!write(STDERR_FILENO, STUCK, sizeof STUCK - 1);
        emergency_end_job(abort_on, fallback);
    }
    if (reports->is_concluded) {
        unlock(&reports->shared.lock);
        return;
    }
    struct fuse fuse = {REPORT_SECONDS, fallback};
    light(&fuse);
    // The rank that got there first is ending the job, with its own exit code.
    if (reports_are_taken_over(reports))
        burn(&fuse);
    if (!atomic_load(&run->keeps_record))
        reports_adopt_saved(reports);
    // The reporter has shown the results already, if it got as far as any.
    if (!reports->is_reporter && record->set_up)
        reports_skip_shown(reports);
    record->finished = false;
    record->was_stopped = true;
    if (job_state) {
        job_state->data_uses_mpi_network = run->backend.kind && run->backend.kind->uses_mpi_network;
        struct text status = {0};
        if (fallback == EXIT_HANG)
            nccl_ras_ask(&run->ras, &status);
        job_state->library_status = status.chars;
        diagnose_stop(record, job_state);
        text_free(&status);
    }
    emergency_end_job(abort_on, reports_conclude(reports));
}

void emergency_limit_exit(double timeout, enum exit_code exit_code)
{
    static struct fuse fuse;
    fuse = (struct fuse){fmax(timeout, SHORTEST_EXIT_SECONDS), exit_code};
    light(&fuse);
}

struct watchdog_client emergency_client(struct run *run)
{
    return (struct watchdog_client){run, interrupted, conclude, give_up};
}
