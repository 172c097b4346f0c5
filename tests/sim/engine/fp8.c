#include "engine/fp8.h"

#include "core/support.h"
#include "engine/narrow.h"

#include <math.h>
#include <stdbool.h>

enum { SIGN = 0x80, NOT_A_NUMBER = 0x7f, CODES = 256 };

struct format {
    int fraction_bits;
    int least_exponent; // of a normal number
    int largest_finite;
};

static const struct format e4m3 = {3, -6, 0x7e};
static const struct format e5m2 = {2, -14, 0x7b};

static float decode(enum element_type type, int code)
{
    if (type == TYPE_E5M2)
        return from_float16((uint16_t)(code << 8));
    int magnitude = code & ~SIGN;
    if (magnitude == NOT_A_NUMBER)
        return NAN;
    // With its fields in those of a float16, the value is 2^8 too small.
    return from_float16((uint16_t)((code & SIGN) << 8 | magnitude << 7)) * 0x1p8F;
}

uint8_t fp8_encode(enum element_type type, float value)
{
    const struct format *format = type == TYPE_E4M3 ? &e4m3 : &e5m2;
    if (isnan(value))
        return NOT_A_NUMBER;
    float magnitude = fminf(fabsf(value), decode(type, format->largest_finite));
    int exponent = ilogbf(fmaxf(magnitude, ldexpf(1, format->least_exponent)));
    int steps = (int)rintf(ldexpf(magnitude, format->fraction_bits - exponent));
    int code = ((exponent - format->least_exponent) << format->fraction_bits) + steps;
    return (uint8_t)(signbit(value) ? code | SIGN : code);
}

static float apply(enum reduction op, float a, float b)
{
    switch (op) {
    case REDUCE_PROD:
        return a * b;
    case REDUCE_MAX:
        return fmaxf(a, b);
    case REDUCE_MIN:
        return fminf(a, b);
    default:
        return a + b;
    }
}

static void fill_table(enum element_type type, enum reduction op, uint8_t *table)
{
    for (int a = 0; a < CODES; a++) {
        for (int b = 0; b < CODES; b++) {
            // NCCL computes each step in float16.
            uint16_t step = to_float16(apply(op, decode(type, a), decode(type, b)));
            table[a << 8 | b] = fp8_encode(type, from_float16(step));
        }
    }
}

const uint8_t *fp8_table(enum element_type type, enum reduction op)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static uint8_t tables[2][REDUCE_AVG][CODES * CODES];
    static bool filled[2][REDUCE_AVG];
    int format = type == TYPE_E5M2;
    sim_lock(&mutex);
    if (!filled[format][op])
        fill_table(type, op, tables[format][op]);
    filled[format][op] = true;
    sim_unlock(&mutex);
    return tables[format][op];
}
