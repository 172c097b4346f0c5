// Each rank holds a share of one array, and the root gets it all.
#include "measure/collective.h"

static int compose(const struct comm *comm, const struct call *call, struct message *messages)
{
    int root = call->peer, count = 0;
    if (comm->rank != root || !call->in_place)
        messages[count++] = message_to(root, call, 0);
    for (int step = call->in_place; comm->rank == root && step < comm->size; step++) {
        int peer = (root + step) % comm->size;
        messages[count++] = message_from(peer, call, peer);
    }
    return count;
}

const struct collective gather_collective = {
    .name = "gather",
    .program = "gather_perf",
    .kind = CALL_GATHER,
    .has_root = true,
    .receives_shares = true,
    .bus_factor = bus_factor_of_shares,
    .compose = compose,
    .input = own_share,
    .output = all_shares,
};
