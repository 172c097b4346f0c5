// What finished scans leave on record: findings, the status of each link, and the coverage.
#include "suite/links/judge/edges.h"

#include "base/alloc.h"
#include "base/sort.h"

#include <math.h>
#include <stdlib.h>

static void set_statuses(const struct blame *blame, const struct link_scan *scan)
{
    for (int i = 0; i < scan->edge_count; i++) {
        const struct edge *edge = &scan->edges[i];
        if (edge->links[0] == NONE || isnan(relative_speed(scan, edge)))
            continue;
        bool is_at_fault = edge->is_reported || !is_unexplained(blame, edge);
        bool was_retested = edge->speeds[STAGE_LOADED].count > 0;
        for (int direction = 0; direction < 2; direction++) {
            struct link *link = &blame->record->links[edge->links[direction]];
            bool falls_short = link->latest_gb_s < (1 - scan->margin) * usual_of(scan, edge);
            if (is_at_fault && falls_short && (is_troubled(edge) || !was_retested)) {
                link->status = LINK_SLOW;
                link->bandwidth_gb_s = link->latest_gb_s;
            } else if (link->status != LINK_SLOW) {
                link->status = edge->is_suspect && !was_retested ? LINK_NOT_JUDGED : LINK_OK;
            }
        }
    }
}

// A pair is confirmed slow when its fast samples stay under its peers' slow ones by the margin, so
// the spread of the healthy samples adds to the deficit that it takes.
static void set_coverage(const struct link_scan *scan, struct record *record)
{
    struct link_coverage *coverage = &record->coverage[scan->scope];
    double *raw = NULL, *credited = NULL;
    int raw_count = 0, credited_count = 0, unretested = 0;
    *coverage =
        (struct link_coverage){0, scan->possible_pairs, scan->rounds[STAGE_SURVEY], NAN, ""};
    for (int i = 0; i < scan->edge_count; i++) {
        const struct edge *edge = &scan->edges[i];
        const struct speeds *speeds = &edge->speeds[STAGE_SURVEY];
        coverage->pairs += edge->links[0] != NONE;
        unretested += edge->is_suspect && edge->speeds[STAGE_LOADED].count == 0 &&
                      record->links[edge->links[0]].status == LINK_NOT_JUDGED;
        if (is_troubled(edge) || isnan(relative_speed(scan, edge)) ||
            (edge->is_suspect && edge->speeds[STAGE_LOADED].count == 0))
            continue;
        for (int sample = 0; sample < 2 * speeds->count; sample++) {
            *APPEND(raw, raw_count) = speeds->raw[sample % 2][sample / 2] / usual_of(scan, edge);
            *APPEND(credited, credited_count) =
                speeds->credited[sample % 2][sample / 2] / usual_of(scan, edge);
        }
    }
    double spread =
        sort_quantile(raw, raw_count, 0.25) / sort_quantile(credited, credited_count, 0.75);
    coverage->resolution_percent = 100 * (1 - passing_share(scan, spread) * spread);
    if (raw_count == 0 && scan->edge_count > 0)
        PUT(coverage->not_judged, "%s",
            scan->not_judged ? scan->not_judged
            : scan->scope == SCOPE_INTRA_NODE
                ? "a comparison needs at least 3 ranks of the same kind in a node, or 3 such nodes"
                : "a comparison needs at least 3 nodes of the same kind on a rail");
    if (unretested > 0 && record->cycles == 0)
        record_add_note(record, TEST_LINKS, "%d %s pair%s looked slow but could not be retested.",
                        unretested, link_scope_names[scan->scope], plural(unretested));
    free(raw);
    free(credited);
}

void scans_judge(struct link_scan scans[SCOPE_COUNT], struct record *record)
{
    const struct cluster *cluster = scans[0].cluster;
    struct blame blame = {
        .scans = scans,
        .cluster = cluster,
        .record = record,
        .is_slow = {NEW_ARRAY(bool, cluster->size), NEW_ARRAY(bool, cluster->size)},
        .is_accounted_for = NEW_ARRAY(bool, cluster->size),
    };
    for (int scope = 0; scope < SCOPE_COUNT; scope++)
        for (int i = 0; i < scans[scope].edge_count; i++)
            blame.steady_lead[scope] += edge_steadiness(&scans[scope], &scans[scope].edges[i]);
    link_history_review(record, scans);
    report_ranks_and_nodes(&blame);
    for (int scope = 0; scope < SCOPE_COUNT; scope++) {
        report_links(&blame, &scans[scope]);
        set_statuses(&blame, &scans[scope]);
        set_coverage(&scans[scope], record);
        free(blame.is_slow[scope]);
    }
    free(blame.is_accounted_for);
}
