// The frame of the page, with what is read first: the verdict and the findings.
#include "report/files.h"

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

static void add_verdict(struct text *out, const struct page *page)
{
    const struct record *record = page->record;
    struct text headline = {0};
    outcome_headline(&headline, record);
    markup_add(
        out, "<div id=\"verdict\" class=\"%s\">\n<h1>%s</h1>\n<div>\n<p class=\"lead\">%s</p>\n",
        verdict_names[record->verdict], verdict_words[record->verdict], text_chars(&headline));
    text_free(&headline);
    add_culprits(out, page, RANK_FAULTY, "At fault:");
    add_culprits(out, page, RANK_SUSPECT, "Under suspicion:");
    if (!record->verified)
        markup_add(out,
                   "<p><strong>Verification is off (-c 0): no data is checked.</strong></p>\n");
    int warnings = summary_count_findings(record, SEVERITY_WARN);
    markup_add(out, "<p class=\"note\">Exit code %d", record->exit_code);
    if (warnings > 0)
        markup_add(out, ", with %d warning%s", warnings, plural(warnings));
    markup_add(out, "</p>\n</div>\n</div>\n");
}

static void add_finding(struct text *out, const struct record *record,
                        const struct finding *finding)
{
    static const enum tone TONES[] = {
        [SEVERITY_FAIL] = TONE_BAD, [SEVERITY_WARN] = TONE_DOUBT, [SEVERITY_INFO] = TONE_NEUTRAL};
    const char *severity = severity_names[finding->severity];
    markup_add(out, "<article class=\"%s\">\n<h3>", severity);
    html_badge(out, TONES[finding->severity], severity);
    markup_add(out, " %s", finding_names[finding->id]);
    if (record->cycles > 1 && finding->first_cycle != NONE)
        markup_add(out, " <small>first in cycle %" PRId64 ", last in %" PRId64 "</small>",
                   finding->first_cycle, finding->last_cycle);
    markup_add(out, "</h3>\n<p>%s</p>\n", finding->message);
    if (finding->remedy[0])
        markup_add(out, "<p class=\"remedy\">%s</p>\n", finding->remedy);
    // What a vendor asks for first.
    const struct rank_record *rank =
        finding->rank_count == 1 ? &record->ranks[finding->ranks[0]] : NULL;
    if (rank && rank->device.is_present)
        markup_add(out, "<p class=\"note\">%s at %s on %s, %s</p>\n", rank->device.name,
                   rank->device.bus_id, rank->host, rank->device.uuid);
    markup_add(out, "</article>\n");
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
            add_finding(out, record, &record->findings[i]);
        }
    }
    html_say_cut(out, shown, record->finding_count);
    if (shown > FINDINGS_UNFOLDED)
        markup_add(out, "</details>\n");
}

static void add_head(struct text *out, const struct record *record, const char *scale)
{
    // The policy keeps the page off the network even if a name in it ever escaped its quoting.
    markup_add(out,
               "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
               "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
               "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
               "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
               "<title>%s: ddpbench%s%s</title>\n",
               verdict_words[record->verdict], *scale ? ", " : "", scale);
    text_add(out, "<style>\n%s</style>\n<script>\n%s</script>\n</head>\n", HTML_CSS, HTML_JS);
}

static const struct {
    const char *id, *title;
    void (*fill)(struct page *page);
} SECTIONS[] = {
    {"findings", "Findings", add_findings},
    {"tests", "Tests", html_tests},
    {"bandwidth", "Bandwidth", html_sweeps},
    {"marks", "Pass marks", html_marks},
    {"fabric", "Fabric", html_fabric},
    {"links", "Links", html_links},
    {"training", "Training", html_workloads},
    {"soak", "Soak", html_soak},
    {"ranks", "Ranks", html_ranks},
    {"timeline", "Timeline", html_timeline},
    {"inventory", "Inventory", html_inventory},
};

bool render_html(const struct record *record, FILE *out)
{
    struct page page = {record, summary_ranks(record), summary_nodes(record)};
    page.switches = fabric_switches(record, &page.nodes);
    fabric_tiers(record, page.tiers);
    struct text top = {0}, rest = {0}, scale = {0};
    if (record->rank_count > 0)
        summary_name_scale(&scale, record);
    add_head(&top, record, text_chars(&scale));
    markup_add(&top, "<body>\n<header><a href=\"#verdict\"><strong>ddpbench</strong> %s</a><nav>",
               record->version);
    markup_add(&rest, "</nav></header>\n<main>\n");
    add_verdict(&rest, &page);
    add_facts(&rest, record, text_chars(&scale));
    text_free(&scale);
    for (size_t i = 0; i < COUNT_OF(SECTIONS); i++) {
        SECTIONS[i].fill(&page);
        if (page.body.length > 0) {
            text_add(&top, "<a href=\"#%s\">%s</a>", SECTIONS[i].id, SECTIONS[i].title);
            text_add(&rest, "<section id=\"%s\">\n<h2>%s</h2>\n%s</section>\n", SECTIONS[i].id,
                     SECTIONS[i].title, page.body.chars);
        }
        text_free(&page.body);
    }
    markup_add(&rest, "</main>\n</body>\n</html>\n");
    fabric_switches_free(page.switches, record);
    node_list_free(&page.nodes);
    free(page.ranks);
    bool written = text_flush(&top, out);
    return text_flush(&rest, out) && written;
}
