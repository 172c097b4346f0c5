// `doctor` where MPI is not to be started.
#include "run/run.h"

bool doctor_needs_no_mpi(struct launch launch)
{
    return !launch.has_launcher;
}

enum exit_code run_doctor_without_mpi(struct run *run, struct launch launch)
{
    if (!run_arm(run, launch))
        return run_fail_to_arm();
    // A sick driver can hang any call.
    progress_phase(&run->progress, PHASE_DEVICE_SETUP, NONE);
    bool is_refused = run->complaint.length > 0;
    bool can_launch = !is_refused && setup_check_alone(&run->setup);
    run->is_complete = true;
    enum exit_code exit_code = is_refused ? EXIT_USAGE : run_conclude(run);
    watchdog_stop(&run->watchdog);
    if (can_launch)
        (void)setup_print_launch_line(&run->setup, run->reports.out); // or the report failed too
    return is_refused ? run_refuse(run) : exit_code;
}
