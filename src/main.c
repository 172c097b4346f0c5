// The program: it owns MPI's start and end, and the signals.
#include "base/descriptors.h"
#include "job/mpi_check.h"
#include "job/signals.h"
#include "run/checkup.h"
#include "run/doctor_alone.h"
#include "run/emergency.h"
#include "run/report_command.h"

#include <errno.h>
#include <string.h>

static enum exit_code run_under_mpi(struct run *run, struct launch launch)
{
    if (!signals_install() || !run_arm(run, launch)) {
        (void)fprintf(stderr, "ddpbench: the watchdog cannot be started: %s\n", strerror(errno));
        return EXIT_ERROR;
    }
    // The watchdog is a thread whichever level is asked for, but below `multiple` it leaves MPI
    // alone.
    int wanted =
        run->options.mpi_threads == MPI_THREADS_SINGLE ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE;
    int provided = 0;
    struct error error = {0};
    if (!CHECK_MPI(&error, MPI_Init_thread, NULL, NULL, wanted, &provided) ||
        !CHECK_MPI(&error, MPI_Comm_set_errhandler, MPI_COMM_WORLD, MPI_ERRORS_RETURN))
        progress_fail(&run->progress, &error);
    (void)signals_hold_faults(); // without it, only a crash goes unexplained
    // The watchdogs need a communicator that exists without having been set up.
    run_job(run, MPI_COMM_WORLD, MPI_COMM_WORLD);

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
    emergency_limit_exit(run->options.timeout, exit_code);
    watchdog_stop(&run->watchdog);
    return exit_code;
}

static enum exit_code dispatch(struct run *run, struct launch launch)
{
    enum command command = run->options.command;
    if (run->complaint.length > 0 && (!launch.has_launcher || command == COMMAND_REPORT))
        return run_refuse(run);
    if (command == COMMAND_REPORT)
        return report_command(run);
    if (command == COMMAND_DOCTOR && !launch.has_launcher)
        return doctor_alone(run);
    enum exit_code exit_code;
    return checkup_before_mpi(run, launch, &exit_code) ? run_under_mpi(run, launch) : exit_code;
}

int main(int argc, char **argv)
{
    static struct run run;
    descriptors_raise_limit();
    run_init_program(&run, argc, argv);
    struct launch launch = launch_from_environment();
    enum exit_code exit_code;
    if (!run_answer_query(&run, launch.rank == REPORTER, &exit_code))
        exit_code = dispatch(&run, launch);
    run_free(&run);
    return (int)exit_code;
}
