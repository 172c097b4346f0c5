#include "job/launcher.h"

#include "record/record.h"

#include <limits.h>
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

// This node's entry in a list such as ",gpu2=4,gpu3=4", or NONE.
static int listed_devices(void)
{
    const char *list = getenv("DDPBENCH_NODE_GPUS"), *node = getenv("SLURMD_NODENAME");
    char key[HOST_BYTES + 2];
    PUT(key, ",%s=", node ? node : "");
    const char *entry = list ? strstr(list, key) : NULL;
    long count = entry ? strtol(entry + strlen(key), NULL, 10) : 0;
    return count > 0 && count <= INT_MAX ? (int)count : NONE;
}

// A step sees only its own GPUs, but inherits the list of all that the job holds on the batch host.
// No variable of Slurm's gives those of another node, so the batch job lists the nodes that differ.
int launch_granted_devices(void)
{
    int listed = listed_devices();
    if (listed != NONE)
        return listed;
    const char *list = getenv("SLURM_JOB_GPUS");
    int of_step = launch_number("SLURM_GPUS_ON_NODE"), of_job = list && *list ? 1 : NONE;
    for (; list && *list; list++)
        of_job += *list == ',';
    return of_job > of_step ? of_job : of_step;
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
