// The program: it owns MPI's start and end, and the signals.
#include "base/clock.h"
#include "base/descriptors.h"
#include "doctor/probe/probe.h"
#include "job/mpi_library.h"
#include "job/signals.h"
#include "job/supervisor.h"
#include "run/run.h"

#include <errno.h>

// The launcher's first process speaks for all: the others end quietly, so that the launcher lets
// it finish. Nested processes cannot know whether there are others, and each answers to a parent.
// A limit may be one node's alone, so its processes speak up unless the launcher ends them first.
static enum exit_code refuse_launch(struct run *run, const struct launch_facts *facts)
{
    static const double FIRST_PROCESS_SECONDS = 3;
    struct reports *reports = &run->reports;
    struct record *record = &reports->shared.record;
    if (!facts->speaks && facts->mpi_parent == 0 && !launch_lacks_files(facts))
        return EXIT_PASS;
    if (!facts->speaks && facts->mpi_parent == 0)
        clock_sleep(FIRST_PROCESS_SECONDS);
    reports_check_paths(reports, &run->complaint);
    if (run->complaint.length > 0)
        return run_refuse(run);
    reports->is_reporter = true;
    reports->shares_files = true;
    record_set_rank_count(record, facts->launch.size);
    record->set_up = record->finished = true;
    // MPICH's launcher would let the others run on, and each would report in its turn.
    if (facts->launch.launcher == LAUNCHER_HYDRA && facts->mpi_parent == 0 &&
        launch_lacks_files(facts))
        emergency_end_job(MPI_COMM_NULL, reports_conclude(reports));
    if (facts->speaks || facts->mpi_parent == 0)
        return reports_conclude(reports);
    (void)reports_save(reports, &run->complaint); // the exit code is a failure either way
    (void)fprintf(stderr, "ddpbench: [nested-launch] started from inside rank %d of an MPI job\n",
                  facts->launch.rank);
    return EXIT_SETUP;
}

static void foresee_mpi_interface(struct launch launch, struct record *record)
{
    if (!launch_spans_nodes(launch))
        return;
    struct machine machine = {0};
    struct settings settings = probe_settings(&plain_mpi);
    probe_nics(&settings, &machine);
    settings_free(&settings);
    rules_foresee_mpi_interface(&machine, record);
}

static void tell_crash(void *lifelines, const char *signal)
{
    lifelines_tell_crash(lifelines, signal);
}

static enum exit_code run_under_mpi(struct run *run, struct launch launch)
{
    struct launch_facts facts;
    probe_launch(launch, &facts);
    probe_launch_obstacles(&facts);
    facts.file_limit = descriptors_limit();
    facts.open_files = descriptors_open();
    if (!launch_check(&facts, &run->reports.shared.record))
        return refuse_launch(run, &facts);
    foresee_mpi_interface(launch, &run->reports.shared.record);

    if (!signals_install() || !run_arm(run, launch))
        return run_fail_to_arm();

    // The watchdog is a thread whichever level is asked for, but below `multiple` it leaves MPI
    // alone.
    int wanted =
        run->options.mpi_threads == MPI_THREADS_SINGLE ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE;
    int provided = 0;
    struct error error = {0};
    if (!CHECK_MPI(&error, MPI_Init_thread, NULL, NULL, wanted, &provided) ||
        !CHECK_MPI(&error, MPI_Comm_set_errhandler, MPI_COMM_WORLD, MPI_ERRORS_RETURN) ||
        // From MPI 4.0, this one has the errors of the name service.
        !CHECK_MPI(&error, MPI_Comm_set_errhandler, MPI_COMM_SELF, MPI_ERRORS_RETURN))
        progress_fail(&run->progress, &error);
    // Without it, a crash is only reported without its signal.
    (void)signals_hold_crashes(tell_crash, &run->progress.lifelines);
    // The watchdogs need a communicator that exists without having been set up.
    run_job(run, MPI_COMM_WORLD);

    progress_phase(&run->progress, PHASE_MPI_FINALIZE, NONE);
    // Once it has passed a signal on, MPICH's launcher returns 0 unless a rank aborts.
    if (launch.launcher == LAUNCHER_HYDRA && launch.rank == REPORTER && signals_received() &&
        !run_would_pass(run))
        emergency_end_job(MPI_COMM_WORLD, run_conclude(run));
    if (!mpi_succeeded(&error, "MPI_Finalize", MPI_Finalize()))
        progress_fail(&run->progress, &error);
    // Only now is a pass earned. Launchers kill every rank as soon as one fails, or combine the
    // exit codes, so only the reporter returns one.
    enum exit_code exit_code = run_conclude(run);
    signals_release_crashes();
    emergency_limit_exit(run->options.timeout, exit_code);
    watchdog_stop(&run->watchdog);
    return exit_code;
}

// Armed, since mpirun may fail without starting a rank, and a sick driver can hang a count of
// devices.
static enum exit_code start_ranks(struct run *run, struct launch launch)
{
    if (!supervisor_start())
        text_add(&run->complaint, "-g, --ngpus: no process can be started (%s)", strerror(errno));
    if (!run_arm(run, launch))
        return run_fail_to_arm();
    run_start_ranks(run);
    return run_refuse(run);
}

static enum exit_code dispatch(struct run *run, struct launch launch)
{
    enum command command = run->options.command;
    if (run->complaint.length > 0 && (!launch.has_launcher || command >= COMMAND_REPORT))
        return run_refuse(run);
    if (command >= COMMAND_REPORT)
        return run_file_command(run);
    if (run_starts_ranks(run, launch))
        return start_ranks(run, launch);
    if (command == COMMAND_DOCTOR && doctor_needs_no_mpi(launch))
        return run_doctor_without_mpi(run, launch);
    return run_under_mpi(run, launch);
}

int main(int argc, char **argv)
{
    static struct run run;
    descriptors_raise_limit();
    run_init(&run, argc, argv, true);
    struct launch launch = launch_from_environment();
    enum exit_code exit_code;
    if (!run_answer_query(&run, launch.rank == REPORTER, &exit_code))
        exit_code = dispatch(&run, launch);
    supervisor_tell(exit_code);
    run_free(&run);
    return (int)exit_code;
}
