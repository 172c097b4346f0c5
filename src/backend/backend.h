// A back end is one memory and one transport.
#ifndef BACKEND_BACKEND_H
#define BACKEND_BACKEND_H

#include "backend/transport.h"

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

#endif
