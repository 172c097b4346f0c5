// Sums, which nearly every run uses, in AVX2 and to the same bits as the shared source. C cannot
// ask for operations on the narrow lanes of a vector, nor keep expected values in registers.
#pragma once

#include "pattern/generate.h"

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define AVX2_INLINE PATTERN_INLINE AVX2

enum { SUM_LINE_BYTES = 64, SUM_PREFETCH_DISTANCE = 8192 };

typedef uint32_t u32x8 __attribute__((vector_size(32)));
typedef uint64_t u64x4 __attribute__((vector_size(32)));

AVX2_INLINE u32x8 draw_words(u32x8 hash, u32x8 stream, uint32_t multiplier, uint32_t mask)
{
    u32x8 value = (hash ^ stream) * multiplier;
    return (value ^ (value >> 16)) & mask;
}

AVX2_INLINE u32x8 least(u32x8 left, u32x8 right)
{
    return (u32x8)_mm256_min_epu32((__m256i)left, (__m256i)right);
}

// Eight words' hashes, and the rank's position in the ring at each.
struct places {
    u32x8 hash, position, stream;
};

AVX2_INLINE struct places places_at(const struct pattern *pattern, struct pattern_keys keys,
                                    u32x8 counter, bool is_rotated)
{
    u32x8 hash = (counter ^ (counter >> 15) ^ keys.after) * PATTERN_HASH_MULTIPLIER;
    hash ^= hash >> 16;
    u32x8 position = (u32x8){0} + pattern->rank;
    if (is_rotated) { // as pattern_position: of each pair, the one that has not wrapped is less
        u32x8 start = hash & pattern->rank_mask;
        position -= least(start, start - pattern->ranks);
        position = least(position, position + pattern->ranks);
    }
    return (struct places){hash, position, position * PATTERN_STREAM_STRIDE};
}

// pattern_scale plus `bias`, as an exponent field that starts at bit `at`.
AVX2_INLINE u32x8 exponents(const struct pattern *pattern, u32x8 hash, uint32_t bias, unsigned at)
{
    u32x8 moved = at > 22 ? hash << (at - 22) : hash >> (22 - at);
    return (moved & (pattern->scale_mask << at)) + ((pattern->scale_base + bias) << at);
}

// A share's magnitude is below 8. `scales` holds, in each word, the float that stands for 1.
AVX2_INLINE __m256i bytes_to_floats(__m256i shares, __m256i scales, unsigned mantissa_bits)
{
    // How far the floats of 0 to 7 lie above that of 1, in quarters of an octave.
    __m256i steps = _mm256_set1_epi64x(0x0b0a090806040000LL << (mantissa_bits - 2));
    __m256i spread =
        _mm256_shuffle_epi8(scales, _mm256_setr_epi32(0, 0x04040404, 0x08080808, 0x0c0c0c0c, 0,
                                                      0x04040404, 0x08080808, 0x0c0c0c0c));
    __m256i sizes = _mm256_abs_epi8(shares);
    __m256i floats = _mm256_add_epi8(_mm256_shuffle_epi8(steps, sizes), spread);
    return _mm256_sign_epi8(floats, sizes) | // a size of 0 clears it
           (shares & _mm256_set1_epi8(INT8_MIN));
}

AVX2_INLINE __m256i halves_to_floats(__m256i shares, __m256 scales, unsigned mantissa_bits)
{
    __m256 low = _mm256_cvtepi32_ps(_mm256_madd_epi16(shares, _mm256_set1_epi32(1))) * scales;
    __m256 high = _mm256_cvtepi32_ps(_mm256_srai_epi32(shares, 16)) * scales;
    __m256i floats = _mm256_blend_epi16((__m256i)((u32x8)low >> (23 - mantissa_bits)),
                                        (__m256i)((u32x8)high << (mantissa_bits - 7)), 0xaa);
    if (mantissa_bits != 7) // the shifts leave only bfloat16's sign in place
        floats |= shares & _mm256_set1_epi16(INT16_MIN);
    return floats;
}

// Eight words of a type of up to 32 bits.
AVX2_INLINE __m256i sum_words(const struct pattern *pattern, struct places at,
                              unsigned mantissa_bits, bool is_rotated)
{
    uint32_t mask = (uint32_t)pattern->level_mask;
    u32x8 lower = draw_words(at.hash, at.stream, PATTERN_LOW_MULTIPLIER, mask);
    u32x8 upper = draw_words(at.hash, at.stream + pattern->step * PATTERN_STREAM_STRIDE,
                             PATTERN_LOW_MULTIPLIER, mask);
    __m256i words;
    if (mantissa_bits == 0) {
        words = (__m256i)((upper + (uint32_t)pattern->level_offset - lower) ^
                          (uint32_t)pattern->sign_mask);
    } else if (mantissa_bits <= 3) {
        words =
            bytes_to_floats(_mm256_sub_epi8((__m256i)upper, (__m256i)lower),
                            (__m256i)exponents(pattern, at.hash, 0, mantissa_bits), mantissa_bits);
    } else {
        __m256 scales = (__m256)exponents(pattern, at.hash, 0, 23);
        words = mantissa_bits == 23
                    ? (__m256i)(_mm256_cvtepi32_ps((__m256i)(upper - lower)) * scales)
                    : halves_to_floats(_mm256_sub_epi16((__m256i)upper, (__m256i)lower), scales,
                                       mantissa_bits);
    }
    if (is_rotated)
        words &=
            _mm256_cmpgt_epi32(_mm256_set1_epi32((int)pattern->contributors), (__m256i)at.position);
    return words;
}

// Eight words of a 64-bit type, from hashes in the order 0 1 4 5 2 3 6 7 that unpacking undoes.
AVX2_INLINE void sum_long_words(const struct pattern *pattern, u32x8 hash, bool is_float,
                                __m256i line[2])
{
    u64x4 levels[2][2];
    for (unsigned side = 0; side < 2; side++) {
        u32x8 stream = (u32x8){0} + (pattern->rank + side * pattern->step) * PATTERN_STREAM_STRIDE;
        u32x8 low = draw_words(hash, stream, PATTERN_LOW_MULTIPLIER, (uint32_t)pattern->level_mask);
        u32x8 high = draw_words(hash, stream, PATTERN_HIGH_MULTIPLIER,
                                (uint32_t)(pattern->level_mask >> 32));
        if (is_float)
            high |= exponents(pattern, hash, 52, 20);
        levels[side][0] = (u64x4)_mm256_unpacklo_epi32((__m256i)low, (__m256i)high);
        levels[side][1] = (u64x4)_mm256_unpackhi_epi32((__m256i)low, (__m256i)high);
    }
    for (int half = 0; half < 2; half++) {
        u64x4 lower = levels[0][half], upper = levels[1][half];
        line[half] = is_float
                         ? (__m256i)((__m256d)upper - (__m256d)lower)
                         : (__m256i)((upper + pattern->level_offset - lower) ^ pattern->sign_mask);
    }
}

// A stretch of whole lines within one segment.
struct sum_lines {
    struct pattern_keys keys;
    uint32_t first_word;
    unsigned char *memory;
    size_t bytes;
    bool is_check;
};

AVX2_INLINE size_t sum_loop(const struct pattern *pattern, struct sum_lines lines, bool is_long,
                            unsigned mantissa_bits, bool is_rotated)
{
    const uint32_t stride = 8 * PATTERN_COUNTER_STRIDE;
    u32x8 order = is_long ? (u32x8){0, 1, 4, 5, 2, 3, 6, 7} : (u32x8){0, 1, 2, 3, 4, 5, 6, 7};
    u32x8 counter = order * PATTERN_COUNTER_STRIDE + pattern_counter(lines.keys, lines.first_word);
    // Working a line ahead shortens the chain of instructions that wait for each other.
    struct places next[2] = {places_at(pattern, lines.keys, counter, is_rotated),
                             places_at(pattern, lines.keys, counter + stride, is_rotated)};
    size_t done = 0;
    for (; done < lines.bytes; done += SUM_LINE_BYTES) {
        __m256i line[2];
        counter += is_long ? stride : 2 * stride;
        for (uint32_t half = 0; half < (is_long ? 1 : 2); half++) {
            struct places places = next[half];
            next[half] = places_at(pattern, lines.keys, counter + half * stride, is_rotated);
            if (is_long)
                sum_long_words(pattern, places.hash, mantissa_bits != 0, line);
            else
                line[half] = sum_words(pattern, places, mantissa_bits, is_rotated);
        }
        __m256i_u *at = (__m256i_u *)(lines.memory + done);
        __builtin_prefetch((const char *)at + SUM_PREFETCH_DISTANCE); // harmless past the end
        if (lines.is_check) {
            __m256i difference = (at[0] ^ line[0]) | (at[1] ^ line[1]);
            if (!_mm256_testz_si256(difference, difference))
                break;
        } else {
            at[0] = line[0];
            at[1] = line[1];
        }
    }
    return done;
}

AVX2_INLINE size_t sum_narrow_loop(const struct pattern *pattern, struct sum_lines lines,
                                   unsigned mantissa_bits)
{
    return pattern->kind == PATTERN_SUM ? sum_loop(pattern, lines, false, mantissa_bits, false)
                                        : sum_loop(pattern, lines, false, mantissa_bits, true);
}

// Fills the lines, or checks them up to the first that differs. Returns how many bytes are done.
AVX2 static size_t sum_with_avx2(struct pattern pattern, struct sum_lines lines)
{
    switch (pattern.bits == 64 ? 64 : pattern.mantissa_bits) {
    case 0:
        return sum_narrow_loop(&pattern, lines, 0);
    case 2:
        return sum_narrow_loop(&pattern, lines, 2);
    case 3:
        return sum_narrow_loop(&pattern, lines, 3);
    case 7:
        return sum_narrow_loop(&pattern, lines, 7);
    case 10:
        return sum_narrow_loop(&pattern, lines, 10);
    case 23:
        return sum_narrow_loop(&pattern, lines, 23);
    default: // no rank count is large enough to rotate a 64-bit sum
        return pattern.mantissa_bits ? sum_loop(&pattern, lines, true, 52, false)
                                     : sum_loop(&pattern, lines, true, 0, false);
    }
}
