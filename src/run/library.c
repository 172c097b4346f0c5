// The library: the host program owns MPI and the signals.
#include "base/alloc.h"
#include "base/version.h"
#include "mpi_common/check.h"
#include "run/run.h"

#include <stdlib.h>

#pragma GCC visibility push(default)
#include <ddpbench.h>
#pragma GCC visibility pop

static enum exit_code run_on(struct run *run, MPI_Comm comm, struct launch place)
{
    if (!run_arm(run, place)) {
        (void)fputs("ddpbench: the watchdog cannot be started\n", stderr);
        (void)MPI_Abort(comm, EXIT_ERROR);
        return EXIT_ERROR;
    }
    // A copy, so that the watchdogs keep clear of the host's own messages.
    MPI_Comm own = MPI_COMM_NULL;
    struct error error = {0};
    pulse_phase(&run->pulse, PHASE_FIRST_EXCHANGE, NONE);
    if (!CHECK_MPI(&error, MPI_Comm_dup, comm, &own) ||
        !CHECK_MPI(&error, MPI_Comm_set_errhandler, own, MPI_ERRORS_RETURN))
        pulse_fail(&run->pulse, &error);
    run_job(run, own, own);
    int exit_code = (int)run_conclude(run);
    if (!CHECK_MPI(&error, MPI_Bcast, &exit_code, 1, MPI_INT, REPORTER, own) ||
        !CHECK_MPI(&error, MPI_Comm_free, &own)) {
        (void)fprintf(stderr, "ddpbench: %s\n", error.message);
        exit_code = EXIT_ERROR;
    }
    watchdog_stop(&run->watchdog);
    return (enum exit_code)exit_code;
}

int ddpbench_run(MPI_Comm comm, int argc, char **argv)
{
    int started = 0, ended = 0;
    struct launch place = {.has_launcher = true};
    if (MPI_Initialized(&started) != MPI_SUCCESS || MPI_Finalized(&ended) != MPI_SUCCESS ||
        !started || ended || comm == MPI_COMM_NULL ||
        MPI_Comm_rank(comm, &place.rank) != MPI_SUCCESS ||
        MPI_Comm_size(comm, &place.size) != MPI_SUCCESS) {
        (void)fputs(
            "ddpbench: ddpbench_run needs a communicator, between MPI_Init and MPI_Finalize\n",
            stderr);
        return EXIT_SETUP;
    }
    struct run *run = NEW_ARRAY(struct run, 1);
    run_init(run, argc, argv);
    run->is_library = true;
    enum exit_code exit_code;
    if (!run_answer_query(run, place.rank == REPORTER, &exit_code))
        exit_code = run_on(run, comm, place);
    run_free(run);
    free(run);
    return (int)exit_code;
}

const char *ddpbench_version(void)
{
    return DDPBENCH_VERSION;
}
