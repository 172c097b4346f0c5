// What several descriptors share.
#include "measure/collective.h"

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

bool reduction_input(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    struct pattern_call data = {trial->seed, call, trial->dtype, trial->op, trial->comm->size};
    uint64_t shares = trial->collective->sends_shares ? (uint64_t)trial->comm->size : 1;
    *stretch =
        (struct stretch){pattern_input(&data, trial->comm->rank), .count = shares * trial->count};
    return index == 0;
}

bool reduction_output(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    struct pattern_call data = {trial->seed, call, trial->dtype, trial->op, trial->comm->size};
    uint64_t share = trial->collective->sends_shares ? (uint64_t)trial->comm->rank : 0;
    *stretch = (struct stretch){pattern_answer(&data), .first = share * trial->count,
                                .count = trial->count};
    return index == 0 && (!trial->collective->has_root || is_root(trial));
}

bool own_share(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    int source = trial->collective->has_root ? trial->root : 0;
    *stretch = moved_data(trial, call, source, trial->comm->rank, 1);
    return index == 0;
}

bool all_shares(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    int source = trial->collective->has_root ? trial->root : 0;
    *stretch = moved_data(trial, call, source, 0, trial->comm->size);
    return index == 0 && (!trial->collective->has_root || is_root(trial));
}

bool root_input(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    *stretch = moved_data(trial, call, trial->root, 0, 1);
    return index == 0 && is_root(trial);
}

bool own_input(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    int shares = trial->collective->sends_shares ? trial->comm->size : 1;
    *stretch = moved_data(trial, call, trial->comm->rank, 0, shares);
    return index == 0;
}
