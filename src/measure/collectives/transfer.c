// One way between two ranks of a communicator: what the links test times.
#include "measure/collective.h"

static bool input(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    *stretch = moved_data(trial, call, trial->root, 0, 1);
    return index == 0 && is_root(trial);
}

static bool output(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    *stretch = moved_data(trial, call, trial->root, 0, 1);
    return index == 0 && !is_root(trial);
}

const struct collective transfer_collective = {
    .name = "transfer",
    .kind = CALL_SEND, // and CALL_RECEIVE at the other end
    .input = input,
    .output = output,
};
