#include "job/launcher.h"

#include "base/alloc.h"
#include "base/names.h"
#include "base/text.h"

#include <limits.h>
#include <string.h>
#include <sys/socket.h>

// The first that fits. MPI's own launchers come first: under mpirun, Slurm's variables describe
// mpirun's daemon. RANK and WORLD_SIZE are often exported for PyTorch's sake, and prove nothing.
static const struct {
    enum launcher launcher;
    const char *rank, *size, *sign;
} LAUNCHERS[] = {
    {LAUNCHER_OPEN_MPI, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {LAUNCHER_HYDRA, "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
    {LAUNCHER_SRUN, "PMI_RANK", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"},
    {LAUNCHER_PMI, "PMI_RANK", "PMI_SIZE"},
    {LAUNCHER_SRUN, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "PMIX_RANK"},
    {LAUNCHER_PMIX, "PMIX_RANK"},
    {LAUNCHER_TORCHRUN, "RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID"},
    {LAUNCHER_SRUN, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    {LAUNCHER_TORCHRUN, "RANK", "WORLD_SIZE", "LOCAL_RANK"},
};

int launch_number(const char *variable)
{
    const char *value = getenv(variable);
    if (!value)
        return NONE;
    char *end;
    long number = strtol(value, &end, 10);
    return end == value || *end || number < 0 || number >= INT_MAX ? NONE : (int)number;
}

struct launch launch_from_environment(void)
{
    for (size_t i = 0; i < COUNT_OF(LAUNCHERS); i++) {
        int rank = launch_number(LAUNCHERS[i].rank);
        int size = LAUNCHERS[i].size ? launch_number(LAUNCHERS[i].size) : rank + 1;
        if (rank == NONE || size <= rank || (LAUNCHERS[i].sign && !getenv(LAUNCHERS[i].sign)))
            continue;
        // One process that is offered no PMI, as in the shell of srun --pty, is on its own.
        bool has_launcher = size > 1 || LAUNCHERS[i].launcher == LAUNCHER_OPEN_MPI ||
                            getenv("PMI_RANK") || getenv("PMIX_RANK");
        return (struct launch){has_launcher, rank, size, LAUNCHERS[i].launcher, LAUNCHERS[i].size};
    }
    return (struct launch){.size = 1};
}

bool launch_spans_nodes(struct launch launch)
{
    if (launch.launcher != LAUNCHER_OPEN_MPI && launch.launcher != LAUNCHER_HYDRA)
        return launch_number("SLURM_STEP_NUM_NODES") > 1;
    int local_size = launch_number(
        launch.launcher == LAUNCHER_HYDRA ? "MPI_LOCALNRANKS" : "OMPI_COMM_WORLD_LOCAL_SIZE");
    return local_size != NONE && local_size < launch.size;
}

bool launch_ask_for_abort(int exit_code)
{
    if (launch_from_environment().launcher != LAUNCHER_HYDRA)
        return false;
    char request[48]; // in the wire protocol of PMI-1
    PUT(request, "cmd=abort exitcode=%d\n", exit_code);
    size_t length = strlen(request);
    return send(launch_number("PMI_FD"), request, length, MSG_DONTWAIT | MSG_NOSIGNAL) ==
           (ssize_t)length;
}
