#include "base/input_file.h"
#include "explain/evidence.h"
#include "explain/log_stream.h"
#include "lines.h"

#include <unistd.h>

static const char *const FIVE_CASES[][3] = {
    {"duplicate-gpu.log", "duplicate-device 0,1 gpu01", "torch.cuda.set_device(local_rank) before"},
    {"too-few-gpus.log", "too-few-devices 2,3 gpu01.example.org", "--nproc-per-node=2,"},
    {"mpi-twice.log", "nested-launch - -", "Use one launcher only"},
    {"gaudi-fork.log", "forked-runtime - -", "fork before the runtime loads"},
    {"numpy-twice.log", "not-the-cluster - -", "LD_PRELOAD=/opt/tracer/libtrace.so"},
};

struct answer {
    char heading[256]; // as in cases.txt
    char words[8192];  // the page, and then the finding's own, which are not wrapped
    int rank_count;
};

static char *fixture(const char *name)
{
    struct text path = {0}, chars = {0};
    text_add(&path, "%s/tests/fixtures/logs/%s", SOURCE_ROOT, name);
    struct input_file file;
    assert_true(input_file_read(&file, path.chars, 1 << 20));
    text_add(&chars, "%.*s", (int)file.size, file.bytes);
    input_file_free(&file);
    text_free(&path);
    return chars.chars;
}

static bool read_bytes(struct evidence *evidence, const char *bytes, size_t size, struct text *why)
{
    FILE *in = alloc_checked(fmemopen((void *)bytes, size, "r"));
    bool is_read = evidence_read(evidence, in, "job.log", why);
    assert_int_equal(fclose(in), 0);
    return is_read;
}

static void add_heading(struct text *out, const struct finding *finding)
{
    text_add(out, "%s %s", finding_names[finding->id], finding->rank_count ? "" : "-");
    for (int i = 0; i < finding->rank_count; i++)
        text_add(out, "%s%d", i ? "," : "", finding->ranks[i]);
    text_add(out, " %s", finding->host_count ? "" : "-");
    for (int i = 0; i < finding->host_count; i++)
        text_add(out, "%s%s", i ? "," : "", finding->hosts[i].chars);
}

// Frees the evidence.
static struct answer answer_of(struct evidence *evidence)
{
    struct record record;
    record_init(&record);
    struct text page = {0}, heading = {0};
    explain_answer(evidence, &record, &page);
    assert_int_equal(record.exit_code, record.finding_count ? 3 : 0);
    struct answer answer = {"none - -"};
    if (record.finding_count > 0) {
        add_heading(&heading, record.findings);
        PUT(answer.heading, "%s", heading.chars);
        answer.rank_count = record.findings->rank_count;
        assert_mentions(record.findings->remedy, "ddpbench");
        text_add(&page, "%s\n%s", record.findings->message, record.findings->remedy);
    }
    PUT(answer.words, "%s", page.chars);
    text_free(&page);
    text_free(&heading);
    record_free(&record);
    evidence_free(evidence);
    return answer;
}

static struct answer explain_bytes(const char *bytes, size_t size)
{
    struct evidence *evidence = evidence_new();
    assert_true(read_bytes(evidence, bytes, size, &(struct text){0}));
    return answer_of(evidence);
}

static struct answer explain(const char *log)
{
    return explain_bytes(log, strlen(log));
}

static bool gives(const char *log, const char *heading, const char *words)
{
    struct answer answer = explain(log);
    bool is_right = strcmp(answer.heading, heading) == 0 && strstr(answer.words, words);
    if (!is_right)
        print_error("%s\nshould give %s : %s\nbut gave %s\n%s\n\n", log, heading, words,
                    answer.heading, answer.words);
    return is_right;
}

static void test_the_five_public_questions_get_their_fixes(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(FIVE_CASES); i++) {
        char *log = fixture(FIVE_CASES[i][0]);
        assert_true(gives(log, FIVE_CASES[i][1], FIVE_CASES[i][2]));
        free(log);
    }
}

static void test_a_healthy_log_shows_no_error_at_all(void **state)
{
    (void)state;
    char *log = fixture("healthy.log");
    assert_true(gives(log, "none - -", "no known cause in 30 lines.\nIf the job failed"));
    free(log);
}

static void test_each_short_log_gives_what_its_heading_says(void **state)
{
    (void)state;
    char *all = fixture("cases.txt");
    int cases = 0, wrong = 0;
    for (char *next = strstr(all, "\n== "); next; cases++) {
        char *log = next + strlen("\n== "), *words = strsep(&log, "\n");
        next = strstr(log, "\n== ");
        if (next)
            *next = '\0';
        const char *heading = strsep(&words, ":");
        if (words)
            words[-2] = '\0';
        const char *separator = text_take(&heading, "each ") ? "\n" : "";
        while (log)
            wrong += !gives(strsep(&log, separator), heading, words ? words + 1 : "");
    }
    assert_true(cases > 50);
    assert_int_equal(wrong, 0);
    free(all);
}

static bool matches_somewhere(const struct phrase *phrase, const char *text)
{
    for (const char *line = strchr(text, '\n'), *end; line && (end = strchr(line + 1, '\n'));
         line = end)
        if (phrase_find_last(phrase, &(struct surroundings){line, end, strchr(end, '\0')}, end,
                             &(struct captures){0}))
            return true;
    return false;
}

static void test_every_signature_has_a_key_a_meaning_and_an_example(void **state)
{
    (void)state;
    struct text all = {0};
    for (size_t i = 0; i <= COUNT_OF(FIVE_CASES); i++) {
        char *log = fixture(i < COUNT_OF(FIVE_CASES) ? FIVE_CASES[i][0] : "cases.txt");
        text_add(&all, "\n%s", log);
        free(log);
    }
    for (int i = 0; i < signature_count; i++) {
        struct phrase phrase = phrase_compile(signatures[i].pattern);
        const struct meaning *meaning = &meanings[signatures[i].sign];
        if (phrase.key.length < SHORTEST_KEY || !matches_somewhere(&phrase, all.chars) ||
            (meaning->weight < WEIGHT_ECHO &&
             !(meaning->summary && meaning->fix && meaning->check)))
            fail_msg("%s", phrase.pattern);
    }
    text_free(&all);
}

static void test_windows_and_colours_change_nothing(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(FIVE_CASES); i++) {
        char *log = fixture(FIVE_CASES[i][0]), *wide = NEW_ARRAY(char, 1 << 16);
        struct text saved = {0};
        text_add(&saved, "\ufeff");
        for (const char *at = log; *at; at++)
            text_add(&saved, "%s%c",
                     *at == '\n'  ? "\033[K\r"
                     : *at == 'e' ? "\033[1;31m"
                                  : "",
                     *at);
        struct answer clean = explain(log);
        assert_string_equal(explain(saved.chars).words, clean.words);
        for (int is_big = 0; is_big < 2; is_big++) {
            iconv_t converter = iconv_open(is_big ? "UTF-16BE" : "UTF-16LE", "UTF-8");
            char *in = saved.chars, *out = wide;
            assert_int_equal(
                iconv(converter, &in, &(size_t){saved.length}, &out, &(size_t){1 << 16}), 0);
            assert_int_equal(iconv_close(converter), 0);
            assert_string_equal(explain_bytes(wide, (size_t)(out - wide)).words, clean.words);
        }
        text_free(&saved);
        free(wide);
        free(log);
    }
}

static void test_an_error_is_found_wherever_a_block_ends(void **state)
{
    (void)state;
    static const char ERROR[] = "\n[rank7]: Error: CUDA error:\033[31m out of\0\0 memory\n";
    enum { SIZE = 3 * LOG_BLOCK_BYTES };
    char *log = NEW_ARRAY(char, SIZE);
    for (size_t edge = LOG_BLOCK_BYTES - LOG_AFTER; edge <= LOG_BLOCK_BYTES; edge += LOG_AFTER) {
        for (size_t at = edge - sizeof ERROR; at <= edge + 1; at++) {
            memset(log, '\n', SIZE);
            memcpy(log + at, ERROR, sizeof ERROR - 1);
            struct answer answer = explain_bytes(log, SIZE);
            char quote[80];
            PUT(quote, "job.log:%zu: [rank7]: Error: CUDA error: out of memory\n", at + 2);
            assert_string_equal(answer.heading, "out-of-memory 7 -");
            assert_mentions(answer.words, quote);
        }
    }
    free(log);
}

static void test_a_quote_is_short_and_cannot_drive_a_terminal(void **state)
{
    (void)state;
    struct text log = {0};
    text_add(&log, "%0*d\033]0;title\a\xff Too many open files\xc2\x9b%0*d", 3 << 20, 0, 3 << 20,
             0);
    assert_true(gives(log.chars, "file-limit - -", "0 ]0;title ? Too many open files??0"));
    assert_true(strlen(explain(log.chars).words) < 2000);
    text_free(&log);
    assert_true(
        gives(" 10%|#  |\r 20%|## |\rToo many open files", "file-limit - -", ":1: Too many"));
}

static void test_no_break_spaces_and_bare_carriage_returns(void **state)
{
    (void)state;
    assert_true(gives("Too\u00a0many open\u00a0files", "file-limit - -", "Too many open files"));
    char *log = fixture(FIVE_CASES[1][0]);
    for (char *at = log; (at = strchr(at, '\n'));)
        *at = '\r';
    assert_string_equal(explain(log).heading, FIVE_CASES[1][1]);
    free(log);
}

static void test_a_count_that_was_printed_as_a_character(void **state)
{
    (void)state;
    assert_true(gives("device < num_gpus INTERNAL ASSERT FAILED at x. device=\3, num_gpus=\2\n",
                      "too-few-devices - -", "Only 2 GPUs"));
}

static void test_the_order_of_the_logs_does_not_matter(void **state)
{
    (void)state;
    static const char WAITED[] = "[rank0]: Watchdog caught collective operation timeout\n";
    static const char *const CASES[][2] = {
        {"step 1\n[rank9]: uncorrectable ECC error encountered\n", "device-health 9 -"},
        {"step 1\nsrun: error: gpu02: task 9: Killed\n", "lost-rank 9 gpu02"},
        {"[rank9]: Traceback (most recent call last):\n[rank9]: KeyError: 1\n", "none - -"},
        {"Traceback (most recent call last):\nKeyError: 1\nfailed (exitcode: 1) local_rank: 1\n",
         "none - -"},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(CASES); i++) {
        struct evidence *evidence = evidence_new();
        for (size_t k = i; k < i + 2; k++) {
            const char *log = k % 2 ? WAITED : CASES[i / 2][0];
            assert_true(read_bytes(evidence, log, strlen(log), &(struct text){0}));
        }
        assert_string_equal(answer_of(evidence).heading, CASES[i / 2][1]);
    }
}

static void test_a_flood_is_bounded_and_hides_no_cause(void **state)
{
    (void)state;
    struct text log = {0};
    for (int rank = 0; rank < MOST_WITNESSES + 10; rank++)
        text_add(&log, "[rank%d]: unspecified launch failure\n[rank%d]: Too many open files\n",
                 rank, rank);
    struct answer answer = explain(log.chars);
    assert_mentions(answer.heading, "file-limit 0,1,2");
    assert_int_equal(answer.rank_count, MOST_WITNESSES);
    text_free(&log);
}

static void test_a_log_past_the_limit_is_refused(void **state)
{
    (void)state;
    FILE *file = tmpfile(), *endless = fopen("/dev/zero", "r");
    assert_true(file && endless && ftruncate(fileno(file), LOG_MOST_BYTES + 1) == 0);
    struct log_stream log;
    log_stream_open(&log, file);
    assert_false(log_stream_next(&log));
    assert_mentions(log.problem, "larger than the limit of 16 GiB");
    log_stream_close(&log);

    log_stream_open(&log, endless);
    log.bytes = LOG_MOST_BYTES;
    assert_true(log_stream_next(&log)); // its first block was read already
    assert_false(log_stream_next(&log));
    assert_mentions(log.problem, "larger than the limit");
    log_stream_close(&log);
    assert_true(fclose(file) == 0 && fclose(endless) == 0);
}

static void test_a_compressed_log_is_refused(void **state)
{
    (void)state;
    struct evidence *evidence = evidence_new();
    struct text why = {0};
    assert_false(read_bytes(evidence, "\x1f\x8b\x08", 3, &why));
    assert_mentions(why.chars, "job.log: cannot be read: it is compressed");
    text_free(&why);
    evidence_free(evidence);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_five_public_questions_get_their_fixes),
        cmocka_unit_test(test_a_healthy_log_shows_no_error_at_all),
        cmocka_unit_test(test_each_short_log_gives_what_its_heading_says),
        cmocka_unit_test(test_every_signature_has_a_key_a_meaning_and_an_example),
        cmocka_unit_test(test_windows_and_colours_change_nothing),
        cmocka_unit_test(test_an_error_is_found_wherever_a_block_ends),
        cmocka_unit_test(test_a_quote_is_short_and_cannot_drive_a_terminal),
        cmocka_unit_test(test_no_break_spaces_and_bare_carriage_returns),
        cmocka_unit_test(test_a_count_that_was_printed_as_a_character),
        cmocka_unit_test(test_the_order_of_the_logs_does_not_matter),
        cmocka_unit_test(test_a_flood_is_bounded_and_hides_no_cause),
        cmocka_unit_test(test_a_log_past_the_limit_is_refused),
        cmocka_unit_test(test_a_compressed_log_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
