// Reductions as NCCL computes them: every step is rounded to the element type.
#ifndef SIM_ARITHMETIC_H
#define SIM_ARITHMETIC_H

#include <stddef.h>

// Both in NCCL's order.
enum element_type {
    TYPE_INT8,
    TYPE_UINT8,
    TYPE_INT32,
    TYPE_UINT32,
    TYPE_INT64,
    TYPE_UINT64,
    TYPE_FLOAT16,
    TYPE_FLOAT32,
    TYPE_FLOAT64,
    TYPE_BFLOAT16,
    TYPE_E4M3,
    TYPE_E5M2,
    TYPE_COUNT
};
enum reduction { REDUCE_SUM, REDUCE_PROD, REDUCE_MAX, REDUCE_MIN, REDUCE_AVG, REDUCE_COUNT };

size_t element_size(enum element_type type);

// Folds `operand` into `total`, element by element. REDUCE_AVG adds.
void reduce_into(enum element_type type, enum reduction op, void *total, const void *operand,
                 size_t count);

// An average scales each float before the sum, and divides integers after it. Each of these leaves
// the other family of types alone.
void average_before_sum(enum element_type type, void *values, size_t count, int ranks);
void average_after_sum(enum element_type type, void *values, size_t count, int ranks);

#endif
