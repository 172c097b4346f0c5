// What finished studies leave on record: findings, the status of each link, and the coverage.
#include "suite/links/judge/findings.h"

#include "base/alloc.h"
#include "base/sort.h"
#include "suite/links/judge/history.h"

#include <math.h>
#include <stdlib.h>

static void set_statuses(const struct bench *bench, const struct link_study *study)
{
    for (int i = 0; i < study->edge_count; i++) {
        const struct edge *edge = &study->edges[i];
        if (edge->links[0] == NONE || isnan(edge_standing(study, edge)))
            continue;
        bool is_at_fault = edge->is_reported || !is_unexplained(bench, edge);
        bool was_retested = edge->speeds[STAGE_LOADED].count > 0;
        for (int direction = 0; direction < 2; direction++) {
            struct link *link = &bench->record->links[edge->links[direction]];
            bool falls_short = link->latest_gb_s < (1 - study->margin) * usual_of(study, edge);
            if (is_at_fault && falls_short && (is_troubled(edge) || !was_retested)) {
                link->status = LINK_SLOW;
                link->bandwidth_gb_s = link->latest_gb_s;
            } else if (link->status != LINK_SLOW) {
                link->status = edge->is_suspect && !was_retested ? LINK_NOT_JUDGED : LINK_OK;
            }
        }
    }
}

// A pair is convicted when its fast samples stay under its peers' slow ones by the margin, so the
// spread of the healthy samples adds to the deficit that it takes.
static void set_coverage(const struct link_study *study, struct record *record)
{
    struct link_coverage *coverage = &record->coverage[study->scope];
    double *raw = NULL, *hoped = NULL;
    int raw_count = 0, hoped_count = 0, unretested = 0;
    *coverage =
        (struct link_coverage){0, study->possible_pairs, study->rounds[STAGE_SURVEY], NAN, ""};
    for (int i = 0; i < study->edge_count; i++) {
        const struct edge *edge = &study->edges[i];
        const struct speeds *speeds = &edge->speeds[STAGE_SURVEY];
        coverage->pairs += edge->links[0] != NONE;
        unretested += edge->is_suspect && edge->speeds[STAGE_LOADED].count == 0 &&
                      record->links[edge->links[0]].status == LINK_NOT_JUDGED;
        if (is_troubled(edge) || isnan(edge_standing(study, edge)) ||
            (edge->is_suspect && edge->speeds[STAGE_LOADED].count == 0))
            continue;
        for (int sample = 0; sample < 2 * speeds->count; sample++) {
            *APPEND(raw, raw_count) = speeds->raw[sample % 2][sample / 2] / usual_of(study, edge);
            *APPEND(hoped, hoped_count) =
                speeds->hoped[sample % 2][sample / 2] / usual_of(study, edge);
        }
    }
    double spread = sort_quantile(raw, raw_count, 0.25) / sort_quantile(hoped, hoped_count, 0.75);
    coverage->resolution_percent = 100 * (1 - passing_share(study, spread) * spread);
    if (raw_count == 0 && study->edge_count > 0)
        PUT(coverage->not_judged, "%s",
            study->not_judged ? study->not_judged
            : study->scope == SCOPE_INTRA_NODE
                ? "that takes three like ranks in a node, or three like nodes"
                : "that takes three like nodes on a rail");
    if (unretested > 0 && record->cycles == 0)
        record_add_note(record, TEST_LINKS, "%d %s pair%s looked slow but could not be retested.",
                        unretested, link_scope_names[study->scope], plural(unretested));
    free(raw);
    free(hoped);
}

void studies_judge(struct link_study studies[SCOPE_COUNT], struct record *record)
{
    const struct cluster *cluster = studies[0].cluster;
    struct bench bench = {
        .studies = studies,
        .cluster = cluster,
        .record = record,
        .is_slow = {NEW_ARRAY(bool, cluster->size), NEW_ARRAY(bool, cluster->size)},
        .is_accounted_for = NEW_ARRAY(bool, cluster->size),
    };
    for (int scope = 0; scope < SCOPE_COUNT; scope++)
        for (int i = 0; i < studies[scope].edge_count; i++)
            bench.steady_lead[scope] += edge_steadiness(&studies[scope], &studies[scope].edges[i]);
    link_history_review(record, studies);
    report_ranks_and_nodes(&bench);
    for (int scope = 0; scope < SCOPE_COUNT; scope++) {
        report_links(&bench, &studies[scope]);
        set_statuses(&bench, &studies[scope]);
        set_coverage(&studies[scope], record);
        free(bench.is_slow[scope]);
    }
    free(bench.is_accounted_for);
}
