#include "damage.h"

#include "tally.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SWAPPED_BYTES = 256, TOP_EXPONENT_BIT = 0x40 };

struct past_output {
    struct past_output *next;
    size_t bytes;
    unsigned char *data;
};

static struct past_output *past_outputs;

struct shape shape_of(int count, MPI_Datatype type)
{
    size_t element_bytes = size_of_type(type);
    return (struct shape){(size_t)count * element_bytes, element_bytes};
}

static size_t middle_offset(struct shape shape)
{
    return shape.bytes / shape.element_bytes / 2 * shape.element_bytes;
}

/* Rounding could absorb a low bit, or any change to a zero, so this takes the top exponent bit of
 * an element that is not zero. */
static void flip_high_bit(unsigned char *data, struct shape shape)
{
    size_t top = middle_offset(shape) + shape.element_bytes - 1;
    while (data[top] == 0 && top + shape.element_bytes < shape.bytes)
        top += shape.element_bytes;
    data[top] ^= TOP_EXPONENT_BIT;
}

void *damaged_contribution(const void *input, struct shape shape, struct faults faults)
{
    if (shape.bytes == 0 || !(faults.due & (BIT(FAULT_DROP) | BIT(FAULT_SEND_FLIP))))
        return NULL;
    tally_fault();
    if (faults.due & BIT(FAULT_DROP))
        return shim_allocate(shape.bytes);
    unsigned char *copy = shim_copy(input, shape.bytes);
    flip_high_bit(copy, shape);
    return copy;
}

void *repeated_contribution(const void *input, struct shape shape, struct faults faults)
{
    if (!(faults.due & BIT(FAULT_DUPLICATE)) || shape.bytes <= shape.element_bytes)
        return NULL;
    tally_fault();
    unsigned char *copy = shim_copy(input, shape.bytes);
    memcpy(copy + middle_offset(shape), input, middle_offset(shape));
    return copy;
}

void flip_low_bit(unsigned char *data, struct shape shape)
{
    data[middle_offset(shape)] ^= 1;
}

static void swap_bytes(unsigned char *first, unsigned char *second, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) {
        unsigned char held = first[i];
        first[i] = second[i];
        second[i] = held;
    }
}

static bool swap_blocks(const struct output *output)
{
    size_t half = middle_offset(output->shape);
    swap_bytes(output->data, output->data + half,
               half < MAX_SWAPPED_BYTES ? half : MAX_SWAPPED_BYTES);
    return half > 0;
}

/* Keeps this output for the next call of its size. True if it was replaced by the last one. */
static bool remember_or_replay(const struct output *output)
{
    size_t bytes = output->shape.bytes;
    bool replayed = false;
    shim_lock();
    struct past_output *past = past_outputs;
    while (past && past->bytes != bytes)
        past = past->next;
    if (!past) {
        past = shim_allocate(sizeof *past);
        *past = (struct past_output){past_outputs, bytes, shim_copy(output->data, bytes)};
        past_outputs = past;
    } else if (output->faults.due & BIT(FAULT_REPLAY)) {
        swap_bytes(past->data, output->data, bytes);
        replayed = true;
    } else {
        memcpy(past->data, output->data, bytes);
    }
    shim_unlock();
    return replayed;
}

/* False where the call changed nothing anyway, as at the root of a broadcast. */
static bool restore_from(const struct output *output, size_t offset)
{
    size_t bytes = output->shape.bytes - offset;
    bool differs = memcmp(output->data + offset, output->old_contents + offset, bytes) != 0;
    memcpy(output->data + offset, output->old_contents + offset, bytes);
    return differs;
}

/* False if this kind does nothing to this output. */
static bool apply(enum kind kind, const struct output *output)
{
    struct shape shape = output->shape;
    switch (kind) {
    case FAULT_FLIP:
        flip_low_bit(output->data, shape);
        return true;
    case FAULT_STALE:
        return restore_from(output, 0);
    case FAULT_SHORT:
        return restore_from(output, shape.bytes - shape.element_bytes);
    case FAULT_SWAP:
        return swap_blocks(output);
    case FAULT_NAN: /* All ones is a NaN in every floating-point format. */
        memset(output->data + middle_offset(shape), 0xff, shape.element_bytes);
        return true;
    case FAULT_OVERRUN:
        output->data[shape.bytes] ^= 0xff;
        return true;
    case FAULT_UNDERRUN:
        output->data[-1] ^= 0xff;
        return true;
    default:
        return false;
    }
}

struct output watch_output(void *data, struct shape shape, struct faults faults)
{
    struct output output = {data, shape, faults, NULL};
    if (shape.bytes > 0 && (faults.due & (BIT(FAULT_STALE) | BIT(FAULT_SHORT))))
        output.old_contents = shim_copy(data, shape.bytes);
    return output;
}

void damage_output(const struct output *output)
{
    if (output->shape.bytes == 0)
        return;
    if ((output->faults.armed & BIT(FAULT_REPLAY)) && remember_or_replay(output))
        tally_fault();
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if ((output->faults.due & BIT(kind)) && apply(kind, output))
            tally_fault();
}

void release_output(struct output *output)
{
    free(output->old_contents);
    output->old_contents = NULL;
}
