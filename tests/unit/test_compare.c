// The rules of `ddpbench compare`, on runs that never took place.
#include "synthetic_sweep.h"

#include "compare/parts.h"
#include "topology/model/hostlist.h"
#include "verdicts.h"

enum { MOST_RUNS = 12, WIDTH = 2 };

static struct record runs[MOST_RUNS];
static char *paths[MOST_RUNS] = {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11"};
static struct comparison comparison;
static struct text why;

static bool hand_over(const char *path, struct record *record, struct text *problem)
{
    (void)problem;
    struct record *run = &runs[strtol(path, NULL, 10)];
    *record = *run;
    record_init(run);
    return true;
}

static int clean_up(void **state)
{
    (void)state;
    comparison_free(&comparison);
    comparison = (struct comparison){0};
    text_free(&why);
    return 0;
}

static int compare_within(int count, double tolerance)
{
    clean_up(NULL);
    comparison = (struct comparison){.paths = paths, count, tolerance, hand_over, hostlist_each};
    return compare_runs(&comparison, &why) ? comparison.last.exit_code : EXIT_USAGE;
}

static int compare(int count)
{
    return compare_within(count, 0.1);
}

static struct record *make_devices(int at, int nodes)
{
    struct record *run = &runs[at];
    make_finished_run(run, nodes, WIDTH, "H100");
    run->verdict = VERDICT_PASS;
    for (int rank = 0; rank < run->rank_count; rank++) {
        PUT(run->ranks[rank].device.bus_id, "bus%d", rank % WIDTH);
        run->ranks[rank].device.compute_tflops = 600;
    }
    return run;
}

static struct record *make_run(int at, double speed)
{
    struct record *run = make_devices(at, 4);
    for (int64_t bytes = MIB / 2; bytes <= INT64_C(8) * MIB; bytes *= 2)
        add_size(run, NONE, bytes, 100 * speed);
    return run;
}

static void add_step(struct record *run, double mean_us, double spread_us)
{
    *APPEND(run->workloads, run->workload_count) =
        (struct workload){TEST_DDP,
                          .model = "toy",
                          .dtype = DTYPE_FLOAT32,
                          .bucket_mb = NAN,
                          .bytes = MIB,
                          .steps = 3,
                          .step_time_us = mean_us,
                          .fastest_step_us = mean_us - spread_us,
                          .slowest_step_us = mean_us + spread_us};
}

static void add_barrier(struct record *run, double time_us)
{
    struct result *row = APPEND(run->results, run->result_count);
    *row =
        result_blank(&(struct result_key){TEST_BARRIER, "barrier", NONE, NONE, false, NONE, NONE});
    row->time_us = time_us;
}

static void add_failure(struct record *run, enum finding_id id, int rank)
{
    struct new_finding finding = finding_start(id, TEST_BANDWIDTH);
    finding_blame(&finding, rank);
    record_add_finding(run, &finding);
}

static void set_option(struct record *run, const char *name, const char *value)
{
    struct setting *setting = APPEND(run->settings, run->setting_count);
    PUT(setting->name, "%s", name);
    setting->value = alloc_string(value);
}

static const struct figure *figure_named(const char *wanted)
{
    for (int i = 0; i < comparison.figure_count; i++) {
        struct text name = {0};
        figure_describe(&name, &comparison.figures[i]);
        bool is_it = strcmp(name.chars, wanted) == 0;
        text_free(&name);
        if (is_it)
            return &comparison.figures[i];
    }
    fail_msg("no figure '%s'", wanted);
    abort();
}

static void expect_shift(const char *name, const char *shift)
{
    assert_string_equal(shift_names[figure_named(name)->shift], shift);
}

static void expect_changes(const char *expected)
{
    struct text seen = {0};
    for (int i = 0; i < comparison.change_count; i++) {
        const struct change *change = &comparison.changes[i];
        text_add(&seen, "%d %s %s (", change->run, change_kind_names[change->kind], change->name);
        text_add_hosts(&seen, change->hosts, change->host_count);
        text_add(&seen, ") %s > %s\n", change_value(change->before), change_value(change->after));
    }
    assert_string_equal(text_chars(&seen), expected);
    text_free(&seen);
}

static void test_a_loss_fails_and_a_gain_does_not(void **state)
{
    (void)state;
    const struct {
        double speed, tolerance;
        int exit_code;
        const char *shift, *findings;
    } cases[] = {{0.95, 0.1, EXIT_PASS, "same", ""},
                 {0.85, 0.1, EXIT_SLOW, "slower", "fail[]"},
                 {0.85, 0.2, EXIT_PASS, "same", ""},
                 {1.30, 0.1, EXIT_PASS, "faster", ""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        make_run(0, 1);
        make_run(1, cases[i].speed)->strict = true;
        assert_int_equal(compare_within(2, cases[i].tolerance), cases[i].exit_code);
        expect_shift("allreduce float32 sum, 8 MiB", cases[i].shift);
        expect_shift("allreduce float32 sum, 512 KiB", cases[i].shift);
        assert_float_equal(figure_named("allreduce float32 sum, 512 KiB")->share, cases[i].speed,
                           1e-6);
        expect_findings(&comparison.last, cases[i].findings);
        expect_changes("");
        assert_int_equal(comparison.last.note_count, 0);
    }
}

static void test_a_decline_that_passes_each_baseline_shows(void **state)
{
    (void)state;
    for (int at = 0; at < 4; at++)
        make_run(at, pow(0.95, at));
    assert_int_equal(compare(4), EXIT_SLOW);
    assert_float_equal(figure_named("allreduce float32 sum, 8 MiB")->values[2], 90.25, 1e-3);

    for (int at = 0; at < 8; at++)
        make_run(at, 1)->ranks[3].device.compute_tflops *= 1 - 0.01 * at;
    assert_int_equal(compare(8), EXIT_PASS);
    expect_shift("compute, gpu0001, bus1", "declining");
    expect_findings(&comparison.last, "warn[]");

    for (int at = 0; at < MOST_RUNS; at++)
        make_run(at, at % 2 ? 0.93 : 1);
    assert_int_equal(compare(MOST_RUNS), EXIT_PASS);
    expect_findings(&comparison.last, "");
}

static void test_a_job_of_another_size_is_compared_by_its_devices(void **state)
{
    (void)state;
    make_run(0, 1);
    struct record *smaller = make_devices(1, 3);
    add_size(smaller, NONE, MIB, 10);
    smaller->ranks[2].device.compute_tflops = 300;
    assert_int_equal(compare(2), EXIT_SLOW);
    expect_findings(&comparison.last, "fail[2]");
    expect_shift("compute, gpu0001, bus0", "slower");
    expect_shift("compute, gpu0003, bus0", "not-shared");
    expect_shift("compute, median", "same");
    expect_changes("1 hardware node (gpu0003) present > absent\n");
    assert_mentions(comparison.last.notes[0].text, "another scale");
}

static void test_a_node_is_compared_with_itself_when_another_has_gone(void **state)
{
    (void)state;
    for (int at = 0; at < 2; at++) {
        struct record *run = make_devices(at, 4 - at);
        run->split = SPLIT_NODE;
        for (int node = 0; node < run->nodes; node++)
            add_size(run, node, MIB, at == 1 && node == 1 ? 50 : 100);
    }
    assert_int_equal(compare(2), EXIT_SLOW);
    expect_findings(&comparison.last, "fail[2-3]");
    expect_shift("allreduce float32 sum, 1 MiB, gpu0001", "slower");
    expect_shift("allreduce float32 sum, 1 MiB, median", "same");
}

static void test_runs_with_nothing_in_common_are_refused(void **state)
{
    (void)state;
    for (int at = 0; at < 2; at++) {
        make_finished_run(&runs[at], 2, WIDTH, NULL);
        add_size(&runs[at], NONE, MIB << at, 10);
    }
    assert_int_equal(compare(2), EXIT_USAGE);
    assert_mentions(why.chars, "share no size");

    make_run(0, 1);
    make_finished_run(&runs[1], 4, WIDTH, NULL);
    add_size(&runs[1], NONE, MIB, 100);
    assert_int_equal(compare(2), EXIT_USAGE);
    assert_mentions(why.chars, "another back end");

    make_run(0, 1);
    add_failure(make_run(1, 1), FINDING_DUPLICATE_DEVICE, 0);
    assert_int_equal(compare(2), EXIT_USAGE);
    assert_mentions(why.chars, "shared devices");
}

static void test_an_unlike_run_leaves_a_gap_in_the_trend(void **state)
{
    (void)state;
    make_run(0, 1);
    add_size(make_devices(1, 2), NONE, MIB, 500);
    make_run(2, 1);
    assert_int_equal(compare(3), EXIT_PASS);
    assert_true(isnan(figure_named("allreduce float32 sum, 1 MiB")->values[1]));
    expect_changes("1 hardware node (gpu[0002-0003]) present > absent\n"
                   "2 hardware node (gpu[0002-0003]) absent > present\n");
}

static void test_steps_and_barriers_are_judged_as_sizes_are(void **state)
{
    (void)state;
    add_step(make_run(0, 1), 1000, 10);
    add_step(make_run(1, 1), 1200, 10);
    assert_int_equal(compare(2), EXIT_SLOW);
    expect_shift("ddp step of toy float32", "slower");

    for (int at = 0; at < 2; at++) {
        make_finished_run(&runs[at], 2, WIDTH, NULL);
        add_step(&runs[at], 1000 + 300 * at, 200);
    }
    assert_int_equal(compare(2), EXIT_PASS);
    expect_shift("ddp step of toy float32", "unsure");

    add_barrier(make_run(0, 1), 20);
    add_barrier(make_run(1, 1), 40);
    assert_int_equal(compare(2), EXIT_PASS);
    expect_findings(&comparison.last, "warn[]");

    for (int at = 0; at < 2; at++) {
        make_finished_run(&runs[at], 2, WIDTH, "H100");
        add_barrier(&runs[at], 20 + 20 * at);
    }
    assert_int_equal(compare(2), EXIT_SLOW);
}

static void test_only_a_new_failure_is_a_regression(void **state)
{
    (void)state;
    const struct {
        enum finding_id id;
        int rank_before;
        double tolerance;
        const char *findings;
    } cases[] = {
        {FINDING_HANG, NONE, 0.5, "fail[2]"},      {FINDING_HANG, 2, 0.1, ""},
        {FINDING_HANG, 6, 0.1, "fail[2]"},         {FINDING_SLOW_RANK, NONE, 0.1, "fail[2]"},
        {FINDING_SLOW_RANK, NONE, 0.5, "warn[2]"}, {FINDING_BELOW_CRITERIA, NONE, 0.1, ""},
        {FINDING_REGRESSION, NONE, 0.1, ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        make_run(0, 1);
        if (cases[i].rank_before != NONE)
            add_failure(&runs[0], cases[i].id, cases[i].rank_before);
        add_failure(make_run(1, 1), cases[i].id, 2);
        set_option(&runs[1], "tolerance", "10");
        assert_int_equal(compare_within(2, cases[i].tolerance),
                         cases[i].findings[0] == 'f' ? EXIT_SLOW : EXIT_PASS);
        expect_findings(&comparison.last, cases[i].findings);
    }
}

static void test_changes_name_their_run_and_their_hosts(void **state)
{
    (void)state;
    for (int at = 0; at < 4; at++) {
        struct record *run = make_run(at, 1);
        if (at == 1) // it knows no inventory and no option, as a log does not
            continue;
        record_add_inventory(run, "boot id", paths[at], NULL, 0);
        record_add_inventory(run, "driver", "550", (int[]){0, 6}, 2);
        record_add_inventory(run, "driver", at ? "560" : "550", (int[]){2, 4}, 2);
        record_add_inventory(run, at ? "known only later" : "NCCL_ALGO", "Ring", (int[]){0}, 1);
        set_option(run, "json", paths[at]);
        set_option(run, "partners", at == 3 ? "all" : "3");
        PUT(run->ranks[5].device.serial, "%d", at / 3);
        run->ranks[0].nic = (struct nic){true, "mlx5_0", .gbit_s = at == 3 ? 200 : 400};
    }
    set_option(&runs[2], "local_register", "0"); // the default, which older reports lack
    PUT(runs[3].ranks[5].device.uuid, "GPU-new");
    assert_int_equal(compare(4), EXIT_PASS);
    expect_changes("2 system driver (gpu[0001-0002]) 550 > 560\n"
                   "2 setting NCCL_ALGO (gpu0000) Ring > absent\n"
                   "3 hardware device at bus1 (gpu0002) GPU-5 > GPU-new\n"
                   "3 hardware NIC mlx5_0 (gpu0000) 400 Gb/s > 200 Gb/s\n"
                   "3 hardware serial at bus1 (gpu0002) 0 > 1\n"
                   "3 setting --partners () 3 > all\n");
}

static void test_runs_out_of_order_get_a_warning(void **state)
{
    (void)state;
    PUT(make_run(0, 1)->started, "2026-02-01T00:00:00Z");
    PUT(make_run(1, 1)->started, "2026-02-01 05:00:00"); // in no known zone
    PUT(make_run(2, 1)->started, "2026-01-01T00:00:00Z");
    assert_int_equal(compare(3), EXIT_PASS);
    expect_findings(&comparison.last, "warn[]");
    assert_mentions(comparison.last.findings[0].message, "2 is older than 0");
}

static void test_a_slow_device_is_reported_once(void **state)
{
    (void)state;
    const struct {
        double tolerance, other_tflops;
        const char *findings;
        enum finding_id first;
    } cases[] = {{0.1, 600, "fail[2]", FINDING_SLOW_DEVICE},
                 {0.2, 600, "fail[2]", FINDING_REGRESSION},
                 {0.6, 600, "warn[2]", FINDING_SLOW_DEVICE},
                 {0.1, 500, "fail[2] fail[2,5]", FINDING_SLOW_DEVICE}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        make_run(0, 1)->tests[TEST_COMPUTE] = TEST_FINISHED;
        struct record *run = make_run(1, 1);
        run->ranks[2].device.compute_tflops = 300;
        run->ranks[5].device.compute_tflops = cases[i].other_tflops;
        add_failure(run, FINDING_SLOW_DEVICE, 2);
        run->findings[0].test = TEST_COMPUTE;
        set_option(run, "tolerance", "10");
        assert_int_equal(compare_within(2, cases[i].tolerance),
                         cases[i].findings[0] == 'f' ? EXIT_SLOW : EXIT_PASS);
        expect_findings(&comparison.last, cases[i].findings);
        assert_int_equal(comparison.last.findings[0].id, cases[i].first);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_loss_fails_and_a_gain_does_not),
        cmocka_unit_test(test_a_decline_that_passes_each_baseline_shows),
        cmocka_unit_test(test_a_job_of_another_size_is_compared_by_its_devices),
        cmocka_unit_test(test_a_node_is_compared_with_itself_when_another_has_gone),
        cmocka_unit_test(test_runs_with_nothing_in_common_are_refused),
        cmocka_unit_test(test_an_unlike_run_leaves_a_gap_in_the_trend),
        cmocka_unit_test(test_steps_and_barriers_are_judged_as_sizes_are),
        cmocka_unit_test(test_only_a_new_failure_is_a_regression),
        cmocka_unit_test(test_changes_name_their_run_and_their_hosts),
        cmocka_unit_test(test_runs_out_of_order_get_a_warning),
        cmocka_unit_test(test_a_slow_device_is_reported_once),
    };
    return cmocka_run_group_tests(tests, NULL, clean_up);
}
