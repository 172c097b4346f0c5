// The pairs of a scan, the parts of their paths, and which of those a good path clears.
#include "suite/links/judge/scan.h"

#include "base/hash.h"

struct edge *edge_between(const struct link_scan *scan, int member, int other)
{
    EACH_EDGE_OF (scan, member, edge)
        if (edge_other_end(edge, member) == other)
            return edge;
    return NULL;
}

static const struct rank_record *rank_at(const struct link_scan *scan, const struct edge *edge,
                                         int end)
{
    return &scan->cluster->record->ranks[scan->cluster->members[edge->ends[end]].rank];
}

// Pairs are alike in one tier and on one rail, between like devices, on nodes that are loaded
// alike.
static int class_for(struct link_scan *scan, const struct edge *edge)
{
    const struct cluster *cluster = scan->cluster;
    const struct member *a = &cluster->members[edge->ends[0]],
                        *b = &cluster->members[edge->ends[1]];
    bool is_between_nodes = scan->scope == SCOPE_INTER_NODE;
    if (is_between_nodes && a->rail != b->rail)
        return NONE;
    int width_a = cluster_width(cluster, a->node), width_b = cluster_width(cluster, b->node);
    uint64_t key = hash_string(1, rank_at(scan, edge, 0)->device.name) +
                   hash_string(1, rank_at(scan, edge, 1)->device.name);
    key = hash_number(key, (uint64_t)(width_a > width_b ? width_a : width_b));
    // No node should lose packets, so one that is unlike the rest is still compared with them.
    key = hash_number(scan->metric == METRIC_LOSS ? 1 : key,
                      is_between_nodes ? (uint64_t)a->rail : 0);
    key = hash_number(key, (uint64_t)edge->tier);
    for (int kind = 0; kind < scan->class_count; kind++)
        if (scan->classes[kind].key == key)
            return kind;
    *APPEND(scan->classes, scan->class_count) = (struct link_class){key, NAN};
    return scan->class_count - 1;
}

struct edge *edge_add(struct link_scan *scan, int member, int other)
{
    int index = scan->edge_count;
    struct edge *edge = APPEND(scan->edges, scan->edge_count);
    *edge =
        (struct edge){.ends = {member < other ? member : other, member < other ? other : member},
                      .round = NONE,
                      .met_in = NONE,
                      .links = {NONE, NONE},
                      .speed = NAN,
                      .usual = NAN};
    edge->tier = record_tier(scan->cluster->record, rank_at(scan, edge, 0)->rank,
                             rank_at(scan, edge, 1)->rank);
    edge->kind = class_for(scan, edge);
    for (int end = 0; end < 2; end++) {
        edge->next[end] = scan->first_edge[edge->ends[end]];
        scan->first_edge[edge->ends[end]] = index;
    }
    return edge;
}

// A member that stands for a leaf is its own uplink.
int edge_uplinks(const struct link_scan *scan, const struct edge *edge, int end, int *switches)
{
    if (edge->tier < 2 || scan->cluster->ranks)
        return 0;
    const struct network_switch *all = scan->cluster->record->switches;
    int count = 0, near = rank_at(scan, edge, end)->leaf, far = rank_at(scan, edge, !end)->leaf;
    while (near != far && count < MOST_UPLINKS) {
        if (near > far)
            near = all[switches[count++] = near].parent;
        else
            far = all[far].parent;
    }
    return count;
}

int uplink_of(const struct link_scan *scan, int switch_index, int member)
{
    return switch_index * scan->cluster->widest + scan->cluster->members[member].rail;
}

bool edge_has_fault(const struct link_scan *scan, const struct edge *edge,
                    const struct faults *faults)
{
    for (int end = 0, switches[MOST_UPLINKS]; end < 2; end++) {
        if (faults->members[edge->ends[end]])
            return true;
        for (int i = edge_uplinks(scan, edge, end, switches); i-- > 0;)
            if (faults->uplinks[uplink_of(scan, switches[i], edge->ends[end])])
                return true;
    }
    return false;
}

// Slow pairs differ among themselves, so the other must be normal, or halfway there.
bool speed_clears(const struct link_scan *scan, double best, const struct edge *edge)
{
    return best * (1 - scan->margin) > edge->speed &&
           best >= fmin((1 - scan->margin) * edge->usual, (edge->usual + edge->speed) / 2);
}

// NVLink and the NIC are different parts of a rank, and neither clears the other. A pair in a
// faster tier counts only for the share of its peers' speed that it reaches.
bool is_cleared_of(const struct link_scan *scan, int member, const struct edge *edge)
{
    EACH_EDGE_OF (scan, member, other)
        if ((other->tier == 0) == (edge->tier == 0) &&
            speed_clears(scan, other->speed * fmin(1, edge->usual / other->usual), edge))
            return true;
    return false;
}

bool has_healthy_edge(const struct link_scan *scan, int member, const struct edge *like)
{
    EACH_EDGE_OF (scan, member, edge)
        if (edge->verdict == EDGE_FINE && (!like || edge->kind == like->kind))
            return true;
    return false;
}
