#include "measure/collective.h"

#include "base/alloc.h"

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

struct pattern_call reduction_data(const struct trial *trial, uint64_t call)
{
    return (struct pattern_call){trial->seed, call, trial->dtype, trial->op, trial->comm->size};
}

struct stretch moved_data(const struct trial *trial, uint64_t call, int source, int first,
                          int shares)
{
    return (struct stretch){pattern_copy(trial->seed, call, trial->dtype, (uint32_t)source),
                            .first = (uint64_t)first * trial->count,
                            .count = (uint64_t)shares * trial->count};
}

static uint64_t share_offset(const struct call *call, int share)
{
    return (uint64_t)share * call->count * dtype_size(call->dtype);
}

struct message message_to(int peer, const struct call *call, int share)
{
    return (struct message){true, peer, (char *)call->send + share_offset(call, share)};
}

struct message message_from(int peer, const struct call *call, int share)
{
    return (struct message){false, peer, (char *)call->receive + share_offset(call, share)};
}

double bus_factor_of_one(int ranks)
{
    (void)ranks;
    return 1;
}

double bus_factor_of_shares(int ranks)
{
    return (ranks - 1.0) / ranks;
}
