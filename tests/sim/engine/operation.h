// Communication, as a front end hands it to the engine.
#ifndef SIM_OPERATION_H
#define SIM_OPERATION_H

#include "engine/arithmetic.h"
#include "engine/team.h"

enum operation_kind { OPERATION_SEND, OPERATION_RECEIVE, OPERATION_ALLREDUCE };

struct operation {
    enum operation_kind kind;
    enum element_type type;
    enum reduction op;
    uint64_t count;
    int peer;
    // The host's views of the buffers; NULL where there is none.
    unsigned char *input;
    unsigned char *output;
    bool room_after_output; // its allocation holds at least one more element
    struct sim_effects effects;
};

static inline bool is_collective(const struct operation *operation)
{
    return operation->kind != OPERATION_SEND && operation->kind != OPERATION_RECEIVE;
}

static inline uint64_t operation_bytes(const struct operation *operation)
{
    return operation->count * element_size(operation->type);
}

// Queues the operations as one unit: the collectives in order, then all sends and receives at once.
void launch_operations(struct team *team, struct sim_stream *stream,
                       const struct operation *operations, size_t count);
// Waits for everything launched so far. False if the team halted first.
bool finish_operations(struct team *team);

// These run on a stream's thread, add their modelled time to *cost_ns, and return false where the
// operation can never finish.
bool run_allreduce(struct team *team, const struct operation *operation, uint64_t *cost_ns);
// Passes over the collectives among the operations.
bool run_transfers(struct team *team, const struct operation *operations, size_t count,
                   uint64_t *cost_ns);

#endif
