// Splits the command line into options, and checks those that bear on each other.
#include "cli/table.h"

#include "base/alloc.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

// An option as the user wrote it, for quoting.
struct spelling {
    char flag[64];
    const char *value;
};

struct parser {
    struct options *options;
    const struct catalog *catalog;
    struct spelling *spellings; // one for each entry of the table
    const char *program;        // as it would be typed again
};

static bool is_called(const char *flag, const char *name, char letter)
{
    return flag[1] == '-' ? strcmp(flag + 2, name) == 0 : letter && flag[1] == letter;
}

static const struct option_spec *find_option(const char *flag)
{
    for (const struct option_spec *spec = option_table; spec->name; spec++)
        if (is_called(flag, spec->name, spec->letter))
            return spec;
    return NULL;
}

static bool names_an_option(const char *word)
{
    char flag[64];
    PUT(flag, "%.*s", (int)strcspn(word, "="), word);
    return flag[0] == '-' && (flag[1] == '-' || strlen(flag) == 2) && find_option(flag);
}

static const struct spelling *spelling_of(const struct parser *parser, const char *flag)
{
    return &parser->spellings[find_option(flag) - option_table];
}

static void explain_unknown(const char *word, const char *flag, struct text *why)
{
    for (const struct foreign_option *foreign = foreign_options; foreign->name; foreign++) {
        if (is_called(flag, foreign->name, foreign->letter)) {
            text_add(why, "%s: ddpbench does not have this option of nccl-tests", flag);
            return;
        }
    }
    text_add(why, "%s: unknown option; see ddpbench --help", flag[1] == '-' ? flag : word);
}

static void read_argument(struct options *options, const char *word, struct text *why)
{
    int command = options->command == COMMAND_RUN && !options->is_drop_in
                      ? name_index(command_names, word)
                      : NONE;
    if (command > COMMAND_RUN)
        options->command = (enum command)command;
    else if (options->command == COMMAND_REPORT && !options->stored_run)
        options->stored_run = word;
    else
        text_add(why, "%s: unexpected argument; see ddpbench --help", word);
}

// nccl-tests' ways to ask for every root, and for no timeout. Ours is never off.
static const char *translated(const struct option_spec *spec, const char *value)
{
    if (spec->letter == 'r' && strcmp(value, "-1") == 0)
        return "all";
    return spec->letter == 'T' && strcmp(value, "0") == 0 ? spec->initial : value;
}

// Reads the option at argv[*at], and moves *at to its last word.
static void read_option(struct parser *parser, int argc, char **argv, int *at, struct text *why)
{
    const char *word = argv[*at];
    if (word[0] != '-' || word[1] == '\0') {
        read_argument(parser->options, word, why);
        return;
    }
    bool is_long = word[1] == '-';
    size_t length = is_long ? strcspn(word, "=") : 2;
    struct spelling spelling = {.value = word[length] ? word + length + is_long : NULL};
    PUT(spelling.flag, "%.*s", (int)length, word);

    const struct option_spec *spec = find_option(spelling.flag);
    if (!spec) {
        explain_unknown(word, spelling.flag, why);
        return;
    }
    if (spec->type == OPTION_FLAG && spelling.value) {
        text_add(why, "%s: %s takes no value", word, spelling.flag);
        return;
    }
    if (spec->type != OPTION_FLAG && !spelling.value) {
        // As after -e $UNSET. The next option must still be read, since it may name a stale report.
        if (*at + 1 == argc || names_an_option(argv[*at + 1])) {
            text_add(why, "%s: needs a value (%s)", spelling.flag, spec->placeholder);
            return;
        }
        spelling.value = argv[++*at];
    }
    // Elsewhere the last one wins, but here that would drop marks without a word.
    const char *criteria = parser->options->criteria;
    if (spec == find_option("--criteria") && criteria && spelling.value &&
        strcmp(criteria, spelling.value) != 0) {
        text_add(why, "--criteria: is given twice; put the rows of '%s' and '%s' into one file",
                 criteria, spelling.value);
        return;
    }
    if (parser->options->is_drop_in && spelling.value)
        spelling.value = translated(spec, spelling.value);
    struct text problem = {0};
    if (option_read(spec, parser->catalog, spelling.value, parser->options, &problem)) {
        parser->spellings[spec - option_table] = spelling;
        parser->options->given |= UINT64_C(1) << (spec - option_table);
    } else {
        text_add(why, "%s: %s", spelling.flag, text_chars(&problem));
    }
    text_free(&problem);
}

static void check_sizes(const struct parser *parser, struct text *why)
{
    const struct options *options = parser->options;
    const struct spelling *start = spelling_of(parser, "-b"), *end = spelling_of(parser, "-e");
    if (options->max_bytes == NONE)
        return;
    if (options->min_bytes > options->max_bytes) {
        text_add(why, "%s: the start, %s, is above the end, %s %s", start->flag, start->value,
                 end->flag, end->value);
        return;
    }
    int64_t step = options_step_bytes(options);
    int64_t span = options->max_bytes - (options->min_bytes == NONE ? 0 : options->min_bytes);
    if (step != NONE && span / step >= MOST_SWEEP_SIZES) {
        const struct spelling *cause =
            spelling_of(parser, options->step_bytes == NONE ? "-f" : "-i");
        text_add(why, "%s: '%s' makes more than %d sizes up to %s %s", cause->flag, cause->value,
                 MOST_SWEEP_SIZES, end->flag, end->value);
    }
}

static void check_one_device(const struct parser *parser, struct text *why)
{
    int64_t gpus = parser->options->gpus, threads = parser->options->threads;
    if (gpus <= 1 && threads <= 1)
        return;
    const struct spelling *cause = spelling_of(parser, gpus > 1 ? "-g" : "-t");
    text_add(why,
             "%s: a process drives one device; instead of %s %s use: mpirun -np %" PRId64 " %s",
             cause->flag, cause->flag, cause->value,
             (gpus > 1 ? gpus : 1) * (threads > 1 ? threads : 1), parser->program);
}

static void check_waivers(const struct parser *parser, struct text *why)
{
    for (int id = 0; id < FINDING_COUNT && why->length == 0; id++)
        if (is_chosen(parser->options->waived, id) && !finding_can_be_waived(id))
            text_add(why, "--waive: '%s' is not a set-up or hardware finding", finding_names[id]);
}

static void check_report(const struct parser *parser, struct text *why)
{
    const struct options *options = parser->options;
    if (options->command != COMMAND_REPORT)
        return;
    for (int i = 0; option_table[i].name && why->length == 0; i++)
        if (is_chosen(options->given, i) && !option_table[i].suits_report)
            text_add(why, "%s: this is an option of a run, and not of ddpbench report",
                     parser->spellings[i].flag);
    if (!options->stored_run && why->length == 0)
        text_add(why, "report: needs the JSON file of a run");
}

static void check_average(const struct parser *parser, struct text *why)
{
    if (parser->options->average != NONE && parser->options->format != FORMAT_NCCL_TESTS)
        text_add(
            why,
            "%s: applies only to --format nccl-tests; elsewhere the time is the slowest rank's",
            spelling_of(parser, "-a")->flag);
}

// The default tests would pass without a look at the model.
static void check_replay(const struct parser *parser, struct text *why)
{
    static const char *const NAMES[] = {"model", "bucket-mb", "steps"};
    const struct options *options = parser->options;
    if (options->command != COMMAND_RUN || options_has(options, "tests"))
        return;
    for (size_t i = 0; i < COUNT_OF(NAMES) && why->length == 0; i++)
        if (options_has(options, NAMES[i]))
            text_add(why, "--%s: the default tests replay no training step; add --tests ddp,fsdp",
                     NAMES[i]);
}

static void check_variants(const struct parser *parser, struct text *why)
{
    if (parser->options->variants && !is_chosen(parser->options->tests, TEST_CORRECTNESS))
        text_add(why, "--variants: repeats a test that is not chosen; add --tests correctness");
}

static size_t set_defaults(struct options *options, const struct catalog *catalog,
                           struct text *complaint)
{
    *options = (struct options){0};
    size_t count = 0;
    for (const struct option_spec *spec = option_table; spec->name; spec++, count++) {
        if (spec->initial)
            option_read(spec, catalog, spec->initial, options, complaint);
        else if (spec->type == OPTION_INTEGER || spec->type == OPTION_SIZE)
            *(int64_t *)((char *)options + spec->offset) = NONE;
    }
    return count;
}

int64_t options_step_bytes(const struct options *options)
{
    if (options->step_factor > 1)
        return NONE;
    return options->step_bytes == NONE && options->step_factor == 1 ? 1 << 20 : options->step_bytes;
}

bool options_parse(struct options *options, const struct catalog *catalog, int argc, char **argv,
                   struct text *complaint)
{
    size_t option_count = set_defaults(options, catalog, complaint);
    struct parser parser = {options, catalog, NEW_ARRAY(struct spelling, option_count), "ddpbench"};
    char implied[DROP_IN_WORDS][64];
    options->is_drop_in = argc > 0 && drop_in_defaults(catalog, argv[0], implied);
    if (options->is_drop_in)
        parser.program = argv[0];
    for (int i = 0; options->is_drop_in && i < DROP_IN_WORDS; i++)
        read_option(&parser, 1, (char *[]){implied[i]}, &(int){0}, complaint);
    struct text later = {0};
    for (int at = 1; at < argc; at++)
        read_option(&parser, argc, argv, &at, complaint->length ? &later : complaint);
    text_free(&later);

    static void (*const checks[])(const struct parser *, struct text *) = {
        check_report,  check_sizes,  check_one_device, check_waivers,
        check_average, check_replay, check_variants};
    for (size_t i = 0; i < COUNT_OF(checks) && complaint->length == 0; i++)
        checks[i](&parser, complaint);
    free(parser.spellings);
    if (options->is_drop_in && complaint->length == 0)
        drop_in_read_environment(options, complaint);
    if (options->format == FORMAT_NCCL_TESTS && !options_has(options, "placement"))
        options->placement = PLACEMENT_BOTH;
    if (options->command == COMMAND_DOCTOR)
        options->tests = 0;
    if (options->duration > 0 && !options_has(options, "run_cycles"))
        options->cycles = 0;
    if (complaint->length)
        text_make_printable(complaint->chars);
    return complaint->length == 0;
}
