// Fill and check on one core against memcpy, side by side: the median ratio for each type's sum.
// The arguments are the size in MiB and the job's ranks. A line holds the type, the two ratios and
// memcpy's GB/s.
#include "base/sort.h"
#include "pattern/pattern.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROUNDS = 7 };

// Of this thread, so that other work on the core counts against neither side.
static double cpu_seconds(void)
{
    struct timespec now;
    if (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) != 0)
        abort();
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double median(double *values)
{
    return sort_quantile(values, ROUNDS, 0.5);
}

static bool compare(enum dtype dtype, int ranks, void *buffer, void *copy, size_t bytes)
{
    struct pattern_call call = {.seed = 1, .dtype = dtype, .op = OP_SUM, .ranks = ranks};
    struct pattern_region region = {.pattern = pattern_input(&call, 1),
                                    .base = buffer,
                                    .count = bytes / dtype_size(dtype),
                                    .slots = 1};
    struct pattern_region answer = region;
    answer.pattern = pattern_answer(&call);
    struct pattern_tally tally = PATTERN_TALLY_CLEAN;
    double fill[ROUNDS], check[ROUNDS], rate[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double start = cpu_seconds();
        pattern_fill(&region);
        double filled = cpu_seconds();
        pattern_fill(&answer);
        double prepared = cpu_seconds();
        memcpy(copy, buffer, bytes);
        double moved = cpu_seconds();
        struct pattern_region copied = answer;
        copied.base = copy;
        pattern_check(&copied, &tally);
        check[round] = (moved - prepared) / (cpu_seconds() - moved);
        fill[round] = (moved - prepared) / (filled - start);
        rate[round] = bytes / (moved - prepared) / 1e9;
    }
    return printf("%s %.3f %.3f %.1f\n", dtype_names[dtype], median(fill), median(check),
                  median(rate)) > 0 &&
           tally.wrong == 0;
}

int main(int argc, char **argv)
{
    size_t bytes = (argc > 1 ? strtoull(argv[1], NULL, 10) : 256) << 20;
    int ranks = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 2;
    void *buffer = aligned_alloc(4096, bytes);
    void *copy = aligned_alloc(4096, bytes);
    bool ok = buffer && copy;
    for (int dtype = 0; ok && dtype < DTYPE_COUNT; dtype++)
        ok = compare((enum dtype)dtype, ranks, buffer, copy, bytes);
    free(buffer);
    free(copy);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
