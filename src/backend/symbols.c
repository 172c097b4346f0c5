#include "backend/symbols.h"

#include "job/mpi_check.h"
#include "job/tree.h"

#include <dlfcn.h>

bool vendor_bind(void *library, const struct vendor_symbol *symbols, size_t count, void *functions)
{
    for (size_t i = 0; i < count; i++) {
        void **function = (void **)((char *)functions + symbols[i].offset);
        *function = dlsym(library, symbols[i].name);
        if (!*function && !symbols[i].is_optional)
            return false;
    }
    return true;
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
