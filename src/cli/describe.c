// The options in words: for --help, for the report, and for comparing ranks.
#include "cli/table.h"

#include "base/alloc.h"

#include <inttypes.h>
#include <string.h>

enum { HELP_INDENT = 28 };

const char option_synopsis[] = "mpirun -np N ddpbench [OPTIONS]\n"
                               "srun --mpi=pmix ddpbench [OPTIONS]\n"
                               "ddpbench doctor [OPTIONS]             the set-up checks only\n"
                               "ddpbench report FILE.json [OPTIONS]   show or judge a stored run\n";
const char option_purpose[] =
    "Tests collective communication, with one process per device. Every byte is\n"
    "verified, a hang is ended, and the rank or link at fault is named.\n";
const char option_exit_codes[] =
    "  0 pass         2 bad usage         3 faulty set-up   4 wrong data\n"
    "  5 too slow     6 hang, dead link   7 library error   8 interrupted\n";

void option_describe(const struct option_spec *spec, const struct catalog *catalog,
                     struct text *flags, struct text *meaning)
{
    if (spec->letter)
        text_add(flags, "-%c, ", spec->letter);
    text_add(flags, "--%s", spec->name);
    if (spec->placeholder)
        text_add(flags, " %s", spec->placeholder);
    text_add(meaning, "%s", spec->help);
    if (option_names(spec, catalog) && !spec->accumulates) {
        text_add(meaning, " From: ");
        option_list_offers(spec, option_names(spec, catalog), ", ", meaning);
        text_add(meaning, ".");
    }
    if (spec->initial)
        text_add(meaning, " Default: %s.", spec->initial);
}

bool options_print_help(const struct catalog *catalog, FILE *out)
{
    struct text page = {0};
    text_add(&page, "Usage:\n%s\n%s", option_synopsis, option_purpose);
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        if (spec->heading)
            text_add(&page, "\n%s:\n", spec->heading);
        struct text flags = {0}, meaning = {0};
        text_add(&flags, "%s", spec->letter ? "  " : "      ");
        option_describe(spec, catalog, &flags, &meaning);
        text_add_paragraph(&page, flags.chars, HELP_INDENT, meaning.chars);
        text_free(&flags);
        text_free(&meaning);
    }
    text_add(&page, "\nExit codes:\n%s", option_exit_codes);
    bool written = fputs(text_chars(&page), out) != EOF && fflush(out) == 0;
    text_free(&page);
    return written;
}

void options_echo(const struct options *options, const struct catalog *catalog,
                  struct record *record)
{
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        struct text value = {0};
        option_show(spec, catalog, options, &value);
        if (value.length > 0) {
            struct setting *setting = APPEND(record->settings, record->setting_count);
            PUT(setting->name, "%s", spec->name);
            setting->value = alloc_string(value.chars);
        }
        text_free(&value);
    }
    if (options->least_mean_busbw > 0) {
        struct text value = {0};
        text_add(&value, "%.10g", options->least_mean_busbw);
        *APPEND(record->settings, record->setting_count) =
            (struct setting){"NCCL_TESTS_MIN_BW", value.chars};
    }
}

void options_summarise(const struct options *options, const struct catalog *catalog,
                       struct text *text)
{
    struct options defaults;
    options_parse(&defaults, catalog, 0, NULL, text);
    if (options->command != COMMAND_RUN)
        text_add(text, "%s", command_names[options->command]);
    if (options->split == SPLIT_BY_RANK)
        text_add(text, "NCCL_TESTS_SPLIT=%c%" PRId64, options->rank_split.operation,
                 options->rank_split.operand);
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        struct text value = {0}, usual = {0};
        option_show(spec, catalog, options, &value);
        option_show(spec, catalog, &defaults, &usual);
        if (!spec->is_local && strcmp(text_chars(&value), text_chars(&usual)) != 0) {
            text_add(text, "%s--%s", text->length ? " " : "", spec->name);
            if (spec->type != OPTION_FLAG)
                text_add(text, " %s", text_chars(&value));
        }
        text_free(&value);
        text_free(&usual);
    }
}
