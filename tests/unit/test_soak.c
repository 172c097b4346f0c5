// Durations as they are typed, and a soak's history.
#include "cli/options.h"
#include "record/record.h"
#include "suite/sweep/judge/judge.h"
#include "synthetic_sweep.h"

static void test_durations_are_read(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        double seconds;
    } cases[] = {{"90", 90},        {"90s", 90},    {"0.5", 0.5},          {"30m", 1800},
                 {"30min", 1800},   {"1.5H", 5400}, {"1h30m", 5400},       {"2d", 172800},
                 {"1:30:00", 5400}, {"0:00:05", 5}, {"2-01:00:00", 176400}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double seconds = 0;
        assert_null(duration_parse(cases[i].text, &seconds));
        assert_float_equal(seconds, cases[i].seconds, 1e-6);
    }
}

static void test_ambiguous_durations_are_refused(void **state)
{
    (void)state;
    static const char *const cases[] = {"",  "0",   "0s",  "-5",      "1:30", "1h30", "5x",
                                        "h", "1e3", "inf", "1:2:3:4", "1-2",  "5ms",  "5 m"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double seconds = 0;
        assert_non_null(duration_parse(cases[i], &seconds));
    }
}

static void test_a_long_history_stays_short_and_loses_no_extreme(void **state)
{
    (void)state;
    enum { CYCLES = 100001, BAD_CYCLE = 777 };
    struct record record;
    record_init(&record);
    for (int64_t cycle = 1; cycle <= CYCLES; cycle++) {
        double speed = cycle == BAD_CYCLE ? 1 : 100, latency = (double)cycle;
        history_add(&record, &(struct epoch){cycle, 1, "", (double)cycle, speed, speed, latency,
                                             latency, cycle == BAD_CYCLE});
        assert_in_range(record.epoch_count, 1, MOST_EPOCHS);
    }
    for (int i = 1; i < record.epoch_count; i++)
        assert_int_equal(record.history[i].first_cycle, 1 + i * record.history[0].cycles);
    struct epoch all = history_sum(record.history, record.epoch_count);
    assert_int_equal(all.cycles, CYCLES);
    assert_int_equal(all.faulty_cycles, 1);
    assert_float_equal(all.worst_busbw_gb_s, 1, 0);
    assert_float_equal(all.worst_latency_us, CYCLES, 0);
    assert_float_equal(all.latency_us, (CYCLES + 1) / 2.0, 0.01);
    record_free(&record);
}

static void test_a_slump_takes_three_stretches_beyond_the_noise(void **state)
{
    (void)state;
    // A digit is a stretch's bandwidth.
    static const struct {
        const char *device, *speeds;
        int64_t bytes, first_cycle, last_cycle;
    } cases[] = {
        {"H100", "999777", MIB, 4, 6}, {"H100", "99978779", MIB, 4, 7},
        {"H100", "777999", MIB, 1, 3}, {"H100", "99977999", MIB},
        {"H100", "77799777", MIB},     {"H100", "999777", MIB / 2},
        {NULL, "999333", MIB},         {NULL, "999222", MIB, 4, 6},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct record record;
        make_finished_run(&record, 1, 2, cases[i].device);
        for (int at = 0; cases[i].speeds[at]; at++)
            history_add(&record,
                        &(struct epoch){at + 1, 1, .busbw_gb_s = cases[i].speeds[at] - '0'});
        judge_soak_slump(&record, cases[i].bytes, 0.1);
        expect_findings(&record, cases[i].first_cycle ? "warn[]" : "");
        for (int k = 0; k < record.finding_count; k++) {
            assert_int_equal(record.findings[k].first_cycle, cases[i].first_cycle);
            assert_int_equal(record.findings[k].last_cycle, cases[i].last_cycle);
        }
        record_free(&record);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_durations_are_read),
        cmocka_unit_test(test_ambiguous_durations_are_refused),
        cmocka_unit_test(test_a_long_history_stays_short_and_loses_no_extreme),
        cmocka_unit_test(test_a_slump_takes_three_stretches_beyond_the_noise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
