// A kernel, a copy or a fill on a stream, with its faults and its modelled time.
#ifndef SIM_WORK_H
#define SIM_WORK_H

#include "core/fault.h"
#include "core/stream.h"

#include <stddef.h>

// The first member of a structure that holds its arguments, and no pointer into itself.
struct sim_work {
    struct sim_task task;
    const char *function;
    struct sim_stream *stream;
    struct sim_effects effects;
    uint64_t bytes;
    uint64_t cost_ns;
    void *output; // the view of its `bytes`, where `flip` can strike it
    bool takes_pcie;
    size_t size; // of the whole structure
    bool in_graph;
    // False means an illegal address.
    bool (*perform)(struct sim_work *work);
};

// Counts the call, and sets every member but `perform` and `size`. The caller returns the error
// in effects.code[SIM_ERROR], if there is one. The stream may be NULL for a call that will fail.
struct sim_work sim_work_for(const char *function, uint64_t bytes, struct sim_stream *stream);
// Gives it the cost of a copy between the device and pinned memory.
void sim_work_over_pcie(struct sim_work *work);
// The work is the start of a heap block of that size, which the stream frees.
void sim_work_submit(struct sim_work *work, size_t size);

#endif
