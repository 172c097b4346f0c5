// What is signed: the verdict on each node, what was tested, and by which runs.
#include "report/html/parts.h"

#include "record/nodes/nodes.h"
#include "report/acceptance.h"

// A longer table would fold, and paper must show every node.
enum { EVERY_NODE_UP_TO = 64 };

// From the last run that has them.
struct node_figures {
    int devices;
    const char *model;
    double link_gb_s; // of its slowest rank
};

static struct node_figures *figures_of(const struct node_judgement *judgement)
{
    struct node_figures *all = NEW_ARRAY(struct node_figures, judgement->count);
    for (int i = 0; i < judgement->count; i++)
        all[i].link_gb_s = NAN;
    for (const struct run_nodes *run = judgement->runs;
         run < END_OF(judgement->runs, judgement->run_count); run++) {
        struct rank_summary *ranks = summary_ranks(run->record);
        bool *is_seen = NEW_ARRAY(bool, run->count);
        for (int rank = 0; rank < run->record->rank_count; rank++) {
            const struct node_run *node = run->of_rank[rank];
            if (node && node->devices > 0) {
                all[node->node].devices = node->devices;
                all[node->node].model = node->rank->device.name;
            }
            double speed = summary_scope_speed(&ranks[rank], SCOPE_INTER_NODE);
            if (!node || isnan(speed))
                continue;
            double *least = &all[node->node].link_gb_s;
            *least = is_seen[node - run->list] ? fmin(*least, speed) : speed;
            is_seen[node - run->list] = true;
        }
        free(is_seen);
        free(ranks);
    }
    return all;
}

static void add_each_node(struct page *page)
{
    struct node_judgement judgement = nodes_judge(page->record);
    struct node_figures *figures = figures_of(&judgement);
    struct grid grid = {0};
    for (int tone = TONE_BAD; tone <= TONE_GOOD; tone++) {
        for (int i = 0; i < judgement.count; i++) {
            const struct node_record *node = &judgement.nodes[i];
            if ((int)node_tones[node->verdict] != tone)
                continue;
            grid_status(&grid, PAGE_ONLY, (enum tone)tone, node_verdict_names[node->verdict]);
            grid_words(&grid, "Node", PAGE_ONLY, node_name(node));
            grid_words(&grid, "Host", PAGE_ONLY,
                       strcmp(node->host, node_name(node)) ? node->host : "");
            grid_words(&grid, "Switch", PAGE_ONLY,
                       node->switch_count > 0 ? node->switches[node->switch_count - 1].chars : "");
            struct text *devices = grid_text(&grid, "Devices");
            if (figures[i].model)
                text_add(devices, "%d x %s", figures[i].devices, figures[i].model);
            grid_figure(&grid, "Network, GB/s", PAGE_ONLY, figures[i].link_gb_s);
            acceptance_explain(grid_text(&grid, "Why"), node);
            summary_name_findings(grid_text(&grid, "Warnings"), node->warnings);
        }
    }
    html_table(page, &grid, judgement.count);
    free(figures);
    node_judgement_free(&judgement);
}

static void add_groups(struct page *page)
{
    struct node_groups groups = acceptance_groups(page->record);
    markup_add(&page->body, "<table class=\"tests\">\n");
    for (struct node_group *group = groups.list; group < END_OF(groups.list, groups.count);
         group++) {
        markup_add(&page->body, "<tr><td data-o=\"%d\">", (int)group->tone);
        html_badge(&page->body, group->tone, group->word);
        markup_add(&page->body,
                   "</td><td class=\"n\">%d</td><td><p>%s</p><p class=\"note\">%s</p></td></tr>\n",
                   group->count, group->names.chars, text_chars(&group->why));
    }
    markup_add(&page->body, "</table>\n");
    node_groups_free(&groups);
}

void html_nodes(struct page *page)
{
    const struct record *record = page->record;
    if (record->node_verdict_count == 0 || record->command == COMMAND_DOCTOR)
        return;
    if (record->node_verdict_count <= EVERY_NODE_UP_TO)
        add_each_node(page);
    else
        add_groups(page);
    struct text tested = {0}, untested = {0}, judged = {0};
    acceptance_tested(&tested, record);
    acceptance_untested(&untested, record);
    acceptance_references(&judged, record);
    markup_add(&page->body,
               "<dl class=\"facts\"><div><dt>Tested</dt><dd>%s</dd></div>\n"
               "<div><dt>Not tested</dt><dd>%s</dd></div>\n"
               "<div><dt>Speed was held against</dt><dd>%s</dd></div></dl>\n",
               tested.chars, untested.length > 0 ? untested.chars : "nothing was left out",
               judged.chars);
    text_free(&tested);
    text_free(&untested);
    text_free(&judged);
}

static void add_device(struct grid *grid, const struct node_record *node,
                       const struct device_identity *device)
{
    grid_words(grid, "Node", PAGE_ONLY, node_name(node));
    grid_id(grid, "Bus id", device->bus_id);
    grid_words(grid, "Model", PAGE_ONLY, device->name);
    grid_id(grid, "Serial", device->serial);
    grid_figure(grid, "Copy in, GB/s", PAGE_ONLY, device->copy_in_gb_s);
    grid_figure(grid, "Copy out, GB/s", PAGE_ONLY, device->copy_out_gb_s);
    grid_figure(grid, "Compute, TFLOPS", PAGE_ONLY, device->compute_tflops);
}

// For each node, its part in the last run that timed its devices, or else that had any.
static const struct node_run **latest_devices(const struct node_judgement *judgement)
{
    const struct node_run **latest = NEW_ARRAY(const struct node_run *, judgement->count);
    for (const struct run_nodes *run = judgement->runs;
         run < END_OF(judgement->runs, judgement->run_count); run++) {
        for (const struct node_run *node = run->list; node < END_OF(run->list, run->count);
             node++) {
            const struct node_run *old = latest[node->node];
            if (node->devices > 0 && (!old || summary_has_device_figures(&node->rank->device) ||
                                      !summary_has_device_figures(&old->rank->device)))
                latest[node->node] = node;
        }
    }
    return latest;
}

void html_devices(struct page *page)
{
    enum { MOST_DEVICES = 4096 };
    struct node_judgement judgement = nodes_judge(page->record);
    const struct node_run **latest = latest_devices(&judgement);
    struct grid grid = {0};
    int count = 0;
    for (int tone = TONE_BAD; tone <= TONE_GOOD; tone++) {
        for (const struct run_nodes *run = judgement.runs;
             run < END_OF(judgement.runs, judgement.run_count); run++) {
            for (int rank = 0; rank < run->record->rank_count; rank++) {
                const struct node_run *node = run->of_rank[rank];
                const struct device_identity *device = &run->record->ranks[rank].device;
                if (node && node == latest[node->node] && device->is_present &&
                    (int)node_tones[judgement.nodes[node->node].verdict] == tone &&
                    (device->serial[0] || summary_has_device_figures(device)) &&
                    count++ < MOST_DEVICES)
                    add_device(&grid, &judgement.nodes[node->node], device);
            }
        }
    }
    html_table(page, &grid, count);
    free((void *)latest);
    node_judgement_free(&judgement);
}

// The slowest group's, at the sweep's last size.
static void add_last_size(struct grid *grid, const struct record *run)
{
    const struct result *last = NULL;
    for (const struct result *row = run->results; row < END_OF(run->results, run->result_count);
         row++)
        if (row->key.test == TEST_BANDWIDTH && row->busbw_gb_s > 0 &&
            (!last || row->key.group <= 0 || row->busbw_gb_s < last->busbw_gb_s))
            last = row;
    struct text *words = grid_text(grid, "Last size");
    if (last)
        text_add(words, "%s, %s", last->key.collective,
                 label_bytes((uint64_t)last->key.bytes).chars);
    grid_figure(grid, "Busbw, GB/s", PAGE_ONLY, last ? last->busbw_gb_s : NAN);
}

void html_runs(struct page *page)
{
    static const enum tone TONES[] = {
        [VERDICT_INCOMPLETE] = TONE_DOUBT, [VERDICT_PASS] = TONE_GOOD, [VERDICT_FAIL] = TONE_BAD};
    const struct record *record = page->record;
    struct grid grid = {0};
    for (int i = 0; i < record->run_count && i < MOST_ROWS; i++) {
        const struct record *run = &record->runs[i];
        grid_count(&grid, "Run", PAGE_ONLY, i + 1);
        grid_status(&grid, PAGE_ONLY, TONES[run->verdict], verdict_names[run->verdict]);
        acceptance_name_tests(grid_text(&grid, "Tests"), run);
        struct text *job = grid_text(&grid, "Job");
        summary_name_scale(job, run);
        text_add(job, "%s%s", run->library[0] ? ", " : "", run->library);
        grid_id(&grid, "Started", run->started);
        add_last_size(&grid, run);
        outcome_headline(grid_text(&grid, "Result"), run);
    }
    html_table(page, &grid, record->run_count);
    for (int i = 0; i < record->note_count; i++)
        markup_add(&page->body, "<p class=\"note\">%s</p>\n", record->notes[i].text);
}

void html_signature(struct page *page)
{
    markup_add(
        &page->body,
        "<p class=\"signature\"><span>Name</span><span>Date</span><span>Signature</span></p>\n");
}
