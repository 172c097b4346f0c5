// What the MPI library says of itself, and of a call that failed.
#pragma once

#include "base/error.h"

#include <mpi.h>

// Such as "Open MPI v4.1.4". May be called before MPI_Init.
void mpi_library_name(char *name, size_t size);

// Open MPI's point-to-point layer, such as "ucx" or "ob1", after MPI_Init; else "".
const char *mpi_pml(void);

void mpi_set_error(struct error *error, const char *call, int result);

// False, with the library's message in `error`, unless `result` is MPI_SUCCESS. Inline, since it is
// within the clock.
static inline bool mpi_succeeded(struct error *error, const char *call, int result)
{
    if (result != MPI_SUCCESS)
        mpi_set_error(error, call, result);
    return result == MPI_SUCCESS;
}

#define CHECK_MPI(error, function, ...) mpi_succeeded(error, #function, function(__VA_ARGS__))

// Bookkeeping collectives on a binomial tree, so that a rank only ever talks to those at a distance
// of a power of two. MPI's own may connect the root to every rank, which over TCP costs it a socket
// for each. A function that returns false has set `error`.
enum { TREE_TAG = 1 }; // nothing else on the communicator may use it

// Sleeps until the requests, of which there are at most two, are done.
bool mpi_await(MPI_Request *requests, int count, struct error *error);

enum direction { SEND_TO, RECEIVE_FROM };
bool tree_copy(MPI_Comm comm, enum direction way, int peer, void *data, size_t bytes,
               struct error *error);

bool tree_broadcast(MPI_Comm comm, int root, void *data, size_t bytes, struct error *error);

// `all` holds `bytes` for each rank, and is used only on rank 0.
bool tree_gather(MPI_Comm comm, const void *mine, void *all, size_t bytes, struct error *error);
bool tree_scatter(MPI_Comm comm, const void *all, void *mine, size_t bytes, struct error *error);
