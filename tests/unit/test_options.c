#include "cli/table.h"
#include "lines.h"

static const struct catalog CATALOG = {(const char *const[]){"auto", "nccl", "mpi", NULL},
                                       (const char *const[]){"allreduce", "gather", NULL}};

// The options point into `words` and `argv`.
struct parsed {
    char words[512], *argv[64];
    struct options options;
    char complaint[1024];
};

static bool parse(struct parsed *parsed, const char *line)
{
    char **argv = parsed->argv;
    int argc = 1;
    argv[0] = "ddpbench";
    PUT(parsed->words, "%s", line);
    for (char *rest = *line ? parsed->words : NULL; rest;)
        argv[argc++] = strsep(&rest, " ");
    struct text complaint = {0};
    bool ok = options_parse(&parsed->options, &CATALOG, argc, argv, &complaint);
    PUT(parsed->complaint, "%s", text_chars(&complaint));
    text_free(&complaint);
    return ok;
}

static const struct options *accept(struct parsed *parsed, const char *line)
{
    if (!parse(parsed, line))
        fail_msg("'%s' was refused: %s", line, parsed->complaint);
    return &parsed->options;
}

// The complaint is one line that starts with the option as it was typed.
static void assert_refused(const char *line, const char *flag, const char *reason)
{
    struct parsed parsed;
    bool ok = parse(&parsed, line);
    const char *complaint = parsed.complaint;
    if (ok || strncmp(complaint, flag, strlen(flag)) != 0 || complaint[strlen(flag)] != ':' ||
        strchr(complaint, '\n') || !strstr(complaint, reason))
        fail_msg("'%s' gave: %s", line, complaint);
}

static void test_the_defaults(void **state)
{
    (void)state;
    struct parsed parsed;
    const struct options *options = accept(&parsed, "");
    assert_int_equal(options->command, COMMAND_RUN);
    assert_int_equal(options->backend, BACKEND_AUTO);
    assert_int_equal(options->tests, 1 << TEST_COPY | 1 << TEST_COMPUTE | 1 << TEST_LINKS |
                                         1 << TEST_CORRECTNESS | 1 << TEST_BARRIER |
                                         1 << TEST_BANDWIDTH);
    assert_int_equal(options->collectives, 1);
    assert_true(options->dtypes == 0 && options->ops == 0 && options->root == 0);
    assert_true(options->min_bytes == NONE && options->max_bytes == NONE && options->seed == NONE);
    assert_true(options->iterations == NONE && options->warmup_iterations == NONE);
    assert_true(options->check == 1 && options->cycles == 1 && options->partners == 3);
    assert_true(options->timeout == 120 && options->tolerance_percent == 10);
    assert_int_equal(options->placement, PLACEMENT_OUT_OF_PLACE);
    assert_int_equal(options->mpi_threads, MPI_THREADS_MULTIPLE);
    assert_int_equal(options_step_bytes(options), NONE);
    for (int file = 0; file < FILE_COUNT; file++)
        assert_null(options->files[file]);
}

static void test_every_spelling_of_an_option_and_the_last_one_wins(void **state)
{
    (void)state;
    static const char *const LINES[] = {"-e 8K", "-e8K", "--maxbytes 8K", "--maxbytes=8K",
                                        "-e 1G -e 8192"};
    for (size_t i = 0; i < COUNT_OF(LINES); i++) {
        struct parsed parsed;
        assert_int_equal(accept(&parsed, LINES[i])->max_bytes, 8192);
        assert_true(options_has(&parsed.options, "maxbytes"));
        assert_false(options_has(&parsed.options, "minbytes"));
    }
}

static void test_lists_aliases_and_all(void **state)
{
    (void)state;
    struct parsed parsed;
    const struct options *options =
        accept(&parsed, "-d float,half,DOUBLE -o all -r all --partners all --collective gather "
                        "--tests barrier,links --backend mpi --waive memlock --waive hostname");
    assert_int_equal(options->dtypes, 1 << DTYPE_FLOAT32 | 1 << DTYPE_FLOAT16 | 1 << DTYPE_FLOAT64);
    assert_int_equal(options->ops, (1 << OP_COUNT) - 1);
    assert_true(options->root == ALL && options->partners == ALL);
    assert_true(options->collectives == 2 && options->backend == 2);
    assert_int_equal(options->tests, 1 << TEST_LINKS | 1 << TEST_BARRIER);
    assert_int_equal(options->waived, 1 << FINDING_MEMLOCK | 1 << FINDING_HOSTNAME);
}

static void test_options_that_bear_on_each_other(void **state)
{
    (void)state;
    struct parsed parsed;
    assert_int_equal(options_step_bytes(accept(&parsed, "-i 4K")), 4096);
    assert_int_equal(options_step_bytes(accept(&parsed, "-f 1")), 1 << 20);
    assert_int_equal(options_step_bytes(accept(&parsed, "-i 4K -f 2")), NONE);
    assert_int_equal(accept(&parsed, "--duration 1m")->cycles, 0);
    assert_int_equal(accept(&parsed, "--duration 1m -N 4")->cycles, 4);
    assert_int_equal(accept(&parsed, "doctor")->tests, 0);
    assert_string_equal(accept(&parsed, "report run.json --strict")->operands[0], "run.json");
    assert_int_equal(accept(&parsed, "-g 1 -t 1 -b 1G -e 1G")->min_bytes, 1 << 30);
}

static void test_operands_may_stand_among_the_options(void **state)
{
    (void)state;
    struct parsed parsed;
    assert_int_equal(accept(&parsed, "explain")->operand_count, 0);
    const struct options *options = accept(&parsed, "explain a --json out.json - report");
    assert_int_equal(options->command, COMMAND_EXPLAIN);
    assert_string_equal(options->files[FILE_JSON], "out.json");
    assert_int_equal(options->operand_count, 3);
    assert_string_equal(options->operands[0], "a");
    assert_string_equal(options->operands[1], "-");
    assert_string_equal(options->operands[2], "report");
    assert_false(parse(&parsed, "explain --json job.log -n 5"));
    assert_null(parsed.options.files[FILE_JSON]);
}

static void test_bad_input_is_named_as_it_was_typed(void **state)
{
    (void)state;
    static const char *const CASES[][3] = {
        {"-b junk", "-b", "'junk'"},
        {"--minbytes=-8", "--minbytes", "negative"},
        {"-e 99999999999G", "-e", "too large"},
        {"-e 0", "-e", "least"},
        {"--minbytes 2M -e 1M", "--minbytes", "-e 1M"},
        {"-e 1G -i 1", "-i", "sizes"},
        {"-n 0", "-n", "least"},
        {"-n 1.5", "-n", "whole number"},
        {"-n 4294967297", "-n", "greatest"},
        {"--seed 99999999999999999999", "--seed", "too large"},
        {"-r -2", "-r", "least"},
        {"-T nan", "-T", "not a number"},
        {"-T 0", "-T", "above 0"},
        {"--tolerance 100", "--tolerance", "below 100"},
        {"-d float33", "-d", "bfloat16"},
        {"--tests links,", "--tests", "''"},
        {"--backend all", "--backend", "nccl"},
        {"--json --strict", "--json", "needs a value"},
        {"--json -x", "--json", "file name"},
        {"--strict=yes", "--strict=yes", "no value"},
        {"--frobnicate=3", "--frobnicate", "unknown"},
        {"-J out.json", "-J", "nccl-tests"},
        {"--stream_null 1", "--stream_null", "only at its default, 0"},
        {"-O0", "-O", "--placement in-place"},
        {"-C --strict", "-C", "needs a value"},
        {"-g 200 -t 2", "-t", "400 ranks"},
        {"-z 1 -G 2", "-z", "graph"},
        {"-i 0", "-i", "-N 0"},
        {"--split block", "--split", "block:N"},
        {"--split stride:0", "--split", "stride:8"},
        {"--split block:N", "--split", "block:8"},
        {"--waive wrong-data", "--waive", "wrong-data"},
        {"--model toy", "--model", "--tests ddp"},
        {"--bucket-mb 10,25", "--bucket-mb", "--tests ddp"},
        {"-a 3", "-a", "nccl-tests"},
        {"stray", "stray", "unexpected"},
        {"report", "report", "JSON"},
        {"report run.json -n 5", "-n", "report"},
        {"explain job.log --html out.html", "--html", "explain"},
        {"--strict explain", "--strict", "explain"},
        {"doctor job.log", "job.log", "unexpected"},
        {"-n x -b y", "-n", "'x'"},
        {"-o two\nlines", "-o", "two lines"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_refused(CASES[i][0], CASES[i][1], CASES[i][2]);
}

static void test_every_option_refuses_a_missing_empty_or_negative_value(void **state)
{
    (void)state;
    static const char *const TAILS[] = {"", "=", " -1"};
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        for (size_t i = 0; spec->type != OPTION_FLAG && i < COUNT_OF(TAILS); i++) {
            char flag[64], line[80];
            PUT(flag, "--%s", spec->name);
            PUT(line, "%s%s", flag, TAILS[i]);
            assert_refused(line, flag, "");
        }
    }
}

static void test_no_two_options_share_a_name_and_each_has_a_bit(void **state)
{
    (void)state;
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        assert_true(spec - option_table < 64);
        for (const struct option_spec *other = option_table; other < spec; other++) {
            assert_string_not_equal(spec->name, other->name);
            assert_true(!spec->letter || spec->letter != other->letter);
        }
        for (const struct foreign_option *foreign = foreign_options; foreign->name; foreign++)
            assert_int_not_equal(spec->letter, foreign->letter);
    }
}

static void test_help_lists_every_option_within_the_terminal(void **state)
{
    (void)state;
    char *page = NULL;
    size_t length = 0;
    FILE *out = alloc_checked(open_memstream(&page, &length));
    assert_true(options_print_help(&CATALOG, out));
    assert_int_equal(fclose(out), 0);
    assert_whole_lines_that_fit(page);
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        char flag[64];
        PUT(flag, " --%s ", spec->name);
        assert_mentions(page, flag);
    }
    free(page);
}

static void assert_summary(const char *line, const char *expected)
{
    struct parsed parsed;
    struct text summary = {0};
    options_summarise(accept(&parsed, line), &CATALOG, &summary);
    assert_string_equal(text_chars(&summary), expected);
    text_free(&summary);
}

static void test_ranks_compare_meanings_and_not_spellings(void **state)
{
    (void)state;
    static const char PLAIN[] = "--datatype float16 --maxbytes 1024 --strict";
    assert_summary("--strict -e 1K -d half", PLAIN);
    assert_summary(PLAIN, PLAIN);
    assert_summary("--split Block:04", "--split block:4");
    assert_summary("--split stride:4 --split rail -y 0", "--split rail");
    assert_summary("-T 120 -c 1 -v --json own.json", "");
}

static void test_the_record_echoes_what_has_a_value(void **state)
{
    (void)state;
    struct parsed parsed;
    struct record record;
    record_init(&record);
    options_echo(accept(&parsed, "-e 2G --partners all -G 3 -R 1"), &CATALOG, &record);
    assert_string_equal(record_setting(&record, "maxbytes"), "2147483648");
    assert_string_equal(record_setting(&record, "partners"), "all");
    assert_string_equal(record_setting(&record, "timeout"), "120");
    assert_null(record_setting(&record, "minbytes"));
    assert_true(record.graph_launches == 3 && record.registration == 1 && record.average == NONE);
    record_free(&record);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_defaults),
        cmocka_unit_test(test_every_spelling_of_an_option_and_the_last_one_wins),
        cmocka_unit_test(test_lists_aliases_and_all),
        cmocka_unit_test(test_options_that_bear_on_each_other),
        cmocka_unit_test(test_operands_may_stand_among_the_options),
        cmocka_unit_test(test_bad_input_is_named_as_it_was_typed),
        cmocka_unit_test(test_every_option_refuses_a_missing_empty_or_negative_value),
        cmocka_unit_test(test_no_two_options_share_a_name_and_each_has_a_bit),
        cmocka_unit_test(test_help_lists_every_option_within_the_terminal),
        cmocka_unit_test(test_ranks_compare_meanings_and_not_spellings),
        cmocka_unit_test(test_the_record_echoes_what_has_a_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
