// A back end is one memory and one transport.
#pragma once

#include "backend/transport.h"

#include <dlfcn.h>

struct backend {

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

// What the back ends share that open a vendor's library at run time.

// A library's functions are listed once, as X(name, parameters...), and all return an int. These
// make members of that list, and bind them in the struct that `functions` points to. Binding is one
// expression: false, with the reason in dlerror(), at the first that `library` lacks.
#define FUNCTION_MEMBER(name, ...) int (*name)(__VA_ARGS__);
#define BIND(name) ((*(void **)&functions->name = dlsym(library, #name)) != NULL)
#define BIND_AND(name, ...) BIND(name) &&
#define BIND_ALL(EACH) (EACH(BIND_AND) true)

// How NCCL's collectives and their like begin and end.
#define BUFFER_PARAMETERS const void *send, void *receive, size_t count, int dtype
#define QUEUE_PARAMETERS void *comm, void *stream

// Sets the rank and size of `comm`, whose transport is set, and gives every rank of `group` the id
// that `make_id` makes on the first.
bool vendor_share_id(struct comm *comm, MPI_Comm group,
                     bool (*make_id)(struct transport *transport, void *id), void *id, int bytes);
