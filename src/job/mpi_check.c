#include "job/mpi_check.h"

#include <mpi.h>

bool mpi_succeeded(struct error *error, const char *call, int result)
{
    if (result == MPI_SUCCESS)
        return true;
    // Open MPI aborts if it is asked for a message while it is not running.
    int started = 0, ended = 0, length = 0;
    char message[MPI_MAX_ERROR_STRING];
    if (MPI_Initialized(&started) != MPI_SUCCESS || MPI_Finalized(&ended) != MPI_SUCCESS ||
        !started || ended || MPI_Error_string(result, message, &length) != MPI_SUCCESS)
        PUT(message, "MPI error %d", result);
    return error_set(error, ERROR_LIBRARY, "%s: %s", call, message);
}
