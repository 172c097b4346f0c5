#include "run/run.h"

#include "base/clock.h"
#include "base/lock.h"
#include "hang/judge/diagnosis.h"
#include "job/signals.h"
#include "job/supervisor.h"

#include <unistd.h>

static const double ABORT_SECONDS = 2, SHORTEST_EXIT_SECONDS = 3;
static const double REPORT_SECONDS = 8;  // for the work between two files
static const double SALVAGE_SECONDS = 2; // for the other reports, once one file has stalled
static const double TICK = 0.002;

static void give_up(enum exit_code exit_code)
{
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

// Even MPI_Abort can hang. The timer must outlive the process's work.
static void start_timer(struct exit_timer *timer)
{
    pthread_t thread;
    (void)pthread_create(&thread, NULL, exit_when_due, timer); // it is only a safeguard
}

noreturn void emergency_end_job(MPI_Comm abort_on, enum exit_code exit_code)
{
    struct exit_timer timer = {ABORT_SECONDS, exit_code};
    start_timer(&timer);
    supervisor_tell(exit_code);
    output_wait_until_read();
    // On any other communicator, MPICH's MPI_Abort merely exits, and the code is lost.
    if (abort_on != MPI_COMM_WORLD && launch_ask_for_abort((int)exit_code))
        exit_when_due(&timer);
    if (abort_on != MPI_COMM_NULL)
        (void)MPI_Abort(abort_on, (int)exit_code);
    _exit((int)exit_code);
}

// A thread that ends the job if the watchdog stalls while it waits for the record or writes it.
// Reports may take as long as they need, provided that no one step does.
struct monitor {
    struct reports *reports;
    MPI_Comm abort_on;
    enum exit_code exit_code; // if there is no verdict
    pthread_t thread;
    bool has_started;
    atomic_bool is_stopped, has_salvaged;
};

static void *end_after_salvage(void *argument)
{
    struct monitor *monitor = argument;
    for (double start = clock_now();
         clock_now() - start < SALVAGE_SECONDS && !atomic_load(&monitor->has_salvaged);)
        clock_sleep(TICK);
    emergency_end_job(monitor->abort_on, monitor->exit_code);
}

// The other files may well be on the same file system, so another thread ends the job.
static noreturn void salvage(struct monitor *monitor)
{
    pthread_t thread;
    monitor->exit_code = (enum exit_code)monitor->reports->shared.record.exit_code;
    if (pthread_create(&thread, NULL, end_after_salvage, monitor) == 0) {
        reports_salvage(monitor->reports);
        atomic_store(&monitor->has_salvaged, true);
        (void)pthread_join(thread, NULL); // it never returns
    }
    emergency_end_job(monitor->abort_on, monitor->exit_code);
}

static void *run_monitor(void *argument)
{
    struct monitor *monitor = argument;
    double busy_at = clock_now();
    for (; !atomic_load(&monitor->is_stopped); clock_sleep(TICK)) {
        if (reports_seize_if_stalled(monitor->reports))
            salvage(monitor);
        if (file_wait_is_on(&monitor->reports->wait))
            busy_at = clock_now();
        if (clock_now() - busy_at > REPORT_SECONDS) {
            static const char STUCK[] = "ddpbench: stuck while making the report; giving up\n";
            (void)!write(STDERR_FILENO, STUCK, sizeof STUCK - 1);
            emergency_end_job(monitor->abort_on, monitor->exit_code);
        }
    }
    return NULL;
}

// The main thread may itself be stuck while it holds the record, as on a dead file system.
static void take_record(struct monitor *monitor)
{
    monitor->has_started = pthread_create(&monitor->thread, NULL, run_monitor, monitor) == 0;
    lock(&monitor->reports->shared.lock);
}

static void stop_monitor(struct monitor *monitor)
{
    atomic_store(&monitor->is_stopped, true);
    if (monitor->has_started && pthread_join(monitor->thread, NULL) != 0)
        abort(); // the thread would outlive what it watches
}

static void release_record(struct monitor *monitor)
{
    stop_monitor(monitor);
    unlock(&monitor->reports->shared.lock);
}

static void interrupted(void *context, int signal_number, MPI_Comm abort_on)
{
    struct monitor monitor = {((struct emergency *)context)->reports, abort_on, EXIT_INTERRUPTED};
    struct shared_record *shared = &monitor.reports->shared;
    take_record(&monitor);
    PUT(shared->record.interrupted_by, "%s", signal_name(signal_number));
    shared->changed(shared->context, true);
    release_record(&monitor);
}

static void diagnose(const struct emergency *emergency, struct job_state *job_state, bool is_hang)
{
    const struct transport_ops *transport = emergency->transport;
    job_state->data_uses_mpi_network = transport && transport->uses_mpi_network;
    job_state->log_hint = transport ? transport->log_hint : NULL;
    struct text status = {0};
    if (is_hang && transport && transport->ask_status)
        transport->ask_status(emergency->status_address, &status);
    job_state->library_status = status.chars;
    struct record *record = &emergency->reports->shared.record;
    diagnose_hosts(record, job_state);
    topology_learn_late(record, emergency->reports->options->topology, job_state->states);
    diagnose_stop(record, job_state);
    text_free(&status);
}

static void conclude(void *context, struct job_state *job_state, MPI_Comm abort_on)
{
    const struct emergency *emergency = context;
    struct reports *reports = emergency->reports;
    struct record *record = &reports->shared.record;
    struct monitor monitor = {reports, abort_on, likely_verdict(job_state)};
    take_record(&monitor);
    if (reports->is_concluded) {
        release_record(&monitor);
        return;
    }
    if (!emergency->keeps_record)
        reports_adopt_saved(reports);
    // The reporter has shown the results already, if it got as far as any.
    if (!reports->is_reporter && record->set_up)
        reports_skip_shown(reports);
    record->finished = false;
    record->was_stopped = true;
    if (job_state)
        diagnose(emergency, job_state, monitor.exit_code == EXIT_HANG);
    // A rank that got there first is ending the job, with its own exit code.
    enum exit_code exit_code;
    bool is_taken_over = reports_are_taken_over(reports, &exit_code);
    if (!is_taken_over)
        exit_code = reports_conclude(reports);
    stop_monitor(&monitor);
    if (is_taken_over)
        exit_when_due(&(struct exit_timer){REPORT_SECONDS, exit_code});
    emergency_end_job(abort_on, exit_code);
}

void emergency_limit_exit(double timeout, enum exit_code exit_code)
{
    static struct exit_timer timer;
    timer = (struct exit_timer){fmax(timeout, SHORTEST_EXIT_SECONDS), exit_code};
    start_timer(&timer);
}

static bool is_writing(void *context)
{
    return file_wait_is_on(&((struct emergency *)context)->reports->wait);
}

struct watchdog_client emergency_client(struct emergency *emergency)
{
    return (struct watchdog_client){emergency, is_writing, interrupted, conclude, give_up};
}
