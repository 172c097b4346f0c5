// Where one call's buffers lie in its slot of the arena: [guard, output, guard][input], or in place
// [guard, the larger of the two, guard]. Local to the rank.
#ifndef MEASURE_SLOT_H
#define MEASURE_SLOT_H

#include "measure/collective.h"

enum { GUARD_BYTES = 128 };

// In bytes, from the start of the slot.
struct slot {
    uint64_t send_at, send_bytes, receive_at, receive_bytes;
    uint64_t guarded_at, guarded_bytes;
    uint64_t stride;
    bool in_place; // also where the library has no other way
};

// For this rank of the trial's communicator.
struct slot slot_of(const struct trial *trial);

// No less than the stride on any communicator of up to this many ranks.
uint64_t slot_bytes(const struct trial *trial, int ranks);

#endif
