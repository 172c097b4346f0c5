#include "engine/payload.h"

#include "core/support.h"

#include <string.h>

enum { SWAP_ELEMENTS = 256 };

// The element that single-element faults strike.
static uint64_t victim_offset(const struct operation *operation, uint64_t bytes)
{
    size_t size = element_size(operation->type);
    return bytes / size / 2 * size;
}

void payload_stage(const struct operation *operation, unsigned char *slot, uint64_t offset,
                   size_t length)
{
    if (length == 0)
        return;
    const bool *has = operation->effects.has;
    size_t size = element_size(operation->type);
    memcpy(slot, operation->input + offset, length);

    // A reduction drops or repeats a contribution where it combines them. The rest have only bytes.
    bool only_moves = !layout_of(operation->kind)->reduces;
    if (only_moves && has[SIM_DUPLICATE])
        reduce_into(TYPE_UINT8, REDUCE_SUM, slot, operation->input + offset, length);
    if (only_moves && has[SIM_DROP])
        memset(slot, 0, length);

    // The bit below the sign: in a float the top of the exponent, which rounding cannot hide.
    uint64_t top_byte = victim_offset(operation, operation->input_bytes) + size - 1;
    if (has[SIM_SEND_FLIP] && top_byte >= offset && top_byte < offset + length)
        slot[top_byte - offset] ^= 0x40;
}

void payload_deliver(const struct operation *operation, const unsigned char *slot, uint64_t offset,
                     size_t length)
{
    const bool *has = operation->effects.has;
    if (length == 0 || !operation->output || has[SIM_STALE])
        return;
    if (has[SIM_SHORT] && offset + length == operation->output_bytes)
        length -= element_size(operation->type);
    uint64_t end = operation->output_bytes - operation->unwritten_bytes;
    if (offset < end)
        memcpy(operation->output + offset, slot, sim_min(length, end - offset));
}

static void swap_ends(const struct operation *operation)
{
    size_t block = sim_min(SWAP_ELEMENTS * element_size(operation->type),
                           victim_offset(operation, operation->output_bytes));
    unsigned char *first = operation->output;
    unsigned char *last = first + operation->output_bytes - block;
    for (size_t i = 0; i < block; i++) {
        unsigned char kept = first[i];
        first[i] = last[i];
        last[i] = kept;
    }
}

static void overrun(const struct operation *operation, int device)
{
    if (!operation->room_after_output) {
        sim_device_fail(device, SIM_ILLEGAL_ADDRESS);
        return;
    }
    // Inverting differs from whatever guard value is there.
    unsigned char *beyond = operation->output + operation->output_bytes;
    for (size_t i = 0; i < element_size(operation->type); i++)
        beyond[i] ^= 0xff;
}

void payload_finish(const struct operation *operation, int device)
{
    const bool *has = operation->effects.has;
    uint64_t victim = victim_offset(operation, operation->output_bytes);
    if (operation->count == 0)
        return;
    if (has[SIM_CLOBBER] && operation->input)
        operation->input[victim_offset(operation, operation->input_bytes)] ^= 1;
    if (!operation->output)
        return;
    if (has[SIM_SWAP])
        swap_ends(operation);
    if (has[SIM_NAN]) // all ones is NaN in every float type
        memset(operation->output + victim, 0xff, element_size(operation->type));
    if (has[SIM_FLIP])
        operation->output[victim] ^= 1;
    if (has[SIM_OVERRUN])
        overrun(operation, device);
}
