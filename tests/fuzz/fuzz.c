#include "fuzz.h"

#include "base/alloc.h"
#include "record/json.h"
#include "run/run.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_ARGUMENTS = 32 };

noreturn void fuzz_fail(const char *file, int line, const char *condition)
{
    (void)fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, condition);
    abort();
}

char *fuzz_string(const uint8_t *data, size_t size)
{
    return memcpy(NEW_ARRAY(char, size + 1), data, size);
}

void fuzz_check_complaint(bool is_read, struct text *complaint)
{
    REQUIRE(is_read == (complaint->length == 0));
    char *printable = alloc_string(text_chars(complaint));
    text_make_printable(printable);
    REQUIRE(strcmp(printable, text_chars(complaint)) == 0);
    free(printable);
    text_free(complaint);
}

struct fuzz_file fuzz_file_open(const uint8_t *data, size_t size)
{
    struct fuzz_file file = {.descriptor = memfd_create("fuzz", MFD_CLOEXEC)};
    REQUIRE(file.descriptor >= 0);
    REQUIRE(size == 0 || write(file.descriptor, data, size) == (ssize_t)size);
    PUT(file.path, "/dev/fd/%d", file.descriptor);
    return file;
}

void fuzz_file_close(struct fuzz_file *file)
{
    REQUIRE(close(file->descriptor) == 0);
}

static void check_written_json(const char *path, enum exit_code exit_code)
{
    struct record record;
    struct text why = {0};
    FILE *in = fopen(path, "re");
    REQUIRE(in && record_read_json(&record, in, &why) && fclose(in) == 0);
    REQUIRE(record.exit_code == (int)exit_code);
    REQUIRE((record.verdict == VERDICT_PASS) == (exit_code == EXIT_PASS));
    record_free(&record);
}

enum exit_code fuzz_report(const char *const *arguments)
{
    struct fuzz_file json = fuzz_file_open(NULL, 0);
    char files[FILE_COUNT][64];
    const char *argv[MOST_ARGUMENTS] = {"ddpbench", "report"};
    int argc = 2;
    for (int i = 0; i < FILE_COUNT; i++) {
        PUT(files[i], "--%s=%s", options_file_name(i), i == FILE_JSON ? json.path : "/dev/null");
        argv[argc++] = files[i];
    }
    while (*arguments)
        argv[argc++] = *arguments++;

    static struct run run;
    run_init(&run, argc, (char **)argv, false);
    REQUIRE(run.complaint.length == 0);
    enum exit_code exit_code = run_file_command(&run);
    run_free(&run);
    if (exit_code != EXIT_USAGE)
        check_written_json(json.path, exit_code);
    fuzz_file_close(&json);
    return exit_code;
}
