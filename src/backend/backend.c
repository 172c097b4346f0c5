#include "backend/backend.h"

#include "backend/gaudi/gaudi.h"
#include "backend/pci.h"
#include "base/alloc.h"
#include "base/clock.h"

const struct backend_kind backend_kinds[] = {
    {"nccl", cuda_memory, &nccl_transport, .pci_vendor = PCI_VENDOR_NVIDIA,
     .device_file = "/dev/nvidia0"},
    {"hccl", gaudi_memory, &hccl_transport, .pci_vendor = PCI_VENDOR_HABANA,
     .device_file = "/dev/accel/accel_controlD0"},
    {"mpi-cuda", cuda_memory, &mpi_transport, .uses_mpi_network = true},
    {"mpi", host_memory, &mpi_transport, .uses_mpi_network = true},
};
const int backend_kind_count = COUNT_OF(backend_kinds);

bool backend_wait(struct backend *backend, struct comm *comm)
{
    bool (*is_healthy)(struct comm *) = comm ? comm->transport->ops->is_healthy : NULL;
    struct backoff backoff = backoff_start();
    for (;;) {
        enum progress progress = backend->memory->ops->poll(backend->memory);
        if (progress == PROGRESS_FAILED || (is_healthy && !is_healthy(comm)))
            return false;
        if (progress == PROGRESS_DONE)
            return true;
        backoff_pause(&backoff);
    }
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
