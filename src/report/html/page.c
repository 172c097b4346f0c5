// The frame of the page, with what is read first: the verdict and the findings.
#include "report/files.h"

#include "report/acceptance.h"
#include "report/html/parts.h"

enum { FINDINGS_UNFOLDED = 8, MOST_NAMED = 48 };

static void add_facts(struct text *out, const struct record *record, const char *scale)
{
    struct text devices = {0};
    summary_name_devices(&devices, record);
    struct label took = html_duration(record->elapsed_s), seed;
    PUT(seed.chars, "%" PRId64, record->seed);
    const char *const facts[][2] = {
        {"Job", scale},
        {"Devices", text_chars(&devices)},
        {"Back end", record->backend},
        {"Library", record->library},
        {"Network", record->network},
        {"MPI", record->mpi_library},
        {"Slurm job", record->slurm_job_id},
        {"Started", record->started},
        {"Took", record->elapsed_s > 0 ? took.chars : ""},
        {"Seed", record->seed != NONE ? seed.chars : ""},
    };
    markup_add(out, "<dl class=\"facts\">\n");
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (*facts[i][1])
            markup_add(out, "<div><dt>%s</dt><dd>%s</dd></div>\n", facts[i][0], facts[i][1]);
    markup_add(out, "</dl>\n");
    text_free(&devices);
}

// `names` has only the first of `count`.
static void add_names(struct text *out, const char *lead, const char *kind, const char **names,
                      int count)
{
    if (count == 0)
        return;
    struct text folded = {0};
    text_add_hosts(&folded, names, count < MOST_NAMED ? count : MOST_NAMED);
    if (count > MOST_NAMED)
        text_add(&folded, " and %d more", count - MOST_NAMED);
    markup_add(out, "<p>%s %s<strong>%s</strong></p>\n", lead, kind, folded.chars);
    text_free(&folded);
}

static void add_culprits(struct text *out, const struct page *page, enum rank_status status,
                         const char *lead)
{
    const char *names[MOST_NAMED];
    int count = 0;
    for (int i = 0; i < page->nodes.count; i++) {
        const struct node_summary *node = &page->nodes.nodes[i];
        if (!node->ranks[0]->host[0] || !node->has_status[status] ||
            (status == RANK_SUSPECT && node->has_status[RANK_FAULTY]))
            continue;
        if (count++ < MOST_NAMED)
            names[count - 1] = node->ranks[0]->host;
    }
    add_names(out, lead, "", names, count);
    count = 0;
    for (int i = 0; i < page->record->switch_count; i++)
        if (page->switches[i].status == (int)status && count++ < MOST_NAMED)
            names[count - 1] = page->record->switches[i].name;
    add_names(out, lead, count == 1 ? "switch " : "switches ", names, count);
}

static void add_nodes(struct text *out, const struct record *record, enum node_verdict verdict,
                      const char *lead)
{
    const char *names[MOST_NAMED];
    int count = 0;
    for (int i = 0; i < record->node_verdict_count; i++)
        if (record->node_verdicts[i].verdict == (int)verdict && count++ < MOST_NAMED)
            names[count - 1] = node_name(&record->node_verdicts[i]);
    add_names(out, lead, "", names, count);
}

static void add_verdict(struct text *out, const struct page *page)
{
    const struct record *record = page->record;
    struct text headline = {0};
    outcome_headline(&headline, record);
    markup_add(
        out, "<div id=\"verdict\" class=\"%s\">\n<h1>%s</h1>\n<div>\n<p class=\"lead\">%s</p>\n",
        verdict_names[record->verdict], verdict_words[record->verdict], text_chars(&headline));
    text_free(&headline);
    if (record->run_count == 0 && record->node_verdict_count > 0 &&
        record->command == COMMAND_RUN) {
        acceptance_count(&headline, record);
        markup_add(out, "<p><a href=\"#nodes\">%s</a></p>\n", headline.chars);
        text_free(&headline);
    }
    if (record->run_count > 0) {
        add_nodes(out, record, NODE_REJECT, "Rejected:");
        add_nodes(out, record, NODE_RETEST, "To retest:");
    }
    add_culprits(out, page, RANK_FAULTY, "At fault:");
    add_culprits(out, page, RANK_SUSPECT, "Under suspicion:");
    if (!record->verified)
        markup_add(out, "<p><strong>%s</strong></p>\n",
                   record->run_count > 0
                       ? "A run had verification off (-c 0), and counts for no node."
                       : "Verification is off (-c 0): no data is checked.");
    int warnings = summary_count_findings(record, SEVERITY_WARN);
    markup_add(out, "<p class=\"note\">Exit code %d", record->exit_code);
    if (warnings > 0)
        markup_add(out, ", with %d warning%s", warnings, plural(warnings));
    markup_add(out, "</p>\n</div>\n</div>\n");
}

static void add_findings(struct page *page)
{
    const struct record *record = page->record;
    struct text *out = &page->body;
    int shown = 0;
    for (int severity = SEVERITY_FAIL; severity <= SEVERITY_INFO; severity++) {
        for (int i = 0; i < record->finding_count && shown < MOST_ROWS; i++) {
            if (record->findings[i].severity != severity)
                continue;
            if (shown++ == FINDINGS_UNFOLDED)
                markup_add(out, "<details><summary>%d more</summary>\n",
                           record->finding_count - FINDINGS_UNFOLDED);
            html_finding(out, record, &record->findings[i]);
        }
    }
    html_say_cut(out, shown, record->finding_count);
    if (shown > FINDINGS_UNFOLDED)
        markup_add(out, "</details>\n");
}

static const struct section OF_MERGED[] = {
    {"nodes", "Nodes", html_nodes},
    {"runs", "Runs", html_runs},
    {"marks", "Pass marks", html_marks_of_runs},
    {"findings", "Findings", add_findings},
    {"devices", "Devices", html_devices},
    {"sign-off", "Sign-off", html_signature},
    {0},
};

static const struct section OF_ONE_RUN[] = {
    {"findings", "Findings", add_findings},
    {"nodes", "Nodes", html_nodes},
    {"tests", "Tests", html_tests},
    {"bandwidth", "Bandwidth", html_sweeps},
    {"marks", "Pass marks", html_marks},
    {"fabric", "Fabric", html_fabric},
    {"links", "Links", html_links},
    {"training", "Training", html_workloads},
    {"soak", "Soak", html_soak},
    {"devices", "Devices", html_devices},
    {"ranks", "Ranks", html_ranks},
    {"timeline", "Timeline", html_timeline},
    {"inventory", "Inventory", html_inventory},
    {0},
};

bool render_html(const struct record *record, FILE *out)
{
    if (record->shown_node) {
        struct text document = {0};
        html_evidence(&document, record);
        return text_flush(&document, out);
    }
    struct page page = {record, summary_ranks(record), summary_nodes(record)};
    page.switches = fabric_switches(record, &page.nodes);
    fabric_tiers(record, page.tiers);
    struct text head = {0}, scale = {0};
    if (record->rank_count > 0)
        summary_name_scale(&scale, record);
    else if (record->run_count > 0)
        text_add(&scale, "%d node%s in %d run%s", record->nodes, plural(record->nodes),
                 record->run_count, plural(record->run_count));
    html_head(&head, verdict_words[record->verdict], "ddpbench", text_chars(&scale));
    add_verdict(&page.body, &page);
    add_facts(&page.body, record, text_chars(&scale));
    bool written = html_write(&head, record->version, &page,
                              record->run_count > 0 ? OF_MERGED : OF_ONE_RUN, out);
    text_free(&scale);
    fabric_switches_free(page.switches, record);
    node_list_free(&page.nodes);
    free(page.ranks);
    return written;
}
