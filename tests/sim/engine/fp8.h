// The two 8-bit float types. Results saturate at the largest finite value.
#ifndef SIM_FP8_H
#define SIM_FP8_H

#include "engine/arithmetic.h"

#include <stdint.h>

uint8_t fp8_encode(enum element_type type, float value);

// The result for the operands a and b is at index a << 8 | b. Not for REDUCE_AVG.
const uint8_t *fp8_table(enum element_type type, enum reduction op);

#endif
