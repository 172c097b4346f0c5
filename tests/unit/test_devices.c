// The judge of copy and compute, and the matrices.
#include "report/summary.h"
#include "report/text/parts.h"
#include "suite/device/judge/judge.h"
#include "suite/device/judge/matrices.h"
#include "verdicts.h"

enum { ALONE, TOGETHER, MOST_RANKS = 512, BYTES = 1000000 };

static const struct figure FIGURES[] = {
    {"alone", "copies", offsetof(struct device_identity, copy_in_gb_s)},
    {"together", "copies", .is_together = true},
};
static const struct device_subject SUBJECT = {FIGURES, 2, "Speed it up.", "Replace it."};

static struct record record;
static struct device_report reports[MOST_RANKS];
static double rates[1 + DEVICE_RETESTS][2][MOST_RANKS];

static void set_rate(int figure, int rank, double gb_s)
{
    for (int pass = 0; pass <= DEVICE_RETESTS; pass++)
        rates[pass][figure][rank] = gb_s;
}

static void start(int nodes, int width)
{
    record_free(&record);
    make_even_cluster(&record, nodes, width);
    record.verified = true;
    for (int rank = 0; rank < record.rank_count; rank++) {
        struct device_identity *device = &record.ranks[rank].device;
        *device = (struct device_identity){true, rank % width, .name = "A", .copy_in_gb_s = NAN};
        PUT(device->bus_id, "0000:%02x:00.0", rank % width);
        reports[rank] = (struct device_report){.calls = {8, 8}};
        set_rate(ALONE, rank, 50);
        set_rate(TOGETHER, rank, 24);
    }
}

// Returns the number of passes.
static int judge_with(double tolerance, int most_passes)
{
    struct device_scan scan = {&SUBJECT,
                               2,
                               {TEST_COPY, "", DTYPE_UINT32, NONE, false, NONE, NONE, BYTES, 1},
                               tolerance,
                               true};
    do {
        for (int rank = 0; rank < record.rank_count; rank++)
            for (int figure = ALONE; figure <= TOGETHER; figure++)
                reports[rank].time_us[figure] = BYTES / 1e3 / rates[scan.passes][figure][rank];
    } while (device_scan_add(&scan, &record, reports) && scan.passes < most_passes);
    device_scan_conclude(&scan, &record, reports);
    free(scan.standings);
    return scan.passes;
}

static int judge(void)
{
    return judge_with(0.1, 1 + DEVICE_RETESTS);
}

static const char *assert_names(enum finding_id id, int rank)
{
    const struct finding *finding = only_finding(&record, id);
    assert_int_equal(finding->rank_count, 1);
    assert_int_equal(finding->ranks[0], rank);
    return finding->message;
}

static void test_a_slow_device_is_named_once_with_its_cause(void **state)
{
    (void)state;
    start(2, 4);
    set_rate(ALONE, 5, 6);
    set_rate(TOGETHER, 5, 6);
    set_rate(TOGETHER, 4, 42); // it shares a switch with the slow one
    PUT(reports[5].cause, "PCIe x4");
    reports[5].is_bound_far = true;
    assert_int_equal(judge(), 3);
    const char *message = assert_names(FINDING_SLOW_DEVICE, 5);
    assert_mentions(message, "at 6.00 GB/s, where others of its model reach 50.0");
    assert_mentions(message, "Under load: PCIe x4.");
    assert_mentions(message, "bound to CPUs far");
    assert_true(fabs(record.ranks[5].device.copy_in_gb_s - 6) < 1e-9);
    assert_true(fabs(record.results[0].algbw_gb_s - 6) < 1e-9);
    assert_int_equal(record.results[0].status, RESULT_PASS);
}

static void test_the_level_holds_when_most_are_slow(void **state)
{
    (void)state;
    start(4, 8);
    bool is_guilty[MOST_RANKS] = {false};
    for (int rank = 8; rank < 32; rank++) {
        set_rate(ALONE, rank, 25);
        is_guilty[rank] = true;
    }
    judge();
    assert_int_equal(assert_only_guilty_named(&record, is_guilty), 24);
    assert_int_equal(record.finding_count, 9);
}

static void test_what_does_not_hold_up_convicts_nobody(void **state)
{
    (void)state;
    for (int pass = 0; pass <= DEVICE_RETESTS; pass++) {
        start(1, 4);
        set_rate(ALONE, 2, 30);
        rates[pass][ALONE][2] = 49;
        assert_int_equal(judge(), pass + 1);
        assert_int_equal(record.finding_count, 0);
        assert_true(record.ranks[2].device.copy_in_gb_s > 48);

        start(1, 4);
        set_rate(ALONE, 2, 70);
        rates[pass][ALONE][2] = 50;
        judge();
        assert_int_equal(record.finding_count, 0);
    }
    start(1, 4);
    set_rate(ALONE, 2, 30);
    judge_with(0.1, DEVICE_RETESTS); // a signal came first
    assert_int_equal(record.finding_count, 0);
}

static void test_healthy_scatter_and_a_few_lucky_chips_name_nobody(void **state)
{
    (void)state;
    uint64_t chance = 1;
    for (int trial = 0; trial < 20; trial++) {
        start(64, 8);
        for (int rank = 0; rank < record.rank_count; rank++) {
            double own = rank % 100 == 0 ? 58 : 47 + 6 * random_share(&chance);
            for (int pass = 0; pass <= DEVICE_RETESTS; pass++) {
                rates[pass][ALONE][rank] = own * (1 - 0.03 * random_share(&chance));
                rates[pass][TOGETHER][rank] = 20 + 6 * random_share(&chance);
            }
        }
        judge();
        assert_int_equal(record.finding_count, 0);
    }
}

static void test_only_devices_of_one_model_are_compared(void **state)
{
    (void)state;
    start(2, 3);
    for (int rank = 3; rank < 6; rank++) {
        PUT(record.ranks[rank].device.name, "%s", rank == 5 ? "C" : "B");
        set_rate(ALONE, rank, rank == 5 ? 3 : 12);
        set_rate(TOGETHER, rank, rank == 5 ? 3 : 12);
    }
    assert_int_equal(judge(), 1);
    assert_int_equal(record.finding_count, 0);
    assert_mentions(record.notes[0].text, "1 device was not compared");
    assert_true(summary_devices_were_compared(&record));
}

static void test_a_skipped_device_is_no_peer_and_keeps_its_node_from_acceptance(void **state)
{
    (void)state;
    for (int is_like = 0; is_like < 2; is_like++) {
        start(2, 1);
        reports[0] = (struct device_report){.calls = {8}, .is_skipped = true, .cause = "no BLAS"};
        reports[1].time_us[ALONE] = 1;
        PUT(record.ranks[0].device.name, "%s", is_like ? "A" : "B");
        struct device_scan scan = {
            &SUBJECT,
            1,
            {TEST_COMPUTE, "", DTYPE_BFLOAT16, NONE, false, NONE, NONE, NONE, 64},
            0.1,
            true};
        assert_false(device_scan_add(&scan, &record, reports));
        device_scan_conclude(&scan, &record, reports);
        free(scan.standings);
        assert_int_equal(record.finding_count, 1);
        assert_mentions(record.findings->message, "was skipped in compute: no BLAS.");
        assert_mentions(record.notes[0].text, "1 device was not compared");
        record.finished = true;
        judge_verdict(&record);
        assert_int_equal(record.node_verdicts[0].gaps == GAP_BIT(CUT_SHORT), is_like);
        assert_false(record.node_verdicts[1].gaps & GAP_BIT(CUT_SHORT));
    }
}

static void test_shared_devices_are_not_judged(void **state)
{
    (void)state;
    start(1, 4);
    set_rate(ALONE, 1, 5);
    set_rate(TOGETHER, 2, 5);
    assert_int_equal(judge_with(NAN, 3), 1);
    assert_int_equal(record.finding_count, 0);
    assert_mentions(record.notes[0].text, "ranks share devices");
}

static void test_slowness_together_is_judged_by_the_same_place_in_like_nodes(void **state)
{
    (void)state;
    start(2, 4);
    set_rate(TOGETHER, 6, 12);
    judge();
    assert_mentions(assert_names(FINDING_SLOW_DEVICE, 6), "at once");

    start(2, 4); // both nodes are built that way
    set_rate(TOGETHER, 2, 12);
    set_rate(TOGETHER, 6, 12);
    assert_int_equal(judge(), 1);

    start(2, 4); // two devices split one link unevenly
    set_rate(TOGETHER, 0, 36);
    set_rate(TOGETHER, 1, 12);
    assert_int_equal(judge(), 1);

    start(2, 2); // the second node's ranks have other slots, which share a switch
    PUT(record.ranks[3].device.bus_id, "0000:77:00.0");
    set_rate(TOGETHER, 2, 12);
    set_rate(TOGETHER, 3, 12);
    assert_int_equal(judge(), 1);
}

static void test_slowness_together_in_a_node_without_its_like_only_warns(void **state)
{
    (void)state;
    start(1, 4);
    set_rate(TOGETHER, 2, 12);
    judge();
    assert_int_equal(record.finding_count, 1);
    assert_int_equal(record.findings->severity, SEVERITY_WARN);
    assert_int_equal(record.findings->ranks[0], 2);
}

static void test_wrong_data_names_the_device_unless_all_err_alike(void **state)
{
    (void)state;
    start(1, 1);
    reports[0].wrong[ALONE] = 3;
    reports[0].first = (struct device_mismatch){ALONE, 7, 0x10, 0x11};
    judge();
    assert_mentions(assert_names(FINDING_WRONG_DATA, 0), "0x00000011 instead of 0x00000010");
    assert_int_equal(record.results[0].status, RESULT_FAIL);
    assert_int_equal(record.ranks[0].wrong, 3);

    for (uint64_t other_index = 7; other_index <= 8; other_index++) {
        start(1, 2);
        reports[0].wrong[ALONE] = reports[1].wrong[ALONE] = 1;
        reports[0].first.index = 7;
        reports[1].first.index = other_index;
        judge();
        assert_int_equal(record.findings->id, FINDING_WRONG_DATA);
        assert_int_equal(assert_only_guilty_named(&record, (bool[]){true, true}),
                         other_index == 7 ? 0 : 2);
    }
}

static void test_a_finding_says_that_its_last_cycle_was_not_counted(void **state)
{
    (void)state;
    start(1, 4);
    set_rate(ALONE, 2, 30);
    record.cycles = 5;
    judge();
    for (; record.cycles <= 6; record.cycles++) {
        struct text out = {0};
        text_finding(&out, &record, record.findings);
        assert_int_equal(strstr(out.chars, "unfinished") != NULL, record.cycles == 5);
        text_free(&out);
    }
}

static int64_t integer_of(uint16_t element)
{
    float value;
    memcpy(&value, &(uint32_t){(uint32_t)element << 16}, sizeof value);
    assert_true(value != 0 && value == truncf(value));
    return (int64_t)value;
}

static void test_the_largest_product_is_exact_in_any_order(void **state)
{
    (void)state;
    const uint64_t size = LARGEST_MATRIX;
    void *memory = alloc_array(matrices_bytes(size), 1);
    struct matrices matrices = matrices_at(memory, size);
    matrices_fill(&matrices, size, 5);
    unsigned row_bits = 0, column_bits = 0;
    for (uint64_t column = 0; column < COLUMN_PERIOD; column++) {
        uint64_t row = 263 * column + 1;
        int64_t sum = 0, magnitude = 0;
        for (uint64_t at = 0; at < size; at++) {
            uint16_t a = matrices.rows[row % ROW_PERIOD * size + at];
            uint16_t b = matrices.columns[column * size + at];
            sum += integer_of(a) * integer_of(b);
            magnitude += llabs(integer_of(a) * integer_of(b));
            row_bits |= a;
            column_bits |= b;
        }
        assert_true(magnitude < 1 << 24);
        assert_true(matrices.answer[column * size + row] == (float)sum);
    }
    assert_int_equal(row_bits & column_bits, 0xffff);
    free(memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_slow_device_is_named_once_with_its_cause),
        cmocka_unit_test(test_the_level_holds_when_most_are_slow),
        cmocka_unit_test(test_what_does_not_hold_up_convicts_nobody),
        cmocka_unit_test(test_healthy_scatter_and_a_few_lucky_chips_name_nobody),
        cmocka_unit_test(test_only_devices_of_one_model_are_compared),
        cmocka_unit_test(test_a_skipped_device_is_no_peer_and_keeps_its_node_from_acceptance),
        cmocka_unit_test(test_shared_devices_are_not_judged),
        cmocka_unit_test(test_slowness_together_is_judged_by_the_same_place_in_like_nodes),
        cmocka_unit_test(test_slowness_together_in_a_node_without_its_like_only_warns),
        cmocka_unit_test(test_wrong_data_names_the_device_unless_all_err_alike),
        cmocka_unit_test(test_a_finding_says_that_its_last_cycle_was_not_counted),
        cmocka_unit_test(test_the_largest_product_is_exact_in_any_order),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    record_free(&record);
    return failures;
}
