#include "synthetic_run.h"

static void assert_verdict(struct record *record, int exit_code)
{
    judge_verdict(record);
    assert_int_equal(record->exit_code, exit_code);
    assert_string_equal(verdict_names[record->verdict], exit_code == 0   ? "pass"
                                                        : exit_code == 8 ? "incomplete"
                                                                         : "fail");
}

// One letter for each rank: ok, suspect, faulty or unknown.
static void assert_statuses(struct record *record, const char *expected)
{
    judge_verdict(record);
    char actual[16] = {0};
    for (int rank = 0; rank < record->rank_count; rank++)
        actual[rank] = rank_status_names[record->ranks[rank].status][0];
    assert_string_equal(actual, expected);
}

static void test_every_combination_of_faults_has_the_documented_code(void **state)
{
    (void)state;
    static const struct {
        int exit_code, finding;
    } BY_PRECEDENCE[] = {{4, FINDING_WRONG_DATA},    {6, FINDING_HANG},
                         {7, FINDING_LIBRARY_ERROR}, {3, FINDING_DEVICE_HEALTH},
                         {5, FINDING_SLOW_RANK},     {8, NONE}};
    for (unsigned set = 0; set < 1U << COUNT_OF(BY_PRECEDENCE); set++) {
        struct record record;
        make_healthy_run(&record, 2, 2);
        for (size_t i = 0; i < COUNT_OF(BY_PRECEDENCE); i++) {
            size_t at = (i + set) % COUNT_OF(BY_PRECEDENCE);
            if (set >> at & 1 && BY_PRECEDENCE[at].finding == NONE)
                record.finished = false;
            else if (set >> at & 1)
                add_finding(&record, BY_PRECEDENCE[at].finding, SEVERITY_FAIL, 1);
        }
        assert_verdict(&record, set ? BY_PRECEDENCE[__builtin_ctz(set)].exit_code : 0);
        record_free(&record);
    }
}

static int documented_code(const char *id)
{
    static const char *const IDS[] = {
        [4] = " wrong-data broken-barrier ",
        [5] = (" slow-rank slow-node slow-link flaky below-criteria regression "
               "slow-switch slow-group lossy-link slow-device "),
        [6] = " hang dead-link dead-switch mtu ",
        [7] = " library-error lost-rank ",
    };
    char word[40];
    PUT(word, " %s ", id);
    for (int code = 4; code <= 7; code++)
        if (strstr(IDS[code], word))
            return code;
    return 3;
}

static void test_each_finding_fails_the_run_only_as_a_failure_or_when_strict(void **state)
{
    (void)state;
    for (int id = 0; id < FINDING_COUNT; id++) {
        for (int way = 0; way < 6; way++) {
            enum severity severity = way / 2;
            struct record record;
            make_healthy_run(&record, 1, 2);
            record.strict = way % 2;
            add_finding(&record, id, severity, NONE);
            bool fails = severity == SEVERITY_FAIL || (severity == SEVERITY_WARN && record.strict);
            assert_verdict(&record, fails ? documented_code(finding_names[id]) : 0);
            record_free(&record);
        }
    }
}

static void test_a_waiver_covers_its_own_finding_only_even_when_strict(void **state)
{
    (void)state;
    struct record record;
    make_healthy_run(&record, 1, 2);
    record.strict = true;
    record.waived = UINT64_C(1) << FINDING_PORT_HEALTH;
    add_finding(&record, FINDING_PORT_HEALTH, SEVERITY_FAIL, 0);
    assert_verdict(&record, 0);
    assert_statuses(&record, "oo");
    add_finding(&record, FINDING_MEMLOCK, SEVERITY_WARN, 1);
    assert_verdict(&record, 3);
    record_free(&record);
}

static void test_a_pass_needs_a_finished_run_in_which_something_ran(void **state)
{
    (void)state;
    struct record record;
    make_even_cluster(&record, 1, 2);
    assert_int_equal(record.verdict, VERDICT_INCOMPLETE);
    assert_verdict(&record, 8);
    record.set_up = record.finished = true;
    assert_verdict(&record, 3);
    add_timed_row(&record, allreduce_key(TEST_CORRECTNESS, 8), 0, NAN)->status = RESULT_SKIPPED;
    assert_verdict(&record, 3);
    assert_statuses(&record, "uu");
    add_timed_row(&record, allreduce_key(TEST_BANDWIDTH, 8), 5, 10);
    assert_verdict(&record, 0);
    PUT(record.output_error, "the disk is full");
    assert_verdict(&record, 7);
    PUT(record.usage_error, "-b: junk");
    assert_verdict(&record, 2);
    record_free(&record);
}

static void test_only_a_failure_of_its_own_makes_a_rank_faulty(void **state)
{
    (void)state;
    struct record record;
    make_healthy_run(&record, 3, 2);
    assert_statuses(&record, "oooooo");
    add_finding(&record, FINDING_SLOW_RANK, SEVERITY_FAIL, 1);
    add_finding(&record, FINDING_CPU_BINDING, SEVERITY_WARN, 4);
    add_finding(&record, FINDING_PRELOAD, SEVERITY_INFO, 5);
    struct new_finding link = finding_start(FINDING_SLOW_LINK, TEST_LINKS);
    link.names_a_path = true;
    finding_blame(&link, 1);
    finding_blame(&link, 2);
    record_add_finding(&record, &link);
    assert_statuses(&record, "ofsoso");
    record_free(&record);
}

static void test_nobody_is_cleared_by_a_short_run_or_beside_an_untraced_fault(void **state)
{
    (void)state;
    struct record record;
    make_healthy_run(&record, 3, 1);
    add_finding(&record, FINDING_SLOW_RANK, SEVERITY_FAIL, 1);
    record.finished = false;
    assert_statuses(&record, "ufu");
    record.finished = true;
    add_finding(&record, FINDING_WRONG_DATA, SEVERITY_FAIL, NONE);
    assert_statuses(&record, "ufu");
    record_free(&record);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_combination_of_faults_has_the_documented_code),
        cmocka_unit_test(test_each_finding_fails_the_run_only_as_a_failure_or_when_strict),
        cmocka_unit_test(test_a_waiver_covers_its_own_finding_only_even_when_strict),
        cmocka_unit_test(test_a_pass_needs_a_finished_run_in_which_something_ran),
        cmocka_unit_test(test_only_a_failure_of_its_own_makes_a_rank_faulty),
        cmocka_unit_test(test_nobody_is_cleared_by_a_short_run_or_beside_an_untraced_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
