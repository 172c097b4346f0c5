// Logs in the layouts that nccl-tests has had, with made-up figures.
#include "synthetic_sweep.h"

#include "limits/baseline.h"
#include "limits/nccl_log.h"

#define RANK(n, host) \
    "#  Rank  " #n " Group  0 Pid  77 on  " host " device  0 [0000:18:00] NVIDIA H100\n"
#define RANKS "# Using devices\n" RANK(0, "a") RANK(1, "b") RANK(2, "a") RANK(3, "b")
#define HEADINGS "#  size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
#define OPENING RANKS HEADINGS "#  (B) (elements) (us) (GB/s) (GB/s) (us) (GB/s) (GB/s)\n"
#define OUT "  100.0  40.00  60.00  0"
#define IN "  200.0  20.00  30.00  0"
#define ROW "  4000000  1000000  float  sum  -1" OUT IN "\n"
#define SHARES "  100.0  40.00  30.00  0  200.0  20.00  15.00"
#define ALLREDUCE "4/2 allreduce float32 sum 100 60; allreduce float32 sum 200 30"

// `expected` is the ranks, the nodes and each row's time and bus bandwidth, or part of the problem.
static void expect_named(const char *file, const char *log, const char *expected)
{
    struct record record;
    struct text seen = {0};
    if (nccl_log_read(&record, file, log, strlen(log), &seen)) {
        text_add(&seen, "%d/%d ", record.rank_count, record.nodes);
        for (const struct result *row = record.results; row < record.results + record.result_count;
             row++) {
            text_add(&seen, "%s", row > record.results ? "; " : "");
            result_name_case(&seen, &row->key);
            text_add(&seen, " %g %g", row->time_us, row->busbw_gb_s);
        }
        assert_string_equal(seen.chars, expected);
        assert_string_equal(record.ranks[0].device.name, "NVIDIA H100");
    }
    expect_within(seen.chars, expected);
    text_free(&seen);
    record_free(&record);
}

static void expect(const char *log, const char *expected)
{
    expect_named("old.log", log, expected);
}

static void test_every_layout_gives_the_same_rows(void **state)
{
    (void)state;
    expect(OPENING "  0  0  float  sum  -1  0.20  0.00  0.00  0  0.20  0.00  0.00  0\n" ROW,
           ALLREDUCE);
    expect(RANKS "# size count type redop time algbw busbw error time algbw busbw error\n"
                 "4000000 1000000 float sum 100 40.00 60.00 2e-07 200 20.00 30.00 2e-07\n",
           ALLREDUCE);
    expect(RANKS "# bytes N type op time algbw busbw res time algbw busbw res\n"
                 "4000000 1000000 float sum 0.100 40.00 60.00 \tN/A 0.200 20.00 30.00 \tN/A\n",
           ALLREDUCE);
    expect(RANKS "# size count type redop root time algbw busbw #wrong i_min i_max i_p99 i_cv% "
                 "time algbw busbw #wrong i_min i_max i_p99 i_cv% timestamp\n"
                 "4000000 1000000 float sum -1" OUT " 99 101 101 40" IN
                 " 1 2 2 3 2026-01-31 10:00:00\n",
           ALLREDUCE);
    expect("#   Rank  0 on  a device  0 [0x18] NVIDIA H100\n"
           "# size count type time algbw busbw error time algbw busbw error\n"
           "8 2 float 10 0.00 0.00 0e+00 10 0.00 0.00 0e+00\n",
           "1/1 allgather float32 10 0; allgather float32 10 0");
}

static void test_launchers_and_nccl_may_interrupt(void **state)
{
    (void)state;
    expect("\ufeffWarning: host added\r\n0: " RANK(0, "a") "0: " RANK(1, "a") "0: " RANK(
               2, "b") "0: " RANK(3, "b") "[1,0]<stdout>:" HEADINGS
                                          "[1,0]<stdout>:  4000000  1000000  float  sum  -1" OUT IN
                                          "\r\n",
           ALLREDUCE);
    expect(OPENING "  4000000  1000000  float  sum  -1a:77:78 [0] NCCL INFO Channel 100 40 60 0\n"
                   "b:9:9 [0] NCCL INFO Ring 00 : 100 40 2 3\n" OUT
                   "a:77:78 [0] NCCL INFO done\n" IN "\n",
           ALLREDUCE);
    expect(OPENING ROW "  8000000  2000000  float  sum  -1  200.0  40.00  6", ALLREDUCE);
}

static void test_repeats_merge_and_tables_add_up(void **state)
{
    (void)state;
    expect(OPENING ROW OPENING "4000000 1000000 float sum -1 300 13.33 20.00 0" IN "\n",
           "4/2 allreduce float32 sum 200 30; allreduce float32 sum 200 30");
    expect(OPENING ROW OPENING "4000000 500000 half sum -1" SHARES " 0\n"
                               "4000000 500000 half mulsum -1" SHARES " 0\n",
           ALLREDUCE "; reducescatter float16 sum 100 30; reducescatter float16 sum 200 15");
}

static void test_the_collective_follows_from_rows_and_then_names(void **state)
{
    (void)state;
#define UNROOTED "4000000 250000 float none -1" SHARES
#define ROOTED OPENING "4000000 250000 float none 0" SHARES " 0\n"
    expect(OPENING UNROOTED " 0\n", "4/2 allgather float32 100 30; allgather float32 200 15");
    expect(OPENING UNROOTED " N/A\n", "4/2 alltoall float32 100 30; alltoall float32 200 15");
    expect(OPENING "4000000 1000000 float sum -1 100 40 40 0 200 20 20 N/A\n",
           "4/2 sendrecv float32 100 40; sendrecv float32 200 20");
    expect(ROOTED, "old.log:6: the table could be of gather or of scatter");
    expect_named("logs/my-scatter.txt", ROOTED,
                 "4/2 scatter float32 100 30; scatter float32 200 15");
    expect("# Collective test starting: gather_perf\n" ROOTED,
           "4/2 gather float32 100 30; gather float32 200 15");
    expect("+ srun bin/all_gather_perf\n" OPENING ROW, ALLREDUCE);
}

static void test_what_cannot_be_a_baseline_gets_its_cause(void **state)
{
    (void)state;
    expect("hello\n", "old.log: is neither a JSON report nor");
    expect("# size count type cputime algbw busbw #wrong\n", "old.log:1: that run used -C 1");
    expect(OPENING, "old.log:6: no whole row");
    expect(HEADINGS ROW, "old.log:1: the scale is not known");
    expect(RANK(0, "a") RANK(3, "b") HEADINGS ROW, "old.log:3: the scale is not known");
    expect(RANK(0, "a") RANK(1, "b") HEADINGS ROW,
           "old.log:3: the table fits no collective on the 2 ranks");
    expect(OPENING ROW RANK(0, "a") HEADINGS, "old.log:10: this run is of another scale");
    expect("#  Rank 1 Group 1 Pid 7 on a device 0 [0x18] H100\n", "old.log:1: that run was split");
    struct record record;
    struct text problem = {0};
    assert_false(nccl_log_read(&record, "f", "", NCCL_LOG_MAX_BYTES + 1, &problem));
    expect_within(problem.chars, "limit of 256 MiB");
    text_free(&problem);
    assert_false(nccl_log_read(&record, "f", OPENING ROW, sizeof OPENING ROW, &problem));
    expect_within(problem.chars, "has NUL bytes");
    text_free(&problem);
}

static void test_a_log_judges_a_run(void **state)
{
    (void)state;
    static const char LOG[] = OPENING ROW;
    for (int is_slow = 0; is_slow < 2; is_slow++) {
        struct record old, new;
        struct text why = {0};
        assert_true(nccl_log_read(&old, "f", LOG, strlen(LOG), &why));
        make_finished_run(&new, 2, 2, "NVIDIA H100");
        add_size(&new, NONE, 4000000, is_slow ? 35 : 37)->busbw_gb_s *= 1.5;
        assert_true(baseline_is_like(&old, &new, &why));
        assert_int_equal(judge_baseline(&new, &old, "f", 0.1), 1);
        expect_findings(&new, is_slow ? "fail[]" : "");
        record_free(&old);
        record_free(&new);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_layout_gives_the_same_rows),
        cmocka_unit_test(test_launchers_and_nccl_may_interrupt),
        cmocka_unit_test(test_repeats_merge_and_tables_add_up),
        cmocka_unit_test(test_the_collective_follows_from_rows_and_then_names),
        cmocka_unit_test(test_what_cannot_be_a_baseline_gets_its_cause),
        cmocka_unit_test(test_a_log_judges_a_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
