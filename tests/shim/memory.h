/* The memory that this MPI can use. Each of the two shims has its own version. */
#ifndef DDPSHIM_MEMORY_H
#define DDPSHIM_MEMORY_H

#include "shim.h"

/* Replaces the caller's address by one that the host can use, and returns an MPI status. */
int reach_buffer(unsigned char **buffer, size_t bytes, MPI_Op op);

#endif
