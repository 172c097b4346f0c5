#include "suite/links/judge/leaves.h"

#include <stdlib.h>

bool is_behind_fault(const struct link_scan *pairs, int rank)
{
    const struct network_switch *switches = pairs->cluster->record->switches;
    bool is_found = pairs->known.members[rank] || pairs->found.members[rank];
    for (int at = leaf_of(pairs, rank); at != NONE; at = switches[at].parent)
        is_found |= pairs->known.uplinks[uplink_of(pairs, at, rank)] ||
                    pairs->found.uplinks[uplink_of(pairs, at, rank)];
    return is_found;
}

struct census {
    int *leaf_by_node;
    bool *is_sick;        // by node
    int *nodes, *healthy; // by switch
};

// It is empty if an NVLink domain spans leaves, since some of their pairs would cross no uplink.
static struct census take_census(const struct link_scan *pairs)
{
    const struct cluster *ranks = pairs->cluster;
    int switches = ranks->record->switch_count;
    struct census census = {NEW_ARRAY(int, ranks->node_count), NEW_ARRAY(bool, ranks->node_count),
                            NEW_ARRAY(int, switches), NEW_ARRAY(int, switches)};
    bool can_load = !pairs->not_judged;
    for (int rank = 0; rank < ranks->size; rank++) {
        int mate = buckets_at(&ranks->by_cell, cell_of(pairs, rank), 0);
        can_load &= leaf_of(pairs, rank) == leaf_of(pairs, cluster_member(ranks, mate, 0));
        census.is_sick[node_of(pairs, rank)] |=
            pairs->known.members[rank] || pairs->found.members[rank];
    }
    for (int node = 0; node < ranks->node_count; node++) {
        int leaf = census.leaf_by_node[node] =
            can_load ? leaf_of(pairs, cluster_member(ranks, node, 0)) : NONE;
        if (leaf != NONE) {
            census.nodes[leaf]++;
            census.healthy[leaf] += !census.is_sick[node];
        }
    }
    return census;
}

static void census_free(struct census *census)
{
    free(census->leaf_by_node);
    free(census->is_sick);
    free(census->nodes);
    free(census->healthy);
}

int leaves_next_load(const struct link_scan *pairs, int below, bool takes_smallest)
{
    struct census census = take_census(pairs);
    int switches = pairs->cluster->record->switch_count, largest = 0, second = 0, load = 0;
    for (const int *size = census.nodes; size < census.nodes + switches; size++) {
        second = *size > largest ? largest : *size > second ? *size : second;
        largest = *size > largest ? *size : largest;
    }
    for (int i = 0; i < 2 * switches; i++) {
        int size = (i % 2 ? census.healthy : census.nodes)[i / 2];
        if (size > 0 && size < below && size <= second &&
            (load == 0 || (size < load) == takes_smallest))
            load = size;
    }
    census_free(&census);
    return load;
}

void leaves_under_load(struct cluster *leaves, const struct link_scan *pairs, int load,
                       uint64_t seed)
{
    struct census census = take_census(pairs);
    for (int node = 0; node < pairs->cluster->node_count; node++) {
        int *leaf = &census.leaf_by_node[node];
        if (*leaf != NONE && (load == 0 || census.nodes[*leaf] < load ||
                              (census.is_sick[node] && census.healthy[*leaf] >= load)))
            *leaf = NONE;
    }
    cluster_of_groups(leaves, pairs->cluster, census.leaf_by_node, load, true, seed);
    census_free(&census);
}

// The switches are in the order of the tree, so the cut falls as high in it as it can.
void leaves_in_halves(struct cluster *halves, const struct link_scan *pairs)
{
    struct census census = take_census(pairs);
    int switches = pairs->cluster->record->switch_count, all = 0, sizes[2] = {0};
    int *half_by_leaf = NEW_ARRAY(int, switches);
    for (int leaf = 0; leaf < switches; leaf++)
        all += census.healthy[leaf];
    for (int leaf = 0; leaf < switches; leaf++) {
        half_by_leaf[leaf] =
            sizes[1] > 0 || (sizes[0] > 0 && 2 * sizes[0] + census.healthy[leaf] > all);
        sizes[half_by_leaf[leaf]] += census.healthy[leaf];
    }
    for (int node = 0; node < pairs->cluster->node_count; node++) {
        int *leaf = &census.leaf_by_node[node];
        *leaf = *leaf == NONE || census.is_sick[node] ? NONE : half_by_leaf[*leaf];
    }
    cluster_of_groups(halves, pairs->cluster, census.leaf_by_node, sizes[sizes[1] < sizes[0]],
                      false, 0);
    free(half_by_leaf);
    census_free(&census);
}
