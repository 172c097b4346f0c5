#include "suite/collective.h"

static enum call_kind kind(const struct trial *trial)
{
    (void)trial;
    return CALL_ALLREDUCE;
}

static struct pattern_call data_of(const struct trial *trial, uint64_t call)
{
    return (struct pattern_call){trial->seed, call, trial->dtype, trial->op, trial->comm->size};
}

static bool input(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    struct pattern_call data = data_of(trial, call);
    *stretch = (struct stretch){pattern_input(&data, trial->comm->rank), .count = trial->count};
    return index == 0;
}

static bool output(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    struct pattern_call data = data_of(trial, call);
    *stretch = (struct stretch){pattern_answer(&data), .count = trial->count};
    return index == 0;
}

static double bus_factor(int ranks)
{
    return 2.0 * (ranks - 1) / ranks;
}

const struct collective allreduce_collective = {
    .name = "allreduce",
    .reduces = true,
    .kind = kind,
    .shape = shape_of_whole_buffers,
    .input = input,
    .output = output,
    .count_for = count_of_whole_buffer,
    .bytes_for = bytes_of_whole_buffer,
    .bus_factor = bus_factor,
};
