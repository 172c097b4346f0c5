// What the MPI library says of itself, and of a call that failed.
#ifndef JOB_MPI_LIBRARY_H
#define JOB_MPI_LIBRARY_H

#include "base/error.h"

#include <stddef.h>

// Such as "Open MPI v4.1.4". May be called before MPI_Init.
void mpi_library_name(char *name, size_t size);

// Open MPI's point-to-point layer, such as "ucx" or "ob1", after MPI_Init; else "".
const char *mpi_pml(void);

// False, with the library's message in `error`, unless `result` is MPI_SUCCESS.
bool mpi_succeeded(struct error *error, const char *call, int result);

#define CHECK_MPI(error, function, ...) mpi_succeeded(error, #function, function(__VA_ARGS__))

#endif
