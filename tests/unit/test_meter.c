#include "report/meter.h"
#include "verdicts.h"

struct run {
    struct meter meter;
    struct shared_record shared;
    struct options options;
};

static struct run start(bool is_on_terminal, int64_t cycles)
{
    struct run run = {
        {is_on_terminal},
        .options = {.tests = 1 << TEST_LINKS | 1 << TEST_BANDWIDTH, .cycles = cycles}};
    run.shared.record.set_up = true;
    run.shared.record.tests[TEST_LINKS] = run.shared.record.tests[TEST_BANDWIDTH] = TEST_STARTED;
    return run;
}

static void expect(struct run *run, double now, int test, double share, const char *expected)
{
    struct text text = {0};
    run->shared.test = test;
    run->shared.share_done = share;
    meter_update(&run->meter, &run->shared, &run->options, 1000 + now, &text);
    assert_string_equal(text_chars(&text), expected);
    text_free(&text);
}

static void test_a_log_gets_whole_lines_ever_more_rarely(void **state)
{
    (void)state;
    struct run run = start(false, 1);
    expect(&run, 0, TEST_LINKS, 0, "");
    expect(&run, 29, TEST_LINKS, 0.2, "");
    expect(&run, 30, TEST_LINKS, 0.25,
           "ddpbench: links: 25% done, about 0:01:30 left; then bandwidth\n");
    expect(&run, 50, TEST_BANDWIDTH, 0, "");
    expect(&run, 60, TEST_BANDWIDTH, 0.01, "ddpbench: bandwidth: 1% done\n");
    expect(&run, 119, TEST_BANDWIDTH, 0.4, "");
    expect(&run, 120, TEST_BANDWIDTH, 0.5, "ddpbench: bandwidth: 50% done, about 0:01:10 left\n");
}

static void test_a_soak_tells_its_own_end(void **state)
{
    (void)state;
    static const struct {
        int64_t cycles;
        double duration;
        const char *line;
    } SOAKS[] = {
        {10, 0, "ddpbench: cycle 2 of 10, links; the soak is 15% done, about 0:02:50 left\n"},
        {10, 60, "ddpbench: cycle 2 of 10, links; the soak is 50% done, about 0:00:30 left\n"},
        {0, 0, "ddpbench: cycle 2, links; the soak has run for 0:00:30\n"},
    };
    for (size_t i = 0; i < COUNT_OF(SOAKS); i++) {
        struct run run = start(false, SOAKS[i].cycles);
        run.options.duration = SOAKS[i].duration;
        expect(&run, 0, TEST_LINKS, 0, "");
        run.shared.record.cycles = 1;
        expect(&run, 20, TEST_LINKS, 0, "");
        expect(&run, 30, TEST_LINKS, 0.5, SOAKS[i].line);
    }
}

static void test_a_terminal_gets_one_line_that_is_erased(void **state)
{
    (void)state;
    struct run run = start(true, 1);
    struct text text = {0};
    expect(&run, 0, TEST_BANDWIDTH, 0, "");
    meter_clear(&run.meter, &text);
    assert_int_equal(text.length, 0);
    expect(&run, 2, TEST_BANDWIDTH, 0.5, "\rbandwidth: 50% done, about 0:00:02 left\033[K\r");
    meter_clear(&run.meter, &text);
    assert_string_equal(text.chars, "\033[K");
    text_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_log_gets_whole_lines_ever_more_rarely),
        cmocka_unit_test(test_a_soak_tells_its_own_end),
        cmocka_unit_test(test_a_terminal_gets_one_line_that_is_erased),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
