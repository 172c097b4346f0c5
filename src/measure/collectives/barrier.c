#include "measure/collective.h"

static bool nothing(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    (void)trial, (void)call, (void)index, (void)stretch;
    return false;
}

const struct collective barrier_collective = {
    .name = "barrier",
    .kind = CALL_BARRIER,
    .input = nothing,
    .output = nothing,
};
