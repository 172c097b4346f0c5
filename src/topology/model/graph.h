// What the sources of a topology share.
#pragma once

#include "topology/model/topology.h"

// A switch as its source gives it.
struct vertex {
    char *name;
    int *parents;
    int parent_count;
    int level;                    // 0 for a leaf, else one more than its highest child's
    int line;                     // of the file
    const char *nodes, *children; // its lists there, or NULL
};

// An index maps names, in any case of letters, to numbers. NULL is empty, and a new name has NONE.
int *index_entry(void **index, const char *name);
int index_find(void *const *index, const char *name);
void index_free(void **index);

// Made if need be.
int graph_switch(struct topology *topology, const char *name);
void graph_connect(struct topology *topology, int parent, int child);

// Returns a switch that has a loop or too many levels below it, or NONE.
int graph_set_levels(struct topology *topology);

// One name for switches that act as one, such as "leaf[0-7]". Sorts `names`.
struct host_name graph_joint_name(const char **names, int count);

// The names by which a source may know a node, the best first.
enum node_name { BY_SLURM_NODE, BY_HOST, BY_SHORT_HOST, NODE_NAME_COUNT };

// An index for graph_find_node(). A name that several nodes have is of no use, and stands for none.
void *graph_index_nodes(const struct record *record);

struct node_match {
    int node; // or NONE
    enum node_name by;
};
struct node_match graph_find_node(void *const *index, const char *name);

// Numbers the NVLink domains of the ranks, and makes leaves of the cliques if there are no others.
void cliques_record(struct topology *topology, struct record *record);
