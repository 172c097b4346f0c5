// Who can be paired: the ranks of a job, or whole groups of its nodes, such as those under one leaf
// switch. A group takes the place of a node, and its ranks on one rail that of a rank, so the same
// scan judges both.
#pragma once

#include "record/record.h"

// Items sorted by a small key. Key k has items[start[k]] up to items[start[k + 1]].
struct buckets {
    int *start, *items;
};

// Of the items 0 to count - 1, or of those in `sequence` and in its order. NONE is left out.
struct buckets buckets_make(const int *keys, int key_count, const int *sequence, int count);
void buckets_free(struct buckets *buckets);

static inline int buckets_count(const struct buckets *buckets, int key)
{
    return buckets->start[key + 1] - buckets->start[key];
}

static inline int buckets_at(const struct buckets *buckets, int key, int64_t place)
{
    return buckets->items[buckets->start[key] + place % buckets_count(buckets, key)];
}

struct member {
    int rank; // itself, or the first of those that it stands for
    int node, rail;
};

// A cell is the nodes that reach each other without an uplink: an NVLink domain, or else a leaf's.
// Where the switches are not known, all are in one.
struct cluster {
    const struct record *record;
    int size, node_count, widest, cell_count;
    int flows; // the ranks of each member that send at once
    struct member *members;
    struct buckets by_node; // the members, by rail
    int *cell_of;           // by node
    struct buckets by_cell; // the nodes, in an order that depends on the seed

    const struct cluster *ranks; // if it is made of groups: the cluster of their ranks
    struct buckets by_group;     // and that cluster's nodes
};

// Each keeps a pointer to its second argument. A rail is the ranks with one local rank.
void cluster_of_ranks(struct cluster *cluster, const struct record *record, uint64_t seed);
// `group_of` gives each node a number below the count of switches, or NONE. Each group has at least
// `flows` nodes. If they are leaves, the ones with the same parent form a cell.
void cluster_of_groups(struct cluster *cluster, const struct cluster *ranks, const int *group_of,
                       int flows, bool are_leaves, uint64_t seed);
void cluster_free(struct cluster *cluster);

static inline int cluster_width(const struct cluster *cluster, int node)
{
    return buckets_count(&cluster->by_node, node);
}

// NONE if that node has no such rail.
static inline int cluster_member(const struct cluster *cluster, int node, int rail)
{
    return rail < cluster_width(cluster, node) ? buckets_at(&cluster->by_node, node, rail) : NONE;
}

// Each of the ranks that a member stands for, round and round.
int cluster_flow_rank(const struct cluster *cluster, int member, int flow);

// Draw number `index` from 0 to limit - 1.
int drawn(uint64_t seed, uint64_t index, int limit);

// The numbers 0 to count - 1, shuffled. The caller frees them.
int *shuffled(int count, uint64_t seed);
