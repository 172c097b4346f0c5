#include "suite/links/judge/entries.h"

#include "base/sort.h"
#include "suite/links/judge/blame.h"

// A soak meets ever more pairs. Beyond this, it forgets those that were healthy.
enum { MOST_LINKS_PER_RANK = 128 };

struct earlier_link {
    int ranks[2], index;
};

struct entries entries_open(struct record *record)
{
    struct entries entries = {record, NEW_ARRAY(struct earlier_link, record->link_count)};
    bool keeps_all = record->link_count <= MOST_LINKS_PER_RANK * (int64_t)record->rank_count;
    for (int i = 0; i < record->link_count; i++) {
        struct link link = record->links[i];
        if (!keeps_all && link.status != LINK_SLOW)
            continue;
        int kept = entries.earlier_count++;
        entries.earlier[kept] = (struct earlier_link){{link.ranks[0], link.ranks[1]}, kept};
        record->links[kept] = link;
    }
    record->link_count = entries.earlier_count;
    qsort(entries.earlier, (size_t)entries.earlier_count, sizeof *entries.earlier, by_int_pair);
    return entries;
}

static int entry_for(struct entries *entries, int sender, int receiver)
{
    struct record *record = entries->record;
    const struct earlier_link *found =
        bsearch(&(struct earlier_link){{sender, receiver}}, entries->earlier,
                (size_t)entries->earlier_count, sizeof *found, by_int_pair);
    if (!found || !record->links) {
        (void)record_new_link(record, sender, receiver);
        return record->link_count - 1;
    }
    struct link *link = &record->links[found->index];
    link->earlier_cycles += link->bandwidth_gb_s > 0;
    link->earlier_gb_s = link->bandwidth_gb_s;
    return found->index;
}

static void put_bandwidth(struct link *link, int64_t bytes, double speed)
{
    link->bytes = bytes;
    link->bandwidth_gb_s = link->latest_gb_s = speed;
    // By the mean of the times, as in the sweep.
    double cycles = (double)link->earlier_cycles;
    if (cycles > 0)
        link->bandwidth_gb_s = (cycles + 1) / (cycles / link->earlier_gb_s + 1 / speed);
}

void entries_update(struct entries *entries, struct link_scan *scan, int64_t bytes)
{
    const int *start = &scan->by_round.start[scan->round - 1];
    for (int at = 2 * start[0]; at < 2 * start[1] && scan->samples[at / 2].count > 0; at++) {
        struct edge *edge = &scan->edges[scan->by_round.items[at / 2]];
        int direction = at % 2, *index = &edge->links[direction];
        if (*index == NONE && scan->metric == METRIC_BANDWIDTH)
            *index = entry_for(entries, edge->ends[direction], edge->ends[!direction]);
        // A link that was slow in an earlier cycle keeps the figures that show it.
        struct link *link = *index == NONE ? NULL : &entries->record->links[*index];
        if (!link || link->status == LINK_SLOW)
            continue;
        double speed = samples_median(&scan->samples[at / 2], direction);
        if (scan->metric == METRIC_BANDWIDTH)
            put_bandwidth(link, bytes, speed);
        else
            *(scan->metric == METRIC_LATENCY ? &link->latency_us : &link->loaded_latency_us) =
                1 / speed;
    }
}

void entries_set_statuses(struct record *record, const struct link_scan *scan)
{
    for (int at = 0; at < 2 * scan->edge_count; at++) {
        const struct edge *edge = &scan->edges[at / 2];
        if (edge->links[0] == NONE || edge->verdict == EDGE_UNJUDGED)
            continue;
        struct link *link = &record->links[edge->links[at % 2]];
        bool is_open = is_suspect(edge) && edge->stage != STAGE_RETEST;
        bool is_bandwidth = scan->metric == METRIC_BANDWIDTH;
        if ((edge->is_reported || is_explained(scan, edge)) && edge->is_short[at % 2] &&
            (is_troubled(edge) || is_open)) {
            link->bandwidth_gb_s = is_bandwidth ? link->latest_gb_s : link->bandwidth_gb_s;
            link->status = LINK_SLOW;
        } else if (link->status != LINK_SLOW && is_bandwidth) {
            link->status = is_open && edge->is_short[at % 2] ? LINK_NOT_JUDGED : LINK_OK;
        }
    }
}

void entries_set_coverage(struct record *record, const struct link_scan *scan)
{
    struct link_coverage *coverage = &record->coverage[scan->scope];
    int64_t links = 0;
    int unretested = 0;
    for (int i = 0; i < record->link_count; i++)
        links += record->links[i].scope == (int)scan->scope;
    for (const struct edge *edge = scan->edges; edge < END_OF(scan->edges, scan->edge_count);
         edge++)
        unretested += is_suspect(edge) && edge->stage != STAGE_RETEST && !is_explained(scan, edge);
    *coverage =
        (struct link_coverage){links / 2 > coverage->pairs ? links / 2 : coverage->pairs,
                               scan->possible_pairs, scan->survey_rounds, 100 * scan->resolution};
    if (isnan(scan->resolution) && scan->edge_count > 0)
        PUT(coverage->not_judged, "%s",
            scan->not_judged ? scan->not_judged
            : scan->scope == SCOPE_INTRA_NODE
                ? "a comparison needs at least 3 ranks of the same kind in a node, or 3 such nodes"
                : "a comparison needs at least 3 nodes of the same kind on a rail");
    if (unretested > 0 && record->cycles == 0)
        record_add_note(record, TEST_LINKS, "%d %s pair%s looked slow but could not be retested.",
                        unretested, link_scope_names[scan->scope], plural(unretested));
}
