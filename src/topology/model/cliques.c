// GPUs of one NVLink clique reach each other without the network, also from node to node.
#include "topology/model/graph.h"

static const char *clique_of(const struct rank_record *rank)
{
    return rank->device.is_present ? rank->device.clique : "";
}

// Returns how many there are.
static int number_domains(struct record *record)
{
    enum { SEVERAL = NONE - 1 };
    void *node_of = NULL, *domain_of = NULL;
    struct rank_record *end = END_OF(record->ranks, record->rank_count);
    for (const struct rank_record *rank = record->ranks; rank < end; rank++) {
        if (!*clique_of(rank))
            continue;
        int *node = index_entry(&node_of, clique_of(rank));
        *node = *node == NONE || *node == rank->node ? rank->node : SEVERAL;
    }
    int domains = 0;
    for (struct rank_record *rank = record->ranks; rank < end; rank++) {
        if (index_find(&node_of, clique_of(rank)) != SEVERAL)
            continue;
        int *domain = index_entry(&domain_of, clique_of(rank));
        rank->domain = *domain = *domain == NONE ? domains++ : *domain;
    }
    index_free(&node_of);
    index_free(&domain_of);
    return domains;
}

// A job may have just one node of a rack. That clique is a leaf too, or no node could have one.
static bool make_leaves(struct topology *topology, const struct record *record)
{
    topology->source = "NVLink cliques";
    topology->leaf_of = NEW_ARRAY(int, record->nodes);
    for (int i = 0; i < record->rank_count; i++) {
        const struct rank_record *rank = &record->ranks[i];
        char name[HOST_BYTES];
        PUT(name, "nvlink-%s", clique_of(rank));
        int leaf = graph_switch(topology, name);
        if (rank->local_rank == 0)
            topology->leaf_of[rank->node] = leaf;
        if (!*clique_of(rank) || topology->leaf_of[rank->node] != leaf)
            return false;
    }
    return true;
}

void cliques_record(struct topology *topology, struct record *record)
{
    if (number_domains(record) > 0 && !topology->leaf_of && !make_leaves(topology, record))
        topology_free(topology);
}
