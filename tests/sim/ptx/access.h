// Loads, stores and atomics, each checked against what the kernel may touch.
#ifndef SIM_PTX_ACCESS_H
#define SIM_PTX_ACCESS_H

#include "core/memory.h"
#include "ptx/code.h"

enum { PTX_KNOWN_SPANS = 16 };

// What one block can reach.
struct ptx_reach {
    int device;
    struct sim_span parameters[SIM_MAX_KERNEL_ARGUMENTS], shared, local;
    // Allocations that it has touched. Freeing one waits for the kernel.
    struct sim_span known[PTX_KNOWN_SPANS];
    unsigned known_count;
};

// For the lanes in `active`. Returns CUDA's error for a bad address, or 0.
int ptx_access(const struct ptx_instruction *instruction, ptx_row *slots, uint32_t active,
               struct ptx_reach *reach);

#endif
