// The table of ranks, and the inventory.
#include "report/html/parts.h"

#include <math.h>
#include <string.h>

enum { MOST_RANKS = 16384, MOST_ITEMS = 2 * MOST_ROWS };

// Those that not every run has.
struct columns {
    bool slurm_node, device, speed[SCOPE_COUNT], time, findings;
};

static struct columns columns_of(const struct page *page)
{
    struct columns has = {0};
    for (int rank = 0; rank < page->record->rank_count; rank++) {
        const struct rank_summary *summary = &page->ranks[rank];
        const struct rank_record *entry = &page->record->ranks[rank];
        has.slurm_node |= entry->slurm_node[0] && strcmp(entry->slurm_node, entry->host) != 0;
        has.device |= entry->device.is_present;
        for (int scope = 0; scope < SCOPE_COUNT; scope++)
            has.speed[scope] |= !isnan(summary_scope_speed(summary, scope));
        has.time |= !isnan(summary->time_us);
        has.findings |= summary->findings != 0;
    }
    return has;
}

static void add_rank(struct page *page, struct columns has, const struct rank_record *rank,
                     enum tone tone)
{
    const struct rank_summary *summary = &page->ranks[rank->rank];
    struct text *out = &page->body, words = {0};
    html_open_row(out);
    html_integer(out, rank->rank);
    html_status(out, tone, rank_status_names[rank->status]);
    html_cell(out, rank->host);
    if (has.slurm_node)
        html_cell(out, rank->slurm_node);
    html_integer(out, rank->local_rank);
    if (has.device)
        markup_add(out, "<td class=\"id\">%s</td><td class=\"id\">%s</td>", rank->device.bus_id,
                   rank->device.uuid);
    for (int scope = 0; scope < SCOPE_COUNT; scope++)
        if (has.speed[scope])
            html_figure(out, summary_scope_speed(summary, scope));
    if (has.time)
        html_time(out, summary->time_us);
    html_integer(out, page->record->verified ? rank->wrong : NONE);
    if (has.findings) {
        summary_name_findings(&words, summary->findings);
        html_cell_of(out, &words);
    }
    html_close_row(out);
}

void html_ranks(struct page *page)
{
    static const enum rank_status STATUSES[] = {[TONE_BAD] = RANK_FAULTY,
                                                [TONE_DOUBT] = RANK_SUSPECT,
                                                [TONE_NEUTRAL] = RANK_UNKNOWN,
                                                [TONE_GOOD] = RANK_OK};
    const struct record *record = page->record;
    if (record->rank_count == 0)
        return;
    struct columns has = columns_of(page);
    html_open_section(page, "ranks", "Ranks");
    if (has.speed[SCOPE_INTRA_NODE] || has.speed[SCOPE_INTER_NODE] || has.time)
        markup_add(&page->body,
                   "<p class=\"note\">Speeds are with a rank's best partner, inside its "
                   "node and between nodes. Times are at the last size of the sweep, "
                   "where a healthy rank waits for a slow one.</p>\n");
    struct text headings = {0};
    text_add(&headings, "#Rank|Status|Host|%s#Local|%s%s%s%s#Wrong%s",
             has.slurm_node ? "Slurm|" : "", has.device ? "Bus id|UUID|" : "",
             has.speed[SCOPE_INTRA_NODE] ? "#Inside GB/s|" : "",
             has.speed[SCOPE_INTER_NODE] ? "#Between GB/s|" : "", has.time ? "#Time|" : "",
             has.findings ? "|Findings" : "");
    html_open_table(&page->body, headings.chars);
    text_free(&headings);
    int shown = 0;
    for (enum tone tone = TONE_BAD; tone <= TONE_GOOD; tone++) {
        for (int rank = 0; rank < record->rank_count && shown < MOST_RANKS; rank++) {
            if (record->ranks[rank].status == (int)STATUSES[tone]) {
                add_rank(page, has, &record->ranks[rank], tone);
                shown++;
            }
        }
    }
    html_close_table(&page->body, shown, record->rank_count);
    html_close_section(page);
}

static void add_items(struct text *out, const struct record *record)
{
    html_open_table(out, "Item|Value|#Ranks|Hosts");
    int shown = 0;
    for (; shown < record->inventory_count && shown < MOST_ITEMS; shown++) {
        const struct inventory_item *item = &record->inventory[shown];
        html_open_row(out);
        html_cell(out, item->name);
        html_cell(out, item->value);
        html_integer(out, item->rank_count);
        html_cell(out, item->hosts[0] ? item->hosts : "all");
        html_close_row(out);
    }
    html_close_table(out, shown, record->inventory_count);
}

void html_inventory(struct page *page)
{
    const struct record *record = page->record;
    struct text *out = &page->body;
    if (record->inventory_count + record->setting_count == 0)
        return;
    html_open_section(page, "inventory", "Inventory");
    if (record->inventory_count > 0)
        add_items(out, record);
    if (record->setting_count > 0) {
        markup_add(out, "<h3>Options</h3>\n<p class=\"options\">");
        for (int i = 0; i < record->setting_count && i < MOST_ROWS; i++)
            markup_add(out, "<code>--%s %s</code> ", record->settings[i].name,
                       record->settings[i].value);
        markup_add(out, "</p>\n");
    }
    html_close_section(page);
}
