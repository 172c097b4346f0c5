// Each rank holds a share of one array, and every rank gets it all.
#include "measure/collective.h"

static bool input(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    *stretch = moved_data(trial, call, 0, trial->comm->rank, 1);
    return index == 0;
}

static bool output(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    *stretch = moved_data(trial, call, 0, 0, trial->comm->size);
    return index == 0;
}

const struct collective allgather_collective = {
    .name = "allgather",
    .program = "all_gather_perf",
    .kind = CALL_ALLGATHER,
    .receives_shares = true,
    .has_common_output = true,
    .bus_factor = bus_factor_of_shares,
    .input = input,
    .output = output,
};
