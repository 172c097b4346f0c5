// The fabric: figures for each tier, and the switches as boxes within boxes.
#include "report/html/parts.h"

enum { EVERY_NODE_UP_TO = 128, MOST_SOUND_SWITCHES = 1024, MOST_JUMPS = 24 };

static const struct {
    const char *class, *sign;
    enum tone tone;
} LOOKS[] = {[RANK_UNKNOWN] = {"", "", TONE_NEUTRAL},
             [RANK_OK] = {"", "", TONE_GOOD},
             [RANK_SUSPECT] = {"doubt", "? ", TONE_DOUBT},
             [RANK_FAULTY] = {"bad", "\u00d7 ", TONE_BAD}};

static void add_tiers(struct page *page)
{
    struct grid grid = {0};
    int rows = 0;
    for (const struct tier_summary *tier = page->tiers; tier < page->tiers + LINK_CLASSES; tier++) {
        if (tier->links == 0)
            continue;
        rows++;
        grid_words(&grid, "Path", PAGE_ONLY, label_tier(tier).chars);
        grid_count(&grid, "Tier", PAGE_ONLY, tier->tier);
        grid_count(&grid, "Links", PAGE_ONLY, tier->links);
        grid_count(&grid, "Slow or dead", PAGE_ONLY, tier->bad_links);
        grid_figure(&grid, "Least, GB/s", PAGE_ONLY, tier->least_gb_s);
        grid_figure(&grid, "Median, GB/s", PAGE_ONLY, tier->median_gb_s);
        grid_figure(&grid, "Most, GB/s", PAGE_ONLY, tier->most_gb_s);
        grid_time(&grid, "Median latency", PAGE_ONLY, tier->latency_us);
        grid_time(&grid, "Under load", PAGE_ONLY, tier->loaded_latency_us);
    }
    html_table(page, &grid, rows);
}

static int worst_status(const struct node_summary *node)
{
    return node->has_status[RANK_FAULTY]    ? RANK_FAULTY
           : node->has_status[RANK_SUSPECT] ? RANK_SUSPECT
                                            : RANK_UNKNOWN;
}

static bool holds_a_culprit(const struct switch_summary *summary)
{
    bool holds = summary->status >= RANK_SUSPECT;
    for (int i = 0; i < summary->node_count; i++)
        holds |= worst_status(&summary->nodes[i]) >= RANK_SUSPECT;
    return holds;
}

// In a large job they fold into a range, and only the culprits stand apart.
static void add_nodes(struct page *page, const struct switch_summary *summary)
{
    struct text *out = &page->body, range = {0};
    bool shows_all = page->nodes.count <= EVERY_NODE_UP_TO;
    markup_add(out, "<p class=\"hosts\">");
    if (!shows_all) {
        fabric_name_nodes(&range, summary);
        markup_add(out, "<small title=\"%s\">%s</small>", range.chars, range.chars);
    }
    for (int i = 0; i < summary->node_count; i++) {
        int status = worst_status(&summary->nodes[i]);
        if (shows_all || status >= RANK_SUSPECT)
            markup_add(out, "<span class=\"%s\">%s%s</span>", LOOKS[status].class,
                       LOOKS[status].sign,
                       summary_short_host(summary->nodes[i].ranks[0]->host).chars);
    }
    markup_add(out, "</p>");
    text_free(&range);
}

// Leaves its box open, for the switches below it.
static void open_switch(struct page *page, int index, double best_gb_s)
{
    const struct network_switch *entry = &page->record->switches[index];
    const struct switch_summary *summary = &page->switches[index];
    struct text *out = &page->body, words = {0};
    markup_add(out, "<div id=\"switch-%d\" class=\"%s %s\"><p><strong>%s%s</strong>", index,
               summary->node_count > 0 ? "leaf" : "upper", LOOKS[summary->status].class,
               LOOKS[summary->status].sign, entry->name);
    // A finding may name a switch whose uplink was sound when it was last measured.
    if (entry->status < LINK_SLOW)
        summary_name_findings(&words, summary->findings);
    if (summary->node_count > 0 || summary->status != RANK_UNKNOWN)
        html_badge(out, LOOKS[summary->status].tone,
                   words.length > 0 ? words.chars : link_status_names[entry->status]);
    text_free(&words);
    markup_add(out, "</p>");
    if (!isnan(entry->uplink_gb_s))
        markup_add(out,
                   "<p class=\"uplink\"><span class=\"bar\"><i style=\"width:%.0f%%\"></i></span>"
                   "%s GB/s</p>",
                   fmax(100 * entry->uplink_gb_s / best_gb_s, 0),
                   label_figure(entry->uplink_gb_s).chars);
    if (summary->node_count > 0)
        add_nodes(page, summary);
}

static void add_tree(struct page *page)
{
    const struct record *record = page->record;
    struct text *out = &page->body;
    bool *is_wanted = NEW_ARRAY(bool, record->switch_count);
    double best_gb_s = 0;
    for (int i = record->switch_count - 1; i >= 0; i--) {
        is_wanted[i] |= i < MOST_SOUND_SWITCHES || holds_a_culprit(&page->switches[i]);
        if (record->switches[i].parent != NONE)
            is_wanted[record->switches[i].parent] |= is_wanted[i];
        best_gb_s = fmax(best_gb_s, record->switches[i].uplink_gb_s);
    }
    markup_add(out, "<div class=\"tree%s\">\n",
               page->nodes.count > EVERY_NODE_UP_TO ? " dense" : "");
    int *open = NEW_ARRAY(int, record->switch_count), depth = 0, shown = 0;
    for (int i = 0; i <= record->switch_count; i++) {
        bool is_end = i == record->switch_count;
        if (!is_end && !is_wanted[i])
            continue;
        for (; depth > 0 && (is_end || open[depth - 1] != record->switches[i].parent); depth--)
            markup_add(out, "</div>\n");
        if (!is_end)
            open_switch(page, open[depth++] = i, best_gb_s);
        shown += !is_end;
    }
    markup_add(out, "</div>\n");
    html_say_cut(out, shown, record->switch_count);
    free(open);
    free(is_wanted);
}

// Among hundreds of boxes, the few that matter must not have to be searched for.
static void add_jumps(struct page *page)
{
    int count = 0;
    for (int i = 0; i < page->record->switch_count; i++)
        if (holds_a_culprit(&page->switches[i]) && count++ < MOST_JUMPS)
            markup_add(
                &page->body, "%s%s<a href=\"#switch-%d\">%s</a>", count > 1 ? ", " : " Look at ",
                page->switches[i].status < RANK_SUSPECT ? "the marked nodes under " : "switch ", i,
                page->record->switches[i].name);
    if (count > MOST_JUMPS)
        markup_add(&page->body, " and %d more", count - MOST_JUMPS);
    markup_add(&page->body, "%s", count > 0 ? "." : "");
}

void html_fabric(struct page *page)
{
    const struct record *record = page->record;
    struct text *out = &page->body;
    add_tiers(page);
    if (record->switch_count == 0)
        return;
    int leaves = 0;
    for (int i = 0; i < record->switch_count; i++)
        leaves += page->switches[i].node_count > 0;
    markup_add(out, "<h3>Switches</h3>\n<p>%d node%s under %d lea%s.", page->nodes.count,
               plural(page->nodes.count), leaves, leaves == 1 ? "f" : "ves");
    if (!isnan(record->bisection_gb_s))
        markup_add(out, " The bisection carried %s GB/s each way.",
                   label_figure(record->bisection_gb_s).chars);
    add_jumps(page);
    markup_add(out,
               "</p>\n<p class=\"note\">Each box is a switch, and holds what is below it. A bar is "
               "what its uplink carried with all its nodes sending. \u00d7 marks what is at fault, "
               "and ? what is under suspicion.</p>\n");
    add_tree(page);
}
