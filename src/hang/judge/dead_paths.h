// Paths on which nothing passes, and the switch that they may have in common.
#pragma once

#include "record/paths.h"

// Puts both directions of each on record.
void mark_paths_dead(struct record *record, const struct paths *paths);

// If an uplink is on every dead path and on no live one, and no one node is on them all: marks it
// dead, makes the finding a `dead-switch` that names it, and returns true.
bool blame_uplink(struct record *record, const struct paths *dead, const struct paths *live,
                  struct new_finding *finding);

// Below the number of ranks. Before the nodes have been numbered, each rank stands for one.
static inline int node_index(const struct record *record, int rank)
{
    return record->ranks[rank].node == NONE ? rank : record->ranks[rank].node;
}
