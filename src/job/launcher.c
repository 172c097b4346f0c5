#include "job/launcher.h"

#include "base/alloc.h"
#include "base/names.h"

#include <limits.h>
#include <stdlib.h>

// MPI's own launchers come first: under mpirun, Slurm's variables describe mpirun's daemon.
static const struct {
    const char *rank, *size;
} VARIABLES[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    {"PMIX_RANK", NULL},
};

static int number_in(const char *variable)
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
    for (size_t i = 0; i < COUNT_OF(VARIABLES); i++) {
        int rank = number_in(VARIABLES[i].rank);
        int size = VARIABLES[i].size ? number_in(VARIABLES[i].size) : rank + 1;
        if (rank != NONE && size > rank)
            return (struct launch){true, rank, size};
    }
    return (struct launch){.size = 1};
}
