/* What every part of the fault-injecting PMPI shim shares. See docs/dev/testing.md. */
#ifndef DDPSHIM_SHIM_H
#define DDPSHIM_SHIM_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

#define SHIM_EXPORT __attribute__((visibility("default")))

enum function {
    IN_ALLREDUCE,
    IN_ALLGATHER,
    IN_REDUCE_SCATTER_BLOCK,
    IN_BCAST,
    IN_REDUCE,
    IN_ALLTOALL,
    IN_SENDRECV,
    IN_SENDRECV_REPLACE,
    IN_GATHER,
    IN_SCATTER,
    IN_BARRIER, /* those before it are the exchanges */
    IN_ISEND,
    IN_IRECV,
    IN_INIT,
    IN_INIT_THREAD,
    IN_COMM_DUP,
    IN_COMM_SPLIT_TYPE,
    IN_FINALIZE,
    IN_EXIT,   /* the exit handlers of a process that has finalised MPI */
    IN_RENAME, /* puts each version of a report in place */
    IN_FSYNC,  /* only the final ones are synced */
    FUNCTION_COUNT
};

extern const char *const function_names[FUNCTION_COUNT];

/* A shim that carried on after its own failure would make a test pass for the wrong reason. */
_Noreturn void shim_die(const char *format, ...) __attribute__((format(printf, 1, 2)));
void shim_require(int status, const char *what);

/* Never NULL; the caller frees. */
void *shim_allocate(size_t bytes);
void *shim_copy(const void *source, size_t bytes);

/* Guards all of the shim's state. Never held across a call that can block. */
void shim_lock(void);
void shim_unlock(void);

/* Taken from the launcher, so that it is known before MPI starts. */
int world_rank(void);
/* Negative for a wildcard or MPI_PROC_NULL. */
int world_rank_of(int rank, MPI_Comm comm);
bool is_under_test(MPI_Comm comm);
size_t size_of_type(MPI_Datatype type);

#endif
