// Every rank gets the root's input.
#include "measure/collective.h"

static bool output(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    *stretch = moved_data(trial, call, trial->root, 0, 1);
    return index == 0;
}

const struct collective broadcast_collective = {
    .name = "broadcast",
    .program = "broadcast_perf",
    .kind = CALL_BROADCAST,
    .has_root = true,
    .has_common_output = true,
    .bus_factor = bus_factor_of_one,
    .input = root_input,
    .output = output,
};
