// Reduces the graph to a tree. Switches of one level that share a child act as one, as the spines
// of a fat tree do, even where a cable is missing. A group's parent is the lowest that it has.
#include "topology/model/graph.h"

// One for each vertex. All but the first two members count only in the one that leads its group.
struct group {
    int leader; // or one that is nearer to it
    bool is_above_job;
    int parent;
    int size;        // of its subtree
    int place, next; // in the record: its own, and its next child's
    const char **names;
    int name_count;
};

static int leader_of(struct group *groups, int at)
{
    while (at != NONE && groups[at].leader != at)
        at = groups[at].leader = groups[groups[at].leader].leader;
    return at;
}

// The first pass finds each group's lowest parent, and the second joins the others of that level.
static void join_parents(const struct topology *topology, struct group *groups, int level)
{
    const struct vertex *all = topology->switches;
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < topology->switch_count; i++) {
            if (all[i].level != level || !groups[i].is_above_job)
                continue;
            int *chosen = &groups[leader_of(groups, i)].parent;
            for (int k = 0; k < all[i].parent_count; k++) {
                int parent = all[i].parents[k];
                if (*chosen == NONE || all[parent].level < all[*chosen].level)
                    *chosen = parent;
                if (pass == 1 && all[parent].level == all[*chosen].level) {
                    groups[parent].is_above_job = true;
                    groups[leader_of(groups, parent)].leader = leader_of(groups, *chosen);
                }
            }
        }
    }
}

static struct group *form_groups(const struct topology *topology, int nodes)
{
    struct group *groups = NEW_ARRAY(struct group, topology->switch_count);
    for (int i = 0; i < topology->switch_count; i++)
        groups[i] = (struct group){i, .parent = NONE, .place = NONE};
    for (int node = 0; node < nodes; node++)
        groups[topology->leaf_of[node]].is_above_job = true;
    for (int level = 0; level < MOST_LEVELS; level++)
        join_parents(topology, groups, level);
    for (int i = 0; i < topology->switch_count; i++) {
        if (!groups[i].is_above_job)
            continue;
        struct group *group = &groups[leader_of(groups, i)];
        *APPEND(group->names, group->name_count) = topology->switches[i].name;
        for (int at = i; group == &groups[i] && at != NONE; at = groups[at].parent) {
            groups[at].size++;
            groups[at].parent = leader_of(groups, groups[at].parent);
        }
    }
    return groups;
}

// Puts a leaf and the switches above it on record, each with room behind it for its subtree.
static void place_leaf(struct group *groups, int leaf, struct record *record)
{
    while (groups[leaf].place == NONE) {
        struct group *group = &groups[leaf];
        while (group->parent != NONE && groups[group->parent].place == NONE)
            group = &groups[group->parent];
        struct group *parent = group->parent == NONE ? NULL : &groups[group->parent];
        group->place = parent ? parent->next : record->switch_count;
        group->next = group->place + 1;
        if (parent)
            parent->next += group->size;
        for (int i = 0; !parent && i < group->size; i++)
            APPEND(record->switches, record->switch_count)->uplink_gb_s = NAN;
        struct network_switch *entry = &record->switches[group->place];
        PUT(entry->name, "%s", graph_joint_name(group->names, group->name_count).chars);
        entry->parent = parent ? parent->place : NONE;
        entry->status = LINK_NOT_JUDGED;
    }
}

void topology_record(struct topology *topology, struct record *record)
{
    cliques_record(topology, record);
    if (!topology->leaf_of)
        return;
    struct group *groups = form_groups(topology, record->nodes);
    for (int rank = 0; rank < record->rank_count; rank++) {
        int leaf = topology->leaf_of[record->ranks[rank].node];
        place_leaf(groups, leaf, record);
        record->ranks[rank].leaf = groups[leaf].place;
    }
    record_add_inventory(record, "topology", topology->source, NULL, 0);
    for (int i = 0; i < topology->switch_count; i++)
        free((void *)groups[i].names);
    free(groups);
}
