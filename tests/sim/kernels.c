// The product's kernels, compiled for the CPU from their own source and run thread by thread.
#include "kernels.h"

#include <string.h>

// One stream's worker runs a whole grid, so nothing races.
static void atomicAdd(unsigned long long *total, unsigned long long value)
{
    *total += value;
}

static void atomicMin(unsigned long long *least, unsigned long long value)
{
    *least = value < *least ? value : *least;
}

#include "vendor/nvidia/cuda/kernel_threads.h"

static bool map_region(struct pattern_region *region, dim3 grid, const void *argument)
{
    memcpy(region, argument, sizeof *region);
    uint64_t bytes = (grid.y - 1) * region->stride + region->count * (region->pattern.bits / 8);
    region->base = sim_device_span(region->base, bytes);
    return region->base != NULL;
}

// Without a tally it fills.
static inline __attribute__((always_inline)) void
run_grid(struct pattern_region region, struct pattern_tally *tally, dim3 grid, dim3 block)
{
    for (unsigned slot = 0; slot < grid.y; slot++)
        for (unsigned tile = 0; tile < grid.x; tile++)
            for (unsigned thread = 0; thread < block.x; thread++)
                if (tally)
                    check_thread(&region, tally, tile, slot, thread);
                else
                    fill_thread(&region, tile, slot, thread);
}

#ifdef __x86_64__
#define FAST __attribute__((target_clones("avx2", "default")))
#else
#define FAST
#endif

FAST static bool run_fill(dim3 grid, dim3 block, void **arguments)
{
    struct pattern_region region;
    if (!map_region(&region, grid, arguments[0]))
        return false;
    run_grid(region, NULL, grid, block);
    return true;
}

FAST static bool run_check(dim3 grid, dim3 block, void **arguments)
{
    struct pattern_region region;
    struct pattern_tally *tally = sim_device_span(*(void **)arguments[1], sizeof *tally);
    if (!tally || !map_region(&region, grid, arguments[0]))
        return false;
    run_grid(region, tally, grid, block);
    return true;
}

const struct sim_kernel *sim_find_kernel(const char *name)
{
    static const struct sim_kernel kernels[] = {
        {"ddpbench_fill", 1, {sizeof(struct pattern_region)}, run_fill},
        {"ddpbench_check", 2, {sizeof(struct pattern_region), sizeof(void *)}, run_check},
    };
    for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++)
        if (strcmp(kernels[i].name, name) == 0)
            return &kernels[i];
    return NULL;
}
