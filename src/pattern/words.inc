// One word of each kind of pattern. generate.h includes this once for each word width.
// `bits` and `is_float` are constants wherever these functions are inlined.

PATTERN_INLINE REAL NAMED(real)(WORD word)
{
    REAL real;
    memcpy(&real, &word, sizeof real);
    return real;
}

PATTERN_INLINE WORD NAMED(word)(REAL real)
{
    WORD word;
    memcpy(&word, &real, sizeof word);
    return word;
}

// `count` is at least 1.
PATTERN_INLINE WORD NAMED(low)(unsigned count)
{
    return ~(WORD)0 >> (WORD_BITS - count);
}

// Without a branch, which would stop the loop from being vectorised.
PATTERN_INLINE WORD NAMED(pick)(bool first, WORD if_first, WORD otherwise)
{
    WORD mask = (WORD)0 - (WORD)first;
    return (if_first & mask) | (otherwise & ~mask);
}

PATTERN_INLINE WORD NAMED(clamp)(WORD value, WORD least, WORD most)
{
    value = value < least ? least : value;
    return value > most ? most : value;
}

// Narrow floats are computed as REALs that carry the narrow type's exponent field.
PATTERN_INLINE WORD NAMED(narrow)(const struct pattern *pattern, WORD wide, unsigned bits)
{
    if (bits == WORD_BITS)
        return wide;
    WORD magnitude = wide & NAMED(low)(WORD_BITS - 1);
    return (wide ^ magnitude) >> (WORD_BITS - bits) |
           magnitude >> (REAL_MANTISSA_BITS - pattern->mantissa_bits);
}

PATTERN_INLINE WORD NAMED(sum)(const struct pattern *pattern, uint32_t hash, uint32_t position,
                               unsigned bits, bool is_float)
{
    WORD upper = NAMED(draw)(hash, position + pattern->step) & (WORD)pattern->level_mask;
    WORD lower = NAMED(draw)(hash, position) & (WORD)pattern->level_mask;
    if (!is_float)
        return (upper + (WORD)pattern->level_offset - lower) ^ (WORD)pattern->sign_mask;

    // Two floats of one exponent differ by exactly their mantissas' difference, already scaled.
    WORD exponent = (WORD)(pattern_scale(pattern, hash) + REAL_MANTISSA_BITS) << REAL_MANTISSA_BITS;
    WORD word = 0;
    PATTERN_EACH_LANE
    for (unsigned shift = 0; shift < WORD_BITS; shift += bits) {
        REAL share = NAMED(real)(exponent | ((upper >> shift) & NAMED(low)(bits))) -
                     NAMED(real)(exponent | ((lower >> shift) & NAMED(low)(bits)));
        word |= NAMED(narrow)(pattern, NAMED(word)(share), bits) << shift;
    }
    return word;
}

// What one lane of a product, an extreme or an average is made from.
struct NAMED(lane) {
    WORD first, second; // the same on every rank
    WORD own, next;     // this position's draw, and that of the one after its share
    bool has_first, has_second;
};

// A float with `precision` significant bits and a quarter of the type's exponent range.
PATTERN_INLINE WORD NAMED(factor)(const struct pattern *pattern, WORD draw, unsigned precision,
                                  unsigned bits)
{
    unsigned exponent_bits = bits - 1 - pattern->mantissa_bits;
    WORD exponent = REAL_BIAS + ((draw >> pattern->mantissa_bits) & NAMED(low)(exponent_bits - 2)) -
                    ((WORD)1 << (exponent_bits - 3));
    WORD fraction = draw & (((WORD)1 << (precision - 1)) - 1);
    return exponent << REAL_MANTISSA_BITS | fraction << (REAL_MANTISSA_BITS + 1 - precision);
}

// Two positions share the precision between them. Every position has a say in the sign.
PATTERN_INLINE WORD NAMED(prod)(const struct pattern *pattern, struct NAMED(lane) lane,
                                unsigned bits, bool is_float)
{
    WORD sign = (lane.own ^ lane.next) & (WORD)pattern->sign_mask;
    if (is_float) {
        unsigned precision = pattern->mantissa_bits + 1;
        WORD one = (WORD)REAL_BIAS << REAL_MANTISSA_BITS;
        WORD first = NAMED(factor)(pattern, lane.first, (precision + 1) / 2, bits);
        WORD second = NAMED(factor)(pattern, lane.second, precision / 2, bits);
        REAL product = NAMED(real)(NAMED(pick)(lane.has_first, first, one)) *
                       NAMED(real)(NAMED(pick)(lane.has_second, second, one));
        WORD bias = NAMED(low)(bits - 2 - pattern->mantissa_bits);
        WORD rebiased = NAMED(word)(product) - ((REAL_BIAS - bias) << REAL_MANTISSA_BITS);
        return sign | NAMED(narrow)(pattern, rebiased, bits);
    }
    WORD first = lane.first & NAMED(low)(bits / 2);
    WORD second = lane.second & NAMED(low)(bits / 2 - (pattern->sign_mask != 0));
    WORD product = NAMED(pick)(lane.has_first & (first != 0), first, 1) *
                   NAMED(pick)(lane.has_second & (second != 0), second, 1);
    return NAMED(pick)(sign != 0, (WORD)0 - product, product) & NAMED(low)(bits);
}

// Maps an unsigned key to a value, keeping the order. A float comes out normal and finite.
PATTERN_INLINE WORD NAMED(ordered)(const struct pattern *pattern, WORD key, unsigned bits,
                                   bool is_float)
{
    WORD sign = (WORD)1 << (bits - 1);
    if (!is_float)
        return key ^ (sign & (WORD)pattern->sign_mask);
    WORD least = (WORD)1 << pattern->mantissa_bits;
    WORD magnitude = NAMED(pick)(key < sign, ~key, key) & (sign - 1);
    return (~key & sign) | NAMED(clamp)(magnitude, least, sign - least - 1);
}

// Never the least or the greatest key, one of which is the poison.
PATTERN_INLINE WORD NAMED(inner_key)(WORD draw, unsigned bits)
{
    return NAMED(clamp)(draw, 1, NAMED(low)(bits) - 1);
}

// The first position wins, with a value that is uniform at any rank count.
PATTERN_INLINE WORD NAMED(extreme)(const struct pattern *pattern, struct NAMED(lane) lane,
                                   unsigned bits, bool is_float)
{
    WORD winner = NAMED(inner_key)(lane.first, bits);
    WORD loser = NAMED(pick)(lane.own < winner, lane.own, lane.own & (winner - 1));
    WORD key = NAMED(pick)(lane.has_first, winner, loser);
    key ^= NAMED(low)(bits) & ((WORD)0 - pattern->is_min);
    return NAMED(ordered)(pattern, key, bits, is_float);
}

// Two positions contribute, with one sign, so that the error is bounded at any rank count.
PATTERN_INLINE WORD NAMED(avg)(const struct pattern *pattern, struct NAMED(lane) lane,
                               uint32_t hash, unsigned bits, bool is_float)
{
    WORD sign = lane.first & (WORD)pattern->sign_mask;
    WORD share =
        NAMED(low)(is_float ? pattern->mantissa_bits : bits - 1 - (pattern->sign_mask != 0));
    WORD total = NAMED(pick)(lane.has_first, (lane.first & share) + is_float, 0) +
                 NAMED(pick)(lane.has_second, (lane.second & share) + is_float, 0);
    if (!is_float) {
        WORD mean = pattern->step > 1 ? total / pattern->step : total;
        return NAMED(pick)(sign != 0, (WORD)0 - mean, mean) & NAMED(low)(bits);
    }
    WORD mean = NAMED(word)((REAL)(SIGNED_WORD)total / (REAL)pattern->step);
    mean += ((WORD)1 << (REAL_MANTISSA_BITS - pattern->mantissa_bits)) / 2; // round to nearest
    mean += ((WORD)pattern_scale(pattern, hash) - REAL_BIAS) << REAL_MANTISSA_BITS;
    return NAMED(pick)(total != 0, sign | NAMED(narrow)(pattern, mean, bits), 0);
}

PATTERN_INLINE WORD NAMED(by_lane)(const struct pattern *pattern, uint32_t hash, unsigned kind,
                                   unsigned bits, bool is_float)
{
    uint32_t position = kind == PATTERN_COPY ? pattern->rank : pattern_position(pattern, hash);
    WORD first = NAMED(draw)(hash, ~0U);
    WORD second = NAMED(draw)(hash, ~1U);
    WORD own = NAMED(draw)(hash, position);
    WORD next = NAMED(draw)(hash, position + pattern->step);
    WORD mask = NAMED(low)(bits);
    WORD word = 0;
    PATTERN_EACH_LANE
    for (unsigned shift = 0; shift < WORD_BITS; shift += bits) {
        struct NAMED(lane) lane = {
            (first >> shift) & mask, (second >> shift) & mask,
            (own >> shift) & mask,   (next >> shift) & mask,
            position == 0,           1 - position < pattern->step,
        };
        WORD element;
        if (kind == PATTERN_PROD)
            element = NAMED(prod)(pattern, lane, bits, is_float);
        else if (kind == PATTERN_EXTREME)
            element = NAMED(extreme)(pattern, lane, bits, is_float);
        else if (kind == PATTERN_AVG)
            element = NAMED(avg)(pattern, lane, hash, bits, is_float);
        else
            element = NAMED(ordered)(pattern, NAMED(inner_key)(lane.own, bits), bits, is_float);
        word |= element << shift;
    }
    return word;
}

PATTERN_INLINE WORD NAMED(of_kind)(const struct pattern *pattern, uint32_t hash, unsigned kind,
                                   unsigned bits, bool is_float)
{
    if (kind == PATTERN_POISON) // a NaN, or an integer's end of the range
        return is_float || !pattern->sign_mask ? ~(WORD)0 : (WORD)pattern->sign_mask;
    if (kind == PATTERN_SUM)
        return NAMED(sum)(pattern, hash, pattern->rank, bits, is_float);
    if (kind == PATTERN_ROTATED_SUM) {
        uint32_t position = pattern_position(pattern, hash);
        return NAMED(pick)(position < pattern->contributors,
                           NAMED(sum)(pattern, hash, position, bits, is_float), 0);
    }
    return NAMED(by_lane)(pattern, hash, kind, bits, is_float);
}

PATTERN_INLINE void NAMED(loop)(const struct pattern *pattern, struct pattern_keys keys,
                                uint32_t first, uint32_t vectors, unsigned char *out, unsigned kind,
                                unsigned bits, bool is_float)
{
    const uint32_t per_vector = PATTERN_VECTOR_BYTES / sizeof(WORD);
    uint32_t counter = pattern_counter(keys, first * per_vector);
    for (size_t i = 0; i < (size_t)vectors * per_vector; i++, counter += PATTERN_COUNTER_STRIDE) {
        WORD word = NAMED(of_kind)(pattern, pattern_hash(keys, counter), kind, bits, is_float);
        memcpy(out + i * sizeof word, &word, sizeof word);
    }
}

PATTERN_INLINE void NAMED(words)(const struct pattern *pattern, struct pattern_keys keys,
                                 uint32_t first, uint32_t vectors, unsigned char *out,
                                 unsigned bits, bool is_float)
{
    switch (pattern->kind) {
    case PATTERN_SUM:
        NAMED(loop)(pattern, keys, first, vectors, out, PATTERN_SUM, bits, is_float);
        break;
    case PATTERN_ROTATED_SUM:
        NAMED(loop)(pattern, keys, first, vectors, out, PATTERN_ROTATED_SUM, bits, is_float);
        break;
    case PATTERN_PROD:
        NAMED(loop)(pattern, keys, first, vectors, out, PATTERN_PROD, bits, is_float);
        break;
    case PATTERN_EXTREME:
        NAMED(loop)(pattern, keys, first, vectors, out, PATTERN_EXTREME, bits, is_float);
        break;
    case PATTERN_AVG:
        NAMED(loop)(pattern, keys, first, vectors, out, PATTERN_AVG, bits, is_float);
        break;
    case PATTERN_COPY:
        NAMED(loop)(pattern, keys, first, vectors, out, PATTERN_COPY, bits, is_float);
        break;
    default:
        NAMED(loop)(pattern, keys, first, vectors, out, PATTERN_POISON, bits, is_float);
        break;
    }
}

#undef WORD
#undef SIGNED_WORD
#undef REAL
#undef WORD_BITS
#undef REAL_MANTISSA_BITS
#undef REAL_BIAS
#undef NAMED
