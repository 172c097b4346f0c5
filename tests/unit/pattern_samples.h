// Stretches of the patterns, for the tests of them.
#ifndef TESTS_PATTERN_SAMPLES_H
#define TESTS_PATTERN_SAMPLES_H

#include "pattern/pattern.h"
#include "reference_arithmetic.h"
#include "synthetic_cluster.h"

// Fails with the call's particulars, so that it can be repeated.
#define REQUIRE(data, condition)                                                            \
    do {                                                                                    \
        if (!(condition))                                                                   \
            fail_msg("%s %s on %d ranks, seed %llu: %s", dtype_names[(data)->dtype],        \
                     op_names[(data)->op], (data)->ranks, (unsigned long long)(data)->seed, \
                     #condition);                                                           \
    } while (0)

// Runs `check` on every type and operation that can be verified at these rank counts.
static inline void each_reduction(const int *rank_counts, size_t count,
                                  void (*check)(const struct pattern_call *data))
{
    uint64_t seed = 0;
    for (size_t i = 0; i < count; i++)
        for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
            for (int op = 0; op < OP_COUNT; op++, seed++)
                if (!pattern_obstacle(dtype, op, rank_counts[i]))
                    check(&(struct pattern_call){seed, seed % 5, dtype, op, rank_counts[i]});
}

static inline void fill_stretch(struct pattern pattern, uint64_t first, size_t count, void *memory)
{
    pattern_fill(&(struct pattern_region){pattern, memory, 0, first, count, 1});
}

static inline void *new_stretch(struct pattern pattern, uint64_t first, size_t count)
{
    void *memory = alloc_array(count, pattern.bits / 8);
    fill_stretch(pattern, first, count, memory);
    return memory;
}

static inline uint64_t element_at(const void *memory, enum dtype dtype, size_t index)
{
    const unsigned char *bytes = (const unsigned char *)memory + index * dtype_size(dtype);
    uint64_t element = 0;
    for (unsigned i = 0; i < dtype_size(dtype); i++)
        element |= (uint64_t)bytes[i] << (8 * i);
    return element;
}

// Whether the product's own check lets these bits pass.
static inline bool is_accepted(struct pattern pattern, uint64_t index, uint64_t bits)
{
    struct pattern_tally tally = PATTERN_TALLY_CLEAN;
    pattern_check(&(struct pattern_region){pattern, &bits, 0, index, 1, 1}, &tally);
    return tally.wrong == 0;
}

// What any library and any hardware treat alike: finite, normal, and no negative zero.
static inline bool is_plain(const struct format *format, quantity value)
{
    if (!(value >= format->least && value <= format->most))
        return false;
    return !format->bias || (value == 0 ? !signbit(value) : fabsl(value) >= least_normal(format));
}

#endif
