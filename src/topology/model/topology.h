// Which switches are above the job's nodes. Each source fills one graph, in which a switch may have
// several parents, and that is reduced to the record's tree.
#pragma once

#include "record/record.h"

enum { TOPOLOGY_MAX_BYTES = 32 << 20, MOST_SWITCHES = 65535, MOST_LEVELS = 16 };

// Zero knows no switch.
struct topology {
    struct vertex *switches;
    int switch_count;
    void *by_name;
    int *leaf_of;       // for every node, or NULL
    const char *source; // the file or the variable
    char *chars;        // of the file
};

void topology_free(struct topology *topology);

// Reads a topology.conf, or the output of `scontrol show topology`. `path` must outlive the
// topology. Both return false with "PATH:LINE: cause" or "PATH: cause" added to `problem`.
bool topology_read(struct topology *topology, const char *path, const char *bytes, size_t size,
                   struct text *problem);
// Finds each of the record's nodes in the file.
bool topology_find_nodes(struct topology *topology, const struct record *record,
                         struct text *problem);

// `addresses` has `stride` bytes for each rank: a string that is empty, or Slurm's pattern, a space
// and the address. Unless every node has a sound one, it learns nothing, and notes why.
void topology_from_addresses(struct topology *topology, struct record *record,
                             const char *addresses, size_t stride);

// Gives the record its switches, and each rank its leaf and its NVLink domain. If no switch is
// known, the NVLink cliques stand in for leaves.
void topology_record(struct topology *topology, struct record *record);
