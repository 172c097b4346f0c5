// Reduces the inputs as a library might, in any order, and compares with the pattern's answer.
#include "pattern_samples.h"

enum { ELEMENTS_OF_ALL_RANKS = 2048, FEWEST_ELEMENTS = 2 };

enum order { CHAIN, TREE, LARGEST_PARTS, ORDER_COUNT };

// The ways in which libraries take an average.
enum scaling { SCALE_AFTER, DIVIDE_AFTER, SCALE_BEFORE, DIVIDE_BEFORE, SCALING_COUNT };

static quantity step(const struct pattern_call *data, quantity a, quantity b)
{
    const struct format *format = &FORMATS[data->dtype];
    quantity exact = combine(data->op, a, b);
    quantity result = format->bias ? round_to(format, exact) : exact;
    REQUIRE(data, is_plain(format, result));
    REQUIRE(data, result == exact || data->op == OP_AVG);
    return result;
}

static quantity take_any(quantity *pool, int *count, uint64_t *chance)
{
    int at = random_below(chance, *count);
    quantity taken = pool[at];
    pool[at] = pool[--*count];
    return taken;
}

// Everything that enlarges the result is reduced apart from everything that lessens it. No order
// has a partial result beyond those two.
static quantity reduce_largest_parts(const struct pattern_call *data, const quantity *pool,
                                     int count)
{
    quantity parts[2] = {0, 0};
    bool has_part[2] = {false, false};
    for (int i = 0; i < count; i++) {
        bool enlarges = data->op == OP_PROD ? fabsl(pool[i]) > 1 : pool[i] > 0;
        parts[enlarges] = has_part[enlarges] ? step(data, parts[enlarges], pool[i]) : pool[i];
        has_part[enlarges] = true;
    }
    return has_part[0] && has_part[1] ? step(data, parts[0], parts[1]) : parts[has_part[1]];
}

// Uses up the pool.
static quantity reduce(const struct pattern_call *data, quantity *pool, int count, enum order order,
                       uint64_t *chance)
{
    if (order == LARGEST_PARTS)
        return reduce_largest_parts(data, pool, count);
    quantity result = take_any(pool, &count, chance);
    while (count > 0) {
        result = step(data, result, take_any(pool, &count, chance));
        if (order == TREE) {
            pool[count++] = result;
            result = take_any(pool, &count, chance);
        }
    }
    return result;
}

static quantity scale(const struct pattern_call *data, quantity value, bool divides)
{
    const struct format *format = &FORMATS[data->dtype];
    quantity scaled =
        round_to(format, divides ? value / data->ranks
                                 : value * round_to(format, (quantity)1 / data->ranks));
    REQUIRE(data, is_plain(format, scaled));
    return scaled;
}

static uint64_t run_library(const struct pattern_call *data, const quantity *inputs, quantity *pool,
                            enum order order, enum scaling scaling, uint64_t *chance)
{
    bool scales_before = scaling == SCALE_BEFORE || scaling == DIVIDE_BEFORE;
    bool divides = scaling == DIVIDE_AFTER || scaling == DIVIDE_BEFORE;
    for (int rank = 0; rank < data->ranks; rank++)
        pool[rank] = scales_before ? scale(data, inputs[rank], divides) : inputs[rank];
    quantity result = reduce(data, pool, data->ranks, order, chance);
    if (data->op == OP_AVG && !scales_before)
        result = scale(data, result, divides);
    return encode(&FORMATS[data->dtype], result);
}

// Element by element, each with all its ranks in a row.
static quantity *new_inputs(const struct pattern_call *data, uint64_t first, int count)
{
    const struct format *format = &FORMATS[data->dtype];
    quantity *inputs = NEW_ARRAY(quantity, count * data->ranks);
    uint64_t *memory = NEW_ARRAY(uint64_t, count);
    for (int rank = 0; rank < data->ranks; rank++) {
        fill_stretch(pattern_input(data, rank), first, (size_t)count, memory);
        for (int i = 0; i < count; i++) {
            quantity input = decode(format, element_at(memory, data->dtype, (size_t)i));
            REQUIRE(data, is_plain(format, input));
            inputs[i * data->ranks + rank] = input;
        }
    }
    free(memory);
    return inputs;
}

static uint64_t stated_bound(const struct pattern_call *data)
{
    bool is_power_of_two = (data->ranks & (data->ranks - 1)) == 0;
    return data->op == OP_AVG && FORMATS[data->dtype].bias && !is_power_of_two ? 3 : 0;
}

static void check_any_order(const struct pattern_call *data)
{
    uint64_t chance = data->seed << 32;
    uint64_t first = (uint64_t)(random_share(&chance) * 0x1p40);
    int count = FEWEST_ELEMENTS + ELEMENTS_OF_ALL_RANKS / data->ranks;
    quantity *inputs = new_inputs(data, first, count), *pool = NEW_ARRAY(quantity, data->ranks);
    struct pattern answer = pattern_answer(data);
    bool tries_scalings = data->op == OP_AVG && FORMATS[data->dtype].bias;
    for (int i = 0; i < count; i++) {
        uint64_t index = first + (uint64_t)i, expected = pattern_element(&answer, index);
        for (int way = 0; way < (tries_scalings ? SCALING_COUNT : ORDER_COUNT); way++) {
            uint64_t actual =
                run_library(data, &inputs[i * data->ranks], pool, (way + i) % ORDER_COUNT,
                            tries_scalings ? (enum scaling)way : DIVIDE_AFTER, &chance);
            REQUIRE(data, (actual > expected ? actual - expected : expected - actual) <=
                              stated_bound(data));
            REQUIRE(data, is_accepted(answer, index, actual));
        }
    }
    free(inputs);
    free(pool);
}

static void test_any_order_gives_the_answer_in_small_jobs(void **state)
{
    (void)state;
    static const int RANKS[] = {1,  2,  3,  4,  5,  6,  7,  8,  9,  11,  13,  15,
                                16, 17, 24, 31, 32, 33, 63, 64, 65, 127, 128, 129};
    each_reduction(RANKS, COUNT_OF(RANKS), check_any_order);
}

static void test_any_order_gives_the_answer_in_large_jobs(void **state)
{
    (void)state;
    static const int RANKS[] = {255, 256, 257, 512, 1000, 4095, 4097, 16383, 65536};
    each_reduction(RANKS, COUNT_OF(RANKS), check_any_order);
}

static int zero_sums;

// -0 is as good as +0, but only as the result of adding floats.
static void check_bound_is_not_wider(const struct pattern_call *data)
{
    struct pattern answer = pattern_answer(data);
    uint64_t bound = stated_bound(data), sign = UINT64_C(1) << (FORMATS[data->dtype].bits - 1);
    for (uint64_t index = 0; index < 16; index++) {
        uint64_t expected = pattern_element(&answer, index);
        REQUIRE(data, is_accepted(answer, index, expected + bound));
        REQUIRE(data, is_accepted(answer, index, expected - bound));
        REQUIRE(data, !is_accepted(answer, index, expected + bound + 1));
        REQUIRE(data, !is_accepted(answer, index, expected - bound - 1));
        bool is_zero_sum = expected == 0 && dtype_layouts[data->dtype].mantissa_bits &&
                           (data->op == OP_SUM || data->op == OP_AVG);
        zero_sums += is_zero_sum;
        REQUIRE(data, is_accepted(answer, index, expected ^ sign) == is_zero_sum);
    }
}

static void test_only_an_inexact_average_has_any_slack(void **state)
{
    (void)state;
    static const int RANKS[] = {1, 2, 3, 12, 64, 1000, 65536};
    each_reduction(RANKS, COUNT_OF(RANKS), check_bound_is_not_wider);
    assert_true(zero_sums > 0);
}

static void test_only_an_average_is_skipped_and_only_for_the_stated_reasons(void **state)
{
    (void)state;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        const struct format *format = &FORMATS[dtype];
        for (int ranks = 1; ranks <= 65536; ranks++) {
            for (int op = 0; op < OP_AVG; op++)
                assert_null(pattern_obstacle(dtype, op, ranks));
            const char *reason = pattern_obstacle(dtype, OP_AVG, ranks);
            // No integer sum that fits then has an average of more than 1.
            bool is_hopeless =
                format->bias ? 1.0 / ranks < least_normal(format) : 2 * ranks > format->most + 1;
            assert_int_equal(reason != NULL, is_hopeless);
            assert_true(!reason || strstr(reason, format->bias ? "subnormal" : "constant"));
        }
    }
}

// Whether the check objects when `victim` contributes `times` times at this index.
static bool is_seen_at(const struct pattern_call *data, int victim, int times, uint64_t index)
{
    const struct format *format = &FORMATS[data->dtype];
    struct pattern answer = pattern_answer(data), input = pattern_input(data, victim);
    if (data->op == OP_PROD && !format->bias && times == 2) // it overflows, and wraps
        return !is_accepted(answer, index,
                            pattern_element(&answer, index) * pattern_element(&input, index));
    quantity *inputs = new_inputs(data, index, 1);
    quantity result = times ? combine(data->op, inputs[victim], inputs[victim]) : NAN;
    for (int rank = 0; rank < data->ranks; rank++)
        if (rank != victim)
            result = isnan(result) ? inputs[rank] : combine(data->op, result, inputs[rank]);
    free(inputs);
    result = round_to(format, data->op == OP_AVG ? result / data->ranks : result);
    return is_plain(format, result) && !is_accepted(answer, index, encode(format, result));
}

static bool has_a_say(const struct pattern_call *data, uint64_t input, uint64_t answer)
{
    if (data->op == OP_MIN || data->op == OP_MAX)
        return input == answer;
    return decode(&FORMATS[data->dtype], input) != (data->op == OP_PROD ? 1 : 0);
}

// A rank that has a say in few elements shows only in a buffer that grows with the job.
static bool is_seen(const struct pattern_call *data, int victim, int times)
{
    enum { BLOCK = 256, BYTES_PER_RANK = 1024 };
    uint64_t inputs[BLOCK], answers[BLOCK];
    uint64_t count = (uint64_t)data->ranks * BYTES_PER_RANK / dtype_size(data->dtype);
    for (uint64_t first = 0; first < count; first += BLOCK) {
        fill_stretch(pattern_input(data, victim), first, BLOCK, inputs);
        fill_stretch(pattern_answer(data), first, BLOCK, answers);
        for (size_t i = 0; i < BLOCK; i++)
            if (has_a_say(data, element_at(inputs, data->dtype, i),
                          element_at(answers, data->dtype, i)) &&
                is_seen_at(data, victim, times, first + i))
                return true;
    }
    return false;
}

static void check_every_rank_counts(const struct pattern_call *data)
{
    // With two bits of fraction, the bound of an inexact average spans nearly a factor of two.
    bool hides_duplicates = data->op == OP_MIN || data->op == OP_MAX ||
                            (data->dtype == DTYPE_FP8_E5M2 && stated_bound(data) > 0);
    int stride = data->ranks <= 33 ? 1 : (data->ranks - 1) / 2;
    for (int victim = 0; victim < data->ranks; victim += stride) {
        REQUIRE(data, is_seen(data, victim, 0));
        REQUIRE(data, hides_duplicates || is_seen(data, victim, 2));
    }
}

static void test_a_dropped_or_duplicated_contribution_is_seen(void **state)
{
    (void)state;
    static const int RANKS[] = {2, 3, 5, 7, 8, 17, 33, 63, 64, 257, 1025};
    each_reduction(RANKS, COUNT_OF(RANKS), check_every_rank_counts);
}

static void test_sums_take_every_rank_as_far_as_the_type_allows(void **state)
{
    (void)state;
    static const int MOST_CONTRIBUTORS[DTYPE_COUNT] = {
        [DTYPE_INT8] = 16,     [DTYPE_UINT8] = 15,    [DTYPE_INT16] = 4096, [DTYPE_UINT16] = 4095,
        [DTYPE_FLOAT16] = 256, [DTYPE_BFLOAT16] = 32, [DTYPE_FP8_E4M3] = 4, [DTYPE_FP8_E5M2] = 4,
    };
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        int most = MOST_CONTRIBUTORS[dtype] ? MOST_CONTRIBUTORS[dtype] : 65536;
        struct pattern_call data = {1, 0, dtype, OP_SUM, most};
        for (int rank = 0; rank < most; rank += 1 + most / 16) {
            struct pattern input = pattern_input(&data, rank);
            int zeros = 0;
            for (uint64_t index = 0; index < 1000; index++)
                zeros += pattern_element(&input, index) == 0;
            REQUIRE(&data, zeros < 333);
        }
        data.ranks = 65536;
        assert_int_equal(pattern_answer(&data).contributors, most);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_order_gives_the_answer_in_small_jobs),
        cmocka_unit_test(test_any_order_gives_the_answer_in_large_jobs),
        cmocka_unit_test(test_only_an_inexact_average_has_any_slack),
        cmocka_unit_test(test_only_an_average_is_skipped_and_only_for_the_stated_reasons),
        cmocka_unit_test(test_a_dropped_or_duplicated_contribution_is_seen),
        cmocka_unit_test(test_sums_take_every_rank_as_far_as_the_type_allows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
