// A command line, one word to a line, from the program's name on. No file that it names is opened.
#include "fuzz.h"

#include "base/alloc.h"
#include "run/run.h"

#include <stdlib.h>
#include <string.h>

static const char *const VARIABLES[] = {"NCCL_TESTS_SPLIT", "NCCL_TESTS_SPLIT_MASK",
                                        "NCCL_TESTS_MIN_BW"};

// As in a shell, a word such as NCCL_TESTS_SPLIT=MOD2 sets that variable.
static bool set_variable(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(VARIABLES); i++) {
        size_t length = strlen(VARIABLES[i]);
        if (strncmp(word, VARIABLES[i], length) == 0 && word[length] == '=')
            return setenv(VARIABLES[i], word + length + 1, 1) == 0;
    }
    return false;
}

static void check_accepted(const struct options *options)
{
    REQUIRE(options->timeout > 0 && options->duration >= 0);
    REQUIRE(options->tolerance_percent >= 0 && options->tolerance_percent <= 100);
    REQUIRE(options->max_bytes == NONE || options->min_bytes <= options->max_bytes);
    REQUIRE(options->collectives && (options->tests || options->command == COMMAND_DOCTOR));
    REQUIRE(options->least_mean_busbw >= 0);
    if (options->split >= SPLIT_BY_RANK && strchr("%/", options->rank_split.operation))
        REQUIRE(options->rank_split.operand > 0);
    for (int i = 0; i < options->bucket_mb.count; i++)
        REQUIRE(options->bucket_mb.values[i] > 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *line = fuzz_string(data, size), **argv = NEW_ARRAY(char *, size + 2);
    int argc = 0;
    for (char *rest = line; rest && *rest;) {
        char *word = strsep(&rest, "\n");
        if (!set_variable(word))
            argv[argc++] = word;
    }
    static struct run run;
    run_init(&run, argc, argv, true);
    bool is_read = run.complaint.length == 0;
    if (is_read)
        check_accepted(&run.options);
    fuzz_check_complaint(is_read, &run.complaint);

    struct text summary = {0};
    options_summarise(&run.options, &run.catalog, &summary);
    text_free(&summary);
    run_free(&run);
    for (size_t i = 0; i < COUNT_OF(VARIABLES); i++)
        REQUIRE(unsetenv(VARIABLES[i]) == 0);
    free((void *)argv);
    free(line);
    return 0;
}
