// Test data as a pure function of seed, call, rank and index, so that any element of any input or
// answer costs O(1) at any rank count. docs/dev/verification.md explains the construction.
#pragma once

#include "base/names.h"

#include <stdbool.h>
#include <stdint.h>

enum pattern_kind {
    PATTERN_SUM,
    PATTERN_ROTATED_SUM, // a sum to which only some ranks contribute at each index
    PATTERN_PROD,
    PATTERN_EXTREME,
    PATTERN_AVG,
    PATTERN_COPY,
    PATTERN_POISON,
};

// Everything that the generators need, worked out once. Passed to kernels by value.
struct pattern {
    uint64_t seed, call;
    uint64_t level_mask;   // sum: the bits of a level, in every lane of a word
    uint64_t level_offset; // integer sum: keeps each lane from borrowing
    uint64_t sign_mask;    // the sign bit of every lane; 0 for an unsigned type
    uint32_t kind;
    uint32_t bits, mantissa_bits;
    uint32_t rank, ranks;
    uint32_t rank_mask;    // the next power of two of `ranks`, less one
    uint32_t contributors; // sum: how many ranks give something other than 0 at one index
    uint32_t step;         // how many ranks' shares this holds: 1, or all for an answer
    uint32_t is_answer, is_min;
    uint32_t scale_base, scale_mask; // floats: the range of the exponent field of one unit
    uint32_t slack;                  // how many units in the last place an answer may be off
};

// One call's data, before it is narrowed to a rank's input or to the answer.
struct pattern_call {
    uint64_t seed, call;
    enum dtype dtype;
    enum op op;
    int ranks;
};

struct pattern pattern_input(const struct pattern_call *call, int rank);
struct pattern pattern_answer(const struct pattern_call *call);

// Data that is only moved. Each `source` gives a different stream.
struct pattern pattern_copy(uint64_t seed, uint64_t call, enum dtype dtype, uint32_t source);

// A value that no answer and no copied element ever has.
struct pattern pattern_poison(enum dtype dtype);

// Why this reduction cannot be checked at this rank count, or NULL if it can.
const char *pattern_obstacle(enum dtype dtype, enum op op, int ranks);

// The same stretch of `slots` buffers. Slot s holds the data of call `pattern.call + s`.
struct pattern_region {
    struct pattern pattern;
    void *base;
    uint64_t stride; // bytes from one slot to the next
    uint64_t first;  // the index, within the pattern, of the element at `base`
    uint64_t count;  // elements in each slot
    uint32_t slots;
};

struct pattern_tally {
    unsigned long long wrong;
    unsigned long long first; // the least slot * count + element that is wrong
};
#define PATTERN_TALLY_CLEAN ((struct pattern_tally){0, ~0ULL})

// On host memory, with the widest vector code that this CPU runs.
void pattern_fill(const struct pattern_region *region);
void pattern_check(const struct pattern_region *region, struct pattern_tally *tally);

// The bits of one element.
uint64_t pattern_element(const struct pattern *pattern, uint64_t index);
