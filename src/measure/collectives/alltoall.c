// Each rank gets its share of every rank's array.
#include "measure/collective.h"

static bool output(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    *stretch = moved_data(trial, call, index, trial->comm->rank, 1);
    stretch->at = (uint64_t)index * trial->count;
    return index < trial->comm->size;
}

static int compose(const struct comm *comm, const struct call *call, struct message *messages)
{
    for (int step = 0; step < comm->size; step++) {
        int to = (comm->rank + step) % comm->size,
            from = (comm->rank + comm->size - step) % comm->size;
        *messages++ = message_to(to, call, to);
        *messages++ = message_from(from, call, from);
    }
    return 2 * comm->size;
}

const struct collective alltoall_collective = {
    .name = "alltoall",
    .program = "alltoall_perf",
    .kind = CALL_ALLTOALL,
    .sends_shares = true,
    .receives_shares = true,
    .bus_factor = bus_factor_of_shares,
    .compose = compose,
    .input = own_input,
    .output = output,
};
