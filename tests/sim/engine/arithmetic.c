#include "engine/arithmetic.h"

#include "engine/fp8.h"
#include "engine/narrow.h"

#include <math.h>

#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif

#define SAME(value) (value)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define FOLD(stored, wide, load, store, expression)       \
    for (size_t i = 0; i < count; i++) {                  \
        wide a = load(((stored *)total)[i]);              \
        wide b = load(((const stored *)operand)[i]);      \
        ((stored *)total)[i] = (stored)store(expression); \
    }

#define DEFINE_REDUCER(name, stored, wide, load, store, sum, product, yields) \
    VECTORISED static void name(enum reduction op, void *restrict total,      \
                                const void *restrict operand, size_t count)   \
    {                                                                         \
        if (op == REDUCE_PROD) {                                              \
            FOLD(stored, wide, load, store, product)                          \
        } else if (op == REDUCE_MAX) {                                        \
            FOLD(stored, wide, load, store, ((b > a) | (yields)) ? b : a)     \
        } else if (op == REDUCE_MIN) {                                        \
            FOLD(stored, wide, load, store, ((b < a) | (yields)) ? b : a)     \
        } else {                                                              \
            FOLD(stored, wide, load, store, sum)                              \
        }                                                                     \
    }

// Sums and products wrap, so they are computed without a sign.
#define DEFINE_INTEGER_REDUCER(name, type, unsigned_type)                             \
    DEFINE_REDUCER(name, type, type, SAME, SAME, (unsigned_type)a + (unsigned_type)b, \
                   (unsigned_type)a * (unsigned_type)b, 0)

// In a minimum or maximum, NaN yields to a number.
#define DEFINE_FLOAT_REDUCER(name, stored, wide, load, store) \
    DEFINE_REDUCER(name, stored, wide, load, store, a + b, (a) * (b), isnan(a) != 0)

#define MAP(type, expression)                     \
    for (size_t i = 0; i < count; i++) {          \
        type value = ((type *)values)[i];         \
        ((type *)values)[i] = (type)(expression); \
    }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_INTEGER_REDUCER(reduce_int8, int8_t, uint8_t)
DEFINE_INTEGER_REDUCER(reduce_uint8, uint8_t, uint8_t)
DEFINE_INTEGER_REDUCER(reduce_int32, int32_t, uint32_t)
DEFINE_INTEGER_REDUCER(reduce_uint32, uint32_t, uint32_t)
DEFINE_INTEGER_REDUCER(reduce_int64, int64_t, uint64_t)
DEFINE_INTEGER_REDUCER(reduce_uint64, uint64_t, uint64_t)
DEFINE_FLOAT_REDUCER(reduce_float16, uint16_t, float, from_float16, to_float16)
DEFINE_FLOAT_REDUCER(reduce_bfloat16, uint16_t, float, from_bfloat16, to_bfloat16)
DEFINE_FLOAT_REDUCER(reduce_float32, float, float, SAME, SAME)
DEFINE_FLOAT_REDUCER(reduce_float64, double, double, SAME, SAME)

static const struct {
    size_t size;
    void (*reduce)(enum reduction op, void *total, const void *operand, size_t count);
} types[TYPE_COUNT] = {
    [TYPE_INT8] = {1, reduce_int8},
    [TYPE_UINT8] = {1, reduce_uint8},
    [TYPE_INT32] = {4, reduce_int32},
    [TYPE_UINT32] = {4, reduce_uint32},
    [TYPE_INT64] = {8, reduce_int64},
    [TYPE_UINT64] = {8, reduce_uint64},
    [TYPE_FLOAT16] = {2, reduce_float16},
    [TYPE_BFLOAT16] = {2, reduce_bfloat16},
    [TYPE_FLOAT32] = {4, reduce_float32},
    [TYPE_FLOAT64] = {8, reduce_float64},
    [TYPE_E4M3] = {1, NULL},
    [TYPE_E5M2] = {1, NULL},
};

size_t element_size(enum element_type type)
{
    return types[type].size;
}

void reduce_into(enum element_type type, enum reduction op, void *total, const void *operand,
                 size_t count)
{
    if (types[type].reduce) {
        types[type].reduce(op, total, operand, count);
        return;
    }
    const uint8_t *table = fp8_table(type, op == REDUCE_AVG ? REDUCE_SUM : op);
    FOLD(uint8_t, size_t, SAME, SAME, table[a << 8 | b])
}

VECTORISED static void scale(enum element_type type, void *values, size_t count, double share)
{
    if (type == TYPE_FLOAT64) {
        MAP(double, share *value)
    } else if (type == TYPE_FLOAT32) {
        MAP(float, (float)share *value)
    } else if (type == TYPE_FLOAT16) {
        float factor = from_float16(to_float16((float)share));
        MAP(uint16_t, to_float16(factor * from_float16(value)))
    } else if (type == TYPE_BFLOAT16) {
        float factor = from_bfloat16(to_bfloat16((float)share));
        MAP(uint16_t, to_bfloat16(factor * from_bfloat16(value)))
    } else if (type == TYPE_E4M3 || type == TYPE_E5M2) {
        size_t factor = fp8_encode(type, (float)share);
        const uint8_t *products = fp8_table(type, REDUCE_PROD) + (factor << 8);
        MAP(uint8_t, products[value])
    }
}

void average_before_sum(enum element_type type, void *values, size_t count, int ranks)
{
    scale(type, values, count, 1.0 / ranks);
}

// Floating-point division vectorises, and truncates to the exact quotient at these widths.
VECTORISED static void divide(enum element_type type, void *values, size_t count, int ranks)
{
    if (type == TYPE_INT8) {
        MAP(int8_t, (float)value / (float)ranks)
    } else if (type == TYPE_UINT8) {
        MAP(uint8_t, (float)value / (float)ranks)
    } else if (type == TYPE_INT32) {
        MAP(int32_t, (double)value / ranks)
    } else if (type == TYPE_UINT32) {
        MAP(uint32_t, value / (uint32_t)ranks)
    } else if (type == TYPE_INT64) {
        MAP(int64_t, value / ranks)
    } else if (type == TYPE_UINT64) {
        MAP(uint64_t, value / (uint64_t)ranks)
    }
}

void average_after_sum(enum element_type type, void *values, size_t count, int ranks)
{
    divide(type, values, count, ranks);
}
