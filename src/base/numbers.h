#pragma once

#include <stdint.h>

#define MIB (UINT64_C(1) << 20)

static inline uint64_t lesser_of(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t greater_of(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}
