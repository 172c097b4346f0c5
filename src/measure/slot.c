#include "measure/slot.h"

static uint64_t aligned(uint64_t bytes)
{
    return (bytes + MEMORY_ALIGNMENT - 1) / MEMORY_ALIGNMENT * MEMORY_ALIGNMENT;
}

// In place, the smaller buffer is share number `share` of the larger.
static struct slot lay_out(const struct trial *trial, int ranks, bool in_place, int share)
{
    unsigned size = dtype_size(trial->dtype);
    uint64_t one = trial->count * size, all = one * (uint64_t)ranks;
    struct slot slot = {
        .send_bytes = trial->collective->sends_shares ? all : one,
        .receive_bytes = trial->collective->receives_shares ? all : one,
        .guarded_at = aligned(GUARD_BYTES) + (uint64_t)trial->receive_shift * size,
        .in_place = in_place,
    };
    slot.guarded_bytes =
        in_place && slot.send_bytes > slot.receive_bytes ? slot.send_bytes : slot.receive_bytes;
    slot.stride = aligned(slot.guarded_at + slot.guarded_bytes + GUARD_BYTES);
    slot.send_at = slot.receive_at = slot.guarded_at;
    if (!in_place) {
        slot.send_at = slot.stride + (uint64_t)trial->send_shift * size;
        slot.stride = aligned(slot.send_at + slot.send_bytes);
    } else if (slot.send_bytes != slot.receive_bytes) {
        *(slot.send_bytes < slot.receive_bytes ? &slot.send_at : &slot.receive_at) +=
            (uint64_t)share * one;
    }
    return slot;
}

struct slot slot_of(const struct trial *trial)
{
    const struct transport_ops *ops = trial->comm->transport->ops;
    enum call_kind kind = trial->collective->kind;
    return lay_out(trial, trial->comm->size, trial->in_place || (ops->always_in_place >> kind & 1),
                   ops->shares_start >> kind & 1 ? 0 : trial->comm->rank);
}

uint64_t slot_bytes(const struct trial *trial, int ranks)
{
    return lay_out(trial, ranks, trial->in_place, 0).stride;
}
