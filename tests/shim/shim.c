#include "shim.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const function_names[FUNCTION_COUNT] = {
    [IN_ALLREDUCE] = "MPI_Allreduce",
    [IN_ALLGATHER] = "MPI_Allgather",
    [IN_REDUCE_SCATTER_BLOCK] = "MPI_Reduce_scatter_block",
    [IN_BCAST] = "MPI_Bcast",
    [IN_REDUCE] = "MPI_Reduce",
    [IN_ALLTOALL] = "MPI_Alltoall",
    [IN_SENDRECV] = "MPI_Sendrecv",
    [IN_SENDRECV_REPLACE] = "MPI_Sendrecv_replace",
    [IN_GATHER] = "MPI_Gather",
    [IN_SCATTER] = "MPI_Scatter",
    [IN_BARRIER] = "MPI_Barrier",
    [IN_ISEND] = "MPI_Isend",
    [IN_IRECV] = "MPI_Irecv",
    [IN_INIT] = "MPI_Init",
    [IN_INIT_THREAD] = "MPI_Init_thread",
    [IN_COMM_DUP] = "MPI_Comm_dup",
    [IN_COMM_SPLIT_TYPE] = "MPI_Comm_split_type",
    [IN_FINALIZE] = "MPI_Finalize",
    [IN_EXIT] = "exit",
    [IN_RENAME] = "rename",
    [IN_FSYNC] = "fsync",
};

static pthread_mutex_t state_mutex = PTHREAD_MUTEX_INITIALIZER;

void shim_die(const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "ddpshim: %s\n", length < 0 ? format : message);
    abort();
}

void shim_require(int status, const char *what)
{
    if (status != 0)
        shim_die("%s failed with status %d", what, status);
}

void *shim_allocate(size_t bytes)
{
    void *memory = calloc(bytes > 0 ? bytes : 1, 1);
    if (!memory)
        shim_die("cannot allocate %zu bytes", bytes);
    return memory;
}

void *shim_copy(const void *source, size_t bytes)
{
    return memcpy(shim_allocate(bytes), source, bytes);
}

void shim_lock(void)
{
    shim_require(pthread_mutex_lock(&state_mutex), "pthread_mutex_lock");
}

void shim_unlock(void)
{
    shim_require(pthread_mutex_unlock(&state_mutex), "pthread_mutex_unlock");
}

int world_rank(void)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *value = getenv(variables[i]);
        if (value)
            return (int)strtol(value, NULL, 10);
    }
    return 0;
}

int world_rank_of(int rank, MPI_Comm comm)
{
    if (rank < 0)
        return -1;
    MPI_Group group, world;
    int translated;
    shim_require(PMPI_Comm_group(comm, &group), "MPI_Comm_group");
    shim_require(PMPI_Comm_group(MPI_COMM_WORLD, &world), "MPI_Comm_group");
    shim_require(PMPI_Group_translate_ranks(group, 1, &rank, world, &translated),
                 "MPI_Group_translate_ranks");
    shim_require(PMPI_Group_free(&group), "MPI_Group_free");
    shim_require(PMPI_Group_free(&world), "MPI_Group_free");
    return translated;
}

bool is_under_test(MPI_Comm comm)
{
    static const char prefix[] = "ddpbench.data";
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    shim_require(PMPI_Comm_get_name(comm, name, &length), "MPI_Comm_get_name");
    return strncmp(name, prefix, sizeof prefix - 1) == 0;
}

size_t size_of_type(MPI_Datatype type)
{
    int size;
    shim_require(PMPI_Type_size(type, &size), "MPI_Type_size");
    return (size_t)size;
}
