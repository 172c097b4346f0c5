#include "measure/collective.h"

#define LIST_COLLECTIVE(name) &name##_collective,
const struct collective *const collectives[] = {EACH_COLLECTIVE(LIST_COLLECTIVE)};
const int collective_count = COUNT_OF(collectives); // NOLINT(bugprone-sizeof-expression)

enum { SHARE_ALIGNMENT = 16 };

static bool has_shares(const struct trial *trial)
{
    return trial->collective->sends_shares || trial->collective->receives_shares;
}

uint64_t collective_count_for(const struct trial *trial, uint64_t bytes, int ranks)
{
    if (has_shares(trial))
        bytes = bytes / (uint64_t)ranks / SHARE_ALIGNMENT * SHARE_ALIGNMENT;
    return bytes / dtype_size(trial->dtype);
}

uint64_t collective_bytes(const struct trial *trial, int ranks)
{
    return trial->count * dtype_size(trial->dtype) * (has_shares(trial) ? (uint64_t)ranks : 1);
}
