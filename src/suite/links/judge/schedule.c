// Who is paired with whom. The number of rounds depends on the partners asked for and on the size
// of a node, never on the size of the cluster.
#include "suite/links/judge/scan.h"

#include "base/alloc.h"
#include "measure/judge/pairing.h"

#include <stdlib.h>

void cluster_init(struct cluster *cluster, const struct record *record)
{
    *cluster = (struct cluster){
        .size = record->rank_count,
        .node_count = record->nodes,
        .ranks = record->ranks,
        .node_start = NEW_ARRAY(int, record->nodes + 1),
        .by_node = NEW_ARRAY(int, record->rank_count),
    };
    for (int rank = 0; rank < cluster->size; rank++)
        cluster->node_start[cluster->ranks[rank].node + 1]++;
    for (int node = 0; node < cluster->node_count; node++) {
        if (cluster->node_start[node + 1] > cluster->widest)
            cluster->widest = cluster->node_start[node + 1];
        cluster->node_start[node + 1] += cluster->node_start[node];
    }
    for (int rank = 0; rank < cluster->size; rank++) {
        const struct rank_record *who = &cluster->ranks[rank];
        cluster->by_node[cluster->node_start[who->node] + who->local_rank] = rank;
    }
}

void cluster_free(struct cluster *cluster)
{
    free(cluster->node_start);
    free(cluster->by_node);
}

static void add_pair(struct schedule *schedule, int a, int b, int round)
{
    *APPEND(schedule->pairs, schedule->pair_count) =
        (struct pair){{a < b ? a : b, a < b ? b : a}, round};
    if (round >= schedule->rounds)
        schedule->rounds = round + 1;
}

static void add_group(struct schedule *schedule, const int *ranks, int members, int partners)
{
    int available = tournament_rounds(members);
    int rounds = partners >= members - 1 ? available : partners + members % 2;
    // Rounds far apart in the tournament give partners far apart in the cluster.
    for (int round = 0; round < rounds; round++) {
        int chosen = (int)((int64_t)round * available / rounds);
        for (int member = 0; member < members; member++) {
            int partner = tournament_partner(members, chosen, member);
            if (partner > member)
                add_pair(schedule, ranks[member], ranks[partner], round);
        }
    }
    schedule->possible_pairs += (int64_t)members * (members - 1) / 2;
}

// Only the widest node can have ranks that are alone on their rails. Each gets one partner on
// another node, which shows at least that its path is alive.
static void add_lone_ranks(struct schedule *schedule, const struct cluster *cluster,
                           const int *lone_ranks, int count)
{
    int home = cluster->ranks[lone_ranks[0]].node, first_round = schedule->rounds;
    int others = cluster->size - cluster_width(cluster, home);
    for (int i = 0; i < count; i++) {
        int at = i % others;
        at += at >= cluster->node_start[home] ? cluster_width(cluster, home) : 0;
        add_pair(schedule, lone_ranks[i], cluster->by_node[at], first_round + i / others);
    }
    schedule->possible_pairs += count;
}

static void add_rails(struct schedule *schedule, const struct cluster *cluster, int partners)
{
    int *members = NEW_ARRAY(int, cluster->node_count);
    int *lone_ranks = NEW_ARRAY(int, cluster->widest);
    int lone_count = 0;
    for (int rail = 0; rail < cluster->widest; rail++) {
        int count = 0;
        for (int node = 0; node < cluster->node_count; node++)
            if (cluster_rank(cluster, node, rail) != NONE)
                members[count++] = cluster_rank(cluster, node, rail);
        add_group(schedule, members, count, partners);
        if (count == 1)
            lone_ranks[lone_count++] = members[0];
    }
    if (lone_count > 0 && cluster->node_count > 1)
        add_lone_ranks(schedule, cluster, lone_ranks, lone_count);
    free(members);
    free(lone_ranks);
}

static int by_round(const void *left, const void *right)
{
    const struct pair *a = left, *b = right;
    return a->round != b->round ? a->round - b->round : a->ranks[0] - b->ranks[0];
}

struct schedule schedule_pairs(const struct cluster *cluster, enum link_scope scope, int partners)
{
    struct schedule schedule = {0};
    if (scope == SCOPE_INTER_NODE)
        add_rails(&schedule, cluster, partners);
    for (int node = 0; scope == SCOPE_INTRA_NODE && node < cluster->node_count; node++)
        add_group(&schedule, &cluster->by_node[cluster->node_start[node]],
                  cluster_width(cluster, node), partners);
    if (schedule.pair_count > 0)
        qsort(schedule.pairs, (size_t)schedule.pair_count, sizeof *schedule.pairs, by_round);
    return schedule;
}
