// Every rank gets the reduction of all inputs.
#include "measure/collective.h"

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
    .input = reduction_input,
    .output = reduction_output,
};
