// Faulty pairs of ranks, grouped so that one cable between two nodes makes one finding.
#pragma once

#include "record/record.h"

struct path {
    int ranks[2];
    uint64_t ends[2]; // the two nodes, ascending; inside a node, the two ranks
    int tag;          // for the caller
};

struct paths {
    struct path *all;
    int count;
};

struct path *paths_add(struct paths *paths, const struct record *record, int rank, int other);

// Brings together the paths with the same ends.
void paths_sort(struct paths *paths);

// Blames the group that starts at `at`, adds "A and B" to the message, and returns its length.
int paths_describe(const struct record *record, const struct paths *paths, int at,
                   struct new_finding *finding);
