// Dense random matrices whose product is exact in float32, in whatever order it is summed.
#pragma once

#include <stdint.h>

// Rows of the first factor repeat, and so do columns of the second, so that the host can work out
// the whole answer in milliseconds. The periods are primes: a misplaced tile holds other values.
enum { ROW_PERIOD = 29, COLUMN_PERIOD = 31, LARGEST_MATRIX = 8192 };

// One period of each of three square matrices.
struct matrices {
    uint16_t *rows, *columns; // of the two factors, in bfloat16
    float *answer;            // COLUMN_PERIOD columns of their product
};

uint64_t matrices_bytes(uint64_t size);

// Lays them out in `memory`, which has matrices_bytes().
struct matrices matrices_at(void *memory, uint64_t size);
void matrices_fill(const struct matrices *matrices, uint64_t size, uint64_t seed);
