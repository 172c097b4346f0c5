// Pass marks for each link between nodes, and for each device.
#include "synthetic_sweep.h"

#include "limits/criteria.h"
#include "limits/marks.h"

static const char *const COLLECTIVES[] = {"allreduce", NULL};
static const struct catalog CATALOG = {.collectives = COLLECTIVES};

static struct criteria parse(const char *rows)
{
    struct criteria criteria;
    struct text file = {0}, problem = {0};
    text_add(&file, "collective,bytes,min_busbw_gb_s,max_time_us,min_tflops,nodes,device\n%s",
             rows);
    if (!criteria_read(&criteria, &CATALOG, "m.csv", file.chars, file.length, &problem))
        fail_msg("%s", problem.chars);
    text_free(&file);
    return criteria;
}

static void expect(struct record *record, const char *rows, const char *findings, const char *words)
{
    struct criteria criteria = parse(rows);
    marks_forget(record, MARK_CRITERIA);
    judge_criteria(record, &criteria, MARK_CRITERIA);
    criteria_free(&criteria);
    expect_findings(record, findings);
    if (words)
        expect_within(record->findings[0].message, words);
    for (int i = 0; !*findings && i < record->mark_count; i++)
        assert_int_equal(record->marks[i].status, MARK_MET);
}

// Two nodes of two, with 400 Gb/s NICs. Links 0 to 3 are between nodes.
static int set_up(void **state)
{
    struct record *record = *state = NEW_ARRAY(struct record, 1);
    make_finished_run(record, 2, 2, "H100");
    record->tests[TEST_LINKS] = record->tests[TEST_COPY] = TEST_FINISHED;
    record->tests[TEST_COMPUTE] = TEST_FINISHED;
    for (int i = 0; i < 8; i++) {
        struct rank_record *rank = &record->ranks[i % 4];
        struct link *link = record_new_link(record, i % 4, i % 4 ^ (i < 4 ? 2 : 1));
        link->bytes = MIB;
        link->bandwidth_gb_s = i < 4 ? 45 : 1;
        link->latency_us = i < 4 ? 5 : 99;
        rank->nic = (struct nic){.is_present = true, .gbit_s = 400};
        rank->device.copy_in_gb_s = rank->device.copy_out_gb_s = 50;
        rank->device.compute_tflops = 700;
    }
    return 0;
}

static int tear_down(void **state)
{
    record_free(*state);
    free(*state);
    return 0;
}

static void test_a_fabric_that_is_slow_everywhere_fails_and_names_nobody(void **state)
{
    struct record *record = *state;
    expect(record, "link,,45,5\nLinks,8G,45\nlink,0,,5\nlink,,99,,,3\nlink,,99,,,,A100", "", NULL);
    assert_int_equal(record->mark_count, 3);
    expect(record, "link,,46", "fail[]", "4 of 4 links between nodes missed");
    record->links[3].latency_us = 6;
    expect(record, "link,,45,5", "fail[]", "to rank 1 (gpu0000, device 0) takes 6.000 us");
    assert_true(record->marks[0].status == MARK_MISSED && record->marks[0].time_us == 6);
}

static void test_a_share_is_of_the_slower_nic(void **state)
{
    struct record *record = *state;
    expect(record, "link,,90%", "", NULL);
    expect(record, "link,,\"90,5 %\"", "fail[]", "45.00 GB/s, and the mark is 45.25 (m.csv:2).");
    record->ranks[0].nic.gbit_s = record->ranks[1].nic.gbit_s = 200;
    expect(record, "link,,100%", "", NULL);
}

static void test_what_cannot_be_judged_is_no_pass(void **state)
{
    struct record *record = *state;
    record->ranks[3].nic.gbit_s = NAN;
    expect(record, "link,,1%,99", "fail[]", "2 of 4 links between nodes could not be judged");
    expect_within(record->findings[0].message, "a NIC whose rate is not known");
    record->links[1].latency_us = NAN;
    expect(record, "link,,1,99", "fail[]", "no figure of latency");
    record->ranks[2].device.copy_out_gb_s = NAN;
    expect(record, "copy,,1", "fail[]", "1 of 4 devices could not be judged");
    for (int i = 0; i < 4; i++)
        record->links[i].tier = 0;
    expect(record, "link,,1%", "fail[]", "No link between nodes through a NIC was measured");
    record->link_count = 0;
    record->tests[TEST_LINKS] = TEST_NOT_ASKED;
    expect(record, "link,,1", "fail[]", "No link between nodes was measured");
    assert_int_equal(record->marks[0].status, MARK_NOT_MEASURED);
}

static void test_a_run_that_cannot_measure_a_row_is_refused(void **state)
{
    struct record *record = *state;
    struct criteria criteria = parse("link,,40,,,8\ncopy,,20\nlink,,40");
    struct text why = {0};
    assert_true(part_criteria_are_measurable(&criteria, record, &(struct teams){0}, &why));
    record->tests[TEST_LINKS] = TEST_NOT_ASKED;
    assert_false(part_criteria_are_measurable(&criteria, record, &(struct teams){0}, &why));
    expect_within(why.chars, "m.csv:4: the link mark cannot be measured, since --tests");
    text_free(&why);
    criteria_free(&criteria);
}

static void test_devices_that_miss_are_named(void **state)
{
    struct record *record = *state;
    expect(record, "copy,,50\ncompute,,,,700", "", NULL);
    record->ranks[1].device.copy_out_gb_s = 12;
    record->ranks[2].device.copy_in_gb_s = 25;
    record->ranks[3].device.compute_tflops = 300;
    expect(record, "copy,,50\ncompute,,,,700", "fail[1-2] fail[3]", "reaches 12.00 GB/s");
    expect_within(record->findings[1].message, "reaches 300.0 TFLOPS, and the mark is 700");
    PUT(record->ranks[3].device.name, "A100");
    expect(record, "compute,,,,700,,H100\ncompute,,,,250,,A100", "", NULL);
}

#define ON_A_CLUSTER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_A_CLUSTER(test_a_fabric_that_is_slow_everywhere_fails_and_names_nobody),
        ON_A_CLUSTER(test_a_share_is_of_the_slower_nic),
        ON_A_CLUSTER(test_what_cannot_be_judged_is_no_pass),
        ON_A_CLUSTER(test_a_run_that_cannot_measure_a_row_is_refused),
        ON_A_CLUSTER(test_devices_that_miss_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
