// What the parts of a link study share.
#ifndef SUITE_LINKS_JUDGE_EDGES_H
#define SUITE_LINKS_JUDGE_EDGES_H

#include "suite/links/judge/study.h"

#define EACH_EDGE_OF(study, rank, each)                                            \
    for (struct edge * (each) = edge_at(study, (study)->first_edge[rank]); (each); \
         (each) = edge_at(study, (each)->next[(each)->ranks[1] == (rank)]))

// Quantiles of a retest's samples.
#define SECOND_SLOWEST (0.5 / (RETEST_SAMPLES - 1))
#define THIRD_SLOWEST (1.5 / (RETEST_SAMPLES - 1))
#define SECOND_FASTEST ((RETEST_SAMPLES - 2.5) / (RETEST_SAMPLES - 1))

static inline struct edge *edge_at(const struct link_study *study, int index)
{
    return index == NONE ? NULL : &study->edges[index];
}

static inline int edge_other_end(const struct edge *edge, int rank)
{
    return edge->ranks[edge->ranks[0] == rank];
}

static inline int node_of(const struct link_study *study, int rank)
{
    return study->cluster->ranks[rank].node;
}

// NULL if the two have not been paired.
struct edge *edge_between(const struct link_study *study, int rank, int other);

// May move the edges.
struct edge *edge_add(struct link_study *study, int rank, int other);

// A quantile of one direction's samples.
double speed_at(const float *samples, int count, double share);

// The same in the slower direction.
double slower_speed_at(const float samples[2][RETEST_SAMPLES], int count, double share);

// The median of the slower direction under load, from the retest if there was one, as a share of
// what is usual for its class. NaN if it has no class or no samples.
double edge_standing(const struct link_study *study, const struct edge *edge);

// 1 if the pair ran like clockwork in the retest, -1 if it did not, and 0 if it had none.
int edge_steadiness(const struct link_study *study, const struct edge *edge);

// Whether the rank does much better than on this edge with another partner.
bool is_cleared_of(const struct link_study *study, int rank, const struct edge *edge);

// Whether the rank held its speed, sample after sample, with another partner in the retest.
bool is_steady_elsewhere(const struct link_study *study, int rank, const struct edge *edge);

// The share of the healthy samples' lower quartile that is still no fault. Where their quartiles
// are further apart than the margin, so must a suspect be. `spread` is the lower over the upper.
static inline double passing_share(const struct link_study *study, double spread)
{
    return spread < 1 - study->margin ? spread : 1 - study->margin;
}

// Sorts the surveyed edges into classes, and marks the suspects.
void survey_assess(struct link_study *study);

// Each fills in `round` for that stage, and returns the number of rounds.
int retest_plan_loaded(struct link_study *study);
int retest_plan_alone(struct link_study *study);

// Gives each retested edge its verdict for that stage.
void retest_assess(struct link_study *study, enum stage stage);

// Whether the rank is slow with partners that are not slow themselves, and does no better with any.
bool is_convicted(const struct link_study *study, int rank);

#endif
