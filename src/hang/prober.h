// Connects to other ranks' listeners, awaits their greeting, and sends messages of doubling size.
// It never blocks, and sends nothing until the far end has shown itself to be that rank.
#pragma once

#include "job/contact.h"

struct tcp_attempt {
    uint64_t secret;
    int socket;
    bool is_greeted, is_done;
    int bytes;    // of the message that is under way
    double since; // the last step
    int rejections, stalls, stalled_at;
};

// Zero has nothing to do.
struct prober {
    struct tcp_probe probes[MOST_TCP_PROBES];
    struct tcp_attempt attempts[MOST_TCP_PROBES];
    int count;
};

// Ignores a rank that has no address but this node's or one already taken, and any beyond the most.
void prober_add(struct prober *prober, int rank, const struct addresses *own, int other,
                const struct contact *theirs);

// True once there is no more to learn. A probe that meets silence never gets that far.
bool prober_step(struct prober *prober);

// Leaves the probes as they stand.
void prober_close(struct prober *prober);
