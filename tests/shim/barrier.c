#include "barrier.h"

#include "faults.h"
#include "tally.h"

static MPI_Request abandoned_barrier = MPI_REQUEST_NULL;

static MPI_Request exchange_abandoned_barrier(MPI_Request next)
{
    shim_lock();
    MPI_Request previous = abandoned_barrier;
    abandoned_barrier = next;
    shim_unlock();
    return previous;
}

void finish_abandoned_barrier(void)
{
    MPI_Request request = exchange_abandoned_barrier(MPI_REQUEST_NULL);
    if (request != MPI_REQUEST_NULL)
        shim_require(PMPI_Wait(&request, MPI_STATUS_IGNORE), "MPI_Wait");
}

SHIM_EXPORT int MPI_Barrier(MPI_Comm comm)
{
    if (!is_under_test(comm))
        return PMPI_Barrier(comm);
    struct faults faults;
    if (!begin_call(call_without_data(IN_BARRIER), &faults))
        return MPI_ERR_OTHER;
    if (!(faults.armed & BIT(FAULT_NO_WAIT)))
        return PMPI_Barrier(comm);

    /* All ranks enter a non-blocking barrier, so one can leave while the others' still complete. */
    finish_abandoned_barrier();
    MPI_Request request;
    shim_require(PMPI_Ibarrier(comm, &request), "MPI_Ibarrier");
    if (!(faults.due & BIT(FAULT_NO_WAIT)))
        return PMPI_Wait(&request, MPI_STATUS_IGNORE);
    exchange_abandoned_barrier(request);
    tally_fault();
    return MPI_SUCCESS;
}
