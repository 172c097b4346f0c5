// Records of clusters that do not exist, and a seeded source of chance.
#ifndef TESTS_SYNTHETIC_CLUSTER_H
#define TESTS_SYNTHETIC_CLUSTER_H

#include "base/alloc.h"
#include "base/hash.h"
#include "measure/judge/pairing.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

// In [0, 1).
static inline double random_share(uint64_t *state)
{
    return (double)(hash_number(hash_number(0, ++*state), 1) >> 11) / 0x1p53;
}

static inline int random_below(uint64_t *state, int limit)
{
    return (int)(random_share(state) * limit);
}

static inline void make_cluster(struct record *record, int nodes, const int *widths)
{
    record_init(record);
    int size = 0;
    for (int node = 0; node < nodes; node++)
        size += widths[node];
    record_set_rank_count(record, size);
    record->nodes = nodes;
    struct rank_record *rank = record->ranks;
    for (int node = 0; node < nodes; node++) {
        for (int local = 0; local < widths[node]; local++, rank++) {
            rank->node = node;
            rank->local_rank = local;
            PUT(rank->host, "gpu%04d", node);
        }
    }
}

static inline void make_even_cluster(struct record *record, int nodes, int width)
{
    int *widths = NEW_ARRAY(int, nodes);
    for (int node = 0; node < nodes; node++)
        widths[node] = width;
    make_cluster(record, nodes, widths);
    free(widths);
}

// The entry for this direction, made if need be.
static inline struct link *record_link(struct record *record, int sender, int receiver)
{
    for (int at = 0; at < record->link_count; at++)
        if (record->links[at].ranks[0] == sender && record->links[at].ranks[1] == receiver)
            return &record->links[at];
    return record_new_link(record, sender, receiver);
}

#endif
