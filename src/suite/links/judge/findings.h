// From slow pairs to culprits: bad with every partner is the rank or its node; bad with one is the
// path.
#ifndef SUITE_LINKS_JUDGE_FINDINGS_H
#define SUITE_LINKS_JUDGE_FINDINGS_H

#include "suite/links/judge/edges.h"

struct bench {
    struct link_study *studies;
    const struct cluster *cluster;
    struct record *record;
    bool *is_slow[SCOPE_COUNT];   // by rank
    bool *is_accounted_for;       // by rank: its slow pairs need no finding of their own
    int steady_lead[SCOPE_COUNT]; // the sum of edge_steadiness() over all pairs
};

static inline bool is_slow_edge(const struct edge *edge)
{
    return edge->verdict[STAGE_LOADED] == EDGE_SLOW;
}

static inline double usual_of(const struct link_study *study, const struct edge *edge)
{
    return study->classes[edge->kind].usual;
}

static inline bool is_troubled(const struct edge *edge)
{
    return is_slow_edge(edge) || edge->verdict[STAGE_LOADED] == EDGE_FITFUL;
}

static inline bool is_unexplained(const struct bench *bench, const struct edge *edge)
{
    return !bench->is_accounted_for[edge->ranks[0]] && !bench->is_accounted_for[edge->ranks[1]];
}

void report_ranks_and_nodes(struct bench *bench);

// After that: the slow pairs that no rank or node accounts for.
void report_links(struct bench *bench, const struct link_study *study);

#endif
