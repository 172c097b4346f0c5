#include "ptx/warp.h"

#include "ptx/arithmetic.h"
#include "ptx/symbols.h"

#include <driver_types.h>
#include <stddef.h>

// Ends the turn of a loop that waits in some way that is not seen through.
enum { LOOPS_PER_TURN = 1024 };

PTX_INLINE uint32_t lanes_where(const ptx_row predicate)
{
    uint64_t lanes = 0;
    for (uint64_t lane = 0; lane < PTX_LANES; lane++)
        lanes |= (predicate[lane] & 1) << lane;
    return (uint32_t)lanes;
}

PTX_INLINE void park(struct ptx_warp *warp, uint64_t lanes, const struct ptx_instruction *next)
{
    PTX_EACH_LANE(warp->next[lane] = lanes >> lane & 1 ? next : warp->next[lane]);
}

// Whether the lanes should let others run, before they go round a loop again.
static bool rests(struct ptx_warp *warp, uint32_t lanes)
{
    if (!(warp->polling & lanes) && warp->loops_left > 0) {
        warp->loops_left--;
        return false;
    }
    warp->polling &= ~lanes;
    warp->resting |= lanes;
    return true;
}

// Local memory, where NCCL counts its spins, shows nothing to anyone else.
static void note_access(struct ptx_warp *warp, const struct ptx_instruction *it, uint32_t active)
{
    uint64_t address = ptx_row_of(warp->slots, it->operands[it->results])[__builtin_ctz(active)];
    if (it->operation == PTX_LD) {
        warp->polling |= it->is_volatile ? active : 0;
    } else if (address < PTX_LOCAL_AT || address >= PTX_WINDOWS_END) {
        warp->polling &= ~active;
        warp->has_progressed = true;
    }
}

static int call(struct ptx_warp *warp, const struct ptx_instruction *it, uint32_t active)
{
    const uint64_t *addresses = ptx_row_of(warp->slots, it->operands[0]);
    const struct ptx_function *function = NULL;
    uint64_t found = 0;
    for (int lane = -1; ptx_next_lane(active, &lane);) {
        if (addresses[lane] != found)
            function = ptx_function_at(found = addresses[lane]);
        if (!function)
            return cudaErrorInvalidPc;
        warp->after_call[lane] = it + 1;
        warp->next[lane] = function->code;
    }
    return 0;
}

// For the instructions after which lanes may have to be chosen anew.
static int leave_by(struct ptx_warp *warp, const struct ptx_instruction *it, uint32_t active)
{
    switch (it->operation) {
    case PTX_CALL:
        return call(warp, it, active);
    case PTX_RET:
        for (int lane = -1; ptx_next_lane(active, &lane);)
            warp->next[lane] = warp->after_call[lane];
        return 0;
    case PTX_EXIT:
        warp->alive &= ~active;
        warp->has_progressed = true;
        return 0;
    case PTX_BAR:
    case PTX_BAR_POPC:
        warp->at_barrier |= active;
        warp->polling &= ~active;
        return 0;
    case PTX_BAR_WARP:
    case PTX_VOTE_ANY:
        warp->at_warp_barrier |= active;
        return 0;
    default:
        return cudaErrorLaunchFailure;
    }
}

// `stop` is where the nearest other lanes are ready to go on, or NULL.
PTX_INLINE int run_lanes(struct ptx_warp *warp, struct ptx_reach *reach, uint32_t active,
                         const struct ptx_instruction *it, const struct ptx_instruction *stop)
{
    while ((it = ptx_compute(it, stop, warp->slots, warp->alive & ~active)) != stop) {
        if (it->operation == PTX_BRA) {
            uint32_t set = lanes_where(ptx_row_of(warp->slots, it->operands[0]));
            uint32_t taken = active & (it->is_negated ? ~set : set);
            bool must_rest = taken && it->offset <= 0 && rests(warp, taken);
            if (taken && (taken != active || stop || must_rest)) {
                park(warp, taken, it + it->offset);
                park(warp, active & ~taken, it + 1);
                return 0;
            }
            it += taken ? it->offset : 1;
        } else if (it->operation < PTX_MEMBAR) {
            note_access(warp, it, active);
            int error = ptx_access(it++, warp->slots, active, reach);
            if (error)
                return error;
        } else if (it->operation == PTX_MEMBAR) {
            __atomic_thread_fence(__ATOMIC_SEQ_CST);
            it++;
        } else {
            park(warp, active, it + 1);
            return leave_by(warp, it, active);
        }
    }
    park(warp, active, it);
    return 0;
}

// The members' mask is taken to name the whole warp.
static void open_warp_barrier(struct ptx_warp *warp)
{
    uint32_t voters = 0;
    uint64_t any = 0;
    for (int lane = -1; ptx_next_lane(warp->alive, &lane);) {
        const struct ptx_instruction *it = warp->next[lane] - 1;
        if (it->operation == PTX_VOTE_ANY) {
            voters |= 1U << lane;
            any |= ptx_row_of(warp->slots, it->operands[1])[lane];
        }
    }
    for (int lane = -1; ptx_next_lane(voters, &lane);)
        warp->slots[warp->next[lane][-1].operands[0]][lane] = any;
    warp->at_warp_barrier = 0;
}

// The lanes that are furthest behind, and in `next` where they are.
PTX_INLINE uint32_t hindmost(const struct ptx_warp *warp, uint64_t lanes,
                             const struct ptx_instruction **next)
{
    intptr_t least = INTPTR_MAX;
    for (uint64_t lane = 0; lane < PTX_LANES; lane++) {
        intptr_t at =
            (intptr_t)warp->next[lane] | (((intptr_t)(lanes >> lane & 1) - 1) & INTPTR_MAX);
        least = at < least ? at : least;
    }
    uint64_t found = 0;
    for (uint64_t lane = 0; lane < PTX_LANES; lane++)
        found |= (uint64_t)((intptr_t)warp->next[lane] == least) << lane;
    *next = warp->next[__builtin_ctzll(found & lanes)];
    return (uint32_t)(found & lanes);
}

PTX_VECTORISED static int take_turn(struct ptx_warp *warp, struct ptx_reach *reach)
{
    warp->resting = 0;
    warp->loops_left = LOOPS_PER_TURN;
    for (;;) {
        if (warp->at_warp_barrier && warp->at_warp_barrier == warp->alive)
            open_warp_barrier(warp);
        uint32_t ready = warp->alive & ~(warp->at_barrier | warp->at_warp_barrier | warp->resting);
        if (!ready)
            return 0;
        const struct ptx_instruction *next = NULL, *stop = NULL;
        uint32_t active = hindmost(warp, ready, &next);
        if (active != ready)
            hindmost(warp, ready & ~active, &stop);
        int error = run_lanes(warp, reach, active, next, stop);
        if (error)
            return error;
    }
}

int ptx_take_turn(struct ptx_warp *warp, struct ptx_reach *reach)
{
    return take_turn(warp, reach);
}
