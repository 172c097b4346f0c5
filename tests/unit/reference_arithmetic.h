// The element types as their standards define them, slowly and plainly. It shares neither code nor
// tables with the product.
#ifndef TESTS_REFERENCE_ARITHMETIC_H
#define TESTS_REFERENCE_ARITHMETIC_H

#include "base/names.h"

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

// Holds every value of every type exactly.
typedef long double quantity;
_Static_assert(LDBL_MANT_DIG >= 64, "a quantity must hold a 64-bit integer");

struct format {
    int bits;
    quantity least, most;
    int fraction_bits, bias; // 0 for an integer
};

static const struct format FORMATS[DTYPE_COUNT] = {
    [DTYPE_INT8] = {8, INT8_MIN, INT8_MAX},
    [DTYPE_UINT8] = {8, 0, UINT8_MAX},
    [DTYPE_INT16] = {16, INT16_MIN, INT16_MAX},
    [DTYPE_UINT16] = {16, 0, UINT16_MAX},
    [DTYPE_INT32] = {32, INT32_MIN, INT32_MAX},
    [DTYPE_UINT32] = {32, 0, UINT32_MAX},
    [DTYPE_INT64] = {64, INT64_MIN, INT64_MAX},
    [DTYPE_UINT64] = {64, 0, UINT64_MAX},
    [DTYPE_FLOAT16] = {16, -65504, 65504, 10, 15},
    [DTYPE_BFLOAT16] = {16, -0x1.fep127, 0x1.fep127, 7, 127},
    [DTYPE_FLOAT32] = {32, -FLT_MAX, FLT_MAX, 23, 127},
    [DTYPE_FLOAT64] = {64, -DBL_MAX, DBL_MAX, 52, 1023},
    [DTYPE_FP8_E4M3] = {8, -448, 448, 3, 7},
    [DTYPE_FP8_E5M2] = {8, -57344, 57344, 2, 15},
};

// For exponents from -1022 to 1023.
static inline double two_to(int exponent)
{
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

static inline double least_normal(const struct format *format)
{
    return two_to(1 - format->bias);
}

// Of the leading place, which for a subnormal is that of the least normal number.
static inline int exponent_in(const struct format *format, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    int exponent = (int)(bits >> 52 & 0x7ff) - 1023;
    return exponent > 1 - format->bias ? exponent : 1 - format->bias;
}

static inline quantity decode(const struct format *format, uint64_t bits)
{
    uint64_t sign = UINT64_C(1) << (format->bits - 1), rest = bits & (sign - 1);
    if (!format->bias)
        return format->least < 0 && (bits & sign) ? format->least + rest : bits;
    uint64_t one = UINT64_C(1) << format->fraction_bits, fraction = rest & (one - 1);
    int field = (int)(rest >> format->fraction_bits);
    double value = (double)(field ? one + fraction : fraction) * two_to(-format->fraction_bits) *
                   two_to((field ? field : 1) - format->bias);
    if (value > format->most)
        value = fraction ? NAN : INFINITY;
    return bits & sign ? -value : value;
}

// To nearest even, and to infinity on overflow. An integer is cut towards zero.
static inline quantity round_to(const struct format *format, quantity value)
{
    if (!format->bias)
        return truncl(value);
    double real = (double)value;
    if (format->bits == 64 || !isfinite(real))
        return real;
    // In a sum with this, a double's last place is the narrow type's.
    double lever = 1.5 * two_to(exponent_in(format, real) - format->fraction_bits + 52);
    real = copysign((real + lever) - lever, real);
    return fabs(real) > format->most ? copysign(INFINITY, real) : real;
}

// Of a finite value that the type holds.
static inline uint64_t encode(const struct format *format, quantity value)
{
    uint64_t sign = UINT64_C(1) << (format->bits - 1);
    if (!format->bias)
        return value < 0 ? sign | (uint64_t)(value - format->least) : (uint64_t)value;
    double size = fabs((double)value);
    int exponent = exponent_in(format, size);
    // The leading one carries into the exponent field.
    uint64_t significand = (uint64_t)(size / two_to(exponent) * two_to(format->fraction_bits));
    uint64_t field = (uint64_t)(exponent + format->bias - 1) << format->fraction_bits;
    return (signbit(value) ? sign : 0) | (field + significand);
}

// Before rounding. An average is summed.
static inline quantity combine(enum op op, quantity a, quantity b)
{
    if (op == OP_MIN || op == OP_MAX)
        return (a < b) == (op == OP_MIN) ? a : b;
    return op == OP_PROD ? a * b : a + b;
}

#endif
