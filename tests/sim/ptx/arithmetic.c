#include "ptx/arithmetic.h"

#include "engine/narrow.h"

#include <math.h>
#include <string.h>

// Idle lanes are computed too, so no value may trap.
#define EACH(row, value)                  \
    PTX_EACH_LANE((row)[lane] = (value)); \
    break

typedef double real_row[PTX_LANES];

union double_bits {
    double value;
    uint64_t bits;
};

// `shift` picks one of a pair of halves.
PTX_INLINE void widen(real_row to, const ptx_row from, struct ptx_type type, unsigned shift)
{
    uint64_t mask = ptx_mask_of(type.bits), sign = ptx_sign_of(type);
    switch ((enum ptx_kind)type.kind) {
    case PTX_UNSIGNED:
        EACH(to, (double)(from[lane] & mask));
    case PTX_SIGNED:
        EACH(to, (double)(int64_t)ptx_extend(from[lane] & mask, sign));
    case PTX_F16:
        EACH(to, from_float16((uint16_t)(from[lane] >> shift)));
    case PTX_BF16:
        EACH(to, from_bfloat16((uint16_t)(from[lane] >> shift)));
    case PTX_F32:
        EACH(to, float_of((uint32_t)from[lane]));
    case PTX_F64:
        EACH(to, (union double_bits){.bits = from[lane]}.value);
    }
}

PTX_INLINE void narrow(ptx_row to, const real_row from, enum ptx_kind kind)
{
    switch (kind) {
    case PTX_F16:
        EACH(to, to_float16((float)from[lane]));
    case PTX_BF16:
        EACH(to, to_bfloat16((float)from[lane]));
    case PTX_F32:
        EACH(to, bits_of((float)from[lane]));
    default:
        EACH(to, (union double_bits){.value = from[lane]}.bits);
    }
}

// Unlike C, PTX puts -0 below +0.
static double least(double a, double b)
{
    return a == b ? (signbit(a) ? a : b) : fmin(a, b);
}

// Each format has over twice the digits of the next narrower, so rounding twice changes no sum,
// product or quotient. That covers NCCL's bfloat16 fma, which only ever adds or multiplies.
PTX_INLINE void compute_half(const struct ptx_instruction *it, ptx_row *slots, ptx_row out,
                             unsigned shift)
{
    real_row a = {0}, b = {0}, c = {0};
    widen(a, ptx_row_of(slots, it->operands[1]), it->source_type, shift);
    if (it->operation != PTX_REAL_CVT)
        widen(b, ptx_row_of(slots, it->operands[2]), it->source_type, shift);
    switch (it->operation) {
    case PTX_REAL_ADD:
        EACH(a, a[lane] + b[lane]);
    case PTX_REAL_SUB:
        EACH(a, a[lane] - b[lane]);
    case PTX_REAL_MUL:
        EACH(a, a[lane] * b[lane]);
    case PTX_REAL_DIV:
        EACH(a, a[lane] / b[lane]);
    case PTX_REAL_MIN:
        EACH(a, least(a[lane], b[lane]));
    case PTX_REAL_MAX:
        EACH(a, -least(-a[lane], -b[lane]));
    case PTX_REAL_FMA:
        widen(c, ptx_row_of(slots, it->operands[3]), it->source_type, shift);
        EACH(a, it->type.kind == PTX_F64 ? fma(a[lane], b[lane], c[lane])
                                         : fmaf((float)a[lane], (float)b[lane], (float)c[lane]));
    default:
        break;
    }
    narrow(out, a, it->type.kind);
}

PTX_VECTORISED static void compute_reals(const struct ptx_instruction *it, ptx_row *slots,
                                         ptx_row out)
{
    ptx_row high;
    bool is_pair = it->type.kind < PTX_F32 && it->type.bits == 32;
    if (is_pair)
        compute_half(it, slots, high, 16);
    compute_half(it, slots, out, 0);
    for (int lane = 0; is_pair && lane < PTX_LANES; lane++)
        out[lane] |= high[lane] << 16;
}

// A GPU does not trap on a zero divisor.
PTX_INLINE uint64_t divide(uint64_t a, uint64_t b, uint64_t sign)
{
    if (b == 0)
        return UINT64_MAX;
    if (!sign)
        return a / b;
    int64_t dividend = (int64_t)ptx_extend(a, sign), divisor = (int64_t)ptx_extend(b, sign);
    return divisor == -1 ? -(uint64_t)dividend : (uint64_t)(dividend / divisor);
}

PTX_INLINE uint64_t shift_left(uint64_t value, uint64_t by)
{
    return by < 64 ? value << (by & 63) : 0;
}

PTX_INLINE uint64_t shift_right(uint64_t value, uint64_t by, uint64_t sign)
{
    uint64_t fill = value & sign ? UINT64_MAX : 0;
    return (by < 64 ? (ptx_extend(value, sign) ^ fill) >> (by & 63) : 0) ^ fill;
}

PTX_INLINE uint64_t extract(uint64_t value, uint64_t from, uint64_t length, uint64_t sign)
{
    uint64_t mask = shift_left(1, length) - 1;
    return ptx_extend(shift_right(value, from, sign) & mask, sign ? mask ^ mask >> 1 : 0);
}

PTX_INLINE uint64_t insert(uint64_t field, uint64_t value, uint64_t from, uint64_t length)
{
    uint64_t mask = shift_left(shift_left(1, length) - 1, from);
    return (shift_left(field, from) & mask) | (value & ~mask);
}

// Each nibble of the selectors picks one of eight bytes, or with its top bit that byte's sign.
PTX_INLINE uint64_t pick_byte(uint64_t bytes, uint64_t selectors, uint64_t place)
{
    uint64_t selector = selectors >> 4 * place, byte = bytes >> (selector & 7) * 8;
    return ((selector & 8 ? -(byte >> 7 & 1) : byte) & 0xff) << 8 * place;
}

PTX_INLINE uint64_t permute(uint64_t bytes, uint64_t selectors)
{
    return pick_byte(bytes, selectors, 0) | pick_byte(bytes, selectors, 1) |
           pick_byte(bytes, selectors, 2) | pick_byte(bytes, selectors, 3);
}

#define A a[lane]
#define B b[lane]
#define C ptx_row_of(slots, third)[lane]
#define RESULT(value) EACH(out, (value)&mask)
// Flipping one bit lets a signed comparison of 64 bits order the values of any type.
#define ORDERED(value) ((int64_t)((value) ^ (sign ^ top)))

PTX_INLINE void compute(const struct ptx_instruction *it, ptx_row *slots, uint64_t *out)
{
    const uint64_t *a = ptx_row_of(slots, it->operands[1]), *b = ptx_row_of(slots, it->operands[2]);
    const int32_t third = it->operands[3], fourth = it->operands[4];
    const uint64_t mask = ptx_mask_of(it->result_bits), sign = ptx_sign_of(it->type);
    const uint64_t top = UINT64_C(1) << 63, bits = it->type.bits;
    switch (it->operation) {
    case PTX_MOV:
        RESULT(A);
    case PTX_CVT: {
        uint64_t from = ptx_mask_of(it->source_type.bits), from_sign = ptx_sign_of(it->source_type);
        RESULT(ptx_extend(ptx_extend(A & from, from_sign) & ptx_mask_of(bits), sign));
    }
    case PTX_SELP:
        EACH(out, (A & -C) | (B & (C - 1)));
    case PTX_ADD:
        RESULT(A + B);
    case PTX_SUB:
        RESULT(A - B);
    case PTX_NEG:
        RESULT(-A);
    case PTX_MUL:
        if (it->result_bits <= 32 && it->result_bits == bits) {
            RESULT((uint64_t)((uint32_t)A * (uint32_t)B));
        }
        RESULT(ptx_extend(A, sign) * ptx_extend(B, sign));
    case PTX_MAD:
        RESULT(A * B + C);
    case PTX_MUL_HI:
        RESULT(ptx_extend(A, sign) * ptx_extend(B, sign) >> bits);
    case PTX_DIV:
        RESULT(divide(A, B, sign));
    case PTX_REM:
        RESULT(A - divide(A, B, sign) * B);
    case PTX_MIN:
        EACH(out, ORDERED(A) < ORDERED(B) ? A : B);
    case PTX_MAX:
        EACH(out, ORDERED(A) > ORDERED(B) ? A : B);
    case PTX_NOT:
        EACH(out, A ^ mask);
    case PTX_AND:
        EACH(out, A & B);
    case PTX_OR:
        EACH(out, A | B);
    case PTX_XOR:
        EACH(out, A ^ B);
    case PTX_SHL:
        RESULT(shift_left(A, B));
    case PTX_SHR:
        if (!sign) {
            RESULT(shift_right(A, B, 0));
        }
        RESULT(shift_right(A, B, sign));
    case PTX_SHF_R:
        RESULT((B << 32 | A) >> (C & 31));
    case PTX_BFE:
        RESULT(extract(A, B & 0xff, C & 0xff, sign));
    case PTX_BFI:
        RESULT(insert(A, B, C & 0xff, ptx_row_of(slots, fourth)[lane] & 0xff));
    case PTX_PRMT:
        EACH(out, permute(B << 32 | A, C));
    case PTX_POPC:
        EACH(out, (uint64_t)__builtin_popcountll(A));
    case PTX_EQ:
        EACH(out, A == B);
    case PTX_NE:
        EACH(out, A != B);
    case PTX_LT:
        EACH(out, ORDERED(A) < ORDERED(B));
    case PTX_LE:
        EACH(out, ORDERED(A) <= ORDERED(B));
    case PTX_GT:
        EACH(out, ORDERED(A) > ORDERED(B));
    case PTX_GE:
        EACH(out, ORDERED(A) >= ORDERED(B));
    default:
        compute_reals(it, slots, out);
    }
}

PTX_VECTORISED static const struct ptx_instruction *compute_all(const struct ptx_instruction *next,
                                                                const struct ptx_instruction *stop,
                                                                ptx_row *slots, uint64_t spared)
{
    _Alignas(64) ptx_row scratch;
    for (; next != stop && next->operation < PTX_LD; next++) {
        uint64_t *result = slots[next->operands[0]];
        compute(next, slots, spared ? scratch : result);
        if (!spared)
            continue;
        PTX_EACH_LANE(result[lane] ^= (result[lane] ^ scratch[lane]) & ((spared >> lane & 1) - 1));
    }
    return next;
}

const struct ptx_instruction *ptx_compute(const struct ptx_instruction *next,
                                          const struct ptx_instruction *stop, ptx_row *slots,
                                          uint32_t spared)
{
    return compute_all(next, stop, slots, spared);
}
