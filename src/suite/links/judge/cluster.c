#include "suite/links/judge/cluster.h"

#include "base/hash.h"

#include <limits.h>

struct buckets buckets_make(const int *keys, int key_count, const int *sequence, int count)
{
    struct buckets buckets = {NEW_ARRAY(int, key_count + 2), NEW_ARRAY(int, count)};
    for (int i = 0; i < count; i++)
        buckets.start[keys[i] + 2] += keys[i] != NONE;
    for (int key = 0; key < key_count; key++)
        buckets.start[key + 2] += buckets.start[key + 1];
    // Filling moves each key's start, kept one place too far, to where the next key's belongs.
    for (int i = 0; i < count; i++) {
        int item = sequence ? sequence[i] : i;
        if (keys[item] != NONE)
            buckets.items[buckets.start[keys[item] + 1]++] = item;
    }
    return buckets;
}

void buckets_free(struct buckets *buckets)
{
    free(buckets->start);
    free(buckets->items);
    *buckets = (struct buckets){0};
}

int drawn(uint64_t seed, uint64_t index, int limit)
{
    return (int)((hash_number(hash_number(hash_number(1, seed), index), 0) >> 32) *
                     (uint64_t)limit >>
                 32);
}

int *shuffled(int count, uint64_t seed)
{
    int *numbers = NEW_ARRAY(int, count);
    for (int i = 0; i < count; i++) {
        int other = drawn(seed, (uint64_t)i, i + 1);
        numbers[i] = numbers[other];
        numbers[other] = i;
    }
    return numbers;
}

// Numbers the distinct keys from 0, in place, and counts them. NONE stays.
static int renumber(int *keys, int count, int key_count)
{
    int *number_of = NEW_ARRAY(int, key_count), found = 0;
    for (int i = 0; i < count; i++) {
        if (keys[i] != NONE && number_of[keys[i]] == 0)
            number_of[keys[i]] = ++found;
        keys[i] = keys[i] == NONE ? NONE : number_of[keys[i]] - 1;
    }
    free(number_of);
    return found;
}

// Once it has its members, and a key for each node's cell.
static void finish(struct cluster *cluster, uint64_t seed)
{
    const struct record *record = cluster->record;
    int *node_of = NEW_ARRAY(int, cluster->size);
    for (int i = 0; i < cluster->size; i++) {
        node_of[i] = cluster->members[i].node;
        if (cluster->members[i].rail >= cluster->widest)
            cluster->widest = cluster->members[i].rail + 1;
    }
    cluster->by_node = buckets_make(node_of, cluster->node_count, NULL, cluster->size);
    free(node_of);
    cluster->cell_count = renumber(cluster->cell_of, cluster->node_count,
                                   1 + record->switch_count + record->rank_count);
    int *order = shuffled(cluster->node_count, seed);
    cluster->by_cell =
        buckets_make(cluster->cell_of, cluster->cell_count, order, cluster->node_count);
    free(order);
}

void cluster_of_ranks(struct cluster *cluster, const struct record *record, uint64_t seed)
{
    *cluster = (struct cluster){record, record->rank_count, record->nodes, .flows = 1};
    cluster->members = NEW_ARRAY(struct member, cluster->size);
    cluster->cell_of = NEW_ARRAY(int, cluster->node_count);
    for (int rank = 0; rank < cluster->size; rank++) {
        const struct rank_record *who = &record->ranks[rank];
        cluster->members[rank] = (struct member){rank, who->node, who->local_rank};
        if (who->local_rank == 0)
            cluster->cell_of[who->node] =
                1 + (who->domain == NONE ? who->leaf : record->switch_count + who->domain);
    }
    finish(cluster, seed);
}

void cluster_of_groups(struct cluster *cluster, const struct cluster *ranks, const int *group_of,
                       int flows, bool are_leaves, uint64_t seed)
{
    const struct record *record = ranks->record;
    int *keys = NEW_ARRAY(int, ranks->node_count);
    for (int node = 0; node < ranks->node_count; node++)
        keys[node] = group_of[node];
    *cluster = (struct cluster){record, .flows = flows, .ranks = ranks};
    cluster->node_count = renumber(keys, ranks->node_count, record->switch_count);
    cluster->by_group = buckets_make(keys, cluster->node_count, NULL, ranks->node_count);
    free(keys);
    cluster->cell_of = NEW_ARRAY(int, cluster->node_count);
    for (int group = 0; group < cluster->node_count; group++) {
        int first = buckets_at(&cluster->by_group, group, 0), rails = INT_MAX;
        for (int i = 0; i < buckets_count(&cluster->by_group, group); i++) {
            int width = cluster_width(ranks, buckets_at(&cluster->by_group, group, i));
            rails = width < rails ? width : rails;
        }
        for (int rail = 0; rail < rails; rail++)
            *APPEND(cluster->members, cluster->size) =
                (struct member){cluster_member(ranks, first, rail), group, rail};
        cluster->cell_of[group] = are_leaves ? 1 + record->switches[group_of[first]].parent : 0;
    }
    finish(cluster, seed);
}

void cluster_free(struct cluster *cluster)
{
    free(cluster->members);
    free(cluster->cell_of);
    buckets_free(&cluster->by_node);
    buckets_free(&cluster->by_cell);
    buckets_free(&cluster->by_group);
}

int cluster_flow_rank(const struct cluster *cluster, int member, int flow)
{
    const struct member *who = &cluster->members[member];
    if (!cluster->ranks)
        return who->rank;
    return cluster_member(cluster->ranks, buckets_at(&cluster->by_group, who->node, flow),
                          who->rail);
}
