/* Faults in MPI's start and end, in the making of any communicator, and in writing files. */
#include "barrier.h"
#include "faults.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static bool may_proceed(enum function function)
{
    struct faults faults;
    return begin_call(call_without_data(function), &faults);
}

SHIM_EXPORT int MPI_Init(int *argc, char ***argv)
{
    return may_proceed(IN_INIT) ? PMPI_Init(argc, argv) : MPI_ERR_OTHER;
}

SHIM_EXPORT int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    return may_proceed(IN_INIT_THREAD) ? PMPI_Init_thread(argc, argv, required, provided)
                                       : MPI_ERR_OTHER;
}

SHIM_EXPORT int MPI_Comm_dup(MPI_Comm comm, MPI_Comm *newcomm)
{
    return may_proceed(IN_COMM_DUP) ? PMPI_Comm_dup(comm, newcomm) : MPI_ERR_OTHER;
}

SHIM_EXPORT int MPI_Comm_split_type(MPI_Comm comm, int split_type, int key, MPI_Info info,
                                    MPI_Comm *newcomm)
{
    return may_proceed(IN_COMM_SPLIT_TYPE)
               ? PMPI_Comm_split_type(comm, split_type, key, info, newcomm)
               : MPI_ERR_OTHER;
}

SHIM_EXPORT int MPI_Comm_free(MPI_Comm *comm)
{
    if (is_under_test(*comm))
        finish_abandoned_barrier();
    return PMPI_Comm_free(comm);
}

static void at_exit(void)
{
    if (!may_proceed(IN_EXIT))
        shim_die("exit cannot return an error");
}

SHIM_EXPORT int MPI_Finalize(void)
{
    shim_require(atexit(at_exit), "atexit");
    finish_abandoned_barrier();
    return may_proceed(IN_FINALIZE) ? PMPI_Finalize() : MPI_ERR_OTHER;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
SHIM_EXPORT int rename(const char *from, const char *to)
{
    if (may_proceed(IN_RENAME))
        return renameat(AT_FDCWD, from, AT_FDCWD, to);
    errno = EIO;
    return -1;
}

SHIM_EXPORT int fsync(int descriptor)
{
    if (may_proceed(IN_FSYNC))
        return fdatasync(descriptor);
    errno = EIO;
    return -1;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
