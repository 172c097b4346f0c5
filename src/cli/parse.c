// Splits the command line into options, and checks those that bear on each other.
#include "cli/table.h"

// An option as the user wrote it, for quoting.
struct spelling {
    char flag[64];
    const char *value;
};

struct parser {
    struct options *options;
    const struct catalog *catalog;
    struct spelling *spellings; // one for each entry of the table
};

static bool is_called(const char *flag, const char *name, char letter)
{
    return flag[1] == '-' ? strcmp(flag + 2, name) == 0 : letter && flag[1] == letter;
}

const struct option_spec *option_find(const char *flag)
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
    return flag[0] == '-' && (flag[1] == '-' || strlen(flag) == 2) && option_find(flag);
}

static const struct spelling *spelling_of(const struct parser *parser, const char *flag)
{
    return &parser->spellings[option_find(flag) - option_table];
}

static bool read_foreign(const struct foreign_option *foreign, const struct spelling *typed,
                         struct text *why)
{
    const char *const *values = foreign->values;
    if (!typed->value)
        return text_complain(why, "%s: needs a value", typed->flag);
    for (size_t i = 0; i < COUNT_OF(foreign->values) && values[i]; i++)
        if (*values[i] == '*' || strcmp(values[i], typed->value) == 0)
            return true;
    bool has_default = values[0] != NULL;
    return text_complain(why, "%s: ddpbench %s%s; %s%s", typed->flag,
                         has_default ? "takes this option of nccl-tests only at its default, "
                                     : "does not have this option of nccl-tests",
                         has_default ? values[0] : "", foreign->instead ? "use " : "leave it out",
                         foreign->instead ? foreign->instead : "");
}

// Moves the word back to join the operands before it.
static void add_operand(struct options *options, char **at)
{
    if (!options->operands)
        options->operands = at;
    char *word = *at, **place = &options->operands[options->operand_count++];
    memmove((void *)(place + 1), (void *)place, (size_t)(at - place) * sizeof *at);
    *place = word;
}

static bool read_argument(struct options *options, char **at, struct text *why)
{
    const char *word = *at;
    int command = options->command == COMMAND_RUN && !options->is_drop_in
                      ? name_index(command_names, word)
                      : NONE;
    if (command > COMMAND_RUN)
        options->command = (enum command)command;
    else if (options->operand_count < command_table[options->command].most)
        add_operand(options, at);
    else
        return text_complain(why, "%s: unexpected argument; see ddpbench --help", word);
    return true;
}

// nccl-tests' ways to ask for every root, for no factor, and for no timeout. Ours is never off.
static const char *translated(const struct option_spec *spec, const char *value)
{
    if (spec->letter == 'r' && strcmp(value, "-1") == 0)
        return "all";
    if (spec->letter == 'f' && strcmp(value, "0") == 0)
        return "1";
    return spec->letter == 'T' && strcmp(value, "0") == 0 ? spec->initial : value;
}

// Reads the option at argv[*at], and moves *at to its last word.
static bool read_option(struct parser *parser, int argc, char **argv, int *at, struct text *why)
{
    const char *word = argv[*at];
    if (word[0] != '-' || word[1] == '\0')
        return read_argument(parser->options, &argv[*at], why);
    bool is_long = word[1] == '-';
    size_t length = is_long ? strcspn(word, "=") : 2;
    struct spelling spelling = {.value = word[length] ? word + length + is_long : NULL};
    PUT(spelling.flag, "%.*s", (int)length, word);

    const struct option_spec *spec = option_find(spelling.flag);
    for (const struct foreign_option *foreign = foreign_options; foreign->name; foreign++) {
        if (!is_called(spelling.flag, foreign->name, foreign->letter))
            continue;
        if (!spelling.value && *at + 1 < argc && argv[*at + 1][0] != '-')
            spelling.value = argv[++*at];
        return read_foreign(foreign, &spelling, why);
    }
    if (!spec)
        return text_complain(why, "%s: unknown option; see ddpbench --help",
                             is_long ? spelling.flag : word);
    if (spec->type == OPTION_FLAG && spelling.value)
        return text_complain(why, "%s: %s takes no value", word, spelling.flag);
    if (spec->type != OPTION_FLAG && !spelling.value) {
        // As after -e $UNSET. The next option must still be read, since it may name a stale report.
        if (*at + 1 == argc || names_an_option(argv[*at + 1]))
            return text_complain(why, "%s: needs a value (%s)", spelling.flag, spec->placeholder);
        spelling.value = argv[++*at];
    }
    // Elsewhere the last one wins, but here that would drop marks without a word.
    const char *criteria = parser->options->criteria;
    if (spec == option_find("--criteria") && criteria && spelling.value &&
        strcmp(criteria, spelling.value) != 0)
        return text_complain(
            why, "--criteria: is given twice; put the rows of '%s' and '%s' into one file",
            criteria, spelling.value);
    if (parser->options->is_drop_in && spelling.value)
        spelling.value = translated(spec, spelling.value);
    struct text problem = {0};
    if (!option_read(spec, parser->catalog, spelling.value, parser->options, &problem)) {
        text_complain(why, "%s: %s", spelling.flag, text_chars(&problem));
        text_free(&problem);
        return false;
    }
    parser->spellings[spec - option_table] = spelling;
    parser->options->given |= UINT64_C(1) << (spec - option_table);
    return true;
}

static void check_sizes(const struct parser *parser, struct text *why)
{
    const struct options *options = parser->options;
    const struct spelling *start = spelling_of(parser, "-b"), *end = spelling_of(parser, "-e");
    const struct spelling *cause = spelling_of(parser, options->step_bytes == NONE ? "-f" : "-i");
    int64_t step = options_step_bytes(options);
    int64_t span = options->max_bytes - (options->min_bytes == NONE ? 0 : options->min_bytes);
    if (span < 0)
        text_complain(why, "%s: the start, %s, is above the end, %s %s", start->flag, start->value,
                      end->flag, end->value);
    else if (step != NONE && span / step >= MOST_SWEEP_SIZES)
        text_complain(why, "%s: '%s' makes more than %d sizes up to %s %s", cause->flag,
                      cause->value, MOST_SWEEP_SIZES, end->flag, end->value);
}

static void check_command(const struct parser *parser, struct text *why)
{
    const struct options *options = parser->options;
    const char *name = command_names[options->command];
    for (int i = 0; option_table[i].name; i++)
        if (is_chosen(options->given, i) && !option_suits(&option_table[i], options->command))
            text_complain(why, "%s: is not an option of %s %s; see ddpbench --help",
                          parser->spellings[i].flag,
                          options->command == COMMAND_RUN ? "a" : "ddpbench", name);
    if (options->operand_count < command_table[options->command].least)
        text_complain(why, "%s: needs %s", name, command_table[options->command].needs);
}

static void check_together(const struct parser *parser, struct text *why)
{
    const struct options *options = parser->options;
    check_command(parser, why);
    if (options_step_bytes(options) == 0)
        text_complain(why, "%s: a step of 0 never ends; to repeat a size, use -N 0",
                      spelling_of(parser, "-i")->flag);
    else if (options->max_bytes != NONE)
        check_sizes(parser, why);
    if (options_ranks(options) > MOST_OWN_RANKS)
        text_complain(why, "%s: with -g that makes %" PRId64 " ranks, and a node may have %d",
                      spelling_of(parser, "-t")->flag, options_ranks(options), MOST_OWN_RANKS);
    if (options->blocking > 0 && options->graph_launches > 0)
        text_complain(why, "%s: cannot wait for a call inside a CUDA graph; leave out -z or -G",
                      spelling_of(parser, "-z")->flag);
    for (int id = 0; id < FINDING_COUNT; id++)
        if (is_chosen(options->waived, id) && !finding_can_be_waived(id))
            text_complain(why, "--waive: '%s' is not a set-up or hardware finding",
                          finding_names[id]);
    if (options->average != NONE && options->format != FORMAT_NCCL_TESTS)
        text_complain(
            why,
            "%s: applies only to --format nccl-tests; elsewhere the time is the slowest rank's",
            spelling_of(parser, "-a")->flag);
    // The default tests would pass without a look at the model.
    static const char *const OF_REPLAY[] = {"model", "bucket-mb", "steps"};
    bool has_default_tests = options->command == COMMAND_RUN && !options_has(options, "tests");
    for (size_t i = 0; has_default_tests && i < COUNT_OF(OF_REPLAY); i++)
        if (options_has(options, OF_REPLAY[i]))
            text_complain(why,
                          "--%s: the default tests replay no training step; add --tests ddp,fsdp",
                          OF_REPLAY[i]);
    if (options->variants && !is_chosen(options->tests, TEST_CORRECTNESS))
        text_complain(why,
                      "--variants: repeats a test that is not chosen; add --tests correctness");
}

static size_t set_defaults(struct options *options, const struct catalog *catalog,
                           struct text *complaint)
{
    *options = (struct options){.drain_limit = {NONE, NAN}};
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

int64_t options_ranks(const struct options *options)
{
    // Each is NONE if it was not given.
    return options->gpus == ALL ? ALL : imaxabs(options->gpus * options->threads);
}

char **options_without_ranks(int argc, char **argv)
{
    char **words = NEW_ARRAY(char *, argc + 1);
    for (int at = 0, kept = 0; at < argc; at++) {
        char flag[64];
        PUT(flag, "%.*s", strncmp(argv[at], "--", 2) == 0 ? (int)strcspn(argv[at], "=") : 2,
            argv[at]);
        const struct option_spec *spec = at > 0 && flag[0] == '-' ? option_find(flag) : NULL;
        if (spec && (spec->letter == 'g' || spec->letter == 't'))
            at += strcmp(flag, argv[at]) == 0;
        else
            words[kept++] = argv[at];
    }
    return words;
}

bool options_parse(struct options *options, const struct catalog *catalog, int argc, char **argv,
                   struct text *complaint)
{
    size_t option_count = set_defaults(options, catalog, complaint);
    struct parser parser = {options, catalog, NEW_ARRAY(struct spelling, option_count)};
    char implied[DROP_IN_WORDS][64];
    options->is_drop_in = argc > 0 && drop_in_defaults(catalog, argv[0], implied);
    for (int i = 0; options->is_drop_in && i < DROP_IN_WORDS; i++)
        read_option(&parser, 1, (char *[]){implied[i]}, &(int){0}, complaint);
    for (int at = 1; at < argc; at++)
        read_option(&parser, argc, argv, &at, complaint);
    check_together(&parser, complaint);
    free(parser.spellings);
    if (options->is_drop_in && complaint->length == 0)
        drop_in_read_environment(options, complaint);
    if (options->format == FORMAT_NCCL_TESTS && !options_has(options, "placement"))
        options->placement = PLACEMENT_BOTH;
    if (options->command == COMMAND_DOCTOR)
        options->tests = 0;
    if (options->duration > 0 && !options_has(options, "run_cycles"))
        options->cycles = 0;
    // Only a run has old reports to outdate. Here a misplaced word may be the name of an input.
    if (complaint->length && options->command >= COMMAND_REPORT)
        memset((void *)options->files, 0, sizeof options->files);
    if (complaint->length)
        text_make_printable(complaint->chars);
    return complaint->length == 0;
}
