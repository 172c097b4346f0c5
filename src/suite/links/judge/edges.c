#include "suite/links/judge/edges.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/sort.h"

#include <math.h>

struct edge *edge_between(const struct link_scan *scan, int rank, int other)
{
    EACH_EDGE_OF (scan, rank, edge)
        if (edge_other_end(edge, rank) == other)
            return edge;
    return NULL;
}

// Pairs are alike on one rail, between like devices, and on nodes that are loaded alike.
static int class_for(struct link_scan *scan, const struct edge *edge)
{
    const struct cluster *cluster = scan->cluster;
    const struct rank_record *a = &cluster->ranks[edge->ranks[0]],
                             *b = &cluster->ranks[edge->ranks[1]];
    bool is_between_nodes = scan->scope == SCOPE_INTER_NODE;
    if (is_between_nodes && a->local_rank != b->local_rank)
        return NONE;
    int width_a = cluster_width(cluster, a->node), width_b = cluster_width(cluster, b->node);
    uint64_t key = hash_string(1, a->device.name) + hash_string(1, b->device.name);
    key = hash_number(key, (uint64_t)(width_a > width_b ? width_a : width_b));
    key = hash_number(key, is_between_nodes ? (uint64_t)a->local_rank : 0);
    for (int kind = 0; kind < scan->class_count; kind++)
        if (scan->classes[kind].key == key)
            return kind;
    *APPEND(scan->classes, scan->class_count) =
        (struct link_class){.key = key, .usual = NAN, .threshold = {NAN, NAN, NAN}};
    return scan->class_count - 1;
}

struct edge *edge_add(struct link_scan *scan, int rank, int other)
{
    int index = scan->edge_count;
    struct edge *edge = APPEND(scan->edges, scan->edge_count);
    *edge = (struct edge){.ranks = {rank < other ? rank : other, rank < other ? other : rank},
                          .round = {NONE, NONE, NONE},
                          .links = {NONE, NONE}};
    edge->kind = class_for(scan, edge);
    for (int end = 0; end < 2; end++) {
        edge->next[end] = scan->first_edge[edge->ranks[end]];
        scan->first_edge[edge->ranks[end]] = index;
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

double raw_speed(const struct edge *edge, enum stage stage, double share)
{
    const struct speeds *of = &edge->speeds[stage];
    return fmin(speed_at(of->raw[0], of->count, share), speed_at(of->raw[1], of->count, share));
}

double credited_speed(const struct edge *edge, enum stage stage, double share)
{
    const struct speeds *of = &edge->speeds[stage];
    return fmin(speed_at(of->credited[0], of->count, share),
                speed_at(of->credited[1], of->count, share));
}

double relative_speed(const struct link_scan *scan, const struct edge *edge)
{
    enum stage stage = edge->speeds[STAGE_LOADED].count ? STAGE_LOADED : STAGE_SURVEY;
    return edge->kind == NONE ? NAN : raw_speed(edge, stage, 0.5) / usual_of(scan, edge);
}

int edge_steadiness(const struct link_scan *scan, const struct edge *edge)
{
    if (edge->speeds[STAGE_LOADED].count == 0)
        return 0;
    double threshold = (1 - fmin(scan->margin, 0.1)) * raw_speed(edge, STAGE_LOADED, 1);
    return raw_speed(edge, STAGE_LOADED, SECOND_SLOWEST) >= threshold ? 1 : -1;
}

bool is_cleared_of(const struct link_scan *scan, int rank, const struct edge *edge)
{
    double speed = relative_speed(scan, edge);
    // Slow pairs differ among themselves, so the other must be normal, or halfway there.
    double enough = fmin(1 - scan->margin, (1 + speed) / 2);
    EACH_EDGE_OF (scan, rank, other) {
        double elsewhere = relative_speed(scan, other);
        if (elsewhere * (1 - scan->margin) > speed && elsewhere >= enough)
            return true;
    }
    return false;
}

bool is_steady_elsewhere(const struct link_scan *scan, int rank, const struct edge *edge)
{
    EACH_EDGE_OF (scan, rank, other)
        if (other != edge && other->verdict[STAGE_LOADED] == EDGE_FINE &&
            credited_speed(other, STAGE_LOADED, THIRD_SLOWEST) >=
                scan->classes[other->kind].threshold[STAGE_LOADED])
            return true;
    return false;
}

bool is_slow_rank(const struct link_scan *scan, int rank)
{
    // Inside a node some pairs are wired faster than others, so it must have met nearly everyone.
    enum { ENOUGH_NEIGHBOURS = 7 };
    int slow_pairs = 0, partners = 0;
    EACH_EDGE_OF (scan, rank, edge) {
        partners += !isnan(relative_speed(scan, edge));
        slow_pairs += edge->verdict[STAGE_LOADED] == EDGE_SLOW &&
                      !is_cleared_of(scan, rank, edge) &&
                      is_cleared_of(scan, edge_other_end(edge, rank), edge);
    }
    int neighbours = cluster_width(scan->cluster, node_of(scan, rank)) - 1;
    return slow_pairs >= 2 && (scan->scope == SCOPE_INTER_NODE || partners == neighbours ||
                               partners >= ENOUGH_NEIGHBOURS);
}
