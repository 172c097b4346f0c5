// The page of ddpbench report --node.
#include "report/html/parts.h"

#include "report/acceptance.h"
#include "report/evidence.h"

static void add_verdict(struct text *out, const struct node_record *node)
{
    static const char *const CLASSES[] = {
        [NODE_RETEST] = "incomplete", [NODE_ACCEPT] = "pass", [NODE_REJECT] = "fail"};
    struct text why = {0}, place = {0};
    acceptance_explain(&why, node);
    evidence_name_place(&place, node);
    text_add(&place, "%s", node->warnings ? "; warnings: " : "");
    summary_name_findings(&place, node->warnings);
    markup_add(out,
               "<div id=\"verdict\" class=\"%s\">\n<h1 class=\"node\">%s</h1>\n<div>\n"
               "<p class=\"lead\"><strong>%s</strong>%s%s</p>\n<p class=\"note\">Host "
               "%s</p>\n</div>\n</div>\n",
               CLASSES[node->verdict], node_verdict_names[node->verdict], node_name(node),
               why.length > 0 ? ": " : "", text_chars(&why), place.chars);
    text_free(&why);
    text_free(&place);
}

static void add_hardware(struct text *out, const struct node_run *node)
{
    struct text lines = {0};
    evidence_hardware(&lines, node);
    if (lines.length == 0)
        return;
    markup_add(out, "<section id=\"hardware\">\n<h2>Hardware</h2>\n<table class=\"tests\">\n");
    for (char *rest = lines.chars; rest && *rest;) {
        const char *name = strsep(&rest, "\t");
        markup_add(out, "<tr><th>%s</th><td><p>%s</p></td></tr>\n", name,
                   rest ? strsep(&rest, "\n") : "");
    }
    markup_add(out, "</table>\n</section>\n");
    text_free(&lines);
}

static void add_runs(struct page *page, const struct node_evidence *evidence)
{
    struct text *out = &page->body;
    markup_add(out,
               "<section id=\"runs\">\n<h2>Figures and findings</h2>\n<p class=\"note\">%s</p>\n",
               EVIDENCE_FIGURES_NOTE);
    for (int at = 0; at < evidence->run_count; at++) {
        const struct node_run *node = evidence->runs[at];
        struct text name = {0};
        evidence_name_run(&name, evidence, node);
        markup_add(out, "<h3>%s</h3>\n", name.chars);
        text_free(&name);
        struct grid grid = {0};
        evidence_figures(&grid, node);
        html_table(page, &grid, 0);
        evidence_findings(out, node, html_finding);
    }
    markup_add(out, "</section>\n");
}

static void add_inventory(struct page *page, const struct node_run *node)
{
    const struct record *run = node->run->record;
    struct grid grid = {0};
    for (const struct inventory_item *item = run->inventory;
         item < END_OF(run->inventory, run->inventory_count); item++) {
        if (evidence_has_item(node, item)) {
            grid_words(&grid, "Item", PAGE_ONLY, item->name);
            grid_words(&grid, "Value", PAGE_ONLY, item->value);
        }
    }
    if (grid.count == 0)
        return;
    markup_add(&page->body, "<section id=\"inventory\">\n<h2>Inventory</h2>\n");
    html_table(page, &grid, 0);
    markup_add(&page->body, "</section>\n");
}

void html_evidence(struct text *out, const struct record *record)
{
    struct node_evidence evidence = node_evidence_of(record);
    struct page page = {record};
    add_verdict(&page.body, evidence.node);
    add_hardware(&page.body, evidence.main);
    add_runs(&page, &evidence);
    struct text command = {0};
    evidence_command(&command, &evidence);
    markup_add(&page.body,
               "<section id=\"command\">\n<h2>To repeat run %d</h2>\n<pre>%s</pre>\n</section>\n",
               (int)(evidence.main->run - evidence.judgement.runs) + 1, command.chars);
    text_free(&command);
    add_inventory(&page, evidence.main);

    html_head(out, node_verdict_names[evidence.node->verdict], "ddpbench",
              node_name(evidence.node));
    markup_add(out, "<body>\n<header><span><strong>ddpbench</strong> %s</span></header>\n",
               record->version);
    text_add(out, "<main>\n%s</main>\n</body>\n</html>\n", page.body.chars);
    text_free(&page.body);
    node_evidence_free(&evidence);
}
