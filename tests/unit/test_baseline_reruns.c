// Real noise must not pass for a regression. The fixture holds the sizes that can fail, from the 40
// runs of one `bench/reruns.py`: ten runs of each scenario, in microseconds.
#include "synthetic_sweep.h"

#include "limits/baseline.h"
#include "limits/marks.h"

#include <stdio.h>
#include <stdlib.h>

enum { SCENARIOS = 4, RUNS = 10, PAIRS = RUNS * (RUNS - 1), SIZES = 7 };

static double next_cell(char **line)
{
    const char *cell = strsep(line, ",");
    assert_non_null(cell);
    return strtod(cell, NULL);
}

static void read_run(FILE *in, struct record *record, double slowdown)
{
    make_finished_run(record, 1, 2, NULL);
    for (int size = 0; size < SIZES; size++) {
        char line[200], *at = line;
        assert_non_null(fgets(line, sizeof line, in));
        (void)next_cell(&at); // the scenario
        (void)next_cell(&at); // the run
        double bytes = next_cell(&at), calls = next_cell(&at), time_us = slowdown * next_cell(&at);
        struct result *row = add_size(record, NONE, (int64_t)bytes, bytes / time_us / 1e3);
        row->iterations = (int64_t)calls;
        double *spread[] = {&row->min_us, &row->p50_us, &row->p90_us, &row->p99_us, &row->max_us};
        for (size_t i = 0; i < COUNT_OF(spread); i++)
            *spread[i] = slowdown * next_cell(&at);
    }
}

static struct record *read_runs(double slowdown)
{
    FILE *in = fopen(SOURCE_ROOT "/tests/fixtures/healthy-host-sweeps.csv", "re");
    assert_non_null(in);
    char header[200];
    assert_non_null(fgets(header, sizeof header, in));
    struct record *runs = NEW_ARRAY(struct record, SCENARIOS * RUNS);
    for (int i = 0; i < SCENARIOS * RUNS; i++)
        read_run(in, &runs[i], slowdown);
    assert_int_equal(fclose(in), 0);
    return runs;
}

// Of the ordered pairs of each scenario, with the later run slowed throughout.
// Returns how many neither failed nor warned.
static int count_failures(double slowdown, int failures[SCENARIOS])
{
    int quiet = 0;
    struct record *old = read_runs(1), *new = read_runs(slowdown);
    for (int i = 0; i < SCENARIOS * RUNS; i++) {
        for (int k = i - i % RUNS; k < i - i % RUNS + RUNS; k++) {
            marks_forget(&new[i], MARK_BASELINE);
            assert_int_equal(judge_baseline(&new[i], &old[k], "old.json", 0.1), SIZES);
            quiet += k != i && new[i].finding_count == 0;
            failures[i / RUNS] +=
                k != i && new[i].finding_count > 0 && new[i].findings[0].severity == SEVERITY_FAIL;
        }
    }
    for (int i = 0; i < SCENARIOS * RUNS; i++) {
        record_free(&old[i]);
        record_free(&new[i]);
    }
    free(old);
    free(new);
    return quiet;
}

static void test_no_healthy_rerun_fails_and_hardly_any_warns(void **state)
{
    (void)state;
    int failures[SCENARIOS] = {0};
    assert_in_range(count_failures(1, failures), SCENARIOS * PAIRS - 2, SCENARIOS * PAIRS);
    for (int i = 0; i < SCENARIOS; i++)
        assert_int_equal(failures[i], 0);
}

static void test_the_same_noise_does_not_hide_a_slowdown(void **state)
{
    (void)state;
    int at_half[SCENARIOS] = {0}, at_a_third[SCENARIOS] = {0};
    assert_int_equal(count_failures(2, at_half), 0);
    assert_int_equal(count_failures(3, at_a_third), 0);
    for (int i = 0; i < SCENARIOS; i++) {
        assert_in_range(at_half[i], i == 0 ? PAIRS : 2 * PAIRS / 3, PAIRS);
        assert_int_equal(at_a_third[i], PAIRS);
    }
}

// 32 nodes under 4 leaves, at 48 GB/s within a leaf and 40 across, give or take 3%. Each node meets
// three partners that the seed picks.
static void make_fabric(struct record *record, uint64_t *seed, bool knows_tiers, int slow_node)
{
    enum { NODES = 32, LEAF = 8 };
    make_finished_run(record, NODES, 1, "H100");
    for (int round = 0; round < 3; round++) {
        int step = 1 + random_below(seed, NODES - 1);
        for (int from = 0; from < NODES; from++) {
            int to = from ^ step;
            bool is_near = from / LEAF == to / LEAF;
            struct link *link = record_link(record, from, to);
            link->bytes = MIB;
            link->tier = knows_tiers ? 2 - is_near : NONE;
            link->bandwidth_gb_s = (is_near ? 48 : 40) * (0.97 + 0.06 * random_share(seed)) *
                                   (from == slow_node || to == slow_node ? 0.5 : 1);
        }
    }
}

static void test_new_partners_raise_no_alarm_and_hide_no_slow_device(void **state)
{
    (void)state;
    int named = 0, alarms = 0;
    uint64_t seed = 0;
    for (int trial = 0; trial < 600; trial++) {
        int slow_node = trial < 400 ? NONE : 5;
        struct record old, new;
        make_fabric(&old, &seed, trial % 2, NONE);
        make_fabric(&new, &seed, trial % 2, slow_node);
        (void)judge_baseline(&new, &old, "old.json", 0.1);
        alarms += slow_node == NONE && new.finding_count > 0;
        for (int i = 0; i < new.finding_count; i++) {
            for (int k = 0; k < new.findings[i].rank_count; k++, named++)
                assert_int_equal(new.findings[i].ranks[k], slow_node);
        }
        record_free(&old);
        record_free(&new);
    }
    assert_int_equal(alarms, 0);
    assert_in_range(named, 190, 200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_no_healthy_rerun_fails_and_hardly_any_warns),
        cmocka_unit_test(test_the_same_noise_does_not_hide_a_slowdown),
        cmocka_unit_test(test_new_partners_raise_no_alarm_and_hide_no_slow_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
