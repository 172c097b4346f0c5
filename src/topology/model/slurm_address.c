// SLURM_TOPOLOGY_ADDR: "spine[1-2].leaf3.gpu07", with the pattern "switch.switch.node". Each part
// lists all the switches of one level that are above the node, and may be empty.
#include "topology/model/graph.h"

#include "topology/model/hostlist.h"

struct walk {
    struct topology *topology;
    void *nodes;
    int64_t names;
    int child, parent; // the latter is one of those just connected
};

static bool connect_parent(void *context, const char *name)
{
    struct walk *walk = context;
    walk->parent = graph_switch(walk->topology, name);
    graph_connect(walk->topology, walk->parent, walk->child);
    return true;
}

static int count_dots(const char *chars)
{
    int dots = 0;
    for (; *chars; chars++)
        dots += *chars == '.';
    return dots;
}

// Returns what is wrong with the node's address, or NULL. Cuts it up.
static const char *read_address(struct walk *walk, int node, char *address)
{
    const char *pattern = strsep(&address, " ");
    if (!address)
        return "has none";
    if (strstr(pattern, "ring"))
        return "is in a ring, which has no switches";
    char *dot = strchr(address, '.');
    while (dot && graph_find_node(&walk->nodes, dot + 1).node != node)
        dot = strchr(dot + 1, '.');
    if (!dot)
        return "has one that does not end in its own name";
    *dot = '\0';
    int levels = *pattern ? count_dots(pattern) : count_dots(address) + 1;
    if (levels > 1 && count_dots(address) + 1 != levels)
        return "is under a switch with a dot in its name";

    dot = levels > 1 ? strrchr(address, '.') : NULL;
    const char *leaf = dot ? dot + 1 : address;
    if (!*leaf)
        return "is under no switch";
    int known = walk->topology->switch_count;
    walk->topology->leaf_of[node] = walk->parent = graph_switch(walk->topology, leaf);
    for (bool is_new = walk->parent == known; is_new && dot;) {
        *dot = '\0';
        dot = strrchr(address, '.');
        const char *parents = dot ? dot + 1 : address;
        walk->child = walk->parent;
        if (hostlist_count(parents, &walk->names) || !hostlist_each(parents, connect_parent, walk))
            return "has one that cannot be read";
    }
    return NULL;
}

static bool is_a_hierarchy(struct topology *topology, int nodes)
{
    bool is_sound = graph_set_levels(topology) == NONE;
    for (int node = 0; is_sound && node < nodes; node++)
        is_sound = topology->switches[topology->leaf_of[node]].level == 0;
    return is_sound;
}

void topology_from_addresses(struct topology *topology, struct record *record,
                             const char *addresses, size_t stride)
{
    struct walk walk = {topology, graph_index_nodes(record)};
    topology->source = "SLURM_TOPOLOGY_ADDR";
    topology->leaf_of = NEW_ARRAY(int, record->nodes);
    const char *cause = NULL, *who = NULL;
    for (int rank = 0; !cause && rank < record->rank_count; rank++) {
        if (record->ranks[rank].local_rank != 0)
            continue;
        char *address = alloc_string(addresses + (size_t)rank * stride);
        text_make_printable(address);
        cause = read_address(&walk, record->ranks[rank].node, address);
        who = record->ranks[rank].host;
        free(address);
    }
    index_free(&walk.nodes);
    if (!cause && is_a_hierarchy(topology, record->nodes))
        return;
    record_add_note(record, NONE,
                    "%s is ignored, since %s %s. Give --topology to have switches told from nodes.",
                    topology->source, cause ? who : "the nodes",
                    cause ? cause : "disagree about it");
    topology_free(topology);
}
