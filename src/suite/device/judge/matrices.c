#include "suite/device/judge/matrices.h"

#include "base/hash.h"

#include <stdbool.h>
#include <string.h>

// Each term has one integer with all 8 bits of a bfloat16 and one with 3. The factors take turns.
enum { WIDE = 255, NARROW = 7 };
_Static_assert(WIDE *NARROW *LARGEST_MATRIX < 1 << 24, "no partial sum may need rounding");

uint64_t matrices_bytes(uint64_t size)
{
    return size * ((ROW_PERIOD + COLUMN_PERIOD) * sizeof(uint16_t) + COLUMN_PERIOD * sizeof(float));
}

struct matrices matrices_at(void *memory, uint64_t size)
{
    float *answer = memory;
    uint16_t *rows = (uint16_t *)(answer + COLUMN_PERIOD * size);
    return (struct matrices){rows, rows + ROW_PERIOD * size, answer};
}

// Never 0, which would hide the other operand.
static void draw(uint16_t *elements, uint64_t count, uint64_t seed, bool starts_wide)
{
    for (uint64_t at = 0; at < count; at++) {
        uint64_t hash = hash_number(hash_number(seed, at), starts_wide);
        float magnitude = (float)(1 + (hash >> 32) % (at % 2 == starts_wide ? NARROW : WIDE));
        uint32_t bits;
        memcpy(&bits, &magnitude, sizeof bits);
        elements[at] = (uint16_t)(bits >> 16 | (hash & 0x8000));
    }
}

static float widen(uint16_t element)
{
    uint32_t bits = (uint32_t)element << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

void matrices_fill(const struct matrices *matrices, uint64_t size, uint64_t seed)
{
    draw(matrices->rows, ROW_PERIOD * size, seed, true);
    draw(matrices->columns, COLUMN_PERIOD * size, seed, false);
    for (uint64_t column = 0; column < COLUMN_PERIOD; column++) {
        float *answer = &matrices->answer[column * size];
        for (uint64_t row = 0; row < ROW_PERIOD; row++) {
            float sum = 0;
            for (uint64_t at = 0; at < size; at++)
                sum += widen(matrices->rows[row * size + at]) *
                       widen(matrices->columns[column * size + at]);
            for (uint64_t at = row; at < size; at += ROW_PERIOD)
                answer[at] = sum;
        }
    }
}
