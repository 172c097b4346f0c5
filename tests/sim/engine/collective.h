// The frame of every collective: agree on the call, move the data in chunks, take the modelled
// time.
#ifndef SIM_COLLECTIVE_H
#define SIM_COLLECTIVE_H

#include "engine/operation.h"

// The steps for one chunk, which fits a slot. A barrier follows `stage`, and another `combine`.
struct collective_steps {
    void (*stage)(struct team *, const struct operation *, uint64_t offset, size_t length);
    void (*combine)(struct team *, const struct operation *, size_t length);
    void (*deliver)(struct team *, const struct operation *, uint64_t offset, size_t length);
};

bool run_collective(struct team *team, const struct operation *operation,
                    const struct collective_steps *steps, uint64_t *cost_ns);

#endif
