// Runs the lanes of a warp in step. After a branch has parted them, those that are furthest behind
// go first, so that they meet again.
#ifndef SIM_PTX_WARP_H
#define SIM_PTX_WARP_H

#include "ptx/access.h"

// Each uint32_t is a set of lanes.
struct ptx_warp {
    _Alignas(64) ptx_row slots[PTX_SPECIAL_SLOTS + 2 * PTX_MOST_SLOTS];
    // A lane that waits at a barrier has it as its last instruction.
    const struct ptx_instruction *next[PTX_LANES], *after_call[PTX_LANES];
    uint32_t alive, at_barrier, at_warp_barrier;
    uint32_t polling; // have made a volatile load, and no store since
    uint32_t resting; // until the next turn
    unsigned loops_left;
    bool has_progressed;
};

// Runs until each lane has ended, waits at a barrier of the block, or seems to wait for memory to
// change. Returns CUDA's error for a fault, or 0.
int ptx_take_turn(struct ptx_warp *warp, struct ptx_reach *reach);

// Steps through a set of lanes, from a `lane` of -1.
static inline bool ptx_next_lane(uint32_t lanes, int *lane)
{
    uint64_t later = (uint64_t)lanes >> (*lane + 1);
    *lane += later ? 1 + __builtin_ctzll(later) : 0;
    return later != 0;
}

#endif
