#include "backend/backend.h"

#include "base/clock.h"
#include "job/mpi_library.h"

bool backend_wait(struct backend *backend, struct comm *comm)
{
    bool (*is_healthy)(struct comm *) = comm ? comm->transport->ops->is_healthy : NULL;
    struct backoff backoff = backoff_start();
    for (;;) {
        enum stream_state state = backend->memory->ops->poll(backend->memory);
        if (state == STREAM_FAILED || (is_healthy && !is_healthy(comm)))
            return false;
        if (state == STREAM_DONE)
            return true;
        backoff_pause(&backoff);
    }
}

bool backend_allocate(struct backend *backend, uint64_t bytes, void **buffer)
{
    const struct transport_ops *ops = backend->transport->ops;
    return ops->allocate ? ops->allocate(backend->transport, bytes, buffer)
                         : backend->memory->ops->allocate(backend->memory, bytes, buffer);
}

bool backend_release(struct backend *backend, void *buffer, uint64_t bytes)
{
    const struct transport_ops *ops = backend->transport->ops;
    return ops->release ? ops->release(backend->transport, buffer, bytes)
                        : backend->memory->ops->release(backend->memory, buffer, bytes);
}

bool backend_close(struct backend *backend)
{
    bool ok = true;
    if (backend->transport)
        ok = backend->transport->ops->close(backend->transport);
    if (backend->memory)
        ok &= backend->memory->ops->close(backend->memory);
    backend->transport = NULL;
    backend->memory = NULL;
    return ok;
}

bool vendor_share_id(struct comm *comm, MPI_Comm group,
                     bool (*make_id)(struct transport *transport, void *id), void *id, int bytes)
{
    struct error *error = comm->transport->error;
    // Without the barrier, the root could block in the library with its broadcast still unsent.
    return CHECK_MPI(error, MPI_Comm_rank, group, &comm->rank) &&
           CHECK_MPI(error, MPI_Comm_size, group, &comm->size) &&
           (comm->rank != 0 || make_id(comm->transport, id)) &&
           tree_broadcast(group, 0, id, (size_t)bytes, error) &&
           CHECK_MPI(error, MPI_Barrier, group);
}
