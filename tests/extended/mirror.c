// A collective that no library has: rank r swaps buffers with rank n-1-r.
#include "measure/collective.h"

static int opposite(const struct comm *comm)
{
    return comm->size - 1 - comm->rank;
}

static bool input(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    *stretch = moved_data(trial, call, trial->comm->rank, 0, 1);
    return index == 0;
}

static bool output(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    *stretch = moved_data(trial, call, opposite(trial->comm), 0, 1);
    return index == 0;
}

static int compose(const struct comm *comm, const struct call *call, struct message *messages)
{
    messages[0] = message_to(opposite(comm), call, 0);
    messages[1] = message_from(opposite(comm), call, 0);
    return 2;
}

const struct collective mirror_collective = {
    .name = "mirror",
    .kind = CALL_EXCHANGE,
    .bus_factor = bus_factor_of_one,
    .compose = compose,
    .input = input,
    .output = output,
};
