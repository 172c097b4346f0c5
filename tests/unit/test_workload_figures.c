#include "base/alloc.h"
#include "report/text/parts.h"
#include "suite/replay/model/model.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static struct workload *entry(struct record *record, double bucket_mb)
{
    struct planned_call calls[] = {{PLAN_ALLREDUCE, 1 << 30}, {PLAN_ALLREDUCE, 2U << 30}};
    return tally_entry(record, &(struct workload_key){TEST_DDP, DTYPE_FLOAT32, bucket_mb}, "net",
                       3 << 28, &(struct plan){calls, COUNT_OF(calls)});
}

// The middle rank takes `seconds`, and the first three quarters of that.
static void add_step(struct workload *workload, double seconds, int64_t wrong)
{
    struct step_share shares[] = {{0.75 * seconds, 3, wrong}, {seconds, 5}, {0.8 * seconds, 4}};
    double calls[] = {0.25 * seconds, 0.75 * seconds};
    tally_step(workload, &(struct step){shares, COUNT_OF(shares), true, calls, 4.0 / 3});
}

static void assert_near(double actual, double expected)
{
    assert_true(fabs(actual / expected - 1) < 1e-9);
}

static void test_steps_merge_into_one_entry(void **state)
{
    (void)state;
    struct record record;
    record_init(&record);
    for (int step = 0; step < 3000; step++)
        add_step(entry(&record, NAN), 1 + step % 3, 0);
    assert_int_equal(record.workload_count, 1);
    const struct workload *workload = record.workloads;
    assert_int_equal(workload->status, RESULT_PASS);
    assert_int_equal(workload->steps, 3000);
    assert_int_equal(workload->verified_steps, 3000);
    assert_near(workload->step_time_us, 2e6);
    assert_near(workload->fastest_step_us, 1e6);
    assert_near(workload->slowest_step_us, 3e6);
    assert_near(workload->fastest_rank_us, 1.5e6);
    assert_int_equal(workload->slowest_rank, 1);
    assert_int_equal(workload->slowest_call, 1);
    assert_near(workload->calls[1].time_us, 1.5e6);
    assert_near(workload->algbw_gb_s, 1.610612736);
    assert_near(workload->busbw_gb_s, 2.147483648);
    record_free(&record);
}

static void test_wrong_data_outlasts_later_steps(void **state)
{
    (void)state;
    struct record record;
    record_init(&record);
    struct workload *workload = entry(&record, NAN);
    tally_step(workload, &(struct step){&(struct step_share){.wrong = 2}, 1, true});
    assert_int_equal(workload->steps, 0);
    assert_true(isnan(workload->step_time_us));
    add_step(workload, 1, 3);
    add_step(workload, 1, 0);
    assert_int_equal(workload->status, RESULT_FAIL);
    assert_int_equal(workload->wrong, 5);
    record_free(&record);
}

static void test_text_compares_bucket_sizes(void **state)
{
    (void)state;
    static const double STEPS[][2] = {{10, 3}, {10, 5}, {25, 1}, {25, 3}, {0.5, 6}, {0.5, 6}};
    struct record record;
    record_init(&record);
    record.tests[TEST_DDP] = TEST_FINISHED;
    for (size_t i = 0; i < COUNT_OF(STEPS); i++)
        add_step(entry(&record, STEPS[i][0]), STEPS[i][1], 0);
    PUT(entry(&record, 4096)->reason, "no memory");
    struct text out = {0};
    text_workloads(&out, &record, TEST_DDP, false);
    assert_string_equal(
        out.chars,
        "ddp          ok    net in float32: 3 GiB a step, 2 steps, in GB/s\n"
        "   bucket calls     step      min      max spread slowest   algbw   busbw wrong\n"
        "   10 MiB     2   4.00 s   3.00 s   5.00 s    25%       1   0.805    1.07     0\n"
        "   25 MiB     2   2.00 s   1.00 s   3.00 s    25%       1    1.61    2.15     0\n"
        "  0.5 MiB     2   6.00 s   6.00 s   6.00 s    25%       1   0.537   0.716     0\n"
        "                   10 MiB: slowest call: #2, allreduce 2 GiB, 3.00 s\n"
        "                   25 MiB: slowest call: #2, allreduce 2 GiB, 1.50 s\n"
        "                   0.5 MiB: slowest call: #2, allreduce 2 GiB, 4.50 s\n"
        "                   4096 MiB: skipped: no memory\n"
        "                   Buckets of 25 MiB took the least time. 10 MiB took 100%\n"
        "                   more, which may be noise. 0.5 MiB took 200% more. Overlap\n"
        "                   with compute, which favours small buckets, is not modelled.\n");
    text_free(&out);
    text_workloads(&out, &record, TEST_DDP, true);
    assert_non_null(strstr(out.chars, "\n        2  allreduce         2 GiB   4.50 s\n"));
    text_free(&out);
    record_free(&record);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_steps_merge_into_one_entry),
        cmocka_unit_test(test_wrong_data_outlasts_later_steps),
        cmocka_unit_test(test_text_compares_bucket_sizes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
