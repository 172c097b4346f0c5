// Each rank sends to the next one, in a ring.
#include "measure/collective.h"

static int rank_before(const struct comm *comm)
{
    return (comm->rank + comm->size - 1) % comm->size;
}

static bool output(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    *stretch = moved_data(trial, call, rank_before(trial->comm), 0, 1);
    return index == 0;
}

static int compose(const struct comm *comm, const struct call *call, struct message *messages)
{
    messages[0] = message_to((comm->rank + 1) % comm->size, call, 0);
    messages[1] = message_from(rank_before(comm), call, 0);
    return 2;
}

const struct collective sendrecv_collective = {
    .name = "sendrecv",
    .program = "sendrecv_perf",
    .kind = CALL_SENDRECV,
    .bus_factor = bus_factor_of_one,
    .compose = compose,
    .input = own_input,
    .output = output,
};
