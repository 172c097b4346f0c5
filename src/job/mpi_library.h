#ifndef JOB_MPI_LIBRARY_H
#define JOB_MPI_LIBRARY_H

#include <stddef.h>

// Such as "Open MPI v4.1.4". May be called before MPI_Init.
void mpi_library_name(char *name, size_t size);

// Open MPI's point-to-point layer, such as "ucx" or "ob1", after MPI_Init; else "".
const char *mpi_pml(void);

#endif
