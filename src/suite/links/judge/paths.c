// Slow pairs that no rank or uplink accounts for: a path, the wiring, or a loaded fabric.
#include "suite/links/judge/blame.h"

#include "base/sort.h"
#include "record/curves.h"
#include "record/paths.h"
#include "suite/links/judge/groups.h"

static const char TOPOLOGY_REMEDY[] =
    "give --topology, or run under Slurm with its topology plug-in";

// Starts with the paths between two nodes, from number `at`, and says how many those are.
static struct new_finding describe_paths(struct record *record, const struct link_scan *scan,
                                         const struct paths *paths, int at, int *length)
{
    const struct edge *edge = &scan->edges[paths->all[at].tag];
    struct new_finding finding = finding_start(finding_for(scan, FINDING_SLOW_LINK), TEST_LINKS);
    text_add(&finding.message, "The path between ");
    *length = paths_describe(record, paths, at, &finding);
    text_add(&finding.message, " %s: ", scan->metric == METRIC_LOSS ? "loses packets" : "is slow");
    add_shortfall(&finding.message, scan, edge, NONE);
    if (edge->is_short[0] != edge->is_short[1])
        text_add(&finding.message, ", and only when rank %d is sending",
                 edge->ends[edge->is_short[1]]);
    text_add(&finding.message, ". Confirmed by retest.");
    return finding;
}

static void report_cleared(struct record *record, const struct link_scan *scan,
                           const struct paths *paths)
{
    for (int at = 0, length; at < paths->count; at += length) {
        struct new_finding finding = describe_paths(record, scan, paths, at, &length);
        text_add(&finding.message, " Both ends are normal with other partners.");
        text_add(&finding.remedy, "%s",
                 scan->edges[paths->all[at].tag].tier != 0 || record->loopback
                     ? "Check the switch ports and the route between the two."
                     : "Check the direct links or the PCIe path between the two.");
        link_history_add(record, &finding);
    }
}

// One finding for all, since they may well have one cause.
static void report_doubtful(struct record *record, const struct link_scan *scan,
                            const struct paths *paths)
{
    if (paths->count == 0)
        return;
    int length;
    struct new_finding finding = describe_paths(record, scan, paths, 0, &length);
    finding.rank_count = 0;
    finding.subject = (uint64_t)scan->scope + SCOPE_COUNT * (uint64_t)scan->metric;
    if (paths->count > length)
        text_add(&finding.message, " The same holds for %d more pair%s.", paths->count - length,
                 plural(paths->count - length));
    const struct edge *edge = &scan->edges[paths->all[0].tag];
    int alone = NONE;
    for (int end = 0; end < 2 && edge->tier > 1; end++)
        if (!side_is_cleared(scan, edge, end) &&
            buckets_count(&scan->cluster->by_cell, cell_of(scan, edge->ends[end])) == 1)
            alone = edge->ends[end];
    if (alone == NONE) {
        text_add(&finding.message,
                 " The fault could be the path's or one end's, so nobody is named.");
        text_add(&finding.remedy,
                 "Run --tests links --partners all, on more nodes if there are any.");
    } else {
        text_add(&finding.message,
                 " %s is this job's only node under %s, so the fault could be either's, and nobody "
                 "is named.",
                 record->ranks[alone].host, record->switches[leaf_of(scan, alone)].name);
        text_add(&finding.remedy, "Run again with another node under that switch.");
    }
    link_history_add(record, &finding);
}

static void warn_of_congestion(struct record *record, const struct link_scan *scan)
{
    int surveyed = 0, relieved = 0, steady_lead = 0;
    for (const struct edge *edge = scan->edges; edge < END_OF(scan->edges, scan->edge_count);
         edge++) {
        steady_lead += edge->steadiness;
        surveyed += edge->first_verdict != EDGE_UNJUDGED && !is_explained(scan, edge);
        // Noise widens what passes a retest, and that must not count as normal.
        relieved += edge->first_verdict == EDGE_SLOW && edge->verdict == EDGE_FINE &&
                    relative_speed(edge) >= 1 - scan->margin &&
                    edge->speed * (1 - scan->margin) > edge->first_speed;
    }
    if (relieved < FEWEST_PEERS || 10 * relieved < surveyed || steady_lead <= 0)
        return;
    struct new_finding finding = finding_start(FINDING_SLOW_LINK, TEST_LINKS);
    finding.severity = SEVERITY_WARN;
    text_add(&finding.message,
             "%d of %d pairs between nodes were slow while the whole fabric was loaded, "
             "and normal when retested with little else running. Nobody is named.",
             relieved, surveyed);
    text_add(&finding.remedy,
             "Check the fabric's oversubscription and routing, and other jobs' traffic.");
    if (record->switch_count == 0)
        text_add(&finding.remedy, " To have each uplink judged, %s.", TOPOLOGY_REMEDY);
    record_add_finding(record, &finding);
}

// Whether the member held its speed, sample after sample, with another partner in the retest.
static bool is_steady_elsewhere(const struct link_scan *scan, int member)
{
    EACH_EDGE_OF (scan, member, other)
        if (other->verdict == EDGE_FINE && other->holds_speed)
            return true;
    return false;
}

static bool is_paths_own_fault(const struct link_scan *scan, const struct edge *edge)
{
    return side_is_cleared(scan, edge, 0) && is_steady_elsewhere(scan, edge->ends[0]) &&
           side_is_cleared(scan, edge, 1) && is_steady_elsewhere(scan, edge->ends[1]);
}

// What a pair's end stands for: a rank inside a node, and a node between nodes.
static int end_of(const struct link_scan *scan, const struct edge *edge, int end)
{
    return scan->scope == SCOPE_INTRA_NODE ? edge->ends[end] : node_of(scan, edge->ends[end]);
}

static bool is_open(const struct link_scan *scan, const struct edge *edge)
{
    return is_suspect(edge) && !edge->is_reported && !is_explained(scan, edge);
}

// Of the open pairs, or of those that join two groups.
static bool share_an_end(const struct link_scan *scan, const int *group_of)
{
    const struct edge *first = NULL;
    bool is_shared[2] = {true, true};
    for (const struct edge *edge = scan->edges; edge < END_OF(scan->edges, scan->edge_count);
         edge++) {
        if (!is_open(scan, edge) ||
            (group_of && group_of[end_of(scan, edge, 0)] == group_of[end_of(scan, edge, 1)]))
            continue;
        first = first ? first : edge;
        for (int end = 0; end < 2; end++)
            is_shared[end] &= end_of(scan, first, end) == end_of(scan, edge, 0) ||
                              end_of(scan, first, end) == end_of(scan, edge, 1);
    }
    return is_shared[0] || is_shared[1];
}

static void warn_of_group(struct record *record, const struct groups *groups, int group,
                          const struct edge *edge)
{
    const struct cluster *cluster = groups->scan->cluster;
    const char **hosts = NULL;
    int count = 0;
    for (int node = 0; node < cluster->node_count; node++)
        if (groups->group_of[node] == group)
            *APPEND(hosts, count) = record->ranks[cluster_member(cluster, node, 0)].host;
    struct new_finding finding = finding_start(FINDING_SLOW_GROUP, TEST_LINKS);
    finding.subject = (uint64_t)group;
    text_add(&finding.message, "%d nodes (", count);
    text_add_hosts(&finding.message, hosts, count);
    text_add(&finding.message,
             ") are normal among themselves and slow towards the others: at best ");
    add_shortfall(&finding.message, groups->scan, edge, NONE);
    text_add(&finding.message, ". That points to a switch between them, so no node is blamed.");
    record_add_finding(record, &finding);
    free((void *)hosts);
}

// Groups that are all as slow towards each other are a second tier. One that falls short of the
// rest is behind a slow switch. `outward` is each group's best confirmed pair with another.
static void judge_groups(struct record *record, const struct groups *groups,
                         const struct edge **outward, bool has_tiers)
{
    const struct link_scan *scan = groups->scan;
    int nodes = scan->cluster->node_count, count = 0, largest = NONE, warnings = 0;
    double *speeds = NEW_ARRAY(double, nodes);
    for (int group = 0; group < nodes; group++) {
        if (!outward[group])
            continue;
        speeds[count++] = relative_speed(outward[group]);
        largest =
            largest == NONE || groups->sizes[group] > groups->sizes[largest] ? group : largest;
    }
    double across = sort_quantile(speeds, count, 0.5);
    free(speeds);
    if (count == 0)
        return;
    double least = !has_tiers && 3 * groups->sizes[largest] >= 2 * nodes ? 1
                   : count == 2                                          ? LEAST_TIER_SHARE
                                : (1 - scan->margin) * across;
    for (int group = 0; group < nodes; group++) {
        if (outward[group] && groups->sizes[group] > 1 &&
            (group != largest || (count > 2 && least < 1)) &&
            relative_speed(outward[group]) < least) {
            warn_of_group(record, groups, group, outward[group]);
            warnings++;
        }
    }
    double usual = outward[largest]->usual * outward[largest]->scale;
    if (warnings == 0 && scan->metric == METRIC_BANDWIDTH)
        record_add_note(
            record, TEST_LINKS,
            "Pairs reach %s GB/s within groups of nodes and %s across them. This looks "
            "like two tiers of switches, so it is not counted as a fault. To be sure, %s.",
            label_figure(usual).chars, label_figure(across * usual).chars, TOPOLOGY_REMEDY);
}

// A node that is fast with nobody, and is not named, must not pass in silence.
static void note_lone_nodes(struct record *record, const struct groups *groups)
{
    const struct link_scan *scan = groups->scan;
    const char **hosts = NULL;
    int count = 0;
    for (int node = 0; node < scan->cluster->node_count; node++) {
        int rank = cluster_member(scan->cluster, node, 0), pairs;
        const struct edge *best = best_slow_edge(scan, rank, &pairs);
        if (best && groups->sizes[groups->group_of[node]] == 1 && !is_explained(scan, best) &&
            groups_explain(groups, best))
            *APPEND(hosts, count) = record->ranks[rank].host;
    }
    struct text names = {0};
    text_add_hosts(&names, hosts, count);
    if (count > 0)
        record_add_note(record, TEST_LINKS,
                        "With every partner, %s ran as slowly as pairs across switches do. A node "
                        "that is alone under its switch would too, so none is named.",
                        text_chars(&names));
    text_free(&names);
    free((void *)hosts);
}

// Whether half of the pairs are slower than the rest, and no node is in most of those. One lucky
// pair can hide the border between two groups, and all but one can stay just inside the margin.
static bool are_half_slower(const struct groups *groups)
{
    const struct link_scan *scan = groups->scan;
    int *pairs_of = NEW_ARRAY(int, scan->cluster->node_count), most = 0, slower = 0, surveyed = 0;
    for (const struct edge *edge = scan->edges; edge < END_OF(scan->edges, scan->edge_count);
         edge++) {
        if (edge->first_verdict == EDGE_UNJUDGED || is_explained(scan, edge))
            continue;
        surveyed++;
        if (groups_join(groups, edge))
            continue;
        slower++;
        for (int end = 0; end < 2; end++)
            most += ++pairs_of[end_of(scan, edge, end)] > most;
    }
    free(pairs_of);
    return 2 * slower >= surveyed && 2 * most <= slower;
}

// Takes over the slow pairs that join two groups, unless they all have one node in common.
static void report_groups(struct record *record, struct link_scan *scan)
{
    struct groups groups = groups_infer(scan, true);
    const struct edge **outward = NEW_ARRAY(const struct edge *, scan->cluster->node_count);
    bool are_groups = !share_an_end(scan, groups.group_of);
    bool has_tiers = are_half_slower(&groups);
    note_lone_nodes(record, &groups);
    // Beside one group of most nodes, healthy ones that met only slow partners must not count.
    int main_group = NONE;
    for (int group = 0; group < scan->cluster->node_count; group++)
        main_group = 3 * groups.sizes[group] >= 2 * scan->cluster->node_count ? group : main_group;
    for (struct edge *edge = scan->edges; edge < END_OF(scan->edges, scan->edge_count); edge++) {
        int ends[] = {groups.group_of[end_of(scan, edge, 0)],
                      groups.group_of[end_of(scan, edge, 1)]};
        // One node that is slow towards most others is no group, whether or not it could be named.
        bool has_lone_end = groups.sizes[ends[0]] == 1 || groups.sizes[ends[1]] == 1;
        bool crosses = are_groups && ends[0] != ends[1] && (main_group == NONE || !has_lone_end);
        if (edge->tier != NONE || !is_open(scan, edge) ||
            !(crosses || (has_tiers && relative_speed(edge) >= LEAST_TIER_SHARE)))
            continue;
        bool counts =
            crosses && (main_group == NONE || ends[0] == main_group || ends[1] == main_group);
        for (int end = 0; end < 2 && counts && is_confirmed(edge); end++)
            if (!outward[ends[end]] || relative_speed(edge) > relative_speed(outward[ends[end]]))
                outward[ends[end]] = edge;
        edge->verdict = EDGE_UNJUDGED;
    }
    judge_groups(record, &groups, outward, has_tiers);
    free((void *)outward);
    groups_free(&groups);
}

void report_paths(struct record *record, struct link_scan *scan)
{
    if (scan->scope == SCOPE_INTER_NODE && scan->metric == METRIC_BANDWIDTH)
        warn_of_congestion(record, scan);
    if (scan->scope == SCOPE_INTER_NODE)
        report_groups(record, scan);
    struct paths cleared = {0}, doubtful = {0};
    int surveyed = 0, suspects = 0;
    bool may_be_wiring = true;
    for (int i = 0; i < scan->edge_count; i++) {
        const struct edge *edge = &scan->edges[i];
        surveyed += edge->first_verdict != EDGE_UNJUDGED && !is_explained(scan, edge);
        suspects += is_open(scan, edge) && edge->first_verdict != EDGE_UNJUDGED;
        if (!is_confirmed(edge) || !is_open(scan, edge))
            continue;
        paths_add(is_paths_own_fault(scan, edge) ? &cleared : &doubtful, record, edge->ends[0],
                  edge->ends[1])
            ->tag = i;
        // Where the switches are known, its peers are wired as it is.
        may_be_wiring &= scan->scope == SCOPE_INTRA_NODE || scan->metric >= METRIC_LATENCY ||
                         edge->tier == NONE || relative_speed(edge) >= LEAST_TIER_SHARE;
    }
    // Sockets, PCIe switches and bridges make many pairs slower than the best, by design.
    int share = scan->scope == SCOPE_INTRA_NODE ? 3 : 2;
    if (may_be_wiring && cleared.count + doubtful.count > 1 && share * suspects >= surveyed &&
        !share_an_end(scan, NULL)) {
        record_add_note(record, TEST_LINKS,
                        "%d of %d %s pairs are slower than the rest, with no rank in common. This "
                        "looks like the way they are wired, so it is not counted as a fault.",
                        suspects, surveyed, link_scope_names[scan->scope]);
    } else {
        for (struct edge *edge = scan->edges; edge < END_OF(scan->edges, scan->edge_count); edge++)
            edge->is_reported = is_confirmed(edge) && is_open(scan, edge);
        paths_sort(&cleared);
        paths_sort(&doubtful);
        report_cleared(record, scan, &cleared);
        report_doubtful(record, scan, &doubtful);
    }
    free(cleared.all);
    free(doubtful.all);
}
