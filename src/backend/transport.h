// What moves the data: communicators and collectives, on a memory's stream.
// A function that returns false has set the error that open() was given.
#ifndef BACKEND_TRANSPORT_H
#define BACKEND_TRANSPORT_H

#include "backend/memory.h"

#include <mpi.h>

enum call_kind {
    CALL_ALLREDUCE,
    CALL_SEND, // one way, to or from `peer`; at most 1 GiB
    CALL_RECEIVE,
    CALL_BARRIER,
    CALL_KIND_COUNT,
};

struct call {
    const void *send; // equal to `receive` in place
    void *receive;
    uint64_t count;
    enum dtype dtype;
    enum op op;
    int peer;
};

// The start of each implementation's own state.
struct transport {
    const struct transport_ops *ops;
    struct error *error;
    struct memory *memory;
    char library[96]; // its name and version
};

struct comm {
    struct transport *transport;
    int rank, size;
};

typedef bool transport_call(struct comm *comm, const struct call *call);

struct transport_ops {
    uint64_t split_above;    // bytes; 0 if no call is ever split
    bool takes_scratch;      // the library allocates up to the size of each call for itself
    const char *load_remedy; // for when open() fails

    // Local to the rank. NULL on failure.
    struct transport *(*open)(struct memory *memory, struct error *error);
    bool (*close)(struct transport *transport);

    // Why this rank cannot reduce so, or NULL if it can.
    const char *(*lacks)(const struct transport *transport, enum dtype dtype, enum op op);

    // Collective over `group`, which carries the bootstrap and is not kept. NULL on failure.
    struct comm *(*connect)(struct transport *transport, MPI_Comm group, const char *purpose);
    bool (*disconnect)(struct comm *comm);

    // False once the communicator has failed in the background. NULL if calls are synchronous.
    bool (*is_healthy)(struct comm *comm);

    transport_call *calls[CALL_KIND_COUNT]; // NULL where the library has none
};

extern const struct transport_ops mpi_transport, nccl_transport;

#endif
