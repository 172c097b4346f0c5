#include "cli/manual.h"

#include "base/version.h"
#include "cli/table.h"

// One line of roff. A plain hyphen could be typeset as one that a shell does not take.
static void add_roff(struct text *out, const char *line)
{
    text_add(out, "\\&");
    for (; *line; line++)
        text_add(out, "%s%c", *line == '-' ? "\\" : "", *line);
    text_add(out, "\n");
}

void manual_page(const struct catalog *catalog, struct text *out)
{
    text_add(out,
             ".TH DDPBENCH 1 \"\" \"ddpbench %s\"\n.nh\n.ad l\n.SH NAME\n"
             "ddpbench \\- verify and measure collective communication, and name the culprit\n"
             ".SH SYNOPSIS\n.nf\n%s.fi\n.SH DESCRIPTION\n%s.SH OPTIONS\n",
             DDPBENCH_VERSION, option_synopsis, option_purpose);
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        if (spec->heading)
            text_add(out, ".SS %s\n", spec->heading);
        struct text flags = {0}, meaning = {0};
        option_describe(spec, catalog, &flags, &meaning);
        text_add(out, ".TP\n.B\n");
        add_roff(out, flags.chars);
        add_roff(out, meaning.chars);
        text_free(&flags);
        text_free(&meaning);
    }
    text_add(out,
             ".SH EXIT STATUS\n.nf\n%s.fi\n.SH SEE ALSO\nThe manual in share/doc/ddpbench, "
             "mpirun(1), srun(1).\n",
             option_exit_codes);
}

static void add_completion_case(const struct option_spec *spec, const struct catalog *catalog,
                                struct text *out)
{
    text_add(out, "    --%s", spec->name);
    if (spec->letter)
        text_add(out, " | -%c", spec->letter);
    if (spec->type == OPTION_PATH) {
        text_add(out, ") compopt -o default && return ;;\n");
        return;
    }
    text_add(out, ") words='");
    option_list_offers(spec, option_names(spec, catalog), " ", out);
    text_add(out, "' ;;\n");
}

void manual_completion(const struct catalog *catalog, struct text *out)
{
    text_add(out, "# shellcheck shell=bash\n_ddpbench() {\n    local typed=$2 earlier='' words\n   "
                  " COMPREPLY=()\n    case $3 in\n"
                  "    report) compopt -o default && return ;;\n");
    for (const struct option_spec *spec = option_table; spec->name; spec++)
        if (spec->type != OPTION_FLAG)
            add_completion_case(spec, catalog, out);
    text_add(out, "    *) words='doctor report");
    for (const struct option_spec *spec = option_table; spec->name; spec++)
        text_add(out, " --%s", spec->name);
    text_add(
        out,
        "' ;;\n    esac\n    [[ $typed != *,* ]] || earlier=${typed%%,*},\n"
        "    mapfile -t COMPREPLY < <(compgen -P \"$earlier\" -W \"$words\" -- \"${typed##*,}\")\n"
        "}\ncomplete -F _ddpbench ddpbench\n");
}
