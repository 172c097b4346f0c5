#include "run/run.h"

#include "base/clock.h"
#include "base/lock.h"
#include "hang/judge/diagnosis.h"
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

struct exit_timer {
    double seconds;
    enum exit_code exit_code;
};

static void *exit_when_due(void *argument)
{
    const struct exit_timer *timer = argument;
    for (double start = clock_now(); clock_now() - start < timer->seconds;)
        clock_sleep(0.1);
    _exit((int)timer->exit_code);
}

// Writing a file, and even MPI_Abort, can hang too. The timer must outlive the process's work.
static void start_timer(struct exit_timer *timer)
{
    pthread_t thread;
    (void)pthread_create(&thread, NULL, exit_when_due,
                         timer); // without it there is only less certainty
}

noreturn void emergency_end_job(MPI_Comm abort_on, enum exit_code exit_code)
{
    struct exit_timer timer = {ABORT_SECONDS, exit_code};
    start_timer(&timer);
    output_wait_until_read();
    if (abort_on != MPI_COMM_NULL)
        (void)MPI_Abort(abort_on, (int)exit_code);
    else if (launch_ask_for_abort((int)exit_code))
        exit_when_due(&timer);
    _exit((int)exit_code);
}

// The main thread may itself be stuck while it holds the record, as on a dead file system.
static bool take_record(struct shared_record *shared)
{
    for (double start = clock_now(); clock_now() - start < LOCK_SECONDS; clock_sleep(0.005))
        if (pthread_mutex_trylock(&shared->lock) == 0)
            return true;
    return false;
}

static void interrupted(void *context, int signal_number)
{
    struct shared_record *shared = &((struct emergency *)context)->reports->shared;
    if (!take_record(shared))
        return;
    PUT(shared->record.interrupted_by, "%s", signal_name(signal_number));
    shared->changed(shared->context, true);
    unlock(&shared->lock);
}

static void conclude(void *context, struct job_state *job_state, MPI_Comm abort_on)
{
    const struct emergency *emergency = context;
    struct reports *reports = emergency->reports;
    struct record *record = &reports->shared.record;
    enum exit_code fallback =
        !job_state ? EXIT_INTERRUPTED : likely_exit_code(&job_state->states[job_state->reporter]);
    if (!take_record(&reports->shared)) {
        static const char STUCK[] =
            "ddpbench: stuck while reading or writing a file; check the file system\n";
        (void)!write(STDERR_FILENO, STUCK, sizeof STUCK - 1);
        emergency_end_job(abort_on, fallback);
    }
    if (reports->is_concluded) {
        unlock(&reports->shared.lock);
        return;
    }
    struct exit_timer timer = {REPORT_SECONDS, fallback};
    start_timer(&timer);
    // The rank that got there first is ending the job, with its own exit code.
    if (reports_are_taken_over(reports))
        exit_when_due(&timer);
    if (!emergency->keeps_record)
        reports_adopt_saved(reports);
    // The reporter has shown the results already, if it got as far as any.
    if (!reports->is_reporter && record->set_up)
        reports_skip_shown(reports);
    record->finished = false;
    record->was_stopped = true;
    if (job_state) {
        const struct transport_ops *transport = emergency->transport;
        job_state->data_uses_mpi_network = transport && transport->uses_mpi_network;
        job_state->log_hint = transport ? transport->log_hint : NULL;
        struct text status = {0};
        if (fallback == EXIT_HANG && transport && transport->ask_status)
            transport->ask_status(emergency->status_address, &status);
        job_state->library_status = status.chars;
        diagnose_stop(record, job_state);
        text_free(&status);
    }
    emergency_end_job(abort_on, reports_conclude(reports));
}

void emergency_limit_exit(double timeout, enum exit_code exit_code)
{
    static struct exit_timer timer;
    timer = (struct exit_timer){fmax(timeout, SHORTEST_EXIT_SECONDS), exit_code};
    start_timer(&timer);
}

struct watchdog_client emergency_client(struct emergency *emergency)
{
    return (struct watchdog_client){emergency, interrupted, conclude, give_up};
}
