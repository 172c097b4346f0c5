// Fill and check on one core against memcpy, side by side: the median ratio for each type's sum.
#include "base/clock.h"
#include "pattern/pattern.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES = 256 << 20, ROUNDS = 7, RANKS = 2 };

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median(double *values)
{
    qsort(values, ROUNDS, sizeof *values, by_value);
    return values[ROUNDS / 2];
}

static bool compare(enum dtype dtype, void *buffer, void *copy)
{
    struct pattern_call call = {.seed = 1, .dtype = dtype, .op = OP_SUM, .ranks = RANKS};
    struct pattern_region region = {.pattern = pattern_input(&call, 1),
                                    .base = buffer,
                                    .count = BYTES / dtype_size(dtype),
                                    .slots = 1};
    struct pattern_region copied = region;
    copied.base = copy;
    struct pattern_tally tally = PATTERN_TALLY_CLEAN;
    double fill[ROUNDS], check[ROUNDS], rate[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double start = clock_now();
        pattern_fill(&region);
        double filled = clock_now();
        memcpy(copy, buffer, BYTES);
        double moved = clock_now();
        pattern_check(&copied, &tally);
        check[round] = (moved - filled) / (clock_now() - moved);
        fill[round] = (moved - filled) / (filled - start);
        rate[round] = BYTES / (moved - filled) / 1e9;
    }
    return printf("%-9s %6.2f %6.2f %12.1f\n", dtype_names[dtype], median(fill), median(check),
                  median(rate)) > 0 &&
           tally.wrong == 0;
}

int main(void)
{
    void *buffer = aligned_alloc(4096, BYTES);
    void *copy = aligned_alloc(4096, BYTES);
    bool ok = buffer && copy && puts("type        fill  check  memcpy GB/s") >= 0;
    for (int dtype = 0; ok && dtype < DTYPE_COUNT; dtype++)
        ok = compare((enum dtype)dtype, buffer, copy);
    free(buffer);
    free(copy);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
