// Who is paired with whom. The number of rounds depends on the partners asked for and on the size
// of a node, never on the size of the cluster.
#ifndef MEASURE_JUDGE_PAIRING_H
#define MEASURE_JUDGE_PAIRING_H

#include "record/record.h"

// A round robin: over all its rounds everyone meets everyone once. With an odd number of members,
// each sits out one round.
int tournament_rounds(int members);
int tournament_partner(int members, int round, int member); // NONE when sitting out

// The ranks of each node. A rail is the ranks with one local rank.
struct cluster {
    int size, node_count, widest;
    const struct rank_record *ranks;
    int *node_start; // node n has by_node[node_start[n]] up to by_node[node_start[n + 1]]
    int *by_node;
};

// Keeps a pointer to the record's ranks.
void cluster_init(struct cluster *cluster, const struct record *record);
void cluster_free(struct cluster *cluster);

static inline int cluster_width(const struct cluster *cluster, int node)
{
    return cluster->node_start[node + 1] - cluster->node_start[node];
}

// NONE if that node has no such local rank.
static inline int cluster_rank(const struct cluster *cluster, int node, int local_rank)
{
    return local_rank < cluster_width(cluster, node)
               ? cluster->by_node[cluster->node_start[node] + local_rank]
               : NONE;
}

struct pair {
    int ranks[2]; // ascending
    int round;
};

struct schedule {
    struct pair *pairs; // by round; no rank is twice in one round
    int pair_count, rounds;
    int64_t possible_pairs;
};

// Gives each rank `partners` partners, or as many as there are. The caller frees the pairs.
// Between nodes, partners are on one rail, except for a rank whose rail has nobody else.
struct schedule schedule_pairs(const struct cluster *cluster, enum link_scope scope, int partners);

#endif
