// Turns a call into an operation, and refuses what no vendor's library could do correctly.
#ifndef SIM_REQUEST_H
#define SIM_REQUEST_H

#include "engine/operation.h"

struct request {
    const char *function; // as core/functions.c lists it
    enum operation_kind kind;
    // Device addresses. One that the operation does not use on this rank is ignored.
    const void *input;
    void *output;
    uint64_t count; // as in NCCL: one rank's share, where a buffer has one for each
    enum element_type type;
    enum reduction op;
    int peer; // or the root
};

// Returns the reason why an argument is invalid, or NULL.
const char *operation_from(const struct team *team, const struct request *request,
                           struct operation *operation);

// Sets the operation's effects. This counts the call, so ask once for each.
void operation_draw_faults(const struct team *team, struct operation *operation,
                           enum sim_occasion occasion);

bool ranges_overlap(const void *first, uint64_t first_bytes, const void *second,
                    uint64_t second_bytes);

#endif
