// The links test of one scope, as a pure procedure: it asks for rounds of disjoint pairs, and is
// told their times. A survey raises suspicion, and retests beside healthy pairs confirm it.
// docs/dev/culprits.md gives the reasoning.
#ifndef SUITE_LINKS_JUDGE_SCAN_H
#define SUITE_LINKS_JUDGE_SCAN_H

#include "record/record.h"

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

enum { SURVEY_SAMPLES = 3, RETEST_SAMPLES = 8 };

// What a round asks of every rank that has a partner. Direction 0 is from the lower rank.
struct link_round {
    bool warms_up; // with an untimed transfer each way
    int samples;   // timed transfers each way
};

// What one rank saw in a round.
struct link_reading {
    float seconds[2][SURVEY_SAMPLES];
    float cpu_wait[2][SURVEY_SAMPLES];
};

enum stage { STAGE_SURVEY, STAGE_LOADED, STAGE_ALONE, STAGE_COUNT };

// In GB/s. `credited` leaves out the time that the ends waited for a CPU, beyond what fast pairs
// waited too: a suspect gets that benefit, and the pairs that it is compared with do not.
struct speeds {
    int count;
    float raw[2][RETEST_SAMPLES], credited[2][RETEST_SAMPLES];
    float cpu_wait[2][RETEST_SAMPLES]; // seconds, of both ends together
};

enum edge_verdict { EDGE_UNPROVEN, EDGE_FINE, EDGE_SLOW, EDGE_INTERMITTENT };

struct edge {
    int ranks[2];
    int next[2];            // the next edge of each end
    int kind;               // of like pairs; NONE if it has no peers
    int round[STAGE_COUNT]; // NONE where it takes no part
    int links[2];           // its entries in the record, once it has them
    bool is_suspect;
    bool is_reported; // as a slow link
    enum edge_verdict verdict[STAGE_COUNT];
    struct speeds speeds[STAGE_COUNT];
};

struct link_class {
    uint64_t key;
    int nodes;    // that have an edge in it
    double usual; // the survey's median over ranks of each one's best pair
    // What a suspect must stay under in a retest; NaN without healthy pairs.
    double threshold[STAGE_COUNT];
};

struct link_scan {
    const struct cluster *cluster;
    enum link_scope scope;
    double margin; // the share by which a speed must fall short
    int64_t bytes;
    const char *not_judged; // why no speed is judged, or NULL

    struct edge *edges;
    int *first_edge; // of each rank
    struct link_class *classes;
    int edge_count, class_count;
    int64_t possible_pairs;

    enum stage stage;
    int rounds[STAGE_COUNT];
    int round, pass;
    int cursor; // in the survey, the first edge of this round
};

// `margin` is a share. Set `bytes`, and `not_judged` if need be, before the first readings.
void scan_init(struct link_scan *scan, const struct cluster *cluster, enum link_scope scope,
               int partners, double margin);
void scan_free(struct link_scan *scan);

// False when the scan is over. Otherwise gives every rank's partner, or NONE.
bool scan_next_round(struct link_scan *scan, struct link_round *round, int *partner_of);

// Takes every rank's reading of that round, and keeps the record's links up to date.
void scan_take(struct link_scan *scan, const struct link_reading *readings, struct record *record);

// Turns the finished scans of both scopes into findings, link statuses and coverage.
void scans_judge(struct link_scan scans[SCOPE_COUNT], struct record *record);

#endif
