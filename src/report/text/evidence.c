// ddpbench report --node
#include "report/text/parts.h"

#include "report/acceptance.h"
#include "report/evidence.h"

static void add_hardware(struct text *out, const struct node_run *node)
{
    struct text lines = {0};
    evidence_hardware(&lines, node);
    text_add(out, "%s", lines.length > 0 ? "\n" : "");
    for (char *rest = lines.chars; rest && *rest;) {
        struct text facts = {0};
        const char *name = strsep(&rest, "\t");
        text_add(&facts, "%s", rest ? strsep(&rest, "\n") : "");
        text_item(out, name, &facts);
    }
    text_free(&lines);
}

// False if it has no figures.
static bool add_run(struct text *out, const struct node_evidence *evidence,
                    const struct node_run *node)
{
    struct text name = {0};
    evidence_name_run(&name, evidence, node);
    text_add(out, "\n");
    text_move_paragraph(out, "", 0, &name);
    struct grid grid = {0};
    evidence_figures(&grid, node);
    bool has_figures = grid.count > 0;
    text_table(out, &grid);
    evidence_findings(out, node, text_finding);
    return has_figures;
}

void text_evidence(struct text *out, const struct record *record)
{
    struct node_evidence evidence = node_evidence_of(record);
    const struct node_record *node = evidence.node;
    struct text body = {0};
    text_add_line(out, "ddpbench %s   the evidence on one node", record->version);
    text_add(out, "\n");
    text_add(&body, "%s%s", node_name(node),
             node->verdict != NODE_ACCEPT || node->cleared ? ": " : "");
    acceptance_explain(&body, node);
    text_item(out, node_verdict_names[node->verdict], &body);
    summary_name_findings(&body, node->warnings);
    text_item(out, "warning", &body);
    evidence_name_place(&body, node);
    text_item(out, "host", &body);
    add_hardware(out, evidence.main);

    bool has_figures = false;
    for (int i = 0; i < evidence.run_count; i++)
        has_figures |= add_run(out, &evidence, evidence.runs[i]);
    if (has_figures) {
        text_add(out, "\n");
        text_add_paragraph(out, "", 0, EVIDENCE_FIGURES_NOTE);
    }
    const struct record *run = evidence.main->run->record;
    text_add(out, "%s", run->inventory_count > 0 ? "\n" : "");
    for (const struct inventory_item *item = run->inventory;
         item < END_OF(run->inventory, run->inventory_count); item++)
        if (evidence_has_item(evidence.main, item))
            text_add_paragraph(out, item->name, INVENTORY_INDENT, item->value);
    text_add(out, "\nTo repeat run %d:\n", (int)(evidence.main->run - evidence.judgement.runs) + 1);
    evidence_command(out, &evidence);
    node_evidence_free(&evidence);
}
