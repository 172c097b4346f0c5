// One figure, measured over the pairs of one cluster. A survey raises suspicion, searches give the
// suspects new partners, and a retest beside healthy pairs confirms what is left.
#pragma once

#include "suite/links/judge/cluster.h"
#include "suite/links/judge/procedure.h"

// Each is turned into a speed, of which more is better, and then judged alike.
enum metric { METRIC_BANDWIDTH, METRIC_LOSS, METRIC_LATENCY, METRIC_LOADED_LATENCY };

// The speed of a path that loses a share p of its packets is 1 / (p + HARMLESS_LOSS).
#define HARMLESS_LOSS 0.001

enum stage {
    STAGE_SURVEY,
    STAGE_SEARCH,
    STAGE_LAST_SEARCH = STAGE_SEARCH + 2,
    STAGE_RETEST,
    STAGE_ALONE, // without the node's other rails
    STAGE_COUNT
};

enum edge_verdict { EDGE_UNJUDGED, EDGE_FINE, EDGE_DOUBTFUL, EDGE_SLOW, EDGE_INTERMITTENT };

// A pair of members, and what its latest stage showed.
struct edge {
    int ends[2], next[2]; // the members, ascending, and the next edge of each
    int kind;             // its class of like pairs; NONE if it has no peers
    int tier;
    int round;    // in the present stage, or NONE
    int met_in;   // the round in which it was first measured, counted through all stages; or NONE
    int links[2]; // its entries in the record, or NONE

    enum stage stage;
    enum edge_verdict verdict, first_verdict;
    // The median of its slower direction, and what its peers reach, both as in the survey. `scale`
    // is how much faster all pairs were in its stage.
    double speed, usual, scale;
    double first_speed; // in the survey
    bool is_short[2];   // in each direction
    bool holds_speed;   // in all but two samples of a retest
    int8_t steadiness;  // 1 if its samples were even in a retest, -1 if not, and 0 if it had none
    bool is_normal_alone, is_reported;
};

// An edge's samples in the present stage, by direction. `credited` leaves out the time that the
// ends waited for a CPU: a suspect gets that benefit, and its peers do not.
struct samples {
    int count;
    float raw[2][RETEST_SAMPLES], credited[2][RETEST_SAMPLES];
    float cpu_wait[2][RETEST_SAMPLES]; // seconds, of both ends together
    float sent[2][RETEST_SAMPLES], resent[2][RETEST_SAMPLES];
};

struct link_class {
    uint64_t key;
    double usual; // NaN if it has too few peers
};

// The parts of paths that are at fault. Paths over them are neither suspects nor peers any more.
struct faults {
    bool *members;
    bool *uplinks; // by switch and rail
};

struct link_scan {
    const struct cluster *cluster;
    enum link_scope scope;
    enum metric metric;
    double margin;          // the share by which a speed must fall short
    double work;            // of one flow: its speed times its seconds
    const char *not_judged; // why, or NULL

    struct edge *edges;
    int *first_edge; // of each member
    struct link_class *classes;
    int edge_count, class_count;
    int64_t possible_pairs;
    double resolution; // the least deficit that the survey's noise would let a retest confirm

    enum stage stage;
    struct buckets by_round; // the stage's edges
    struct samples *samples; // in the same order
    int rounds, round, pass, earlier_rounds, survey_rounds;

    struct faults known, found; // before this scan, and by it
    double *uplink_best;        // the fastest path over each, by switch and rail
};

#define EACH_EDGE_OF(scan, member, each)                                           \
    for (struct edge * (each) = edge_at(scan, (scan)->first_edge[member]); (each); \
         (each) = edge_at(scan, (each)->next[(each)->ends[1] == (member)]))

static inline struct edge *edge_at(const struct link_scan *scan, int index)
{
    return index == NONE ? NULL : &scan->edges[index];
}

static inline int edge_other_end(const struct edge *edge, int member)
{
    return edge->ends[edge->ends[0] == member];
}

static inline int node_of(const struct link_scan *scan, int member)
{
    return scan->cluster->members[member].node;
}

static inline int cell_of(const struct link_scan *scan, int member)
{
    return scan->cluster->cell_of[node_of(scan, member)];
}

static inline int leaf_of(const struct link_scan *scan, int member)
{
    return scan->cluster->record->ranks[scan->cluster->members[member].rank].leaf;
}

static inline double relative_speed(const struct edge *edge)
{
    return edge->speed / edge->usual;
}

// One that is only just healthy would excuse a pair that is only just slow, unless that is noise.
static inline bool is_peer(const struct link_scan *scan, const struct edge *edge)
{
    return edge->verdict == EDGE_FINE &&
           relative_speed(edge) >= 1 - fmax(scan->margin, scan->resolution) / 2;
}

static inline bool is_far_faster(const struct link_scan *scan, const struct edge *edge,
                                 const struct edge *other)
{
    return relative_speed(edge) * (1 - scan->margin) * (1 - scan->margin) > relative_speed(other);
}

static inline bool is_suspect(const struct edge *edge)
{
    return edge->verdict > EDGE_FINE;
}

static inline bool is_confirmed(const struct edge *edge)
{
    return edge->stage == STAGE_RETEST && edge->verdict == EDGE_SLOW;
}

static inline bool is_troubled(const struct edge *edge)
{
    return is_confirmed(edge) || edge->verdict == EDGE_INTERMITTENT;
}

// edges.c. The first gives NULL if the two have not been paired; the second may move the edges.
struct edge *edge_between(const struct link_scan *scan, int member, int other);
struct edge *edge_add(struct link_scan *scan, int member, int other);

// Fills in the switches whose uplinks lie between this end and the top of the path, lowest first.
enum { MOST_UPLINKS = 16 };
int edge_uplinks(const struct link_scan *scan, const struct edge *edge, int end, int *switches);

// Its place in a table by switch and rail.
int uplink_of(const struct link_scan *scan, int switch_index, int member);

// Whether the path has a part that is among these.
bool edge_has_fault(const struct link_scan *scan, const struct edge *edge,
                    const struct faults *faults);

// Whether a part that has carried `best` cannot be what holds this path back.
bool speed_clears(const struct link_scan *scan, double best, const struct edge *edge);
bool is_cleared_of(const struct link_scan *scan, int member, const struct edge *edge);

// Whether the member has a healthy pair of the same class as `like`; of any, if that is NULL.
bool has_healthy_edge(const struct link_scan *scan, int member, const struct edge *like);

// assess.c: gives the edges of the stage that has ended their speeds and verdicts.
void scan_assess(struct link_scan *scan);

// The median of an edge's samples in one direction.
double samples_median(const struct samples *samples, int direction);

// schedule.c and retest.c: each sets `round` in the edges of its stage.
struct survey {
    int partners;
    uint64_t seed;
    int64_t cycle;
};
void plan_survey(struct link_scan *scan, const struct survey *survey);
void plan_stage(struct link_scan *scan);

// scan.c
void scan_init(struct link_scan *scan, const struct cluster *cluster, enum link_scope scope,
               enum metric metric, double margin);
void scan_free(struct link_scan *scan);
void scan_begin_stage(struct link_scan *scan);
bool scan_next_round(struct link_scan *scan, struct link_round *round, struct link_order *orders);
void scan_take(struct link_scan *scan, const struct link_reading *readings);
