#include "collectives.h"

#include "damage.h"
#include "tally.h"

#include <stdlib.h>

/* The largest tag that every MPI must offer. */
enum { SHIM_TAG = 32767 };

static MPI_Request abandoned_barrier = MPI_REQUEST_NULL;

/* Every rank takes part whenever the rule is armed, since only the struck one knows it is due. */
static void *neighbours_contribution(const void *input, int count, MPI_Datatype type, MPI_Comm comm,
                                     struct faults faults)
{
    if (!(faults.armed & BIT(FAULT_DUPLICATE)))
        return NULL;
    int rank, size;
    shim_require(PMPI_Comm_rank(comm, &rank), "MPI_Comm_rank");
    shim_require(PMPI_Comm_size(comm, &size), "MPI_Comm_size");
    void *received = shim_allocate(shape_of(count, type).bytes);
    shim_require(PMPI_Sendrecv(input, count, type, (rank + size - 1) % size, SHIM_TAG, received,
                               count, type, (rank + 1) % size, SHIM_TAG, comm, MPI_STATUS_IGNORE),
                 "MPI_Sendrecv");
    if (size > 1 && count > 0 && (faults.due & BIT(FAULT_DUPLICATE))) {
        tally_fault();
        return received;
    }
    free(received);
    return NULL;
}

SHIM_EXPORT int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
                              MPI_Op op, MPI_Comm comm)
{
    if (!is_under_test(comm))
        return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
    bool in_place = sendbuf == MPI_IN_PLACE;
    const void *input = in_place ? recvbuf : sendbuf;
    struct shape shape = shape_of(count, datatype);
    tally_input(input, shape.bytes);
    struct faults faults;
    if (!begin_call((struct call){IN_ALLREDUCE, shape.bytes, datatype, op, ANY}, &faults))
        return MPI_ERR_OTHER;

    void *substitute = neighbours_contribution(input, count, datatype, comm, faults);
    if (!substitute)
        substitute = damaged_contribution(input, shape, faults);

    struct output output = watch_output(recvbuf, shape, faults);
    int status =
        PMPI_Allreduce(substitute ? substitute : sendbuf, recvbuf, count, datatype, op, comm);
    damage_output(&output);
    release_output(&output);
    free(substitute);

    if ((faults.due & BIT(FAULT_CLOBBER)) && !in_place && count > 0) {
        flip_low_bit((unsigned char *)sendbuf, shape);
        tally_fault();
    }
    return status;
}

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
