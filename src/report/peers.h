// Each rank's own figures in one run, beside those of the others.
#pragma once

#include "report/summary.h"

enum figure {
    FIGURE_COPY_IN,
    FIGURE_COPY_OUT,
    FIGURE_COMPUTE,
    FIGURE_LINK_INSIDE,
    FIGURE_LINK_BETWEEN,
    FIGURE_LATENCY,
    FIGURE_NODE_BUSBW, // under --split node, at the last size
    FIGURE_COUNT,
};

extern const struct figure_kind {
    const char *heading, *unit;
    int test; // that measures it
} figure_kinds[FIGURE_COUNT];

// NaN where there is none.
struct peers {
    const struct record *run;
    double (*of_rank)[FIGURE_COUNT];
    double typical[FIGURE_COUNT]; // the median of the ranks that are not at fault
};

struct peers peers_of(const struct record *run);
void peers_free(struct peers *peers);

// Of the typical figure: below 1 is worse.
double peers_share(const struct peers *peers, int rank, int figure);

// "GPU 3", "GPU 5d:00.0" where every rank's index is 0, or "rank 19".
struct label label_device(const struct record *run, int rank);
