// A back end is one memory and one transport.
#ifndef BACKEND_BACKEND_H
#define BACKEND_BACKEND_H

#include "backend/transport.h"

struct backend_kind {
    const char *name;
    const struct memory_ops *(*load_memory)(struct device_survey *survey);
    const struct transport_ops *transport;
    unsigned pci_vendor;     // `auto` picks this back end where such an accelerator is; 0 for none
    const char *device_file; // or where this exists, for a container that has no /sys
    bool uses_mpi_network;
    const struct vendor_terms *terms;
};

// Those that --backend can name. `auto` takes the first whose accelerator is there, or else `mpi`.
#define EACH_BACKEND(X) \
    X(nccl)             \
    X(hccl)             \
    X(mpi_cuda)         \
    X(mpi)

#define DECLARE_BACKEND(name) extern const struct backend_kind name##_backend;
EACH_BACKEND(DECLARE_BACKEND)

extern const struct backend_kind *const backend_kinds[];
extern const int backend_kind_count;

struct backend {
    const struct backend_kind *kind;
    struct memory *memory;
    struct transport *transport;
    struct error error;
};

// Polls until the stream is done, watching `comm` (which may be NULL) for errors meanwhile.
bool backend_wait(struct backend *backend, struct comm *comm);

// From the library if it has an allocator, and else from the memory. Success with a NULL buffer
// means that there is no room.
bool backend_allocate(struct backend *backend, uint64_t bytes, void **buffer);
bool backend_release(struct backend *backend, void *buffer, uint64_t bytes);

// Closes whatever is open.
bool backend_close(struct backend *backend);

#endif
