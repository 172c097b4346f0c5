// Findings about uplinks, and their figures.
#include "suite/links/judge/blame.h"

#include "base/sort.h"
#include "suite/links/judge/groups.h"

static void blame_switch(struct record *record, struct new_finding *finding, int index)
{
    *APPEND(finding->switches, finding->switch_count) = index;
    record->switches[index].status = LINK_SLOW;
    text_add(&finding->message, "%s", record->switches[index].name);
}

static void add_rails(struct text *text, const struct link_scan *scan, const int *rails, int count)
{
    if (count == scan->cluster->widest)
        return;
    text_add(text, " on rail%s ", plural(count));
    text_add_ranges(text, rails, count);
}

// The fastest of the confirmed pairs that each uplink holds back, by switch and rail.
static const struct edge **find_evidence(const struct link_scan *scan)
{
    const struct cluster *cluster = scan->cluster;
    const struct edge **best =
        NEW_ARRAY(const struct edge *, cluster->record->switch_count * cluster->widest);
    for (int at = 0, switches[MOST_UPLINKS]; at < 2 * scan->edge_count; at++) {
        const struct edge *edge = &scan->edges[at / 2];
        int member = edge->ends[at % 2], count = edge_uplinks(scan, edge, at % 2, switches);
        if (cluster->ranks)
            switches[count++] = leaf_of(scan, member);
        for (int i = 0; i < count && is_confirmed(edge); i++) {
            int uplink = uplink_of(scan, switches[i], member);
            if (scan->found.uplinks[uplink] &&
                (!best[uplink] || relative_speed(edge) > relative_speed(best[uplink])))
                best[uplink] = edge;
        }
    }
    return best;
}

static void report_switch(struct record *record, const struct link_scan *scan, int index,
                          const struct edge **evidence)
{
    int *rails = NULL, count = 0;
    for (int rail = 0; rail < scan->cluster->widest; rail++)
        if (evidence[rail])
            *APPEND(rails, count) = rail;
    if (count == 0)
        return;
    const struct edge *edge = evidence[rails[0]];
    struct new_finding finding = finding_start(FINDING_SLOW_SWITCH, TEST_LINKS);
    finding.subject = (uint64_t)index;
    text_add(&finding.message, "Switch ");
    blame_switch(record, &finding, index);
    text_add(&finding.message, " or its uplink %s",
             scan->metric == METRIC_LOSS ? "loses packets" : "is slow");
    add_rails(&finding.message, scan, rails, count);
    if (scan->cluster->ranks)
        text_add(&finding.message, ". With %d of its nodes sending at once, %s carries ",
                 scan->cluster->flows, scan->cluster->widest > 1 ? "a rail" : "it");
    else
        text_add(&finding.message, ". A lone pair across it has at best ");
    add_shortfall(&finding.message, scan, edge, NONE);
    text_add(&finding.message, ". Confirmed by retest. No node is blamed.");
    record_add_finding(record, &finding);
    free(rails);
}

// Two leaves have no peers, and every path between them crosses both uplinks. But oversubscription
// does not slow a lone pair, so they can be held to the pairs under one leaf.
// Gives the rail's best pair across them if that is too slow, and the speed under one leaf.
static const struct edge *slow_crossing(const struct link_scan *scan, int rail, double *usual)
{
    const struct edge *best = NULL;
    double *inner = NULL;
    int count = 0, crossings = 0;
    for (const struct edge *edge = scan->edges; edge < END_OF(scan->edges, scan->edge_count);
         edge++) {
        if (edge->kind == NONE || scan->cluster->members[edge->ends[0]].rail != rail ||
            is_explained(scan, edge) || isnan(edge->speed))
            continue;
        if (edge->tier == 1)
            *APPEND(inner, count) = edge->speed * edge->scale;
        if (edge->tier < 2)
            continue;
        crossings++;
        best = !best || edge->speed * edge->scale > best->speed * best->scale ? edge : best;
    }
    *usual = sort_quantile(inner, count, 0.5);
    free(inner);
    // Blocks have no parent, and may be joined inside by NVLink.
    if (crossings < 2 ||
        scan->cluster->record->switches[leaf_of(scan, best->ends[0])].parent == NONE)
        return NULL;
    return best->speed * best->scale < LEAST_TIER_SHARE * *usual ? best : NULL;
}

static void report_two_leaves(struct record *record, struct link_scan *scan)
{
    const struct edge *best = NULL;
    double usual = NAN, on_rail;
    int *rails = NULL, count = 0;
    for (int rail = 0; rail < scan->cluster->widest; rail++) {
        const struct edge *edge = slow_crossing(scan, rail, &on_rail);
        if (!edge)
            continue;
        *APPEND(rails, count) = rail;
        if (!best || edge->speed * edge->scale > best->speed * best->scale) {
            best = edge;
            usual = on_rail;
        }
    }
    if (!best)
        return;
    int first = leaf_of(scan, best->ends[0]) > leaf_of(scan, best->ends[1]);
    struct new_finding finding = finding_start(FINDING_SLOW_SWITCH, TEST_LINKS);
    for (int end = 0; end < 2; end++) {
        int leaf = leaf_of(scan, best->ends[end ^ first]);
        text_add(&finding.message, "%s", end ? " and " : "The path between switches ");
        blame_switch(record, &finding, leaf);
        for (int i = 0; i < count; i++)
            scan->found.uplinks[leaf * scan->cluster->widest + rails[i]] = true;
    }
    text_add(&finding.message, " is slow");
    add_rails(&finding.message, scan, rails, count);
    text_add(&finding.message,
             ". A lone pair across it reaches at most %s GB/s, against %s under one switch. "
             "With only two leaves in the job, it could be either one's uplink.",
             label_figure(best->speed * best->scale).chars, label_figure(usual).chars);
    text_add(&finding.remedy,
             "Check both uplinks, or add nodes under a third leaf to tell them apart.");
    record_add_finding(record, &finding);
    free(rails);
}

static int count_leaves(const struct record *record)
{
    int *leaves = NEW_ARRAY(int, record->rank_count);
    for (int rank = 0; rank < record->rank_count; rank++)
        leaves[rank] = record->ranks[rank].leaf;
    int count = sort_distinct(leaves, record->rank_count);
    count -= leaves[0] == NONE;
    free(leaves);
    return count;
}

void report_switches(struct record *record, struct link_scan *scan)
{
    const struct edge **evidence = find_evidence(scan);
    for (int index = 0; index < record->switch_count; index++)
        report_switch(record, scan, index,
                      &evidence[(size_t)index * (size_t)scan->cluster->widest]);
    free((void *)evidence);
    if (scan->metric == METRIC_BANDWIDTH && !scan->cluster->ranks && !scan->not_judged &&
        count_leaves(record) == 2)
        report_two_leaves(record, scan);
}

double group_speed(const struct link_scan *scan, int group)
{
    double sum = 0;
    for (int rail = 0; rail < cluster_width(scan->cluster, group); rail++) {
        double best = 0;
        EACH_EDGE_OF (scan, cluster_member(scan->cluster, group, rail), edge)
            best = fmax(best, edge->speed * edge->scale);
        sum += best;
    }
    return sum > 0 ? sum : NAN;
}

void report_uplink_figures(struct record *record, const struct link_scan *scan)
{
    for (int group = 0; group < scan->cluster->node_count; group++) {
        int member = cluster_member(scan->cluster, group, 0);
        struct network_switch *leaf = &record->switches[leaf_of(scan, member)];
        leaf->uplink_gb_s = fmax(leaf->uplink_gb_s, group_speed(scan, group));
        if (leaf->status == LINK_NOT_JUDGED && has_healthy_edge(scan, member, NULL))
            leaf->status = LINK_OK;
    }
}
