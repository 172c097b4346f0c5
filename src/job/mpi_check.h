#ifndef JOB_MPI_CHECK_H
#define JOB_MPI_CHECK_H

#include "base/error.h"

// False, with the library's message in `error`, unless `result` is MPI_SUCCESS.
bool mpi_succeeded(struct error *error, const char *call, int result);

#define CHECK_MPI(error, function, ...) mpi_succeeded(error, #function, function(__VA_ARGS__))

#endif
