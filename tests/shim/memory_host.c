/* An MPI that knows nothing of devices, and so crashes on their memory. */
#include "memory.h"

int reach_buffer(unsigned char **buffer, size_t bytes, MPI_Op op)
{
    (void)buffer, (void)bytes, (void)op;
    return MPI_SUCCESS;
}
