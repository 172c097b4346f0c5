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

#include "vendor/gpu/module/kernel_threads.h"

static bool map_region(struct pattern_region *region, dim3 grid, const void *argument)
{
    memcpy(region, argument, sizeof *region);
    uint64_t bytes = (grid.y - 1) * region->stride + region->count * (region->pattern.bits / 8);
    region->base = sim_device_span(region->base, bytes);
    return region->base != NULL;
}

// The host's loops are ten times as fast as threads, so they take most whole tiles of a large grid.
// False if the threads must run this tile, as they do any that holds a wrong element.
static bool run_on_host(const struct pattern_region *region, bool checks, dim3 grid, unsigned tile,
                        unsigned slot)
{
    enum { TILE_BYTES = KERNEL_TILE_VECTORS * PATTERN_VECTOR_BYTES, SAMPLED_EVERY = 16 };
    unsigned size = region->pattern.bits / 8;
    uint64_t offset = (uint64_t)tile * TILE_BYTES - region->first * size % PATTERN_VECTOR_BYTES;
    if (grid.x < SAMPLED_EVERY || tile % SAMPLED_EVERY == 0 ||
        offset + TILE_BYTES >= region->count * size)
        return false;
    struct pattern_region part = {.pattern = region->pattern,
                                  .base = (char *)region->base + slot * region->stride + offset,
                                  .first = region->first + offset / size,
                                  .count = TILE_BYTES / size,
                                  .slots = 1};
    part.pattern.call += slot;
    struct pattern_tally tally = PATTERN_TALLY_CLEAN;
    if (checks)
        pattern_check(&part, &tally);
    else
        pattern_fill(&part);
    return tally.wrong == 0;
}

// Without a tally it fills.
static inline __attribute__((always_inline)) void
run_grid(struct pattern_region region, struct pattern_tally *tally, dim3 grid, dim3 block)
{
    for (unsigned slot = 0; slot < grid.y; slot++)
        for (unsigned tile = 0; tile < grid.x; tile++) {
            if (run_on_host(&region, tally, grid, tile, slot))
                continue;
            for (unsigned thread = 0; thread < block.x; thread++)
                if (tally)
                    check_thread(&region, tally, tile, slot, thread);
                else
                    fill_thread(&region, tile, slot, thread);
        }
}

static bool run_fill(dim3 grid, dim3 block, void **arguments)
{
    struct pattern_region region;
    if (!map_region(&region, grid, arguments[0]))
        return false;
    run_grid(region, NULL, grid, block);
    return true;
}

static bool run_check(dim3 grid, dim3 block, void **arguments)
{
    struct pattern_region region;
    struct pattern_tally *tally = sim_device_span(*(void **)arguments[1], sizeof *tally);
    if (!tally || !map_region(&region, grid, arguments[0]))
        return false;
    run_grid(region, tally, grid, block);
    return true;
}

static bool run_check_product(dim3 grid, dim3 block, void **arguments)
{
    struct product_check check;
    memcpy(&check, arguments[0], sizeof check);
    check.result = sim_device_span(check.result, check.vectors * sizeof(uint4));
    check.answer = sim_device_span(check.answer, check.period * sizeof(uint4));
    struct pattern_tally *tally = sim_device_span(*(void **)arguments[1], sizeof *tally);
    if (!check.result || !check.answer || !tally)
        return false;
    for (unsigned thread = 0; thread < grid.x * block.x; thread++)
        check_product_thread(&check, tally, thread);
    return true;
}

const struct sim_kernel *sim_find_kernel(const char *name)
{
    static const struct sim_kernel kernels[] = {
        {"ddpbench_fill", 1, {sizeof(struct pattern_region)}, run_fill},
        {"ddpbench_check", 2, {sizeof(struct pattern_region), sizeof(void *)}, run_check},
        {"ddpbench_check_product",
         2,
         {sizeof(struct product_check), sizeof(void *)},
         run_check_product},
    };
    for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++)
        if (strcmp(kernels[i].name, name) == 0)
            return &kernels[i];
    return NULL;
}
