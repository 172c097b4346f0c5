#include "topology/model/graph.h"

#include "base/hash.h"

#include <search.h>

struct named {
    const char *name;
    int number;
    char chars[];
};

static int by_name(const void *left, const void *right)
{
    return strcasecmp(((const struct named *)left)->name, ((const struct named *)right)->name);
}

static struct named *find_entry(void *const *index, const char *name)
{
    struct named **found = (struct named **)tfind(&(struct named){name}, index, by_name);
    return found ? *found : NULL;
}

int *index_entry(void **index, const char *name)
{
    struct named *entry = find_entry(index, name);
    if (!entry) {
        entry = alloc_array(1, sizeof *entry + strlen(name) + 1);
        entry->name = memcpy(entry->chars, name, strlen(name) + 1);
        entry->number = NONE;
        alloc_checked(tsearch(entry, index, by_name));
    }
    return &entry->number;
}

int index_find(void *const *index, const char *name)
{
    const struct named *entry = find_entry(index, name);
    return entry ? entry->number : NONE;
}

void index_free(void **index)
{
    tdestroy(*index, free);
    *index = NULL;
}

void topology_free(struct topology *topology)
{
    for (int i = 0; i < topology->switch_count; i++) {
        free(topology->switches[i].name);
        free(topology->switches[i].parents);
    }
    free(topology->switches);
    index_free(&topology->by_name);
    free(topology->leaf_of);
    free(topology->chars);
    *topology = (struct topology){0};
}

int graph_switch(struct topology *topology, const char *name)
{
    int *number = index_entry(&topology->by_name, name);
    if (*number == NONE) {
        *number = topology->switch_count;
        APPEND(topology->switches, topology->switch_count)->name = alloc_string(name);
    }
    return *number;
}

void graph_connect(struct topology *topology, int parent, int child)
{
    struct vertex *below = &topology->switches[child];
    if (below->parent_count == 0 || below->parents[below->parent_count - 1] != parent)
        *APPEND(below->parents, below->parent_count) = parent;
}

int graph_set_levels(struct topology *topology)
{
    struct vertex *all = topology->switches;
    for (int level = 0; level < MOST_LEVELS; level++) {
        for (int i = 0; i < topology->switch_count; i++) {
            for (int k = 0; all[i].level >= level && k < all[i].parent_count; k++) {
                if (level + 1 == MOST_LEVELS)
                    return all[i].parents[k];
                all[all[i].parents[k]].level = level + 1;
            }
        }
    }
    return NONE;
}

static int by_version(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

struct host_name graph_joint_name(const char **names, int count)
{
    static const int ROOM_FOR_HASH = 16;
    qsort((void *)names, (size_t)count, sizeof *names, by_version);
    struct text whole = {0};
    text_add_hosts(&whole, names, count);
    struct host_name name;
    if (whole.length < sizeof name.chars)
        PUT(name.chars, "%s", text_chars(&whole));
    else // the hash keeps apart those that start alike
        PUT(name.chars, "%.*s,...%08" PRIx32,
            text_length_within(whole.chars, HOST_BYTES - ROOM_FOR_HASH), whole.chars,
            (uint32_t)hash_string(0, whole.chars));
    text_free(&whole);
    return name;
}

// An entry holds a node and the kind of its name, or a negative mark for a name that is shared.
void *graph_index_nodes(const struct record *record)
{
    void *index = NULL;
    for (int by = 0; by < NODE_NAME_COUNT; by++) {
        const int shared = NONE - 1 - by;
        for (int i = 0; i < record->rank_count; i++) {
            const struct rank_record *rank = &record->ranks[i];
            char name[HOST_BYTES];
            PUT(name, "%s", by == BY_SLURM_NODE ? rank->slurm_node : rank->host);
            if (by == BY_SHORT_HOST)
                name[text_short_host_length(name)] = '\0';
            if (rank->local_rank != 0 || !name[0])
                continue;
            int *entry = index_entry(&index, name);
            if (*entry < 0 && *entry != shared)
                *entry = rank->node * NODE_NAME_COUNT + by;
            else if (*entry >= 0 && *entry % NODE_NAME_COUNT == by)
                *entry = shared;
        }
    }
    return index;
}

struct node_match graph_find_node(void *const *index, const char *name)
{
    int entry = index_find(index, name);
    return entry < 0 ? (struct node_match){NONE}
                     : (struct node_match){entry / NODE_NAME_COUNT, entry % NODE_NAME_COUNT};
}
