#include "suite/links/judge/edges.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/sort.h"

#include <math.h>

struct edge *edge_between(const struct link_study *study, int rank, int other)
{
    EACH_EDGE_OF (study, rank, edge)
        if (edge_other_end(edge, rank) == other)
            return edge;
    return NULL;
}

// Pairs are alike on one rail, between like devices, and on nodes that are loaded alike.
static int class_for(struct link_study *study, const struct edge *edge)
{
    const struct cluster *cluster = study->cluster;
    const struct rank_record *a = &cluster->ranks[edge->ranks[0]],
                             *b = &cluster->ranks[edge->ranks[1]];
    bool is_between_nodes = study->scope == SCOPE_INTER_NODE;
    if (is_between_nodes && a->local_rank != b->local_rank)
        return NONE;
    int width_a = cluster_width(cluster, a->node), width_b = cluster_width(cluster, b->node);
    uint64_t key = hash_string(1, a->device.name) + hash_string(1, b->device.name);
    key = hash_number(key, (uint64_t)(width_a > width_b ? width_a : width_b));
    key = hash_number(key, is_between_nodes ? (uint64_t)a->local_rank : 0);
    for (int kind = 0; kind < study->class_count; kind++)
        if (study->classes[kind].key == key)
            return kind;
    *APPEND(study->classes, study->class_count) =
        (struct link_class){.key = key, .usual = NAN, .line = {NAN, NAN, NAN}};
    return study->class_count - 1;
}

struct edge *edge_add(struct link_study *study, int rank, int other)
{
    int index = study->edge_count;
    struct edge *edge = APPEND(study->edges, study->edge_count);
    *edge = (struct edge){.ranks = {rank < other ? rank : other, rank < other ? other : rank},
                          .round = {NONE, NONE, NONE},
                          .links = {NONE, NONE}};
    edge->kind = class_for(study, edge);
    for (int end = 0; end < 2; end++) {
        edge->next[end] = study->first_edge[edge->ranks[end]];
        study->first_edge[edge->ranks[end]] = index;
    }
    return edge;
}

double speed_at(const float *samples, int count, double share)
{
    double sorted[RETEST_SAMPLES];
    for (int i = 0; i < count; i++)
        sorted[i] = samples[i];
    return sort_quantile(sorted, count, share);
}

double slower_speed_at(const float samples[2][RETEST_SAMPLES], int count, double share)
{
    return fmin(speed_at(samples[0], count, share), speed_at(samples[1], count, share));
}

double edge_standing(const struct link_study *study, const struct edge *edge)
{
    const struct speeds *speeds =
        &edge->speeds[edge->speeds[STAGE_LOADED].count ? STAGE_LOADED : STAGE_SURVEY];
    if (edge->kind == NONE)
        return NAN;
    return slower_speed_at(speeds->raw, speeds->count, 0.5) / study->classes[edge->kind].usual;
}

int edge_steadiness(const struct link_study *study, const struct edge *edge)
{
    const struct speeds *speeds = &edge->speeds[STAGE_LOADED];
    if (speeds->count == 0)
        return 0;
    double line = (1 - fmin(study->margin, 0.1)) * slower_speed_at(speeds->raw, speeds->count, 1);
    return slower_speed_at(speeds->raw, speeds->count, SECOND_SLOWEST) >= line ? 1 : -1;
}

bool is_cleared_of(const struct link_study *study, int rank, const struct edge *edge)
{
    double standing = edge_standing(study, edge);
    // Slow pairs differ among themselves, so the other must be normal, or halfway there.
    double enough = fmin(1 - study->margin, (1 + standing) / 2);
    EACH_EDGE_OF (study, rank, other) {
        double elsewhere = edge_standing(study, other);
        if (elsewhere * (1 - study->margin) > standing && elsewhere >= enough)
            return true;
    }
    return false;
}

bool is_steady_elsewhere(const struct link_study *study, int rank, const struct edge *edge)
{
    EACH_EDGE_OF (study, rank, other) {
        const struct speeds *speeds = &other->speeds[STAGE_LOADED];

        if (other != edge && other->verdict[STAGE_LOADED] == EDGE_FINE &&
            slower_speed_at(speeds->hoped, speeds->count, THIRD_SLOWEST) >=
                study->classes[other->kind].line[STAGE_LOADED])
            return true;
    }
    return false;
}

bool is_convicted(const struct link_study *study, int rank)
{
    // Inside a node some pairs are wired faster than others, so it must have met nearly everyone.
    enum { ENOUGH_NEIGHBOURS = 7 };
    int accusers = 0, partners = 0;
    EACH_EDGE_OF (study, rank, edge) {
        partners += !isnan(edge_standing(study, edge));
        accusers += edge->verdict[STAGE_LOADED] == EDGE_SLOW && !is_cleared_of(study, rank, edge) &&
                    is_cleared_of(study, edge_other_end(edge, rank), edge);
    }
    int neighbours = cluster_width(study->cluster, node_of(study, rank)) - 1;
    return accusers >= 2 && (study->scope == SCOPE_INTER_NODE || partners == neighbours ||
                             partners >= ENOUGH_NEIGHBOURS);
}
