// Communication, as a front end hands it to the engine.
#ifndef SIM_OPERATION_H
#define SIM_OPERATION_H

#include "engine/arithmetic.h"
#include "engine/team.h"

enum operation_kind {
    OPERATION_SEND,
    OPERATION_RECEIVE,
    OPERATION_ALLREDUCE,
    OPERATION_ALLGATHER,
    OPERATION_REDUCE_SCATTER,
    OPERATION_BROADCAST,
    OPERATION_REDUCE,
    OPERATION_ALLTOALL,
    OPERATION_GATHER,
    OPERATION_SCATTER,
    OPERATION_KINDS
};

enum holder { NO_RANK, ROOT_ONLY, EVERY_RANK };

struct side {
    enum holder holder;
    bool is_array; // it has `count` elements for each rank, and not just `count`
};

// All that tells one kind of operation from another.
struct layout {
    const char *name;
    struct side input;
    struct side output;
    bool reduces;
};

const struct layout *layout_of(enum operation_kind kind);

struct operation {
    const char *function;
    enum operation_kind kind;
    enum element_type type;
    enum reduction op;
    uint64_t count;
    int peer; // or the root
    // The host's views of the buffers; NULL where this rank has none.
    unsigned char *input;
    unsigned char *output;
    // The same on every rank, also on one without that buffer.
    uint64_t input_bytes;
    uint64_t output_bytes;
    uint64_t unwritten_bytes; // at the end of the output, by a bug of the library
    bool room_after_output;   // its allocation holds at least one more element
    // 0 outside a graph. Inside, a collective has its number among the graph's, and a transfer 1.
    unsigned place_in_graph;
    struct sim_effects effects;
};

static inline bool is_collective(const struct operation *operation)
{
    return operation->kind != OPERATION_SEND && operation->kind != OPERATION_RECEIVE;
}

// The bytes of `count` elements.
static inline uint64_t share_bytes(const struct operation *operation)
{
    return operation->count * element_size(operation->type);
}

// The size by which nccl-tests knows the operation: that of its larger buffer.
static inline uint64_t operation_bytes(const struct operation *operation)
{
    return operation->input_bytes > operation->output_bytes ? operation->input_bytes
                                                            : operation->output_bytes;
}

// Queues the operations as one unit: the collectives in order, then all sends and receives at once.
void launch_operations(struct team *team, struct sim_stream *stream,
                       const struct operation *operations, size_t count);
// Waits for everything launched so far. False if the team halted first.
bool finish_operations(struct team *team);

// These run on a stream's thread, add their modelled time to *cost_ns, and return false where the
// operation can never finish.
bool run_collective(struct team *team, const struct operation *operation, uint64_t *cost_ns);
// Passes over the collectives among the operations.
bool run_transfers(struct team *team, const struct operation *operations, size_t count,
                   uint64_t *cost_ns);

#endif
