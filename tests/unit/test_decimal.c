// The short cuts must give exactly what the C library does.
#include "base/decimal.h"
#include "base/hash.h"
#include "synthetic_run.h"

static int assert_as_printf(double value, int digits)
{
    struct text text = {0};
    struct label expected;
    PUT(expected.chars, "%.*g", digits, value);
    bool is_added = decimal_add_real(&text, value, digits);
    assert_string_equal(text_chars(&text), is_added ? expected.chars : "");
    text_free(&text);
    return is_added;
}

static void assert_as_strtod(const char *chars)
{
    double value = decimal_read(chars, strlen(chars)), expected = strtod(chars, NULL);
    assert_memory_equal(&value, &expected, sizeof value);
}

static void test_random_numbers_of_every_size(void **state)
{
    (void)state;
    enum { DRAWS = 30000 };
    int added = 0;
    for (int i = 0; i < DRAWS; i++) {
        double share = (double)(hash_number(hash_number(0, (uint64_t)i), 1) >> 11) / 0x1p53;
        double value = share * pow(10, i % 19 - 5);
        added += assert_as_printf(value, 12);
        assert_as_printf(value, 1 + i % 12);
        struct label written;
        PUT(written.chars, "%.*g", 1 + i % 20, value);
        assert_as_strtod(written.chars);
        assert_as_printf(strtod(written.chars, NULL), 1 + i % 11); // often a tie
    }
    assert_in_range(added, DRAWS * 3 / 4, DRAWS);
}

static void test_the_edges(void **state)
{
    (void)state;
    for (int exponent = -6; exponent < 14; exponent++)
        for (int step = -12; step <= 12; step++)
            assert_as_printf(pow(10, exponent) * (1 + step * 1e-13), 12);
    static const double OTHERS[] = {0, -0.0, -1.5, 0.5, 2.5, 1e300, 5e-324, INFINITY, NAN};
    for (size_t i = 0; i < COUNT_OF(OTHERS); i++)
        assert_as_printf(OTHERS[i], 1);
    static const char *const TEXTS[] = {"0",
                                        "-0.0",
                                        "9007199254740993",
                                        "900719925474099.3",
                                        "18446744073709551617",
                                        "1e999",
                                        "1E-3",
                                        "0.0000000000000001",
                                        "0.00000000000000000000000001"};
    for (size_t i = 0; i < COUNT_OF(TEXTS); i++)
        assert_as_strtod(TEXTS[i]);
    struct text text = {0};
    decimal_add_integer(&text, 0);
    decimal_add_integer(&text, INT64_MIN);
    decimal_add_integer(&text, INT64_MAX);
    assert_string_equal(text.chars, "0-92233720368547758089223372036854775807");
    text_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_numbers_of_every_size),
        cmocka_unit_test(test_the_edges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
