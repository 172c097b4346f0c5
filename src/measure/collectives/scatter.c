// Each rank gets its share of the root's array.
#include "measure/collective.h"

static int compose(const struct comm *comm, const struct call *call, struct message *messages)
{
    int root = call->peer, count = 0;
    if (comm->rank == root && !call->in_place)
        messages[count++] = message_to(root, call, root);
    if (comm->rank != root || !call->in_place)
        messages[count++] = message_from(root, call, 0);
    for (int step = 1; comm->rank == root && step < comm->size; step++) {
        int peer = (root + step) % comm->size;
        messages[count++] = message_to(peer, call, peer);
    }
    return count;
}

const struct collective scatter_collective = {
    .name = "scatter",
    .program = "scatter_perf",
    .kind = CALL_SCATTER,
    .has_root = true,
    .sends_shares = true,
    .bus_factor = bus_factor_of_shares,
    .compose = compose,
    .input = all_shares,
    .output = own_share,
};
