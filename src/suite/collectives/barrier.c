#include "suite/collective.h"

static enum call_kind kind(const struct trial *trial)
{
    (void)trial;
    return CALL_BARRIER;
}

static bool nothing(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    (void)trial, (void)call, (void)index, (void)stretch;
    return false;
}

const struct collective barrier_collective = {
    .name = "barrier",
    .kind = kind,
    .shape = shape_of_whole_buffers,
    .input = nothing,
    .output = nothing,
    .count_for = count_of_whole_buffer,
    .bytes_for = bytes_of_whole_buffer,
};
