// The host's fill and check use vector code. pattern_element, which they are held to, does not.
#include "pattern_samples.h"

enum { MARGIN = 64, UNTOUCHED = 0x5a };

static void check_region(const struct pattern_call *data, struct pattern_region region,
                         size_t misalignment)
{
    size_t bytes = region.count * dtype_size(data->dtype);
    region.stride = bytes + MARGIN;
    size_t total = MARGIN + misalignment + region.slots * region.stride;
    unsigned char *actual = NEW_ARRAY(unsigned char, total);
    unsigned char *expected = NEW_ARRAY(unsigned char, total);
    memset(actual, UNTOUCHED, total);
    memset(expected, UNTOUCHED, total);
    struct pattern pattern = region.pattern;
    for (uint32_t slot = 0; slot < region.slots; slot++, pattern.call++) {
        unsigned char *at = expected + MARGIN + misalignment + slot * region.stride;
        for (uint64_t i = 0; i < region.count; i++, at += dtype_size(data->dtype)) {
            uint64_t element = pattern_element(&pattern, region.first + i);
            memcpy(at, &element, dtype_size(data->dtype));
        }
    }
    region.base = actual + MARGIN + misalignment;
    pattern_fill(&region);
    REQUIRE(data, memcmp(actual, expected, total) == 0);
    struct pattern_tally tally = PATTERN_TALLY_CLEAN;
    pattern_check(&region, &tally);
    REQUIRE(data, tally.wrong == 0 && tally.first == PATTERN_TALLY_CLEAN.first);
    free(actual);
    free(expected);
}

static void check_long_stretches(const struct pattern_call *data)
{
    uint64_t chance = data->seed << 32;
    struct pattern patterns[] = {pattern_input(data, random_below(&chance, data->ranks)),
                                 pattern_answer(data)};
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        uint64_t count = 4500 / dtype_size(data->dtype);
        // Word indices wrap at 16 GiB, and the keys change there.
        uint64_t seam = (UINT64_C(16) << 30) / dtype_size(data->dtype);
        uint64_t first = seam - (uint64_t)random_below(&chance, (int)count);
        check_region(data, (struct pattern_region){patterns[i], NULL, 0, first, count, 1},
                     (size_t)random_below(&chance, 64));
    }
}

static void test_vector_code_equals_portable_code_for_every_pattern(void **state)
{
    (void)state;
    // At the last, even 32-bit sums come from a rotating set of ranks.
    static const int RANKS[] = {1, 3, 8, 40, 5000, (1 << 30) + 3};
    each_reduction(RANKS, COUNT_OF(RANKS), check_long_stretches);
}

static void test_vector_code_equals_portable_code_at_every_alignment(void **state)
{
    (void)state;
    uint64_t chance = 0;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        struct pattern_call data = {11, 5, dtype, OP_SUM, 4};
        struct pattern patterns[] = {pattern_input(&data, 1), pattern_copy(11, 5, dtype, 1),
                                     pattern_poison(dtype)};
        for (size_t misalignment = 0; misalignment < 32; misalignment++) {
            for (uint64_t first = 0; first <= 32 / dtype_size(dtype); first++) {
                uint64_t count = (uint64_t)random_below(&chance, 200) / dtype_size(dtype);
                struct pattern pattern = patterns[random_below(&chance, COUNT_OF(patterns))];
                check_region(&data, (struct pattern_region){pattern, NULL, 0, first, count, 2},
                             misalignment);
            }
        }
    }
}

static uint64_t digest;

static void add_to_digest(const struct pattern_call *data)
{
    enum { FIRST = 3, COUNT = 301 };
    struct pattern patterns[] = {
        pattern_input(data, 0), pattern_input(data, data->ranks - 1), pattern_answer(data),
        pattern_copy(data->seed, data->call, data->dtype, 2), pattern_poison(data->dtype)};
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        void *stretch = new_stretch(patterns[i], (data->seed << 28) + FIRST, COUNT);
        for (size_t k = 0; k < COUNT; k++)
            digest = hash_number(digest, element_at(stretch, data->dtype, k));
        free(stretch);
    }
}

// Ranks on unlike machines check each other's data. Pin a new digest only when a pattern is
// changed.
static void test_every_compiler_and_machine_gives_the_same_bits(void **state)
{
    (void)state;
    static const int RANKS[] = {1, 3, 8, 40, 5000};
    each_reduction(RANKS, COUNT_OF(RANKS), add_to_digest);
    assert_int_equal(digest, 0xb76d33d28cb953dd);
}

static struct pattern_region new_filled_region(enum dtype dtype, uint64_t first, uint64_t count,
                                               uint32_t slots)
{
    struct pattern_call data = {21, 0, dtype, OP_SUM, 5};
    uint64_t stride = count * dtype_size(dtype) + MARGIN;
    struct pattern_region region = {
        pattern_answer(&data), alloc_array(slots, stride), stride, first, count, slots};
    pattern_fill(&region);
    return region;
}

static void flip(const struct pattern_region *region, uint64_t place, unsigned bit)
{
    unsigned char *slot = (unsigned char *)region->base + place / region->count * region->stride;
    slot[place % region->count * (region->pattern.bits / 8) + bit / 8] ^= 1U << bit % 8;
}

static void test_one_flipped_bit_is_found_in_every_byte(void **state)
{
    (void)state;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        unsigned size = dtype_size(dtype);
        struct pattern_region region = new_filled_region(dtype, 3, 2600 / size, 1);
        for (uint64_t byte = 0; byte < region.count * size; byte++) {
            unsigned bit = (unsigned)(byte % size * 8 + byte / size % 8);
            bool is_sign_of_zero =
                dtype_layouts[dtype].mantissa_bits && bit == 8 * size - 1 &&
                pattern_element(&region.pattern, region.first + byte / size) == 0;
            bit -= is_sign_of_zero; // the one bit that means nothing
            flip(&region, byte / size, bit);
            struct pattern_tally tally = PATTERN_TALLY_CLEAN;
            pattern_check(&region, &tally);
            assert_int_equal(tally.wrong, 1);
            assert_int_equal(tally.first, byte / size);
            flip(&region, byte / size, bit);
        }
        free(region.base);
    }
}

static void test_the_tally_counts_elements_and_keeps_the_first(void **state)
{
    (void)state;
    uint64_t chance = 0;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        struct pattern_region region = new_filled_region(dtype, (UINT64_C(1) << 33) + 5, 3001, 4);
        uint64_t first = (uint64_t)random_below(&chance, 9000), damaged = 0;
        for (uint64_t place = first; place < region.count * region.slots; damaged++) {
            flip(&region, place, 0);
            flip(&region, place, region.pattern.bits - 1);
            place += 1 + (uint64_t)random_below(&chance, damaged % 2 ? 2 : 900);
        }
        struct pattern_tally tally = PATTERN_TALLY_CLEAN;
        pattern_check(&region, &tally);
        assert_int_equal(tally.wrong, damaged);
        assert_int_equal(tally.first, first);

        tally.first = first / 2;
        pattern_check(&region, &tally);
        assert_int_equal(tally.wrong, 2 * damaged);
        assert_int_equal(tally.first, first / 2);
        free(region.base);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_vector_code_equals_portable_code_for_every_pattern),
        cmocka_unit_test(test_vector_code_equals_portable_code_at_every_alignment),
        cmocka_unit_test(test_every_compiler_and_machine_gives_the_same_bits),
        cmocka_unit_test(test_one_flipped_bit_is_found_in_every_byte),
        cmocka_unit_test(test_the_tally_counts_elements_and_keeps_the_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
