// Each rank gets its share of the reduction of all inputs.
#include "measure/collective.h"

const struct collective reducescatter_collective = {
    .name = "reducescatter",
    .program = "reduce_scatter_perf",
    .kind = CALL_REDUCESCATTER,
    .reduces = true,
    .sends_shares = true,
    .bus_factor = bus_factor_of_shares,
    .input = reduction_input,
    .output = reduction_output,
};
