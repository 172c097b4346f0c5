#include "suite/links/judge/leaves.h"

bool is_behind_fault(const struct link_scan *pairs, int rank)
{
    const struct network_switch *switches = pairs->cluster->record->switches;
    bool is_found = pairs->known.members[rank] || pairs->found.members[rank];
    for (int at = leaf_of(pairs, rank); at != NONE; at = switches[at].parent)
        is_found |= pairs->known.uplinks[uplink_of(pairs, at, rank)] ||
                    pairs->found.uplinks[uplink_of(pairs, at, rank)];
    return is_found;
}

struct leaf_counts {
    int *leaf_by_node;
    bool *is_faulty;      // by node
    int *nodes, *healthy; // by switch
};

// It is empty if an NVLink domain spans leaves, since some of their pairs would cross no uplink.
static struct leaf_counts count_leaf_nodes(const struct link_scan *pairs)
{
    const struct cluster *ranks = pairs->cluster;
    int switches = ranks->record->switch_count;
    struct leaf_counts counts = {NEW_ARRAY(int, ranks->node_count),
                                 NEW_ARRAY(bool, ranks->node_count), NEW_ARRAY(int, switches),
                                 NEW_ARRAY(int, switches)};
    bool can_load = !pairs->not_judged;
    for (int rank = 0; rank < ranks->size; rank++) {
        int mate = buckets_at(&ranks->by_cell, cell_of(pairs, rank), 0);
        can_load &= leaf_of(pairs, rank) == leaf_of(pairs, cluster_member(ranks, mate, 0));
        counts.is_faulty[node_of(pairs, rank)] |=
            pairs->known.members[rank] || pairs->found.members[rank];
    }
    for (int node = 0; node < ranks->node_count; node++) {
        int leaf = counts.leaf_by_node[node] =
            can_load ? leaf_of(pairs, cluster_member(ranks, node, 0)) : NONE;
        if (leaf != NONE) {
            counts.nodes[leaf]++;
            counts.healthy[leaf] += !counts.is_faulty[node];
        }
    }
    return counts;
}

static void leaf_counts_free(struct leaf_counts *counts)
{
    free(counts->leaf_by_node);
    free(counts->is_faulty);
    free(counts->nodes);
    free(counts->healthy);
}

int leaves_next_load(const struct link_scan *pairs, int below, bool takes_smallest)
{
    struct leaf_counts counts = count_leaf_nodes(pairs);
    int switches = pairs->cluster->record->switch_count, largest = 0, second = 0, load = 0;
    for (const int *size = counts.nodes; size < counts.nodes + switches; size++) {
        second = *size > largest ? largest : *size > second ? *size : second;
        largest = *size > largest ? *size : largest;
    }
    for (int i = 0; i < 2 * switches; i++) {
        int size = (i % 2 ? counts.healthy : counts.nodes)[i / 2];
        if (size > 0 && size < below && size <= second &&
            (load == 0 || (size < load) == takes_smallest))
            load = size;
    }
    leaf_counts_free(&counts);
    return load;
}

void leaves_under_load(struct cluster *leaves, const struct link_scan *pairs, int load,
                       uint64_t seed)
{
    struct leaf_counts counts = count_leaf_nodes(pairs);
    for (int node = 0; node < pairs->cluster->node_count; node++) {
        int *leaf = &counts.leaf_by_node[node];
        if (*leaf != NONE && (load == 0 || counts.nodes[*leaf] < load ||
                              (counts.is_faulty[node] && counts.healthy[*leaf] >= load)))
            *leaf = NONE;
    }
    cluster_of_groups(leaves, pairs->cluster, counts.leaf_by_node, load, true, seed);
    leaf_counts_free(&counts);
}

// The switches are in the order of the tree, so the cut falls as high in it as it can.
void leaves_in_halves(struct cluster *halves, const struct link_scan *pairs)
{
    struct leaf_counts counts = count_leaf_nodes(pairs);
    int switches = pairs->cluster->record->switch_count, all = 0, sizes[2] = {0};
    int *half_by_leaf = NEW_ARRAY(int, switches);
    for (int leaf = 0; leaf < switches; leaf++)
        all += counts.healthy[leaf];
    for (int leaf = 0; leaf < switches; leaf++) {
        half_by_leaf[leaf] =
            sizes[1] > 0 || (sizes[0] > 0 && 2 * sizes[0] + counts.healthy[leaf] > all);
        sizes[half_by_leaf[leaf]] += counts.healthy[leaf];
    }
    for (int node = 0; node < pairs->cluster->node_count; node++) {
        int *leaf = &counts.leaf_by_node[node];
        *leaf = *leaf == NONE || counts.is_faulty[node] ? NONE : half_by_leaf[*leaf];
    }
    cluster_of_groups(halves, pairs->cluster, counts.leaf_by_node, sizes[sizes[1] < sizes[0]],
                      false, 0);
    free(half_by_leaf);
    leaf_counts_free(&counts);
}
