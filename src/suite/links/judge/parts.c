// A path is a list of parts: a member and the uplinks above it, on each side. A faster path clears
// all its parts. A slow one is evidence against one side only once the other side is cleared, and
// then against the highest part there that is not, since that explains the most.
#include "suite/links/judge/blame.h"

#include "suite/links/judge/groups.h"

// Slow paths over one uplink, for which the far side is cleared.
struct tally {
    int paths;
    int child;       // the node or the switch that one of them came from
    bool is_its_own; // they came from two, or from a member that is cleared
};

static bool uplink_is_cleared(const struct link_scan *scan, const struct edge *edge, int end,
                              int switch_index)
{
    return speed_clears(scan, scan->uplink_best[uplink_of(scan, switch_index, edge->ends[end])],
                        edge);
}

bool uplinks_are_cleared(const struct link_scan *scan, const struct edge *edge, int end)
{
    int switches[MOST_UPLINKS];
    for (int i = edge_uplinks(scan, edge, end, switches); i-- > 0;)
        if (!uplink_is_cleared(scan, edge, end, switches[i]))
            return false;
    return true;
}

bool side_is_cleared(const struct link_scan *scan, const struct edge *edge, int end)
{
    return is_cleared_of(scan, edge->ends[end], edge) && uplinks_are_cleared(scan, edge, end);
}

bool is_explained(const struct link_scan *scan, const struct edge *edge)
{
    return edge_has_fault(scan, edge, &scan->known) || edge_has_fault(scan, edge, &scan->found);
}

static bool is_at_fault(const struct link_scan *scan, const struct groups *groups, int member)
{
    // Inside a node some pairs are wired faster than others, so it must have met nearly everyone.
    enum { ENOUGH_NEIGHBOURS = 7 };
    const struct edge *evidence = NULL;
    int paths = 0, partners = 0;
    EACH_EDGE_OF (scan, member, edge) {
        int end = edge->ends[1] == member;
        partners += edge->verdict != EDGE_UNJUDGED;
        if (is_confirmed(edge) && !is_cleared_of(scan, member, edge) &&
            !groups_explain(groups, edge) && uplinks_are_cleared(scan, edge, end) &&
            side_is_cleared(scan, edge, !end)) {
            evidence =
                !evidence || relative_speed(edge) > relative_speed(evidence) ? edge : evidence;
            paths++;
        }
    }
    if (paths < 2)
        return false;
    // Noise may have spoiled the one pair that would have cleared it.
    EACH_EDGE_OF (scan, member, edge)
        if (edge->kind == evidence->kind && !is_confirmed(edge) &&
            is_far_faster(scan, edge, evidence))
            return false;
    if (scan->scope == SCOPE_INTRA_NODE)
        return partners >= ENOUGH_NEIGHBOURS ||
               partners == cluster_width(scan->cluster, node_of(scan, member)) - 1;
    return evidence->tier != NONE || groups_set_apart(groups, member, evidence);
}

static void count_against_uplinks(const struct link_scan *scan, const struct edge *edge, int end,
                                  struct tally *tallies)
{
    int switches[MOST_UPLINKS], member = edge->ends[end];
    for (int i = edge_uplinks(scan, edge, end, switches); i-- > 0;) {
        if (uplink_is_cleared(scan, edge, end, switches[i]))
            continue;
        struct tally *tally = &tallies[uplink_of(scan, switches[i], member)];
        int child = i > 0 ? switches[i - 1] : member;
        tally->is_its_own |= (tally->paths > 0 && tally->child != child) ||
                             (i == 0 && is_cleared_of(scan, member, edge));
        tally->child = child;
        tally->paths++;
    }
}

// A switch comes after its parent, so the highest one at fault is found first.
static void find_uplinks(struct link_scan *scan)
{
    const struct record *record = scan->cluster->record;
    int rails = scan->cluster->widest, count = record->switch_count * rails;
    struct tally *tallies = NEW_ARRAY(struct tally, count);
    for (int at = 0; at < 2 * scan->edge_count; at++) {
        const struct edge *edge = &scan->edges[at / 2];
        if (is_confirmed(edge) && !is_explained(scan, edge) &&
            side_is_cleared(scan, edge, !(at % 2)))
            count_against_uplinks(scan, edge, at % 2, tallies);
    }
    bool *is_covered = NEW_ARRAY(bool, count);
    for (int uplink = 0; uplink < count; uplink++) {
        int parent = record->switches[uplink / rails].parent;
        bool is_under_fault = parent != NONE && is_covered[parent * rails + uplink % rails];
        scan->found.uplinks[uplink] =
            !is_under_fault && tallies[uplink].paths >= 2 && tallies[uplink].is_its_own;
        is_covered[uplink] = is_under_fault || scan->found.uplinks[uplink];
    }
    free(is_covered);
    free(tallies);
}

void scan_find_faults(struct link_scan *scan)
{
    struct groups groups = groups_infer(scan, true);
    for (int member = 0; member < scan->cluster->size; member++)
        scan->found.members[member] = is_at_fault(scan, &groups, member);
    groups_free(&groups);
    // Under load, a ping waits at any uplink that the load happens to fill.
    if (scan->metric != METRIC_LOADED_LATENCY)
        find_uplinks(scan);
    // A member that stands for a leaf is that leaf's uplink.
    for (int member = 0; scan->cluster->ranks && member < scan->cluster->size; member++)
        scan->found.uplinks[uplink_of(scan, leaf_of(scan, member), member)] =
            scan->found.members[member];
}
