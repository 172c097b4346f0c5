// Chooses each pattern's parameters so that no reduction, in any order, rounds or overflows.
#include "pattern/pattern.h"

#include <stddef.h>

enum {
    // With fewer levels than this, too many contributions would be zero or alike.
    FEWEST_LEVEL_BITS = 4,
    // Rounding 1/n, each product and their sum errs by under 3 units in the last place.
    AVG_SLACK = 3,
};

static unsigned ceil_log2(uint64_t value)
{
    return value <= 1 ? 0 : 64 - (unsigned)__builtin_clzll(value - 1);
}

static uint64_t low_bits(unsigned count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static uint64_t in_every_lane(uint64_t value, unsigned bits)
{
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): every type has 8 bits or more
    return value * (UINT64_MAX / low_bits(bits));
}

static unsigned exponent_bits(const struct pattern *pattern)
{
    return pattern->bits - 1 - pattern->mantissa_bits;
}

static struct pattern describe(enum pattern_kind kind, enum dtype dtype)
{
    const struct dtype_layout *layout = &dtype_layouts[dtype];
    unsigned bits = 8 * layout->bytes;
    return (struct pattern){
        .kind = kind,
        .bits = bits,
        .mantissa_bits = layout->mantissa_bits,
        .sign_mask = layout->is_signed ? in_every_lane(UINT64_C(1) << (bits - 1), bits) : 0,
    };
}

// Centres a power-of-two range of scales between `lowest` and where 2^precision units overflow.
static void choose_scales(struct pattern *pattern, unsigned lowest)
{
    unsigned highest = (1U << exponent_bits(pattern)) - 2 - (pattern->mantissa_bits + 1);
    unsigned room = highest - lowest + 1;
    unsigned span = 1U << (exponent_bits(pattern) - 1);
    while (span > room)
        span /= 2;
    pattern->scale_mask = span - 1;
    pattern->scale_base = lowest + (room - span) / 2;
}

// Position j gives level(j+1) - level(j). A subset of k positions has at most ceil(k/2) runs of
// neighbours, and each run sums to less than one full level. An unsigned type adds a full level to
// each share, and so its partial sums stay below k+1 levels.
static void choose_levels(struct pattern *pattern)
{
    bool is_unsigned = pattern->sign_mask == 0;
    unsigned budget = pattern->mantissa_bits ? pattern->mantissa_bits + 1
                      : is_unsigned          ? pattern->bits
                                             : pattern->bits - 1;
    unsigned headroom =
        ceil_log2(is_unsigned ? pattern->ranks + 1ULL : (pattern->ranks + 1ULL) / 2);
    unsigned fewest = budget - 1 < FEWEST_LEVEL_BITS ? budget - 1 : FEWEST_LEVEL_BITS;
    unsigned level_bits = budget - (headroom ? headroom : 1);

    pattern->contributors = pattern->ranks;
    if (headroom > budget - fewest) {
        level_bits = fewest;
        unsigned levels = 1U << (budget - fewest);
        pattern->contributors = is_unsigned ? levels - 1 : 2 * levels;
    }
    pattern->level_mask = in_every_lane(low_bits(level_bits), pattern->bits);
    if (pattern->is_answer)
        pattern->step = pattern->contributors;
    else if (pattern->contributors < pattern->ranks)
        pattern->kind = PATTERN_ROTATED_SUM;
    pattern->level_offset = is_unsigned ? pattern->level_mask * pattern->step : pattern->sign_mask;
}

struct pattern pattern_input(const struct pattern_call *call, int rank)
{
    static const enum pattern_kind kinds[OP_COUNT] = {
        [OP_SUM] = PATTERN_SUM,     [OP_PROD] = PATTERN_PROD, [OP_MIN] = PATTERN_EXTREME,
        [OP_MAX] = PATTERN_EXTREME, [OP_AVG] = PATTERN_AVG,
    };
    struct pattern pattern = describe(kinds[call->op], call->dtype);
    pattern.seed = call->seed;
    pattern.call = call->call;
    pattern.is_answer = rank == NONE;
    pattern.is_min = call->op == OP_MIN;
    pattern.rank = pattern.is_answer ? 0 : (uint32_t)rank;
    pattern.ranks = (uint32_t)call->ranks;
    pattern.rank_mask = (uint32_t)low_bits(ceil_log2(pattern.ranks));
    pattern.step = pattern.is_answer ? pattern.ranks : 1;

    if (call->op == OP_SUM)
        choose_levels(&pattern);
    if (call->op == OP_SUM && pattern.mantissa_bits)
        choose_scales(&pattern, 1);
    if (call->op == OP_AVG && pattern.mantissa_bits) {
        choose_scales(&pattern, 1 + ceil_log2(pattern.ranks)); // one unit over n stays normal
        bool is_exact = pattern.rank_mask + 1 == pattern.ranks;
        pattern.slack = pattern.is_answer && !is_exact ? AVG_SLACK : 0;
    }
    return pattern;
}

struct pattern pattern_answer(const struct pattern_call *call)
{
    return pattern_input(call, NONE);
}

struct pattern pattern_copy(uint64_t seed, uint64_t call, enum dtype dtype, uint32_t source)
{
    struct pattern pattern = describe(PATTERN_COPY, dtype);
    pattern.seed = seed;
    pattern.call = call;
    pattern.rank = source;
    return pattern;
}

struct pattern pattern_poison(enum dtype dtype)
{
    return describe(PATTERN_POISON, dtype);
}

const char *pattern_obstacle(enum dtype dtype, enum op op, int ranks)
{
    if (op != OP_AVG)
        return NULL;
    struct pattern pattern = describe(PATTERN_AVG, dtype);
    unsigned rank_bits = ceil_log2((uint64_t)ranks);
    if (pattern.mantissa_bits) {
        unsigned bias = (1U << (exponent_bits(&pattern) - 1)) - 1;
        return rank_bits >= bias ? "1/n is subnormal in this type at this rank count" : NULL;
    }
    unsigned magnitude_bits = pattern.bits - (pattern.sign_mask != 0);
    return rank_bits >= magnitude_bits ? "an average over this many ranks is all but constant"
                                       : NULL;
}
