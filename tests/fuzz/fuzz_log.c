// A job's output. Whatever it holds, the answer is safe for a terminal and can be written as JSON.
#include "fuzz.h"

#include "explain/explain.h"

static void check_answer(const struct evidence *evidence)
{
    struct record record;
    record_init(&record);
    struct text page = {0};
    explain_answer(evidence, &record, &page);
    REQUIRE(record.finding_count == (record.exit_code == EXIT_SETUP));
    for (char *rest = page.chars; *rest;) {
        struct text line = {0};
        text_add(&line, "%s.", strsep(&rest, "\n"));
        fuzz_check_complaint(false, &line);
    }
    FILE *out = fopen("/dev/null", "we");
    REQUIRE(out && explain_write_json(&record, out) && fclose(out) == 0);
    text_free(&page);
    record_free(&record);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_file file = fuzz_file_open(data, size);
    FILE *in = fopen(file.path, "re");
    REQUIRE(in);
    struct evidence *evidence = evidence_new();
    struct text complaint = {0};
    bool is_read = evidence_read(evidence, in, "job.log", &complaint);
    fuzz_check_complaint(is_read, &complaint);
    if (is_read)
        check_answer(evidence);
    evidence_free(evidence);
    REQUIRE(fclose(in) == 0);
    fuzz_file_close(&file);
    return 0;
}
