// Slow pairs whose ends are not at fault: a path, the topology, or a loaded fabric.
#include "suite/links/judge/edges.h"

#include "record/curves.h"
#include "record/paths.h"

#include <math.h>
#include <stdlib.h>

static void report_paths(struct blame *blame, const struct link_scan *scan, struct paths *paths,
                         bool are_cleared)
{
    paths_sort(paths);
    for (int at = 0, length; at < paths->count; at += length) {
        const struct edge *edge = &scan->edges[paths->all[at].tag];
        struct new_finding finding = finding_start(FINDING_SLOW_LINK, TEST_LINKS);
        text_add(&finding.message, "The path between ");
        length = paths_describe(blame->record, paths, at, &finding);
        text_add(&finding.message,
                 " is slow. It carries %s GB/s; its peers reach %s. Confirmed by retest. ",
                 label_figure(relative_speed(scan, edge) * usual_of(scan, edge)).chars,
                 label_figure(usual_of(scan, edge)).chars);
        text_add(&finding.message,
                 are_cleared ? "Both ends are normal with other partners."
                             : "The fault could be the path's or one end's, so nobody is named.");
        text_add(&finding.remedy, "%s",
                 !are_cleared ? "Run --tests links --partners all, on more nodes if there are any."
                 : scan->scope == SCOPE_INTER_NODE
                     ? "Check the switch ports and the route between the two."
                     : "Check the direct links or the PCIe path between the two.");
        finding.rank_count = are_cleared ? finding.rank_count : 0;
        link_history_add(blame->record, &finding);
    }
    free(paths->all);
}

static void warn_of_congestion(struct blame *blame, int relieved, int pairs)
{
    struct new_finding finding = finding_start(FINDING_SLOW_LINK, TEST_LINKS);
    finding.severity = SEVERITY_WARN;
    text_add(&finding.message,
             "%d of %d pairs between nodes were slow while the whole fabric was loaded, "
             "and normal when retested with little else running. Nobody is named.",
             relieved, pairs);
    text_add(&finding.remedy,
             "Check the fabric's oversubscription and routing, and other jobs' traffic.");
    record_add_finding(blame->record, &finding);
}

static bool is_paths_own_fault(const struct link_scan *scan, const struct edge *edge)
{
    for (int end = 0; end < 2; end++)
        if (!is_cleared_of(scan, edge->ranks[end], edge) ||
            !is_steady_elsewhere(scan, edge->ranks[end], edge))
            return false;
    return true;
}

// What a pair's end stands for: a rank inside a node, and a node between nodes.
static int end_of(const struct link_scan *scan, const struct edge *edge, int end)
{
    return scan->scope == SCOPE_INTRA_NODE ? edge->ranks[end] : node_of(scan, edge->ranks[end]);
}

static bool slow_pairs_share_an_end(const struct blame *blame, const struct link_scan *scan)
{
    const struct edge *first = NULL;
    bool is_shared[2] = {true, true};
    for (int i = 0; i < scan->edge_count; i++) {
        const struct edge *edge = &scan->edges[i];
        if (!edge->is_suspect || edge->verdict[STAGE_LOADED] == EDGE_FINE ||
            !is_unexplained(blame, edge))
            continue;
        first = first ? first : edge;
        for (int end = 0; end < 2; end++)
            is_shared[end] &= end_of(scan, first, end) == end_of(scan, edge, 0) ||
                              end_of(scan, first, end) == end_of(scan, edge, 1);
    }
    return is_shared[0] || is_shared[1];
}

void report_links(struct blame *blame, const struct link_scan *scan)
{
    struct paths cleared = {0}, doubtful = {0};
    int surveyed = 0, suspects = 0, relieved = 0;
    for (int i = 0; i < scan->edge_count; i++) {
        const struct edge *edge = &scan->edges[i];
        int a = edge->ranks[0], b = edge->ranks[1];
        if (!is_unexplained(blame, edge) || isnan(relative_speed(scan, edge)))
            continue;
        surveyed += edge->round[STAGE_SURVEY] != NONE;
        suspects += edge->is_suspect && edge->verdict[STAGE_LOADED] != EDGE_FINE;
        relieved +=
            edge->verdict[STAGE_SURVEY] == EDGE_SLOW && edge->verdict[STAGE_LOADED] == EDGE_FINE;
        if (is_slow_edge(edge))
            paths_add(is_paths_own_fault(scan, edge) ? &cleared : &doubtful, blame->record, a, b)
                ->tag = i;
    }
    // Sockets, PCIe switches and bridges make many pairs slower than the best, by design.
    int share = scan->scope == SCOPE_INTRA_NODE ? 3 : 2;
    if (cleared.count + doubtful.count > 1 && share * suspects >= surveyed &&
        !slow_pairs_share_an_end(blame, scan)) {
        record_add_note(blame->record, TEST_LINKS,
                        "%d of %d %s pairs are slower than the rest, with no "
                        "rank in common. This looks like the way they are wired, so it is not "
                        "counted as a fault.",
                        suspects, surveyed, link_scope_names[scan->scope]);
        cleared.count = doubtful.count = 0;
    }
    for (int i = 0; i < cleared.count + doubtful.count; i++)
        scan->edges[i < cleared.count ? cleared.all[i].tag : doubtful.all[i - cleared.count].tag]
            .is_reported = true;
    report_paths(blame, scan, &cleared, true);
    report_paths(blame, scan, &doubtful, false);
    if (scan->scope == SCOPE_INTER_NODE && relieved >= FEWEST_PEERS && 10 * relieved >= surveyed &&
        blame->steady_lead[scan->scope] > 0)
        warn_of_congestion(blame, relieved, surveyed);
}
