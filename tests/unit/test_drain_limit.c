// How many of the rejected nodes are drained, and the reason that Slurm is given.
#include "synthetic_cluster.h"
#include "synthetic_run.h"

#include "cli/table.h"
#include "report/drain_plan.h"

static struct node_limit limit_of(const char *typed, bool is_valid)
{
    struct options options = {.drain_limit = {NONE, NAN}};
    struct text why = {0};
    if (typed)
        assert_int_equal(option_read(option_find("--drain-limit"), NULL, typed, &options, &why),
                         is_valid);
    text_free(&why);
    return options.drain_limit;
}

static void the_guard_holds_back_what_may_share_a_cause(void **state)
{
    (void)state;
    static const struct {
        const char *faults, *limit, *drained; // slow, below a mark, wrong data; on 6 nodes
    } CASES[] = {
        {"sw", NULL, "01"},   {"sb", NULL, ""},
        {"ww", NULL, ""},     {"ssw", NULL, "2"},
        {"ss", "2", "01"},    {"sw", "1", ""},
        {"s", "0", ""},       {"sss", "50%", "012"},
        {"sss", "49.9%", ""}, {"ssssss", "100%", "012345"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct record record;
        make_healthy_run(&record, 6, 1);
        record.drain_limit = limit_of(CASES[i].limit, true);
        for (const char *fault = CASES[i].faults; *fault; fault++)
            add_finding(&record,
                        *fault == 's'   ? FINDING_SLOW_NODE
                        : *fault == 'b' ? FINDING_BELOW_CRITERIA
                                        : FINDING_WRONG_DATA,
                        SEVERITY_FAIL, (int)(fault - CASES[i].faults));
        struct drain_plan plan = drain_decide(&record);
        struct text drained = {0};
        for (int node = 0; node < plan.bad_count; node++)
            if (plan.bad[node].is_drained)
                text_add(&drained, "%d", node);
        assert_string_equal(text_chars(&drained), CASES[i].drained);
        assert_int_equal(plan.faulty_count, strlen(CASES[i].faults));
        text_free(&drained);
        drain_plan_free(&plan);
        record_free(&record);
    }
}

static void a_limit_is_a_count_or_a_share(void **state)
{
    (void)state;
    static const char *const BAD[] = {"",     "%",   "-1",  "1.5",  "101%", "-5%",
                                      "1e1%", "5%%", "5 %", "nan%", "half"};
    for (size_t i = 0; i < COUNT_OF(BAD); i++)
        (void)limit_of(BAD[i], false);
}

static void the_reason_starts_with_the_device_and_the_figure(void **state)
{
    (void)state;
    struct record record;
    make_healthy_run(&record, 8, 2);
    for (int rank = 0; rank < record.rank_count; rank++)
        record.ranks[rank].device.compute_tflops = rank == 1 ? 301 : 650;
    struct new_finding finding = finding_start(FINDING_SLOW_DEVICE, TEST_COMPUTE);
    finding_blame(&finding, 1);
    record_add_finding(&record, &finding);
    add_finding(&record, FINDING_WRONG_DATA, SEVERITY_FAIL, 5);
    record.ranks[5].device.index = 0; // as where each rank sees only its own
    judge_verdict(&record);
    struct drain_plan plan = drain_decide(&record);
    assert_string_equal(plan.bad[0].detail.chars, "GPU 1 301 TFLOPS vs 650");
    assert_string_equal(plan.bad[1].detail.chars, "GPU 5d:00.0 wrong-data");
    drain_plan_free(&plan);
    record_free(&record);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_guard_holds_back_what_may_share_a_cause),
        cmocka_unit_test(a_limit_is_a_count_or_a_share),
        cmocka_unit_test(the_reason_starts_with_the_device_and_the_figure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
