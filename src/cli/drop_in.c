// Standing in for nccl-tests' programs.
#include "cli/table.h"

#include <ctype.h>
#include <errno.h>

static const char *const DEFAULTS[DROP_IN_WORDS - 1] = {
    "--tests=bandwidth", "--format=nccl-tests", "-b32M", "-e32M", "-i1M", "-f1", "-n20", "-w1",
};

// Builds of nccl-tests with MPI often add a suffix.
static bool is_called(const char *path, const char *program)
{
    const char *name = basename(path);
    size_t length = strlen(program);
    return length > 0 && strncmp(name, program, length) == 0 &&
           (!name[length] || strcmp(name + length, "_mpi") == 0);
}

bool drop_in_defaults(const struct catalog *catalog, const char *program,
                      char words[DROP_IN_WORDS][64])
{
    for (int i = 0; catalog->programs && catalog->programs[i]; i++) {
        if (!is_called(program, catalog->programs[i]))
            continue;
        PUT(words[0], "--collective=%s", catalog->collectives[i]);
        for (size_t k = 0; k < COUNT_OF(DEFAULTS); k++)
            PUT(words[k + 1], "%s", DEFAULTS[k]);
        return true;
    }
    return false;
}

static bool read_operand(const char *text, int base, int64_t *operand)
{
    text += strspn(text, " ");
    if (base == 0 && text_take(&text, "0b"))
        base = 2;
    char *end;
    errno = 0;
    *operand = strtoll(text, &end, base);
    return isxdigit((unsigned char)*text) && end > text && errno == 0 &&
           end[strspn(end, " ")] == '\0';
}

static bool read_split(const char *text, struct rank_split *split)
{
    static const struct {
        const char *word, *sign;
    } OPERATIONS[] = {{"AND", "&"}, {"OR", "|"}, {"MOD", "%"}, {"DIV", "/"}};
    for (size_t i = 0; i < COUNT_OF(OPERATIONS); i++) {
        if (!text_take(&text, OPERATIONS[i].sign) && !text_take(&text, OPERATIONS[i].word))
            continue;
        split->operation = *OPERATIONS[i].sign;
        return read_operand(text, 0, &split->operand) &&
               (split->operand > 0 || strchr("&|", split->operation));
    }
    return false;
}

// An empty variable is one that a script has left unset.
static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

void drop_in_read_environment(struct options *options, struct text *why)
{
    const char *least = variable("NCCL_TESTS_MIN_BW");
    char *end = NULL;
    if (least)
        options->least_mean_busbw = strtod(least, &end);
    if (least && (*end || !isfinite(options->least_mean_busbw) || options->least_mean_busbw < 0))
        text_complain(why, "NCCL_TESTS_MIN_BW: '%s' is not a number of GB/s", least);
    if (variable("NCCL_TESTS_DEVICE"))
        text_complain(why, "NCCL_TESTS_DEVICE: ddpbench does not have this variable of nccl-tests; "
                           "choose devices with CUDA_VISIBLE_DEVICES");

    const char *mask = variable("NCCL_TESTS_SPLIT_MASK"), *split = variable("NCCL_TESTS_SPLIT");
    if (why->length > 0 || (!mask && !split))
        return;
    options->rank_split.operation = '&';
    if (options->split != SPLIT_NONE)
        text_add(why, "--split: the ranks are already split by NCCL_TESTS_SPLIT%s",
                 mask ? "_MASK" : "");
    else if (mask && !read_operand(mask, 16, &options->rank_split.operand))
        text_add(why, "NCCL_TESTS_SPLIT_MASK: '%s' is not a hexadecimal number", mask);
    else if (!mask && !read_split(split, &options->rank_split))
        text_add(why,
                 "NCCL_TESTS_SPLIT: '%s' is not AND, OR, MOD or DIV and a number that suits it",
                 split);
    else
        options->split = SPLIT_BY_RANK;
}
