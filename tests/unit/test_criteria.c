#include "synthetic_sweep.h"

#include "limits/criteria.h"
#include "limits/marks.h"

#include <math.h>

static const char *const COLLECTIVES[] = {"allreduce", "allgather", NULL};
static const struct catalog CATALOG = {.collectives = COLLECTIVES};
#define HEADER "collective,bytes,min_busbw_gb_s,max_time_us,ranks,nodes,device,dtype,op,source\n"

static struct criteria parse(const char *text)
{
    struct criteria criteria;
    struct text problem = {0};
    if (!criteria_read(&criteria, &CATALOG, "site/m.csv", text, strlen(text), &problem))
        fail_msg("%s", problem.chars);
    return criteria;
}

static void judge(struct record *record, const char *text)
{
    struct criteria criteria = parse(text);
    marks_forget(record, MARK_CRITERIA);
    judge_criteria(record, &criteria, MARK_CRITERIA);
    criteria_free(&criteria);
}

static void test_a_micro_sign_is_a_u(void **state)
{
    (void)state;
    static const char *const files[] = {
        "Collective;Bytes;Max time (\u00b5s)\nallreduce;8;60,5 \u03bcs",
        "COLLECTIVE;BYTES;MAX TIME \uff08\u039cS\uff09\nALLREDUCE;8;60,5",
        "Collective;Bytes;Max time (\xb5s)\nallreduce;8;60,5\xa0\xb5s",
        "Collective;Bytes;Max time (\u00b5s);Caf\xe9\nallreduce;8;60,5",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct criteria criteria = parse(files[i]);
        assert_true(criteria.rows[0].max_time_us == 60.5);
        criteria_free(&criteria);
    }
}

static void test_a_spreadsheet_reads_as_a_clean_file(void **state)
{
    (void)state;
    static const char *const files[] = {
        HEADER "allreduce,8589934592,228.5,,8,,H100,float16,sum,Vendor\n",
        "\ufeffAcceptance;;\r\n\r\nOwner;Source;OP;DType;Device;Ranks;Min busbw (GB/s);Bytes;"
        "Collective;Nodes\r\nAda;\"Vendor\";SUM;Half; H100 ;8,0;228,5;8 "
        "GiB;All_Reduce;any\r\n;;\r\n",
        HEADER "all_reduce_perf,8G,228.5 GB/s,n/a,8,-,H100,half,sum,Vendor",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct criteria criteria = parse(files[i]);
        const struct criterion *row = criteria.rows;
        assert_int_equal(criteria.count, 1);
        assert_string_equal(row->collective, "allreduce");
        assert_true(row->bytes == INT64_C(8) << 30 && row->min_busbw_gb_s == 228.5);
        assert_true(isnan(row->max_time_us) && row->ranks == 8 && row->nodes == NONE);
        assert_true(row->dtypes == 1 << DTYPE_FLOAT16 && row->ops == 1 << OP_SUM);
        assert_string_equal(row->device, "H100");
        assert_string_equal(row->source, "Vendor");
        criteria_free(&criteria);
    }
}

static void test_titles_comments_and_extra_columns_are_not_taken_for_marks(void **state)
{
    (void)state;
    static const char *const files[] = {
        "Version,3,2026\nallreduce marks,8 nodes,v2\n" HEADER "allreduce,8,0,5",
        "#allreduce,4M,450\n" HEADER "#allreduce,4M,450\nallreduce,8,0,5",
        "id,collective,bytes,max_time_us\n# old,allreduce,4M,1\nnote\t\nx,allreduce,8,5",
        "collective,bytes,max_time_us,Last busbw,timestamp,node list\nallreduce,8,5,1,2,3",
        "collective,bytes,max_time_us,busbw measured,Memory (GB)\nallreduce,8,5,1,80",
        "collective,bytes,max_time_us,source\nallreduce,8,5,\"\nThe vendor, by mail\n\"",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct criteria criteria = parse(files[i]);
        assert_true(criteria.count == 1 && criteria.rows->max_time_us == 5);
        criteria_free(&criteria);
    }
}

static bool takes_column(const char *known, const char *heading, const char *cell,
                         struct text *problem)
{
    char file[256];
    PUT(file, "collective,bytes,%s,%s\nallreduce,8,%s,%s\n", known, heading,
        strchr(known, ',') ? "5,5" : "5", cell);
    struct criteria criteria;
    bool is_read = criteria_read(&criteria, &CATALOG, "m.csv", file, strlen(file), problem);
    criteria_free(&criteria);
    return is_read;
}

static void test_an_unknown_limit_is_refused_by_name(void **state)
{
    (void)state;
    static const char *const known[] = {"min_busbw_gb_s", "max_time_us",
                                        "min_busbw_gb_s,max_time_us"};
    static const char *const limits[] = {
        "max_spread",
        "maxSpread",
        "MAXSPREAD",
        "spread_max",
        "min_algbw_gb_s",
        "Minimum algbw",
        "algbw (min)",
        "max_time_ms",
        "max_time_us.1",
        "Max GPUs",
        "Min memory (GB)",
        "min_ranks",
        "Time limit",
        "ErrorLimit",
        "threshold",
        "Tolerance %",
        "algbw at least",
        "At most",
        "No more than",
        "upper_bound",
        "algbw floor",
        "Required bandwidth",
        "Target latency",
        "expected_algbw",
        "algbw >=",
        "jitter \u2264",
        "Not to exceed",
        "p99_us",
        "latency_us",
        "time_ms",
        "deadline_us",
        "busbw",
        "SLA",
        "Time (\u00b5s)",
    };
    static const char *const harmless[] = {
        "comment",       "owner",           "Admin",        "Minutes",         "Duration (min)",
        "Minor version", "Terminal",        "Limitations",  "Delimiter",       "Target cluster",
        "Required by",   "Floor",           "Limit source", "Threshold notes", "Measured time",
        "Last busbw",    "Most recent run", "Inbound port", "Passed",          "Expected date",
        "Unnamed: 0",    "\u5907\u6ce8",
    };
    for (size_t k = 0; k < COUNT_OF(known); k++) {
        for (size_t i = 0; i < COUNT_OF(limits); i++) {
            struct text problem = {0};
            char named[64];
            PUT(named, "m.csv:1: the column '%s' ", limits[i]);
            (void)takes_column(known[k], limits[i], "", &problem);
            expect_within(text_chars(&problem), named);
            text_free(&problem);
        }
        for (size_t i = 0; i < COUNT_OF(harmless); i++) {
            struct text problem = {0};
            if (!takes_column(known[k], harmless[i], "text", &problem))
                fail_msg("%s", problem.chars);
        }
    }
}

static void test_a_wrong_row_gets_its_line_and_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"collective,bytes,speed\nallreduce,8,high", "m.csv:1: the header has neither"},
        {"collective,bytes,min_busbw,max_time_us\nallreduce,8,1,1", "is 'min_busbw_gb_s' meant"},
        {HEADER "\nallreduse,8,1", "m.csv:3: collective 'allreduse' is not one of allreduce, allg"},
        {HEADER ",8,1", "m.csv:2: collective is empty"},
        {"collective,bytes,Minimum bus bandwidth,max_time_us\nallreduce,8,1,1",
         "is 'min_busbw_gb_s' meant"},
        {"collective,bytes,busbw_gb_s,max_time_us\nallreduce,8,1,1", "is 'min_busbw_gb_s' meant"},
        {"collective,bytes,min_busbw_gb_s,Max latency\nallreduce,8,1,1", "is 'max_time_us' meant"},
        {"collective,bytes,min_busbw_gb_s,latency_max_us\nallreduce,8,1,1",
         "is 'max_time_us' meant"},
        {"collective,bytes,min_busbw_gb_s,Time limit (us)\nallreduce,8,1,1",
         "is 'max_time_us' meant"},
        {"collective,bytes,min_busbw_gb_s,Maximum time\nallreduce,8,1,1", "is 'max_time_us' meant"},
        {"collective,bytes,max_time_us,Min GB/sec\nallreduce,8,1,1", "is 'min_busbw_gb_s' meant"},
        {"collective,bytes,max_time_us,busbw floor\nallreduce,8,1,1", "is 'min_busbw_gb_s' meant"},
        {"collective,bytes,max_time_us,Target busbw\nallreduce,8,1,1", "is 'min_busbw_gb_s' meant"},
        {"collective,bytes,min_busbw_gb_s,rank\nallreduce,8,1,8", "is 'ranks' meant"},
        {"collective,bytes,min_busbw_gb_s,Devices\nallreduce,8,1,H100", "is 'device' meant"},
        {"collective,bytes,Min busbw (Gb/s)\nallreduce,8,400",
         "m.csv:1: the column 'Min busbw (Gb/s)' is in bits"},
        {"collective,bytes,min_busbw_gb_s,ranks\nallreduce,8,100,\nallreduce,16,228,5,",
         "m.csv:3: min_busbw_gb_s '228' and the next cell"},
        {HEADER "allreduce,8,400 Gb/s", "m.csv:2: min_busbw_gb_s '400 Gb/s' is in bits"},
        {"Title\nallreduce,4M,450\n" HEADER "allreduce,8,1",
         "m.csv:2: a row stands above the header"},
        {"source,collective,bytes,max_time_us\n#PO-44,allreduce,8,1\nx,allreduce,16,1",
         "m.csv:2: this could be a row or a comment"},
        {"collective,bytes,max_time_us,source\nallreduce,8,1,\"\nallreduce,16,1,\"\n",
         "m.csv:2: a quote stands alone"},
        {"source,collective,bytes,max_time_us\n\",allreduce,8,1\n\",allreduce,16,1\n",
         "m.csv:2: a quote stands alone"},
        {"id,collective,bytes,max_time_us\n1,allreduce,8,1\n2\tallreduce\t16\t1",
         "m.csv:3: collective is empty"},
        {"collective,bytes,min_busbw_gb_s,notes,source\nallreduce,4M,0,95,contract",
         "m.csv:2: min_busbw_gb_s '0' and the next cell"},
        {HEADER "allreduce;8;1", "m.csv:2: collective 'allreduce;8;1' is not"},
        {HEADER "allreduce,,1", "m.csv:2: bytes is empty"},
        {HEADER "allreduce,0,1", "m.csv:2: bytes '0' is not above 0"},
        {HEADER "allreduce,8",
         "m.csv:2: the row gives no limit; allreduce takes min_busbw_gb_s or"},
        {HEADER "allreduce,8,90%", "m.csv:2: min_busbw_gb_s '90%' is a share, which only a link"},
        {HEADER "link,,110%", "m.csv:2: min_busbw_gb_s '110%' is more than"},
        {HEADER "copy,,20,5", "m.csv:2: the row gives a limit that cannot apply; copy takes"},
        {HEADER "compute,,600", "compute takes min_tflops"},
        {"collective,bytes,max_time_us,min_tflops\nallreduce,8,5,600", "a limit that cannot apply"},
        {"link,,40\n" HEADER "allreduce,8,1", "m.csv:1: a row stands above the header"},
        {HEADER "allreduce,8,#N/A,5", "m.csv:2: min_busbw_gb_s '#N/A' is not a number"},
        {HEADER "allreduce,8,,0", "m.csv:2: max_time_us '0' can never be met"},
        {HEADER "allreduce,8,1,,0", "m.csv:2: ranks '0' fits no run"},
        {HEADER "allreduce,8,1,,1,8", "m.csv:2: the row has more nodes than ranks"},
        {HEADER "allreduce,8,1,,,,,flaot", "m.csv:2: dtype 'flaot' is not one of int8"},
        {HEADER "allreduce,8,1,,,,,,add", "m.csv:2: op 'add' is not one of sum"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct criteria criteria;
        struct text problem = {0};
        assert_false(criteria_read(&criteria, &CATALOG, "m.csv", cases[i][0], strlen(cases[i][0]),
                                   &problem));
        expect_within(problem.chars, cases[i][1]);
        text_free(&problem);
    }
}

static void test_each_limit_is_exact_and_a_whole_job_names_nobody(void **state)
{
    (void)state;
    struct record record;
    make_finished_run(&record, 1, 4, "NVIDIA H100");
    add_size(&record, NONE, 1000000, 100);
    judge(&record, HEADER "allreduce,1000000,100,10");
    expect_findings(&record, "");
    assert_int_equal(record.marks[0].status, MARK_MET);
    judge(&record, HEADER "allreduce,1000000,100.001,10,,,,,,Vendor");
    expect_findings(&record, "fail[]");
    expect_within(record.findings[0].message,
                  "100.0000 GB/s, and the mark is 100.001 (m.csv:2, Ven");
    judge(&record, HEADER "allreduce,1000000,100,9.9");
    expect_findings(&record, "fail[]");
    expect_within(record.findings[0].message, "takes 10.00 us, and the mark is 9.9 ");
    assert_int_equal(record.mark_count, 1);
    record_free(&record);
}

static void test_columns_restrict_a_row(void **state)
{
    (void)state;
    struct record record;
    make_finished_run(&record, 2, 4, "NVIDIA H100 80GB");
    add_size(&record, NONE, MIB, 100);
    judge(&record, HEADER "allreduce,1M,1,,8,2,h100 80gb,float,sum\n"
                          "allgather,1M,999\nallreduce,1M,999,,4\nallreduce,1M,999,,,1\n"
                          "allreduce,1M,999,,,,A100\nallreduce,1M,999,,,,,half\n"
                          "allreduce,1M,999,,,,,,max\n");
    expect_findings(&record, "");
    assert_int_equal(record.mark_count, 1);
    PUT(record.ranks[5].device.name, "NVIDIA A100");
    judge(&record, HEADER "allreduce,1M,999,,,,H100\nallreduce,1M,1,,,,nvidia");
    expect_findings(&record, "");
    assert_int_equal(record.mark_count, 1);
    record_free(&record);
}

static void test_a_split_names_a_node_and_never_a_rail(void **state)
{
    (void)state;
    for (int split = SPLIT_NODE; split <= SPLIT_RAIL; split++) {
        struct record record;
        make_finished_run(&record, 3, 3, "H100");
        record.split = split;
        for (int group = 0; group < 3; group++)
            add_size(&record, group, MIB, group == 1 ? 50 : 100);
        judge(&record, split == SPLIT_NODE ? HEADER "allreduce,1M,90,,3,1\nallreduce,1M,999,,9"
                                           : HEADER "allreduce,1M,90,,3,3\nallreduce,1M,999,,3,1");
        expect_findings(&record, split == SPLIT_NODE ? "fail[3-5]" : "fail[]");
        assert_int_equal(record.mark_count, 3);
        record_free(&record);
    }
}

static void test_a_group_that_no_row_fits_is_not_passed_in_silence(void **state)
{
    (void)state;
    struct record record;
    make_cluster(&record, 2, (int[]){4, 3});
    record.split = SPLIT_NODE;
    record.tests[TEST_BANDWIDTH] = TEST_FINISHED;
    add_size(&record, 0, MIB, 100);
    add_size(&record, 1, MIB, 1);
    judge(&record, HEADER "allreduce,1M,90,,4");
    expect_findings(&record, "warn[]");
    expect_within(record.findings[0].message, "ranks 4-6 (gpu0001)");
    record_free(&record);
}

static void test_a_mark_that_was_not_measured_fails_a_finished_sweep(void **state)
{
    (void)state;
    struct record record;
    make_finished_run(&record, 1, 2, NULL);
    struct result *row = add_size(&record, NONE, MIB, 100);
    judge(&record, HEADER "allreduce,1M,1\nallreduce,2M,1");
    expect_findings(&record, "fail[]");
    expect_within(record.findings[0].message, "1 of 2 pass marks not measured");

    row->status = RESULT_SKIPPED;
    row->key.bytes = NONE;
    PUT(row->reason, "the library lacks it");
    judge(&record, HEADER "allreduce,1M,1");
    expect_within(record.findings[0].message, "since the library lacks it");

    record.tests[TEST_BANDWIDTH] = TEST_STARTED;
    judge(&record, HEADER "allreduce,1M,1");
    expect_findings(&record, "");
    assert_int_equal(record.marks[0].status, MARK_NOT_MEASURED);
    record_free(&record);
}

static void test_shared_devices_are_not_judged(void **state)
{
    (void)state;
    struct record record;
    make_finished_run(&record, 1, 2, "H100");
    add_size(&record, NONE, MIB, 1);
    record.waived = UINT64_C(1) << FINDING_TOO_FEW_DEVICES;
    struct new_finding finding = finding_start(FINDING_TOO_FEW_DEVICES, NONE);
    record_add_finding(&record, &finding);
    judge(&record, HEADER "allreduce,1M,999");
    expect_findings(&record, "info[]");
    assert_int_equal(record.marks[0].status, MARK_NOT_MEASURED);
    record_free(&record);
}

static void test_published_marks_know_their_devices(void **state)
{
    (void)state;
    static const struct {
        const char *device;
        int width;
        int64_t gib;
        double mark;
    } cases[] = {
        {"NVIDIA A100-SXM4-40GB", 8, 8, 228},
        {"NVIDIA A100-SXM4-80GB", 8, 16, 228},
        {"NVIDIA H100 80GB HBM3", 8, 16, 460},
        {"NVIDIA H200", 8, 16, 431},
        {"NVIDIA H200", 4, 16, 0},
        {"NVIDIA H200 NVL", 8, 16, 0},
        {"NVIDIA GH200 480GB", 8, 16, 0},
        {"NVIDIA H100 PCIe", 8, 16, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct record record;
        make_finished_run(&record, 1, cases[i].width, cases[i].device);
        add_size(&record, NONE, cases[i].gib << 30, 100);
        struct criteria published = published_criteria(&record);
        judge_criteria(&record, &published, MARK_FOR_INFORMATION);
        expect_findings(&record, "");
        assert_int_equal(record.mark_count, cases[i].mark > 0);
        if (cases[i].mark > 0)
            assert_true(record.marks[0].min_busbw_gb_s == cases[i].mark &&
                        record.marks[0].status == MARK_MISSED);
        criteria_free(&published);
        record_free(&record);
    }
}

static void test_a_column_of_figures_is_refused_unless_it_is_a_label(void **state)
{
    (void)state;
    static const char *const limits[][2] = {
        {"deadline", "50"}, {"time", "< 5 ms"},      {"Contract", "400 GB/s"}, {"Goal", "90%"},
        {"GPU time", "5"},  {"Zeit", "\u2264 60.5"}, {"\u4e0a\u9650", "5"},
    };
    static const char *const harmless[][2] = {
        {"id", "1"},
        {"#", "1"},
        {"Unnamed: 0", "0"},
        {"Ticket", "4411"},
        {"comment", "5"},
        {"p99_us note", "5"},
        {"Measured time", "4.5"},
        {"Last busbw", "9"},
        {"time", "10:32"},
        {"Set", "2026-01-31"},
        {"Card", "80GB"},
        {"Memory (GB)", "80"},
        {"Why", "2 vendors"},
        {"Version", "1.2"},
        {"Spare", "n/a"},
    };
    struct text problem = {0};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        char named[80];
        PUT(named, "m.csv:1: the column '%s' holds numbers", limits[i][0]);
        assert_false(takes_column("max_time_us", limits[i][0], limits[i][1], &problem));
        expect_within(problem.chars, named);
        text_free(&problem);
    }
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (!takes_column("max_time_us", harmless[i][0], harmless[i][1], &problem))
            fail_msg("%s", problem.chars);
    struct criteria prose = parse("collective,bytes,max_time_us,Why\nallreduce,8,5,by contract\n"
                                  "allreduce,16,5,4411\nallreduce,32,5,as before\n");
    assert_int_equal(prose.count, 3);
    criteria_free(&prose);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_micro_sign_is_a_u),
        cmocka_unit_test(test_a_spreadsheet_reads_as_a_clean_file),
        cmocka_unit_test(test_titles_comments_and_extra_columns_are_not_taken_for_marks),
        cmocka_unit_test(test_an_unknown_limit_is_refused_by_name),
        cmocka_unit_test(test_a_wrong_row_gets_its_line_and_cause),
        cmocka_unit_test(test_each_limit_is_exact_and_a_whole_job_names_nobody),
        cmocka_unit_test(test_columns_restrict_a_row),
        cmocka_unit_test(test_a_split_names_a_node_and_never_a_rail),
        cmocka_unit_test(test_a_group_that_no_row_fits_is_not_passed_in_silence),
        cmocka_unit_test(test_a_mark_that_was_not_measured_fails_a_finished_sweep),
        cmocka_unit_test(test_shared_devices_are_not_judged),
        cmocka_unit_test(test_published_marks_know_their_devices),
        cmocka_unit_test(test_a_column_of_figures_is_refused_unless_it_is_a_label),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
