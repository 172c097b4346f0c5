// The root gets the reduction of all inputs.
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
    return index == 0 && is_root(trial);
}

const struct collective reduce_collective = {
    .name = "reduce",
    .program = "reduce_perf",
    .kind = CALL_REDUCE,
    .reduces = true,
    .has_root = true,
    .bus_factor = bus_factor_of_one,
    .input = input,
    .output = output,
};
