// What the parts of a link scan share.
#ifndef SUITE_LINKS_JUDGE_EDGES_H
#define SUITE_LINKS_JUDGE_EDGES_H

#include "suite/links/judge/scan.h"

#define EACH_EDGE_OF(scan, rank, each)                                           \
    for (struct edge * (each) = edge_at(scan, (scan)->first_edge[rank]); (each); \
         (each) = edge_at(scan, (each)->next[(each)->ranks[1] == (rank)]))

// Quantiles of a retest's samples.
#define SECOND_SLOWEST (0.5 / (RETEST_SAMPLES - 1))
#define THIRD_SLOWEST (1.5 / (RETEST_SAMPLES - 1))
#define SECOND_FASTEST ((RETEST_SAMPLES - 2.5) / (RETEST_SAMPLES - 1))

static inline struct edge *edge_at(const struct link_scan *scan, int index)
{
    return index == NONE ? NULL : &scan->edges[index];
}

static inline int edge_other_end(const struct edge *edge, int rank)
{
    return edge->ranks[edge->ranks[0] == rank];
}

static inline int node_of(const struct link_scan *scan, int rank)
{
    return scan->cluster->ranks[rank].node;
}

// NULL if the two have not been paired.
struct edge *edge_between(const struct link_scan *scan, int rank, int other);

// May move the edges.
struct edge *edge_add(struct link_scan *scan, int rank, int other);

// A quantile of one direction's samples.
double speed_at(const float *samples, int count, double share);

// The same in the slower direction: as measured, and with waits for a CPU credited.
double raw_speed(const struct edge *edge, enum stage stage, double share);
double credited_speed(const struct edge *edge, enum stage stage, double share);

// The median of the slower direction under load, from the retest if there was one, as a share of
// what is usual for its class. NaN if it has no class or no samples.
double relative_speed(const struct link_scan *scan, const struct edge *edge);

// 1 if the pair ran like clockwork in the retest, -1 if it did not, and 0 if it had none.
int edge_steadiness(const struct link_scan *scan, const struct edge *edge);

// Whether the rank does much better than on this edge with another partner.
bool is_cleared_of(const struct link_scan *scan, int rank, const struct edge *edge);

// Whether the rank held its speed, sample after sample, with another partner in the retest.
bool is_steady_elsewhere(const struct link_scan *scan, int rank, const struct edge *edge);

// The share of the healthy samples' lower quartile that is still no fault. Where their quartiles
// are further apart than the margin, so must a suspect be. `spread` is the lower over the upper.
static inline double passing_share(const struct link_scan *scan, double spread)
{
    return spread < 1 - scan->margin ? spread : 1 - scan->margin;
}

// Sorts the surveyed edges into classes, and marks the suspects.
void survey_assess(struct link_scan *scan);

// Each fills in `round` for that stage, and returns the number of rounds.
int retest_plan_loaded(struct link_scan *scan);
int retest_plan_alone(struct link_scan *scan);

// Gives each retested edge its verdict for that stage.
void retest_assess(struct link_scan *scan, enum stage stage);

// Whether the rank is slow with partners that are not slow themselves, and does no better with any.
bool is_slow_rank(const struct link_scan *scan, int rank);

// From slow pairs to culprits: bad with every partner is the rank or its node; bad with one is the
// path.
struct blame {
    struct link_scan *scans;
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

static inline double usual_of(const struct link_scan *scan, const struct edge *edge)
{
    return scan->classes[edge->kind].usual;
}

static inline bool is_troubled(const struct edge *edge)
{
    return is_slow_edge(edge) || edge->verdict[STAGE_LOADED] == EDGE_INTERMITTENT;
}

static inline bool is_unexplained(const struct blame *blame, const struct edge *edge)
{
    return !blame->is_accounted_for[edge->ranks[0]] && !blame->is_accounted_for[edge->ranks[1]];
}

void report_ranks_and_nodes(struct blame *blame);

// After that: the slow pairs that no rank or node accounts for.
void report_links(struct blame *blame, const struct link_scan *scan);

#define FLAKY_REMEDY                                                                          \
    "Look for a loose cable, a port that flaps, overheating, or other work on that node; -N " \
    "repeats the test while you look."

// Turns earlier slow findings into `flaky` where this cycle shows their ranks to be normal.
void link_history_review(struct record *record, const struct link_scan scans[SCOPE_COUNT]);

// Files the finding, unless its ranks are already known to be flaky.
void link_history_add(struct record *record, struct new_finding *finding);

#endif
