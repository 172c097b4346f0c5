#include "ptx/grid.h"

#include "core/stream.h"
#include "core/support.h"
#include "ptx/symbols.h"
#include "ptx/warp.h"

#include <sched.h>
#include <stdlib.h>

enum {
    MOST_WARPS = 32,
    BARRIERS = 16,
    THREAD_LOCAL_BYTES = 2 * PTX_FRAME_BYTES,
    MOST_RESIDENT_BLOCKS = 64,
    YIELDS_BEFORE_SLEEP = 16,
    SLEEP_STEP_NS = 20000,
    LONGEST_SLEEP_NS = 2000000,
};

struct block {
    struct block *next;
    unsigned warp_count;
    struct ptx_warp *warps[MOST_WARPS];
    struct ptx_reach reach;
    _Alignas(16) char shared[PTX_LOCAL_AT - PTX_SHARED_AT];
    _Alignas(16) char local[MOST_WARPS * PTX_LANES * THREAD_LOCAL_BYTES];
};

struct grid {
    const struct ptx_function *kernel;
    dim3 blocks, threads;
    void **arguments;
    int device;
    struct block *resident;
    unsigned resident_count;
    uint64_t started;
};

// Fresh pages would cost more than most kernels, so blocks are kept for the next one.
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct block *spare_blocks;

// Not cleared, since most of it is never touched.
static void *reserve(size_t bytes)
{
    void *memory = NULL;
    sim_require(posix_memalign(&memory, _Alignof(struct ptx_warp), bytes), "posix_memalign");
    return memory;
}

static struct block *obtain_block(void)
{
    sim_lock(&mutex);
    struct block *block = spare_blocks;
    if (block)
        spare_blocks = block->next;
    sim_unlock(&mutex);
    return block ? block : memset(reserve(sizeof *block), 0, offsetof(struct block, shared));
}

static void retire(struct grid *grid, struct block **link)
{
    struct block *block = *link;
    *link = block->next;
    grid->resident_count--;
    sim_lock(&mutex);
    block->next = spare_blocks;
    spare_blocks = block;
    sim_unlock(&mutex);
}

static void start_warp(struct ptx_warp *warp, const struct grid *grid, unsigned first,
                       unsigned count)
{
    uint64_t size = grid->threads.x, x = grid->started % grid->blocks.x;
    uint64_t y = grid->started / grid->blocks.x % grid->blocks.y;
    for (uint64_t lane = 0, thread = first; lane < PTX_LANES; lane++, thread++) {
        uint64_t frame = PTX_LOCAL_AT + thread * THREAD_LOCAL_BYTES;
        warp->slots[PTX_THREAD_X][lane] = thread < size ? thread : thread % size;
        warp->slots[PTX_BLOCK_SIZE_X][lane] = size;
        warp->slots[PTX_BLOCK_X][lane] = x;
        warp->slots[PTX_BLOCK_Y][lane] = y;
        warp->slots[PTX_KERNEL_FRAME][lane] = frame;
        warp->slots[PTX_CALLEE_FRAME][lane] = frame + PTX_FRAME_BYTES;
        warp->next[lane] = grid->kernel->code;
    }
    warp->alive = (uint32_t)ptx_mask_of((unsigned)sim_min(count, PTX_LANES));
    warp->at_barrier = warp->at_warp_barrier = warp->polling = 0;
}

static void start_block(struct grid *grid)
{
    struct block *block = obtain_block();
    unsigned threads = grid->threads.x * grid->threads.y * grid->threads.z;
    block->warp_count = (threads + PTX_LANES - 1) / PTX_LANES;
    block->reach = (struct ptx_reach){
        .device = grid->device,
        .shared = {PTX_SHARED_AT, ptx_shared_bytes(), block->shared},
        .local = {PTX_LOCAL_AT, (size_t)threads * THREAD_LOCAL_BYTES, block->local}};
    const struct sim_kernel *signature = &grid->kernel->signature;
    for (int i = 0; i < signature->argument_count; i++)
        block->reach.parameters[i] =
            (struct sim_span){PTX_PARAMETERS_AT + i * PTX_PARAMETER_STRIDE,
                              signature->argument_sizes[i], grid->arguments[i]};
    for (unsigned i = 0; i < block->warp_count; i++) {
        if (!block->warps[i])
            block->warps[i] = reserve(sizeof(struct ptx_warp));
        start_warp(block->warps[i], grid, i * PTX_LANES, threads - i * PTX_LANES);
    }
    block->next = grid->resident;
    grid->resident = block;
    grid->resident_count++;
    grid->started++;
}

// The lanes of a warp come to one barrier together, so the first speaks for all.
struct arrival {
    const struct ptx_instruction *instruction; // NULL unless the whole warp has come
    uint64_t number, threads;                  // 0 threads means all that have not ended
};

static struct arrival arrival_of(struct ptx_warp *warp)
{
    if (!warp->alive || warp->at_barrier != warp->alive)
        return (struct arrival){0};
    int lane = __builtin_ctz(warp->alive);
    const struct ptx_instruction *it = warp->next[lane] - 1;
    return (struct arrival){
        it, ptx_row_of(warp->slots, it->operands[it->results])[lane] % BARRIERS,
        it->operation == PTX_BAR ? ptx_row_of(warp->slots, it->operands[1])[lane] : 0};
}

static bool open_barriers(struct block *block, unsigned warps_alive)
{
    struct arrival arrivals[MOST_WARPS];
    unsigned arrived[BARRIERS] = {0};
    uint64_t votes[BARRIERS] = {0};
    for (unsigned i = 0; i < block->warp_count; i++) {
        struct ptx_warp *warp = block->warps[i];
        struct arrival arrival = arrivals[i] = arrival_of(warp);
        arrived[arrival.number] += arrival.instruction != NULL;
        if (arrival.instruction && arrival.instruction->operation == PTX_BAR_POPC)
            for (int lane = -1; ptx_next_lane(warp->alive, &lane);)
                votes[arrival.number] +=
                    ptx_row_of(warp->slots, arrival.instruction->operands[2])[lane];
    }
    bool has_opened = false;
    for (unsigned i = 0; i < block->warp_count; i++) {
        struct ptx_warp *warp = block->warps[i];
        struct arrival arrival = arrivals[i];
        if (!arrival.instruction ||
            arrived[arrival.number] < (arrival.threads ? arrival.threads / PTX_LANES : warps_alive))
            continue;
        if (arrival.instruction->operation == PTX_BAR_POPC)
            for (int lane = -1; ptx_next_lane(warp->alive, &lane);)
                warp->slots[arrival.instruction->operands[0]][lane] = votes[arrival.number];
        warp->at_barrier = 0;
        has_opened = true;
    }
    return has_opened;
}

// Gives each warp a turn, and returns whether that did more than wait. The first warp goes last:
// NCCL's overwrites a finished work item with no barrier to let the others read it before. On a
// GPU they win that race.
static bool run_round(struct grid *grid, struct block **link)
{
    struct block *block = *link;
    bool has_progressed = false;
    unsigned warps_alive = 0;
    for (unsigned i = block->warp_count; i-- > 0 && !sim_device_error(grid->device);) {
        struct ptx_warp *warp = block->warps[i];
        warp->has_progressed = false;
        int error = ptx_take_turn(warp, &block->reach);
        if (error)
            sim_device_fail(grid->device, error);
        has_progressed |= warp->has_progressed;
        warps_alive += warp->alive != 0;
    }
    if (warps_alive > 0 && !sim_device_error(grid->device))
        return open_barriers(block, warps_alive) || has_progressed;
    retire(grid, link);
    return true;
}

// A grid that only waits does so for another process, which may need this core.
static void idle(uint64_t rounds)
{
    if (rounds <= YIELDS_BEFORE_SLEEP)
        sim_require(sched_yield(), "sched_yield");
    else
        sim_sleep_until(sim_now_ns() +
                        sim_min((rounds - YIELDS_BEFORE_SLEEP) * SLEEP_STEP_NS, LONGEST_SLEEP_NS));
}

void ptx_run_grid(const struct ptx_function *kernel, dim3 blocks, dim3 threads, void **arguments,
                  int device)
{
    struct grid grid = {kernel, blocks, threads, arguments, device};
    uint64_t total = (uint64_t)blocks.x * blocks.y * blocks.z;
    for (uint64_t idle_rounds = 0;;) {
        if (sim_device_frozen(device))
            sim_sleep_until(SIM_NEVER);
        bool has_progressed = false;
        for (struct block **link = &grid.resident; *link;) {
            struct block *block = *link;
            has_progressed |= run_round(&grid, link);
            link = *link == block ? &block->next : link;
        }
        idle_rounds = has_progressed ? 0 : idle_rounds + 1;
        // Blocks run one after another, unless they wait: NCCL's must all be resident.
        bool has_more = grid.started < total && !sim_device_error(device);
        if (has_more && (!grid.resident || idle_rounds) &&
            grid.resident_count < MOST_RESIDENT_BLOCKS)
            start_block(&grid);
        else if (!grid.resident)
            return;
        else if (idle_rounds)
            idle(idle_rounds);
    }
}
