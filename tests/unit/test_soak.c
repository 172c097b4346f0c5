// Durations as they are typed, and a soak's history.
#include "options/duration.h"
#include "record/history.h"
#include "synthetic_cluster.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_durations_are_read),
        cmocka_unit_test(test_ambiguous_durations_are_refused),
        cmocka_unit_test(test_a_long_history_stays_short_and_loses_no_extreme),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
