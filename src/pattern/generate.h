// The generators themselves: one source, compiled for the host's vector units and for the GPU.
// Data comes in vectors of 16 bytes, made of words of 4 bytes (8 for a 64-bit type). A word holds
// one element in each of its lanes.
#pragma once

#include "pattern/pattern.h"

#include <string.h>

#if defined(__CUDACC__) || defined(__HIP__)
#define PATTERN_INLINE static __device__ __forceinline__
#define PATTERN_EACH_LANE _Pragma("unroll")
#define PATTERN_NO_UNROLLING _Pragma("unroll 1")
#else
#define PATTERN_INLINE static inline __attribute__((always_inline))
#define PATTERN_EACH_LANE _Pragma("GCC unroll 4")
#define PATTERN_NO_UNROLLING _Pragma("GCC unroll 1")
#endif

enum {
    PATTERN_VECTOR_BYTES = 16,
    // Word indices are 32-bit, to suit vector units. Each segment has keys of its own.
    PATTERN_SEGMENT_SHIFT = 30,
};

#define PATTERN_COUNTER_STRIDE 0x2c1b3c6dU
#define PATTERN_STREAM_STRIDE 0x9e3779b1U
#define PATTERN_HASH_MULTIPLIER 0x297a2d39U
#define PATTERN_LOW_MULTIPLIER 0x85ebca77U
#define PATTERN_HIGH_MULTIPLIER 0xc2b2ae3dU

struct pattern_keys {
    uint32_t before, after;
};

PATTERN_INLINE uint64_t pattern_mix64(uint64_t value)
{
    value = (value ^ (value >> 32)) * 0xd6e8feb86659fd93ULL;
    value = (value ^ (value >> 29)) * 0xa3b195354a39b70dULL;
    return value ^ (value >> 32);
}

PATTERN_INLINE uint64_t pattern_call_key(const struct pattern *pattern, uint64_t slot)
{
    return pattern_mix64(pattern->seed * 0xd1342543de82ef95ULL +
                         pattern_mix64(pattern->call + slot + 1));
}

// What is hashed for a word. A loop adds the stride, which is cheaper than multiplying again.
PATTERN_INLINE uint32_t pattern_counter(struct pattern_keys keys, uint32_t word)
{
    return word * PATTERN_COUNTER_STRIDE + keys.before;
}

PATTERN_INLINE uint32_t pattern_hash(struct pattern_keys keys, uint32_t counter)
{
    uint32_t hash = (counter ^ (counter >> 15) ^ keys.after) * PATTERN_HASH_MULTIPLIER;
    return hash ^ (hash >> 16);
}

PATTERN_INLINE uint32_t pattern_scramble(uint32_t hash, uint32_t stream, uint32_t multiplier)
{
    uint32_t value = (hash ^ (stream * PATTERN_STREAM_STRIDE)) * multiplier;
    return value ^ (value >> 16);
}

PATTERN_INLINE uint32_t pattern_draw32(uint32_t hash, uint32_t stream)
{
    return pattern_scramble(hash, stream, PATTERN_LOW_MULTIPLIER);
}

PATTERN_INLINE uint64_t pattern_draw64(uint32_t hash, uint32_t stream)
{
    return (uint64_t)pattern_scramble(hash, stream, PATTERN_HIGH_MULTIPLIER) << 32 |
           pattern_draw32(hash, stream);
}

// The ranks stand in a ring whose start moves with the index. An answer is seen from the start.
PATTERN_INLINE uint32_t pattern_position(const struct pattern *pattern, uint32_t hash)
{
    uint32_t start = hash & pattern->rank_mask;
    start -= start >= pattern->ranks ? pattern->ranks : 0;
    uint32_t position = pattern->rank - start + (pattern->rank < start ? pattern->ranks : 0);
    return position & (pattern->is_answer - 1);
}

PATTERN_INLINE uint32_t pattern_scale(const struct pattern *pattern, uint32_t hash)
{
    return pattern->scale_base + ((hash >> 22) & pattern->scale_mask);
}

#define WORD uint32_t
#define SIGNED_WORD int32_t
#define REAL float
#define WORD_BITS 32U
#define REAL_MANTISSA_BITS 23U
#define REAL_BIAS 127U
#define NAMED(name) pattern_##name##32
#include "pattern/words.inc"

#define WORD uint64_t
#define SIGNED_WORD int64_t
#define REAL double
#define WORD_BITS 64U
#define REAL_MANTISSA_BITS 52U
#define REAL_BIAS 1023U
#define NAMED(name) pattern_##name##64
#include "pattern/words.inc"

// Those of the segment that holds this vector.
PATTERN_INLINE struct pattern_keys pattern_keys_at(uint64_t call_key, uint64_t vector)
{
    uint32_t segment = (uint32_t)(vector >> PATTERN_SEGMENT_SHIFT);
    struct pattern_keys keys = {(uint32_t)call_key + segment * 0x632be5abU,
                                (uint32_t)(call_key >> 32) ^ (segment * 0x7f4a7c15U)};
    return keys;
}

// Writes `vectors` vectors, starting at number `first`. They must lie in one segment.
PATTERN_INLINE void pattern_generate(const struct pattern *pattern, uint64_t call_key,
                                     uint64_t first, uint32_t vectors, unsigned char *out)
{
    struct pattern_keys keys = pattern_keys_at(call_key, first);
    uint32_t at = (uint32_t)first;
    // Constant shapes let the compiler unroll the lanes and vectorise the words.
    switch (pattern->bits + (pattern->mantissa_bits != 0)) {
    case 8:
        pattern_words32(pattern, keys, at, vectors, out, 8, false);
        break;
    case 8 + 1:
        pattern_words32(pattern, keys, at, vectors, out, 8, true);
        break;
    case 16:
        pattern_words32(pattern, keys, at, vectors, out, 16, false);
        break;
    case 16 + 1:
        pattern_words32(pattern, keys, at, vectors, out, 16, true);
        break;
    case 32:
        pattern_words32(pattern, keys, at, vectors, out, 32, false);
        break;
    case 32 + 1:
        pattern_words32(pattern, keys, at, vectors, out, 32, true);
        break;
    case 64:
        pattern_words64(pattern, keys, at, vectors, out, 64, false);
        break;
    default:
        pattern_words64(pattern, keys, at, vectors, out, 64, true);
        break;
    }
}

// Floats of one sign are ordered as their bits are, so the distance is in units in the last place.
// The sign of a zero sum depends on how a library starts and rounds it, and means nothing.
PATTERN_INLINE bool pattern_accepts(const struct pattern *pattern, uint64_t expected,
                                    uint64_t actual)
{
    bool is_float_sum = pattern->mantissa_bits && pattern->is_answer &&
                        (pattern->kind == PATTERN_SUM || pattern->kind == PATTERN_ROTATED_SUM ||
                         pattern->kind == PATTERN_AVG);
    if (is_float_sum && expected == 0 && actual == (uint64_t)1 << (pattern->bits - 1))
        return true;
    return (actual > expected ? actual - expected : expected - actual) <= pattern->slack;
}
