/* Faults in non-blocking transfers under test. A receive is damaged as it completes. */
#include "damage.h"
#include "memory.h"

#include <stdlib.h>

struct transfer {
    struct transfer *next;
    MPI_Request request;
    void *substitute;     /* of a send */
    struct output output; /* of a receive */
};

static struct transfer *transfers;

static void attach(struct transfer *transfer)
{
    shim_lock();
    transfer->next = transfers;
    transfers = transfer;
    shim_unlock();
}

/* Call before MPI may complete the request: another thread can then be given the same handle. */
static struct transfer *detach(MPI_Request request)
{
    shim_lock();
    struct transfer **link = &transfers;
    while (*link && (*link)->request != request)
        link = &(*link)->next;
    struct transfer *transfer = *link;
    if (transfer)
        *link = transfer->next;
    shim_unlock();
    return transfer;
}

static void release(struct transfer *transfer)
{
    release_output(&transfer->output);
    free(transfer->substitute);
    free(transfer);
}

static void follow(struct transfer transfer, int status, const MPI_Request *request)
{
    struct transfer *kept = shim_copy(&transfer, sizeof transfer);
    if (status != MPI_SUCCESS) {
        release(kept);
        return;
    }
    kept->request = *request;
    attach(kept);
}

static void settle(struct transfer *transfer, bool complete)
{
    if (!transfer)
        return;
    if (!complete) {
        attach(transfer);
        return;
    }
    damage_output(&transfer->output);
    release(transfer);
}

SHIM_EXPORT int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
                          MPI_Comm comm, MPI_Request *request)
{
    if (!is_under_test(comm))
        return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
    struct shape shape = shape_of(count, datatype);
    struct call call = {IN_ISEND, shape.bytes, datatype, MPI_OP_NULL, world_rank_of(dest, comm),
                        ANY};
    unsigned char *data = (unsigned char *)buf;
    int status = reach_buffer(&data, shape.bytes, MPI_OP_NULL);
    if (status != MPI_SUCCESS)
        return status;
    struct faults faults;
    if (!begin_call(call, &faults))
        return MPI_ERR_OTHER;

    void *substitute = damaged_contribution(data, shape, faults);
    status = PMPI_Isend(substitute ? substitute : data, count, datatype, dest, tag, comm, request);
    if (substitute)
        follow((struct transfer){.substitute = substitute}, status, request);
    return status;
}

SHIM_EXPORT int MPI_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag,
                          MPI_Comm comm, MPI_Request *request)
{
    if (!is_under_test(comm))
        return PMPI_Irecv(buf, count, datatype, source, tag, comm, request);
    struct shape shape = shape_of(count, datatype);
    struct call call = {IN_IRECV,    shape.bytes, datatype,
                        MPI_OP_NULL, ANY,         world_rank_of(source, comm)};
    unsigned char *data = buf;
    int status = reach_buffer(&data, shape.bytes, MPI_OP_NULL);
    if (status != MPI_SUCCESS)
        return status;
    struct faults faults;
    if (!begin_call(call, &faults))
        return MPI_ERR_OTHER;

    struct output output = watch_output(data, shape, faults);
    status = PMPI_Irecv(data, count, datatype, source, tag, comm, request);
    if (faults.armed)
        follow((struct transfer){.output = output}, status, request);
    return status;
}

SHIM_EXPORT int MPI_Test(MPI_Request *request, int *flag, MPI_Status *status)
{
    struct transfer *transfer = detach(*request);
    int result = PMPI_Test(request, flag, status);
    settle(transfer, *request == MPI_REQUEST_NULL);
    return result;
}

SHIM_EXPORT int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    struct transfer *transfer = detach(*request);
    int result = PMPI_Wait(request, status);
    settle(transfer, *request == MPI_REQUEST_NULL);
    return result;
}

SHIM_EXPORT int MPI_Request_free(MPI_Request *request)
{
    /* MPI may still be reading a substitute, so it is kept for good, under no handle's name. */
    static struct transfer *orphans;
    struct transfer *transfer = detach(*request);
    if (transfer) {
        shim_lock();
        transfer->next = orphans;
        orphans = transfer;
        shim_unlock();
    }
    return PMPI_Request_free(request);
}
