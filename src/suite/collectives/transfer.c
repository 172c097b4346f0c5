// One way between two ranks of the world communicator: what the links test times.
#include "suite/collective.h"

static bool is_sender(const struct trial *trial)
{
    return trial->comm->rank == trial->root;
}

static enum call_kind kind(const struct trial *trial)
{
    return is_sender(trial) ? CALL_SEND : CALL_RECEIVE;
}

static struct stretch payload(const struct trial *trial, uint64_t call)
{
    return (struct stretch){pattern_copy(trial->seed, call, trial->dtype, (uint32_t)trial->root),
                            .count = trial->count};
}

static bool input(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    *stretch = payload(trial, call);
    return index == 0 && is_sender(trial);
}

static bool output(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    *stretch = payload(trial, call);
    return index == 0 && !is_sender(trial);
}

const struct collective transfer_collective = {
    .name = "transfer",
    .kind = kind,
    .shape = shape_of_whole_buffers,
    .input = input,
    .output = output,
    .count_for = count_of_whole_buffer,
    .bytes_for = bytes_of_whole_buffer,
};
