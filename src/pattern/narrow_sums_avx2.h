// Sums of 8- and 16-bit floats. The shared source converts each lane on its own, since C cannot
// ask for operations on the narrow lanes of a vector. This takes the same shares as integers, and
// converts a whole vector of them at once, to the same bits.
#pragma once

#include "pattern/generate.h"

#include <immintrin.h>

#define AVX2_INLINE PATTERN_INLINE __attribute__((target("avx2")))

enum { NARROW_BLOCK_WORDS = 64, NARROW_BLOCK_VECTORS = NARROW_BLOCK_WORDS / 4 };

static inline bool is_narrow_sum(const struct pattern *pattern)
{
    return pattern->mantissa_bits && pattern->bits < 32 &&
           (pattern->kind == PATTERN_SUM || pattern->kind == PATTERN_ROTATED_SUM);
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
    return _mm256_or_si256(_mm256_sign_epi8(floats, sizes), // a size of 0 clears it
                           _mm256_and_si256(shares, _mm256_set1_epi8(INT8_MIN)));
}

AVX2_INLINE __m256i float_bits(__m256i integers)
{
    return _mm256_castps_si256(_mm256_cvtepi32_ps(integers));
}

AVX2_INLINE __m256i halves_to_floats(__m256i shares, __m256i scales, unsigned mantissa_bits)
{
    __m256i sizes = _mm256_abs_epi16(shares);
    __m256i low = float_bits(_mm256_and_si256(sizes, _mm256_set1_epi32(0xffff)));
    __m256i high = float_bits(_mm256_srli_epi32(sizes, 16));
    // These cut off the top of the exponent, which is harmless: the sum is taken modulo 2^16.
    low = _mm256_srlv_epi32(low, _mm256_set1_epi32(23 - (int)mantissa_bits));
    high = _mm256_sllv_epi32(high, _mm256_set1_epi32((int)mantissa_bits - 7));
    __m256i spread = _mm256_shuffle_epi8(
        scales, _mm256_setr_epi32(0x01000100, 0x05040504, 0x09080908, 0x0d0c0d0c, 0x01000100,
                                  0x05040504, 0x09080908, 0x0d0c0d0c));
    __m256i floats = _mm256_add_epi16(_mm256_blend_epi16(low, high, 0xaa), spread);
    return _mm256_or_si256(_mm256_sign_epi16(floats, sizes),
                           _mm256_and_si256(shares, _mm256_set1_epi16(INT16_MIN)));
}

AVX2_INLINE void narrow_blocks(const struct pattern *pattern, struct pattern_keys keys,
                               uint32_t counter, uint32_t blocks, unsigned char *out, unsigned kind,
                               unsigned bits)
{
    uint32_t bias = bits == 16 ? 127 : 0; // which the conversion adds
    for (; blocks > 0; blocks--) {
        _Alignas(__m256i) uint32_t shares[NARROW_BLOCK_WORDS], scales[NARROW_BLOCK_WORDS];
        for (int i = 0; i < NARROW_BLOCK_WORDS; i++, counter += PATTERN_COUNTER_STRIDE) {
            uint32_t hash = pattern_hash(keys, counter);
            shares[i] = pattern_of_kind32(pattern, hash, kind, bits, false);
            scales[i] = (pattern_scale(pattern, hash) - bias) << pattern->mantissa_bits;
        }
        for (int i = 0; i < NARROW_BLOCK_WORDS; i += 8, out += sizeof(__m256i)) {
            __m256i share = _mm256_load_si256((const __m256i *)&shares[i]);
            __m256i scale = _mm256_load_si256((const __m256i *)&scales[i]);
            _mm256_storeu_si256((__m256i *)out,
                                bits == 8 ? bytes_to_floats(share, scale, pattern->mantissa_bits)
                                          : halves_to_floats(share, scale, pattern->mantissa_bits));
        }
    }
}

// Like pattern_generate, for whole blocks. Returns how many vectors it has written.
AVX2_INLINE uint32_t generate_narrow_sums(const struct pattern *pattern, uint64_t call_key,
                                          uint64_t first, uint32_t vectors, unsigned char *out)
{
    struct pattern_keys keys = pattern_keys_at(call_key, first);
    uint32_t counter = pattern_counter(keys, (uint32_t)first * 4);
    uint32_t blocks = vectors / NARROW_BLOCK_VECTORS;
    if (pattern->kind == PATTERN_SUM && pattern->bits == 8)
        narrow_blocks(pattern, keys, counter, blocks, out, PATTERN_SUM, 8);
    else if (pattern->kind == PATTERN_SUM)
        narrow_blocks(pattern, keys, counter, blocks, out, PATTERN_SUM, 16);
    else if (pattern->bits == 8)
        narrow_blocks(pattern, keys, counter, blocks, out, PATTERN_ROTATED_SUM, 8);
    else
        narrow_blocks(pattern, keys, counter, blocks, out, PATTERN_ROTATED_SUM, 16);
    return blocks * NARROW_BLOCK_VECTORS;
}
