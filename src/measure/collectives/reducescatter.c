// Each rank gets its share of the reduction of all inputs.
#include "measure/collective.h"

static bool input(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    struct pattern_call data = reduction_data(trial, call);
    *stretch = (struct stretch){pattern_input(&data, trial->comm->rank),
                                .count = trial->count * (uint64_t)trial->comm->size};
    return index == 0;
}

static bool output(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    struct pattern_call data = reduction_data(trial, call);
    *stretch =
        (struct stretch){pattern_answer(&data), .first = trial->count * (uint64_t)trial->comm->rank,
                         .count = trial->count};
    return index == 0;
}

const struct collective reducescatter_collective = {
    .name = "reducescatter",
    .program = "reduce_scatter_perf",
    .kind = CALL_REDUCESCATTER,
    .reduces = true,
    .sends_shares = true,
    .bus_factor = bus_factor_of_shares,
    .input = input,
    .output = output,
};
