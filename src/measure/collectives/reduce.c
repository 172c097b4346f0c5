// The root gets the reduction of all inputs.
#include "measure/collective.h"

const struct collective reduce_collective = {
    .name = "reduce",
    .program = "reduce_perf",
    .kind = CALL_REDUCE,
    .reduces = true,
    .has_root = true,
    .bus_factor = bus_factor_of_one,
    .input = reduction_input,
    .output = reduction_output,
};
