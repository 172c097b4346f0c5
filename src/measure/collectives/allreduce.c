// Every rank gets the reduction of all inputs.
#include "measure/collective.h"

static bool input(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    struct pattern_call data = reduction_data(trial, call);
    *stretch = (struct stretch){pattern_input(&data, trial->comm->rank), .count = trial->count};
    return index == 0;
}

static bool output(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    struct pattern_call data = reduction_data(trial, call);
    *stretch = (struct stretch){pattern_answer(&data), .count = trial->count};
    return index == 0;
}

static double bus_factor(int ranks)
{
    return 2 * bus_factor_of_shares(ranks);
}

const struct collective allreduce_collective = {
    .name = "allreduce",
    .program = "all_reduce_perf",
    .kind = CALL_ALLREDUCE,
    .reduces = true,
    .has_common_output = true,
    .bus_factor = bus_factor,
    .input = input,
    .output = output,
};
