#include "reference_arithmetic.h"
#include "synthetic_cluster.h"
#include "vendor/mpi/half_reduce.h"

enum { VALUES = 1 << 16 };
static const enum dtype HALVES[] = {DTYPE_FLOAT16, DTYPE_BFLOAT16};

// A double has over twice the precision of either type, so rounding twice does no harm.
static void check_element(enum dtype dtype, enum op op, uint16_t from, uint16_t into, uint16_t got)
{
    const struct format *format = &FORMATS[dtype];
    double a = (double)decode(format, from), b = (double)decode(format, into);
    double actual = (double)decode(format, got);
    double expected = isnan(a) || isnan(b) ? NAN : (double)round_to(format, combine(op, a, b));
    bool either_zero_will_do = (op == OP_MIN || op == OP_MAX) && a == b;
    bool is_right =
        isnan(expected)
            ? isnan(actual)
            : actual == expected && (either_zero_will_do || !signbit(actual) == !signbit(expected));
    if (!is_right)
        fail_msg("%s %s of 0x%04x and 0x%04x gave 0x%04x", dtype_names[dtype], op_names[op], from,
                 into, got);
}

static void check_all_operations(enum dtype dtype, const uint16_t *from, const uint16_t *into,
                                 size_t count)
{
    uint16_t *got = NEW_ARRAY(uint16_t, count);
    for (int op = OP_SUM; op <= OP_MAX; op++) {
        memcpy(got, into, count * sizeof *got);
        half_reduce(dtype, op, from, got, count);
        for (size_t i = 0; i < count; i++)
            check_element(dtype, op, from[i], into[i], got[i]);
    }
    free(got);
}

static void test_the_reference_knows_the_standard_values(void **state)
{
    (void)state;
    const struct format *half = &FORMATS[DTYPE_FLOAT16];
    assert_true(decode(half, 0x3c00) == 1 && decode(half, 0xc000) == -2);
    assert_true(decode(half, 0x0001) == 0x1p-24 && decode(half, 0x7bff) == 65504);
    assert_true(isinf(decode(half, 0x7c00)) && isnan(decode(half, 0x7c01)));
    assert_true(round_to(half, 2049) == 2048 && round_to(half, 2051) == 2052);
    assert_true(round_to(half, 65519) == 65504 && isinf(round_to(half, 65520)));
    assert_true(round_to(half, 0x1p-25) == 0 && round_to(half, 0x1.8p-24) == 0x1p-23);
    assert_true(decode(&FORMATS[DTYPE_BFLOAT16], 0x4049) == 3.140625);
    assert_true(decode(&FORMATS[DTYPE_FP8_E4M3], 0x7e) == 448);
    assert_true(decode(&FORMATS[DTYPE_FP8_E5M2], 0x7b) == 57344);
    assert_true(decode(&FORMATS[DTYPE_INT8], 0xfe) == -2);
    for (uint64_t bits = 0; bits < VALUES; bits++)
        if (isfinite(decode(half, bits)))
            assert_int_equal(encode(half, decode(half, bits)), bits);
}

// Partners of like size round, cancel and tie. Partners of any size overflow and underflow.
static void test_every_value_meets_near_and_far_partners(void **state)
{
    (void)state;
    uint64_t chance = 0;
    uint16_t *all = NEW_ARRAY(uint16_t, VALUES), *partners = NEW_ARRAY(uint16_t, VALUES);
    for (size_t type = 0; type < COUNT_OF(HALVES); type++) {
        for (int reach = 4; reach <= VALUES; reach *= 4) {
            for (int bits = 0; bits < VALUES; bits++) {
                all[bits] = (uint16_t)bits;
                partners[bits] = (uint16_t)(bits + random_below(&chance, reach) - reach / 2 +
                                            random_below(&chance, 2) * 0x8000);
            }
            check_all_operations(HALVES[type], all, partners, VALUES);
        }
    }
    free(all);
    free(partners);
}

static void test_all_pairs_of_edge_values(void **state)
{
    (void)state;
    for (size_t type = 0; type < COUNT_OF(HALVES); type++) {
        const struct format *format = &FORMATS[HALVES[type]];
        uint64_t anchors[] = {0, encode(format, least_normal(format)), encode(format, 0.5),
                              encode(format, 1), encode(format, format->most) + 1};
        uint16_t edges[COUNT_OF(anchors) * 10], same[COUNT_OF(edges)];
        for (size_t i = 0; i < COUNT_OF(edges); i++)
            edges[i] = (uint16_t)(anchors[i / 10] + i % 5 - 2 + i % 2 * 0x8000);
        for (size_t i = 0; i < COUNT_OF(edges); i++) {
            for (size_t k = 0; k < COUNT_OF(same); k++)
                same[k] = edges[i];
            check_all_operations(HALVES[type], edges, same, COUNT_OF(edges));
        }
    }
}

static void test_any_length_and_alignment_touches_its_elements_only(void **state)
{
    (void)state;
    enum { ROOM = 96, ONE = 0x3c00, TWO = 0x4000 };
    for (size_t start = 0; start < 16; start++) {
        for (size_t count = 0; count <= 70; count++) {
            uint16_t from[ROOM], into[ROOM];
            for (size_t i = 0; i < ROOM; i++)
                from[i] = into[i] = ONE;
            half_reduce(DTYPE_FLOAT16, OP_SUM, from + 1, into + start, count);
            for (size_t i = 0; i < ROOM; i++) {
                assert_int_equal(into[i], i >= start && i < start + count ? TWO : ONE);
                assert_int_equal(from[i], ONE);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_reference_knows_the_standard_values),
        cmocka_unit_test(test_every_value_meets_near_and_far_partners),
        cmocka_unit_test(test_all_pairs_of_edge_values),
        cmocka_unit_test(test_any_length_and_alignment_touches_its_elements_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
