// Disjoint pairs of ranks that make verified transfers and pings, all at once.
#pragma once

#include "measure/measure.h"
#include "suite/links/judge/procedure.h"

// The pairs of one scope.
struct pairs {
    struct session *session;
    enum link_scope scope;
    struct comm *comm; // of the node or the rail, where the library needs one; else NULL
    uint64_t bytes;    // of a transfer
    uint32_t calls;    // transfers in one sample, back to back
};

// Local. The arena that the transfers want.
uint64_t pairs_arena_bytes(const struct session *session);

// Connects, and finds a size at which time grows with size, in trials with this partner. Returns
// why there is none, or NULL.
const char *pairs_open(struct pairs *pairs, struct link_order order);
void pairs_close(struct pairs *pairs);

struct link_reading pairs_run_round(const struct pairs *pairs, struct link_round round,
                                    struct link_order order);
