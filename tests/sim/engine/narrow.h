// 16-bit floats, rounded to nearest even. Free of branches and tables, so that loops vectorise.
#ifndef SIM_NARROW_H
#define SIM_NARROW_H

#include <stdint.h>

union float_bits {
    float value;
    uint32_t bits;
};

static inline uint32_t bits_of(float value)
{
    return (union float_bits){.value = value}.bits;
}

static inline float float_of(uint32_t bits)
{
    return (union float_bits){.bits = bits}.value;
}

static inline float from_bfloat16(uint16_t code)
{
    return float_of((uint32_t)code << 16);
}

static inline uint16_t to_bfloat16(float value)
{
    uint32_t bits = bits_of(value);
    uint32_t rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    return (uint16_t)((int32_t)(bits & 0x7fffffff) > 0x7f800000 ? 0x7fff : rounded);
}

static inline float from_float16(uint16_t code)
{
    int32_t magnitude = code & 0x7fff;
    // The product corrects the exponent's bias, for subnormals too.
    uint32_t bits = bits_of(float_of((uint32_t)magnitude << 13) * 0x1p112F);
    bits |= magnitude >= 0x7c00 ? 0x7f800000 : 0;
    return float_of(bits | (uint32_t)(code & 0x8000) << 16);
}

static inline uint16_t to_float16(float value)
{
    uint32_t bits = bits_of(value);
    int32_t magnitude = (int32_t)(bits & 0x7fffffff);
    int32_t normal = (magnitude - (112 << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    // The last place of 0.5 is the smallest subnormal, so this sum does the rounding.
    int32_t subnormal = (int32_t)(bits_of(float_of((uint32_t)magnitude) + 0.5F) - bits_of(0.5F));
    int32_t code = magnitude < 113 << 23 ? subnormal : normal;
    code = code > 0x7c00 ? 0x7c00 : code;
    code = magnitude > 0x7f800000 ? 0x7fff : code;
    return (uint16_t)((uint32_t)code | (bits >> 16 & 0x8000));
}

#endif
