// The GPU's fill and check kernels against a device-to-device copy, side by side: the median ratio
// for each type's sum, laid out as by pattern_speed. The argument is the size in MiB.
#include "base/sort.h"
#include "base/version.h"
#include "vendor/nvidia/cuda/module.h"

#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 7, RANKS = 2 };
enum { STARTED, FILLED, PREPARED, COPIED, CHECKED };

struct bed {
    struct memory *memory;
    void *buffer, *copy;
    uint64_t bytes;
};

// The seconds that led up to each mark.
static bool run_round(const struct bed *bed, const struct pattern_region *region,
                      struct pattern_region answer, double *seconds)
{
    struct memory *memory = bed->memory;
    const struct memory_ops *ops = memory->ops;
    struct pattern_region copied = answer;
    copied.base = bed->copy;
    bool ok =
        ops->mark(memory, STARTED) && ops->fill(memory, region) && ops->mark(memory, FILLED) &&
        ops->fill(memory, &answer) && ops->mark(memory, PREPARED) &&
        cudaMemcpyAsync(bed->copy, bed->buffer, bed->bytes, cudaMemcpyDeviceToDevice,
                        memory->stream) == cudaSuccess &&
        ops->mark(memory, COPIED) && ops->check(memory, &copied) && ops->mark(memory, CHECKED) &&
        ops->fetch(memory, NULL, 0) && cudaStreamSynchronize(memory->stream) == cudaSuccess;
    for (int mark = FILLED; ok && mark <= CHECKED; mark++)
        ok = ops->elapsed(memory, mark - 1, mark, &seconds[mark]);
    return ok && memory->fetched->tally.wrong == 0;
}

static bool compare(const struct bed *bed, enum dtype dtype)
{
    struct pattern_call call = {.seed = 1, .dtype = dtype, .op = OP_SUM, .ranks = RANKS};
    struct pattern_region region = {.pattern = pattern_input(&call, 1),
                                    .base = bed->buffer,
                                    .count = bed->bytes / dtype_size(dtype),
                                    .slots = 1};
    struct pattern_region answer = region;
    answer.pattern = pattern_answer(&call);
    double fill[ROUNDS], check[ROUNDS], rate[ROUNDS], seconds[CHECKED + 1];
    for (int round = 0; round < ROUNDS; round++) {
        if (!run_round(bed, &region, answer, seconds))
            return false;
        fill[round] = seconds[COPIED] / seconds[FILLED];
        check[round] = seconds[COPIED] / seconds[CHECKED];
        rate[round] = (double)bed->bytes / seconds[COPIED] / 1e9;
    }
    return printf("%s %.3f %.3f %.1f\n", dtype_names[dtype], sort_quantile(fill, ROUNDS, 0.5),
                  sort_quantile(check, ROUNDS, 0.5), sort_quantile(rate, ROUNDS, 0.5)) > 0;
}

int main(int argc, char **argv)
{
    const struct memory_ops *ops = ddpbench_cuda_memory(DDPBENCH_VERSION);
    struct error error = {0};
    struct bed bed = {.memory = ops->open(0, &error),
                      .bytes = (argc > 1 ? strtoull(argv[1], NULL, 10) : 256) << 20};
    bool ok = bed.memory && ops->allocate(bed.memory, bed.bytes, &bed.buffer) && bed.buffer &&
              ops->allocate(bed.memory, bed.bytes, &bed.copy) && bed.copy;
    for (int dtype = 0; ok && dtype < DTYPE_COUNT; dtype++)
        ok = compare(&bed, (enum dtype)dtype);
    if (ok && ops->close(bed.memory))
        return EXIT_SUCCESS;
    (void)fprintf(stderr, "kernel_speed failed. %s\n", error.message);
    return EXIT_FAILURE;
}
