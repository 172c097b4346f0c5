#include "cli/table.h"

#include "base/version.h"

static const char PURPOSE[] =
    "Tests collective communication, with one process per device. Every byte is\n"
    "verified, a hang is ended, and the rank or link at fault is named.\n";
static const char EXIT_CODES[] =
    "  0 pass         2 bad usage         3 faulty set-up   4 wrong data\n"
    "  5 too slow     6 hang, dead link   7 library error   8 interrupted\n"
    "  explain gives 3 if it found a cause, and 0 if it found none.\n";

static void add_synopsis(struct text *out)
{
    text_add(out, "ddpbench -g N|all [OPTIONS]\nmpirun -np N ddpbench [OPTIONS]\n"
                  "srun --mpi=pmix ddpbench [OPTIONS]\n");
    for (int command = COMMAND_RUN + 1; command < COMMAND_COUNT; command++) {
        char usage[TERMINAL_COLUMNS];
        PUT(usage, "ddpbench %s %s", command_names[command], command_table[command].operands);
        text_add(out, "%-38s%s\n", usage, command_table[command].help);
    }
}

// Names the commands that take the option, unless only a run and doctor do, or all.
static void add_commands(struct text *out, const struct option_spec *spec)
{
    int listed = 0;
    for (int command = COMMAND_REPORT; spec->commands != ~0U && command < COMMAND_COUNT;
         command++) {
        const char *lead = option_suits(spec, COMMAND_RUN) ? " Also for" : " Only for";
        if (option_suits(spec, command))
            text_add(out, "%s %s", listed++ ? "," : lead, command_names[command]);
    }
    text_add(out, "%s", listed ? "." : "");
}

// Adds the option's heading if it has one, then its entry.
typedef void layout(struct text *out, const struct option_spec *spec, const char *flags,
                    const char *meaning);

static void add_options(struct text *out, const struct catalog *catalog, layout *add)
{
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        struct text flags = {0}, meaning = {0};
        if (spec->letter)
            text_add(&flags, "-%c, ", spec->letter);
        text_add(&flags, "--%s", spec->name);
        if (spec->placeholder)
            text_add(&flags, " %s", spec->placeholder);
        text_add(&meaning, "%s", spec->help);
        if (option_names(spec, catalog)) {
            text_add(&meaning, " From: ");
            option_list_offers(spec, option_names(spec, catalog), ", ", &meaning);
            text_add(&meaning, ".");
        }
        if (spec->initial)
            text_add(&meaning, " Default: %s.", spec->initial);
        add_commands(&meaning, spec);
        add(out, spec, flags.chars, meaning.chars);
        text_free(&flags);
        text_free(&meaning);
    }
}

static void as_help(struct text *out, const struct option_spec *spec, const char *flags,
                    const char *meaning)
{
    enum { HELP_INDENT = 28 };
    if (spec->heading)
        text_add(out, "\n%s:\n", spec->heading);
    char lead[TERMINAL_COLUMNS];
    PUT(lead, "%s%s", spec->letter ? "  " : "      ", flags);
    text_add_paragraph(out, lead, HELP_INDENT, meaning);
}

bool options_print_help(const struct catalog *catalog, FILE *out)
{
    struct text page = {0};
    text_add(&page, "Usage:\n");
    add_synopsis(&page);
    text_add(&page, "\n%s", PURPOSE);
    add_options(&page, catalog, as_help);
    text_add(&page, "\nExit codes:\n%s", EXIT_CODES);
    bool written = fputs(text_chars(&page), out) != EOF && fflush(out) == 0;
    text_free(&page);
    return written;
}

// One line of roff. A plain hyphen could be typeset as one that a shell does not take.
static void add_roff(struct text *out, const char *line)
{
    text_add(out, "\\&");
    for (; *line; line++)
        text_add(out, "%s%c", *line == '-' ? "\\" : "", *line);
    text_add(out, "\n");
}

static void as_roff(struct text *out, const struct option_spec *spec, const char *flags,
                    const char *meaning)
{
    if (spec->heading)
        text_add(out, ".SS %s\n", spec->heading);
    text_add(out, ".TP\n.B\n");
    add_roff(out, flags);
    add_roff(out, meaning);
}

void manual_page(const struct catalog *catalog, struct text *out)
{
    text_add(out,
             ".TH DDPBENCH 1 \"\" \"ddpbench %s\"\n.nh\n.ad l\n.SH NAME\n"
             "ddpbench \\- verify and measure collective communication, and name the culprit\n"
             ".SH SYNOPSIS\n.nf\n",
             DDPBENCH_VERSION);
    add_synopsis(out);
    text_add(out, ".fi\n.SH DESCRIPTION\n%s.SH OPTIONS\n", PURPOSE);
    add_options(out, catalog, as_roff);
    text_add(out,
             ".SH EXIT STATUS\n.nf\n%s.fi\n.SH SEE ALSO\nThe manual in share/doc/ddpbench, "
             "mpirun(1), srun(1).\n",
             EXIT_CODES);
}

static void as_markdown(struct text *out, const struct option_spec *spec, const char *flags,
                        const char *meaning)
{
    if (spec->heading)
        text_add(out, "\n## %s\n\n", spec->heading);
    text_add(out, "- `%s`: %s\n", flags, meaning);
}

void manual_options(const struct catalog *catalog, struct text *out)
{
    text_add(out, "# Options\n\n```\n");
    add_synopsis(out);
    text_add(out, "```\n");
    add_options(out, catalog, as_markdown);
    text_add(out, "\n## Exit codes\n\n```\n%s```\n", EXIT_CODES);
}

// Offers its options, and files if it has operands. A run comes last, and offers the commands too.
static void complete_command(struct text *out, enum command command)
{
    text_add(out, "        %s) ", command == COMMAND_RUN ? "*" : command_names[command]);
    if (command_table[command].most > 0)
        text_add(out, "[[ $typed == -* ]] || { compopt -o default; return; }; ");
    text_add(out, "words='");
    for (int other = COMMAND_RUN + 1; command == COMMAND_RUN && other < COMMAND_COUNT; other++)
        text_add(out, " %s", command_names[other]);
    for (const struct option_spec *spec = option_table; spec->name; spec++)
        if (option_suits(spec, command))
            text_add(out, " --%s", spec->name);
    text_add(out, "' ;;\n");
}

void manual_completion(const struct catalog *catalog, struct text *out)
{
    text_add(out, "# shellcheck shell=bash\n_ddpbench() {\n    local typed=$2 earlier='' words\n"
                  "    COMPREPLY=()\n    case $3 in\n");
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        if (spec->type == OPTION_FLAG)
            continue;
        text_add(out, spec->letter ? "    --%s | -%c) " : "    --%s) ", spec->name, spec->letter);
        bool is_path = spec->type == OPTION_PATH;
        text_add(out, is_path ? "compopt -o default && return" : "words='");
        option_list_offers(spec, option_names(spec, catalog), " ", out);
        text_add(out, is_path ? " ;;\n" : "' ;;\n");
    }
    text_add(out, "    *)\n        case ${COMP_WORDS[1]-} in\n");
    for (int command = COMMAND_COUNT - 1; command >= COMMAND_RUN; command--)
        complete_command(out, command);
    text_add(
        out,
        "        esac ;;\n    esac\n    [[ $typed != *,* ]] || earlier=${typed%%,*},\n"
        "    mapfile -t COMPREPLY < <(compgen -P \"$earlier\" -W \"$words\" -- \"${typed##*,}\")\n"
        "}\ncomplete -F _ddpbench ddpbench\n");
}
