// The verdict on each node, and the runs of a merged report.
#include "report/text/parts.h"

#include "report/acceptance.h"

enum { NODES_INDENT = 13 };

void text_item(struct text *out, const char *lead, struct text *body)
{
    if (body->length > 0)
        text_add_paragraph(out, lead, NODES_INDENT, body->chars);
    text_free(body);
}

static void add_groups(struct text *out, const struct record *record)
{
    struct node_groups groups = acceptance_groups(record);
    for (struct node_group *group = groups.list; group < END_OF(groups.list, groups.count);
         group++) {
        struct label lead;
        PUT(lead.chars, "  %s", group->word);
        text_add(&group->names, "%s%s", group->why.length ? ": " : "", text_chars(&group->why));
        text_item(out, lead.chars, &group->names);
    }
    node_groups_free(&groups);
}

void text_nodes(struct text *out, const struct record *record)
{
    if (record->node_verdict_count == 0 || record->command == COMMAND_DOCTOR)
        return;
    struct text body = {0};
    text_add(out, "\n");
    acceptance_count(&body, record);
    text_item(out, "nodes", &body);
    add_groups(out, record);
    acceptance_tested(&body, record);
    text_item(out, "tested", &body);
    acceptance_untested(&body, record);
    text_item(out, "not tested", &body);
    if (record->run_count > 0) // the verdict of one run says it
        acceptance_references(&body, record);
    text_item(out, "judged by", &body);
}

void text_runs(struct text *out, const struct record *record)
{
    text_add_line(out, "ddpbench %s   %d run%s, merged", record->version, record->run_count,
                  plural(record->run_count));
    if (record->slurm_job_id[0])
        text_add_line(out, "Slurm job %s", record->slurm_job_id);
    text_add(out, "\n");
    for (int i = 0; i < record->run_count; i++) {
        const struct record *run = &record->runs[i];
        struct text body = {0};
        acceptance_name_tests(&body, run);
        text_add(&body, "\n");
        summary_name_scale(&body, run);
        text_add(&body, "%s%s%s%s\n", run->backend[0] ? ", back end " : "", run->backend,
                 run->started[0] ? ", " : "", run->started);
        outcome_headline(&body, run);
        struct label name;
        PUT(name.chars, "run %d", i + 1);
        text_section(out, name.chars,
                     run->verdict == VERDICT_PASS   ? "ok"
                     : run->verdict == VERDICT_FAIL ? "FAIL"
                                                    : "part",
                     &body);
    }
    text_notes(out, record, NONE);
}
