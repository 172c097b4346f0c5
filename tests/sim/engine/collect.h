// What each rank takes from the chunks of input that all ranks have staged.
#ifndef SIM_COLLECT_H
#define SIM_COLLECT_H

#include "engine/operation.h"

// A range of every rank's input, in bytes.
struct chunk {
    uint64_t offset;
    size_t length;
    enum slot_use slots;
};

// Writes the part of this rank's output that the chunk decides. False if the team halted.
bool collect(struct team *team, const struct operation *operation, const struct chunk *chunk);

#endif
