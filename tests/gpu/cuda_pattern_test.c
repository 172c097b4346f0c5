// Compares the device's fill and check kernels with the host's patterns, and plants errors for the
// check to find. It runs on a real GPU, or on the simulator.
#include "base/alloc.h"
#include "base/clock.h"
#include "base/version.h"
#include "vendor/amd/hip/module.h"
#include "vendor/nvidia/cuda/module.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A slot holds two tiles and a part of a third, whatever its type, and one more element.
enum { SLOT_BYTES = 40000, SLOTS = 3, STRIDE = SLOT_BYTES + 192, SAMPLES = 24 };

struct bed {
    struct memory *memory;
    unsigned char *buffer;
    int passed, failed;
};

static struct fetched fetch(struct bed *bed, const void *element, unsigned bytes)
{
    const struct memory_ops *ops = bed->memory->ops;
    enum stream_state progress =
        ops->fetch(bed->memory, element, bytes) ? STREAM_BUSY : STREAM_FAILED;
    for (struct backoff backoff = backoff_start(); progress == STREAM_BUSY; backoff_pause(&backoff))
        progress = ops->poll(bed->memory);
    return *bed->memory->fetched;
}

static unsigned char *address(const struct pattern_region *region, uint64_t slot, uint64_t element)
{
    return (unsigned char *)region->base + slot * region->stride +
           element * (region->pattern.bits / 8);
}

static bool matches_host(struct bed *bed, const struct pattern_region *region)
{
    bool ok = true;
    for (uint64_t sample = 0; sample < SAMPLES; sample++) {
        uint64_t slot = sample % SLOTS;
        uint64_t element = sample < 6    ? sample
                           : sample < 12 ? region->count + 5 - sample
                                         : (sample - 11) * (region->count / 13 | 1);
        struct pattern pattern = region->pattern;
        pattern.call += slot;
        ok &= fetch(bed, address(region, slot, element), pattern.bits / 8).element ==
              pattern_element(&pattern, region->first + element);
    }
    return ok;
}

static bool finds_poison(struct bed *bed, const struct pattern_region *region, enum dtype dtype)
{
    const struct memory_ops *ops = bed->memory->ops;
    const uint64_t places[][2] = {{1, 0}, {1, region->count / 2}, {2, region->count - 1}};
    bool ok = true;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct pattern_region spot = {.pattern = pattern_poison(dtype),
                                      .base = address(region, places[i][0], places[i][1]),
                                      .count = 1,
                                      .slots = 1};
        ok &= ops->fill(bed->memory, &spot);
    }
    ok &= ops->check(bed->memory, region);
    struct pattern_tally tally = fetch(bed, NULL, 0).tally;
    return ok && tally.wrong == COUNT_OF(places) && tally.first == region->count;
}

static void try_pattern(struct bed *bed, struct pattern pattern, enum dtype dtype, const char *what,
                        bool is_answer)
{
    const struct memory_ops *ops = bed->memory->ops;
    // Aligned; shifted in step with the pattern; shifted against it; across a segment's end.
    static const uint64_t layouts[][2] = {{0, 0}, {1, 1}, {3, 0}, {0, (UINT64_C(1) << 34) - 4096}};
    uint64_t count = SLOT_BYTES / dtype_size(dtype) + 1;
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        struct pattern_region region = {pattern, bed->buffer + layouts[i][0] * dtype_size(dtype),
                                        STRIDE,  layouts[i][1],
                                        count,   SLOTS};
        bool ok = ops->fill(bed->memory, &region) && matches_host(bed, &region) &&
                  ops->check(bed->memory, &region) && fetch(bed, NULL, 0).tally.wrong == 0 &&
                  (!is_answer || finds_poison(bed, &region, dtype));
        if (!ok)
            printf("FAILED: %s %s, %u ranks, layout %zu\n", dtype_names[dtype], what, pattern.ranks,
                   i);
        bed->passed += ok;
        bed->failed += !ok;
    }
}

static void try_all(struct bed *bed)
{
    static const int rank_counts[] = {3, 4096};
    for (int choice = 0; choice < DTYPE_COUNT * OP_COUNT * (int)COUNT_OF(rank_counts); choice++) {
        struct pattern_call call = {.seed = 77,
                                    .call = (uint64_t)choice,
                                    .dtype = (enum dtype)(choice % DTYPE_COUNT),
                                    .op = (enum op)(choice / DTYPE_COUNT % OP_COUNT),
                                    .ranks = rank_counts[choice / DTYPE_COUNT / OP_COUNT]};
        if (pattern_obstacle(call.dtype, call.op, call.ranks))
            continue;
        try_pattern(bed, pattern_input(&call, 1), call.dtype, op_names[call.op], false);
        try_pattern(bed, pattern_answer(&call), call.dtype, op_names[call.op], true);
    }
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        try_pattern(bed, pattern_copy(77, 1, (enum dtype)dtype, 5), (enum dtype)dtype, "copy",
                    true);
}

// A result that repeats its answer, but for a zero's sign and two planted errors.
static void try_product_check(struct bed *bed)
{
    enum { SIZE = 72, PERIOD = 5 * SIZE, ALL = SIZE * SIZE, BYTES = 4 * (ALL + PERIOD) };
    const struct memory_ops *ops = bed->memory->ops;
    uint32_t *host = NULL;
    bool ok = ops->allocate_pinned(bed->memory, BYTES, (void **)&host) && host;
    if (ok) {
        for (uint32_t at = 0; at < ALL + PERIOD; at++)
            host[at] = (at < ALL ? at : at - ALL) % PERIOD * 0x10001;
        host[PERIOD] = 0x80000000;
        host[1001] ^= 0x80000000;
        host[ALL - 1] ^= 1;
        float *result = (float *)bed->buffer;
        struct product product = {NULL, NULL, result, result + ALL, SIZE, PERIOD / SIZE};
        ok = ops->copy(bed->memory, result, host, BYTES, COPY_TO_DEVICE) &&
             ops->check_product(bed->memory, &product);
        struct pattern_tally tally = fetch(bed, NULL, 0).tally;
        ok &= tally.wrong == 2 && tally.first == (1001ULL << 32 | host[1001]);
        ok &= ops->release_pinned(bed->memory, host);
    }
    if (!ok)
        printf("FAILED: the check of a product\n");
    bed->passed += ok;
    bed->failed += !ok;
}

static const struct memory_ops *load_module(const char *file, const char *symbol)
{
    char program[PATH_MAX], path[PATH_MAX + 64];
    if (!realpath("/proc/self/exe", program))
        return NULL;
    *strrchr(program, '/') = '\0';
    PUT(path, "%s/../%s", program, file);
    void *module = dlopen(path, RTLD_NOW);
    gpu_module_entry *entry = NULL;
    if (module)
        *(void **)&entry = dlsym(module, symbol);
    return entry ? entry(DDPBENCH_VERSION) : NULL;
}

// With the argument "hip", it tests the module for AMD's GPUs.
int main(int argc, char **argv)
{
    bool is_hip = argc > 1 && strcmp(argv[1], "hip") == 0;
    const struct memory_ops *ops = is_hip ? load_module(HIP_MODULE_FILE, HIP_MODULE_ENTRY)
                                          : load_module(CUDA_MODULE_FILE, CUDA_MODULE_ENTRY);
    if (!ops) {
        printf("the %s module cannot be loaded: %s\n", is_hip ? "HIP" : "CUDA", dlerror());
        return EXIT_FAILURE;
    }
    struct error error = {0};
    struct bed bed = {.memory = ops->open(0, &error)};
    const uint64_t bytes = (uint64_t)SLOTS * STRIDE;
    void *buffer = NULL;
    if (bed.memory && ops->allocate(bed.memory, bytes, &buffer) && buffer) {
        bed.buffer = buffer;
        try_all(&bed);
        try_product_check(&bed);
        bed.failed += !ops->release(bed.memory, buffer, bytes);
    }
    bed.failed += !bed.memory || !ops->close(bed.memory) || error.origin != ERROR_NONE;
    printf("%s%s%d passed, %d failed\n", error.message, error.message[0] ? "\n" : "", bed.passed,
           bed.failed);
    return bed.passed > 0 && bed.failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
