#include "cli/options.h"
#include "cli/size.h"
#include "verdicts.h"

static void test_sizes_are_binary_and_exact(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t bytes;
    } CASES[] = {
        {"0", 0},
        {"8", 8},
        {"008", 8},
        {"8B", 8},
        {"8.0", 8},
        {"64K", 65536},
        {"64k", 65536},
        {"64KB", 65536},
        {"64 KiB", 65536},
        {"3m", 3145728},
        {".5M", 524288},
        {"1.5G", 1610612736},
        {"0.1K", 102},
        {"2147483649", 2147483649},
        {"8G", 8589934592},
        {"1T", 1099511627776},
        {"1E", SIZE_LIMIT},
        {"1024P", SIZE_LIMIT},
        {"1152921504606846976", SIZE_LIMIT},
        {"0.99999999999999999999999999E", SIZE_LIMIT - 1},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        int64_t bytes = NONE;
        if (size_parse(CASES[i].text, &bytes) || bytes != CASES[i].bytes)
            fail_msg("'%s' gave %lld", CASES[i].text, (long long)bytes);
    }
}

static void assert_size_refused(const char *const *texts, const char *reason)
{
    for (; *texts; texts++) {
        int64_t bytes = 77;
        const char *problem = size_parse(*texts, &bytes);
        if (!problem || !strstr(problem, reason) || bytes != 77)
            fail_msg("'%s' %s", *texts, problem ? problem : "was accepted");
    }
}

static void test_bad_sizes_are_refused_with_the_reason(void **state)
{
    (void)state;
    assert_size_refused((const char *[]){"", " ", ".", "K", "junk", "8X", "8KK", "8Ki", "1e3",
                                         "0x10", "+8", " 8", "1,5G", "1.2.3", "8K ", "inf", "-",
                                         NULL},
                        "not a size");
    assert_size_refused((const char *[]){"-1", "-8K", NULL}, "negative");
    assert_size_refused((const char *[]){"1.5", "0.1B", NULL}, "whole number");
    assert_size_refused((const char *[]){"2E", "16E", "1.1E", "1025P", "1152921504606846977",
                                         "18446744073709551624", "17179869185G",
                                         "99999999999999999999999999999999", NULL},
                        "too large");
}

static void test_a_suggested_size_reads_back_as_itself(void **state)
{
    (void)state;
    uint64_t chance = 0;
    for (int i = 0; i < 2000; i++) {
        int64_t bytes = (int64_t)random_below(&chance, 5000) << random_below(&chance, 47), read;
        assert_null(size_parse(label_size_option((uint64_t)bytes).chars, &read));
        assert_int_equal(read, bytes);
    }
}

static void test_durations_take_units_and_slurms_forms(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        double seconds;
    } CASES[] = {{"90", 90},     {"90s", 90},     {"30m", 1800},     {"30min", 1800},
                 {"1.5h", 5400}, {"1h30m", 5400}, {"1:30:00", 5400}, {"2-00:00:01", 172801},
                 {"2D", 172800}, {"0.5", 0.5}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        double seconds = 0;
        if (duration_parse(CASES[i].text, &seconds) || seconds != CASES[i].seconds)
            fail_msg("'%s' gave %g", CASES[i].text, seconds);
    }
    static const char *const BAD[] = {"",     "0",   "0:00:00", "-5",  "h",  "1h30",
                                      "1:30", "5ms", "1e3",     "inf", "2-", "1:30:00x"};
    for (size_t i = 0; i < COUNT_OF(BAD); i++)
        if (!duration_parse(BAD[i], &(double){0}))
            fail_msg("'%s' was accepted", BAD[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sizes_are_binary_and_exact),
        cmocka_unit_test(test_bad_sizes_are_refused_with_the_reason),
        cmocka_unit_test(test_a_suggested_size_reads_back_as_itself),
        cmocka_unit_test(test_durations_take_units_and_slurms_forms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
