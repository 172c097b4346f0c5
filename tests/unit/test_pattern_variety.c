// Data from the wrong place, the wrong call or nowhere must not pass for the right data.
#include "pattern_samples.h"

enum { SAMPLE = 1024 };
static const int RANKS[] = {1, 2, 3, 64, 1000, 65536};

// The narrowest answers have two values, so half of them agree by chance.
static const double MOSTLY = 0.6;

// The share of `data`, from `data_at`, that the check takes for `wanted` from `wanted_at`.
static double share_mistaken(struct pattern data, uint64_t data_at, struct pattern wanted,
                             uint64_t wanted_at)
{
    uint64_t memory[SAMPLE];
    fill_stretch(data, data_at, SAMPLE, memory);
    struct pattern_tally tally = PATTERN_TALLY_CLEAN;
    pattern_check(&(struct pattern_region){wanted, memory, 0, wanted_at, SAMPLE, 1}, &tally);
    return 1 - (double)tally.wrong / SAMPLE;
}

static void check_no_period(const struct pattern_call *data, struct pattern pattern)
{
    for (uint64_t shift = 1; shift <= 48; shift++) {
        REQUIRE(data, share_mistaken(pattern, shift, pattern, 0) < MOSTLY);
        REQUIRE(data, share_mistaken(pattern, UINT64_C(1) << shift, pattern, 0) < MOSTLY);
    }
    uint64_t far = UINT64_C(5) << 32;
    for (uint64_t shift = 1; shift <= far; shift *= 4)
        REQUIRE(data, share_mistaken(pattern, far + shift, pattern, far) < MOSTLY);
}

static void check_calls_and_seeds_differ(const struct pattern_call *data, struct pattern pattern)
{
    for (int bit = 0; bit < 64; bit += bit < 4 ? 1 : 7) {
        struct pattern later = pattern, reseeded = pattern;
        later.call += UINT64_C(1) << bit;
        reseeded.seed += UINT64_C(1) << bit;
        REQUIRE(data, share_mistaken(later, 0, pattern, 0) < MOSTLY);
        REQUIRE(data, share_mistaken(reseeded, 0, pattern, 0) < MOSTLY);
        REQUIRE(data, share_mistaken(reseeded, 0, later, 0) < MOSTLY);
    }
}

static void check_answer_varies(const struct pattern_call *data)
{
    check_no_period(data, pattern_answer(data));
    check_calls_and_seeds_differ(data, pattern_answer(data));
}

static void test_answers_differ_by_index_call_and_seed(void **state)
{
    (void)state;
    each_reduction(RANKS, COUNT_OF(RANKS), check_answer_varies);
}

static void test_copies_differ_by_index_call_seed_and_source(void **state)
{
    (void)state;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        struct pattern_call data = {.dtype = dtype};
        struct pattern copy = pattern_copy(7, 0, dtype, 0);
        check_no_period(&data, copy);
        check_calls_and_seeds_differ(&data, copy);
        for (uint32_t source = 1; source <= 1 << 17; source += source < 64 ? 1 : source)
            REQUIRE(&data, share_mistaken(pattern_copy(7, 0, dtype, source), 0, copy, 0) < 0.05);
    }
}

static void test_every_bit_of_a_copy_takes_both_values(void **state)
{
    (void)state;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        void *memory = new_stretch(pattern_copy(3, 1, dtype, 2), 0, SAMPLE);
        for (unsigned bit = 0; bit < 8 * dtype_size(dtype); bit++) {
            unsigned ones = 0;
            for (size_t i = 0; i < SAMPLE; i++)
                ones += element_at(memory, dtype, i) >> bit & 1;
            assert_in_range(ones, SAMPLE * 2 / 5, SAMPLE * 3 / 5);
        }
        free(memory);
    }
}

// Where few ranks have a say in each element, it takes a buffer that grows with the job.
static void check_ranks_differ(const struct pattern_call *data)
{
    enum { BYTES_PER_RANK = 128 };
    size_t bytes = (size_t)data->ranks * BYTES_PER_RANK, count = bytes / dtype_size(data->dtype);
    void *last = new_stretch(pattern_input(data, data->ranks - 1), 0, count);
    for (int distance = 1; distance < data->ranks; distance *= 2) {
        void *other = new_stretch(pattern_input(data, data->ranks - 1 - distance), 0, count);
        REQUIRE(data, memcmp(last, other, bytes) != 0);
        free(other);
    }
    // Or a call in place that did nothing would pass.
    REQUIRE(data, share_mistaken(pattern_input(data, 0), 0, pattern_answer(data), 0) < MOSTLY);
    free(last);
}

static void test_inputs_differ_by_rank_and_from_the_answer(void **state)
{
    (void)state;
    static const int SEVERAL[] = {2, 3, 16, 33, 1025};
    each_reduction(SEVERAL, COUNT_OF(SEVERAL), check_ranks_differ);
}

static void check_poison_is_refused(const struct pattern_call *data, struct pattern pattern)
{
    enum { COUNT = 8192 }; // enough for every value of a narrow type to come up
    const struct format *format = &FORMATS[data->dtype];
    void *memory = new_stretch(pattern, 0, COUNT);
    for (size_t i = 0; i < COUNT; i++)
        REQUIRE(data, is_plain(format, decode(format, element_at(memory, data->dtype, i))));
    fill_stretch(pattern_poison(data->dtype), 0, COUNT, memory);
    struct pattern_tally tally = PATTERN_TALLY_CLEAN;
    pattern_check(&(struct pattern_region){pattern, memory, 0, 0, COUNT, 1}, &tally);
    REQUIRE(data, tally.wrong == COUNT);
    free(memory);
}

static void check_poison_is_no_answer(const struct pattern_call *data)
{
    check_poison_is_refused(data, pattern_answer(data));
}

static void test_poison_is_never_an_answer_or_a_copy(void **state)
{
    (void)state;
    static const int MANY[] = {1, 2, 3, 4, 7, 15, 16, 17, 1000, 65536};
    each_reduction(MANY, COUNT_OF(MANY), check_poison_is_no_answer);
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        for (uint32_t source = 0; source < 32; source++)
            check_poison_is_refused(&(struct pattern_call){.dtype = dtype},
                                    pattern_copy(9, 0, dtype, source));
}

static void test_poison_is_a_nan_or_an_end_of_the_range(void **state)
{
    (void)state;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        const struct format *format = &FORMATS[dtype];
        struct pattern poison = pattern_poison(dtype);
        for (uint64_t index = 0; index < 32; index++) {
            quantity value = decode(format, pattern_element(&poison, index));
            assert_true(format->bias ? isnan(value)
                                     : value == (format->least ? format->least : format->most));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_answers_differ_by_index_call_and_seed),
        cmocka_unit_test(test_copies_differ_by_index_call_seed_and_source),
        cmocka_unit_test(test_every_bit_of_a_copy_takes_both_values),
        cmocka_unit_test(test_inputs_differ_by_rank_and_from_the_answer),
        cmocka_unit_test(test_poison_is_never_an_answer_or_a_copy),
        cmocka_unit_test(test_poison_is_a_nan_or_an_end_of_the_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
