// topology.conf, and the output of `scontrol show topology`, which has the same form.
#include "topology/model/graph.h"

#include "table/table.h"
#include "topology/model/hostlist.h"

enum { SHOWN_BYTES = 60, MOST_MISSING_SHOWN = 8 };

// The keys after these say nothing about what is joined to what.
enum key { KEY_SWITCH, KEY_BLOCK, KEY_NODES, KEY_SWITCHES, KEY_UNION, KEY_LEVEL };
static const char *const KEYS[] = {"SwitchName",      "BlockName",  "Nodes",      "Switches",
                                   "AggregatedBlock", "Level",      "LinkSpeed",  "BlockIndex",
                                   "BlockSize",       "BlockSizes", "BlockLevels"};

static const char ASK_SLURM[] = "give the output of 'scontrol show topology' instead";

struct reader {
    struct topology *topology;
    struct table place; // only for its way of refusing
    int line, parent;
    int64_t names;
};

#define REFUSE(reader, ...) table_refuse(&(reader)->place, (reader)->line, __VA_ARGS__)

static bool refuse_text(const struct reader *reader, const char *text, const char *cause)
{
    int shown = text_length_within(text, SHOWN_BYTES);
    return REFUSE(reader, "'%.*s%s' %s", shown, text, text[shown] ? "..." : "", cause);
}

// Rewrites the next line in place: with its continuations, without comments or quotes, and with
// single spaces between its words. Counts the lines that it takes.
static char *take_line(char **rest, int *lines)
{
    char *line = *rest, *out = line;
    for (bool continues = true; continues && *rest; ++*lines) {
        const char *in = strsep(rest, "\n");
        char *start = out;
        for (; *in && *in != '#'; in++) {
            if ((unsigned char)*in > ' ' && *in != '"')
                *out++ = *in;
            else if (out > line && out[-1] != ' ')
                *out++ = ' ';
        }
        out -= out > start && out[-1] == ' ';
        continues = out > start && out[-1] == '\\';
        out -= continues;
    }
    out[-(out > line && out[-1] == ' ')] = '\0';
    text_make_printable(line);
    return line;
}

// Cuts the last "key=value" off a line, and returns its key or NULL. A value may hold spaces.
static char *take_last_pair(char *line, char **end, char **value)
{
    char *equals = memrchr(line, '=', (size_t)(*end - line));
    if (!equals)
        return NULL;
    *value = equals + 1 + (equals[1] == ' ');
    char *key = equals - (equals > line && equals[-1] == ' ');
    *key = '\0';
    while (key > line && key[-1] != ' ' && key[-1] != '=')
        key--;
    bool follows_a_space = key > line && key[-1] == ' ';
    *end = key - follows_a_space;
    if (follows_a_space)
        **end = '\0';
    return key;
}

static bool split_line(const struct reader *reader, char *line, const char **values)
{
    if (strncasecmp(line, "Include ", strlen("Include ")) == 0)
        return REFUSE(reader, "Include is not followed; %s", ASK_SLURM);
    if (*line == '-' || *line == '%')
        return REFUSE(reader, "topology.yaml cannot be read; %s", ASK_SLURM);
    for (char *end = line + strlen(line), *value; end > line;) {
        char *key = take_last_pair(line, &end, &value);
        if (!key)
            return refuse_text(reader, line, "is not like SwitchName=leaf1 Nodes=gpu[01-16]");
        if (key > line && key[-1] == '=')
            return refuse_text(reader, key, "stands between two = signs; is a space missing?");
        size_t known = 0;
        while (known < COUNT_OF(KEYS) && strcasecmp(KEYS[known], key) != 0)
            known++;
        if (known == COUNT_OF(KEYS))
            return refuse_text(reader, key,
                               "is no key of a tree or of blocks, such as SwitchName, BlockName, "
                               "Nodes or Switches");
        if (values[known])
            return REFUSE(reader, "%s is given twice", KEYS[known]);
        values[known] = value;
    }
    return true;
}

static bool read_line(struct reader *reader, char *line)
{
    struct topology *topology = reader->topology;
    const char *values[COUNT_OF(KEYS)] = {0};
    if (!split_line(reader, line, values))
        return false;
    const char *name = values[values[KEY_SWITCH] ? KEY_SWITCH : KEY_BLOCK];
    const char *nodes = values[KEY_NODES], *children = values[KEY_SWITCHES];
    if (!name)
        return (!nodes && !children) || values[KEY_UNION] ||
               REFUSE(reader, "has no SwitchName or BlockName; to continue a line, end it with \\");
    if (values[KEY_SWITCH] && values[KEY_BLOCK])
        return REFUSE(reader, "has both a SwitchName and a BlockName");
    if (!*name || strpbrk(name, " ,[]") || strlen(name) >= HOST_BYTES)
        return refuse_text(reader, name, "is not one name of up to 127 bytes");
    // scontrol also lists the nodes below a switch of a higher level.
    if (values[KEY_LEVEL] && strcmp(values[KEY_LEVEL], "0") != 0)
        nodes = NULL;
    if (nodes && children)
        return REFUSE(reader, "%s has both Nodes and Switches; a switch can have only one", name);
    const char *list = nodes ? nodes : children;
    const char *cause = list ? hostlist_count(list, &reader->names) : NULL;
    if (cause)
        return refuse_text(reader, list, cause);
    if (topology->switch_count == MOST_SWITCHES)
        return REFUSE(reader, "there are more than %d switches", MOST_SWITCHES);
    int number = graph_switch(topology, name);
    struct vertex *vertex = &topology->switches[number];
    if (vertex->line)
        return REFUSE(reader, "%s is already defined on line %d", name, vertex->line);
    *vertex = (struct vertex){vertex->name, .line = reader->line, nodes, children};
    return true;
}

static bool connect_child(void *context, const char *name)
{
    const struct reader *reader = context;
    int child = index_find(&reader->topology->by_name, name);
    if (child == NONE)
        return refuse_text(reader, name, "is among the Switches, but no line defines it");
    graph_connect(reader->topology, reader->parent, child);
    return true;
}

bool topology_read(struct topology *topology, const char *path, const char *bytes, size_t size,
                   struct text *problem)
{
    struct reader reader = {topology, {.file = path, .problem = problem}};
    topology->source = path;
    char *rest = topology->chars = encoding_to_utf8(bytes, size);
    if (!rest)
        return REFUSE(&reader, "is not a text file");
    for (int lines = 0; rest;) {
        reader.line = lines + 1;
        char *line = take_line(&rest, &lines);
        if (*line && !read_line(&reader, line))
            return false;
    }
    if (topology->switch_count == 0)
        return table_refuse(&reader.place, 0, "has no line with a SwitchName or a BlockName");
    for (; reader.parent < topology->switch_count; reader.parent++) {
        const struct vertex *parent = &topology->switches[reader.parent];
        reader.line = parent->line;
        if (parent->children && !hostlist_each(parent->children, connect_child, &reader))
            return false;
    }
    int top = graph_set_levels(topology);
    return top == NONE || table_refuse(&reader.place, topology->switches[top].line,
                                       "the switches below %s form a loop, or more than %d levels",
                                       topology->switches[top].name, MOST_LEVELS);
}

struct search {
    void *index;
    int leaf;
    struct node_leaves {
        int *leaves;
        int count;
        enum node_name by;
    } * nodes;
};

static bool note_leaf(void *context, const char *name)
{
    struct search *search = context;
    struct node_match match = graph_find_node(&search->index, name);
    if (match.node == NONE)
        return true;
    struct node_leaves *node = &search->nodes[match.node];
    if (node->count == 0 || match.by < node->by) {
        free(node->leaves);
        *node = (struct node_leaves){.by = match.by};
    }
    if (match.by == node->by && (node->count == 0 || node->leaves[node->count - 1] != search->leaf))
        *APPEND(node->leaves, node->count) = search->leaf;
    return true;
}

// A node's several leaves, one for each rail, become one leaf that has all their parents.
static int joint_leaf(struct topology *topology, const struct node_leaves *node)
{
    const char **names = NEW_ARRAY(const char *, node->count);
    for (int i = 0; i < node->count; i++)
        names[i] = topology->switches[node->leaves[i]].name;
    int known = topology->switch_count;
    int joint = graph_switch(topology, graph_joint_name(names, node->count).chars);
    free((void *)names);
    for (int i = 0; joint == known && i < node->count; i++) {
        const struct vertex *leaf = &topology->switches[node->leaves[i]];
        for (int k = 0; k < leaf->parent_count; k++)
            graph_connect(topology, leaf->parents[k], joint);
    }
    return joint;
}

// False if there are any.
static bool refuse_missing(const struct search *search, const struct record *record,
                           const struct table *place)
{
    const char *shown[MOST_MISSING_SHOWN];
    int missing = 0;
    for (int i = 0; i < record->rank_count; i++) {
        const struct rank_record *rank = &record->ranks[i];
        if (rank->local_rank == 0 && search->nodes[rank->node].count == 0 &&
            missing++ < MOST_MISSING_SHOWN)
            shown[missing - 1] = rank->slurm_node[0] ? rank->slurm_node : rank->host;
    }
    bool is_cut = missing > MOST_MISSING_SHOWN;
    return missing == 0 ||
           table_refuse(place, 0,
                        "lacks %d of this job's %d node%s: %s%s. List each under Nodes= by a name "
                        "that is its alone: Slurm's, or its host name",
                        missing, record->nodes, plural(record->nodes),
                        graph_joint_name(shown, is_cut ? MOST_MISSING_SHOWN : missing).chars,
                        is_cut ? " and more" : "");
}

bool topology_find_nodes(struct topology *topology, const struct record *record,
                         struct text *problem)
{
    struct search search = {graph_index_nodes(record),
                            .nodes = NEW_ARRAY(struct node_leaves, record->nodes)};
    for (; search.leaf < topology->switch_count; search.leaf++)
        if (topology->switches[search.leaf].nodes)
            (void)hostlist_each(topology->switches[search.leaf].nodes, note_leaf, &search);
    if (refuse_missing(&search, record, &(struct table){NULL, topology->source, problem}))
        topology->leaf_of = NEW_ARRAY(int, record->nodes);
    for (int node = 0; node < record->nodes; node++) {
        if (topology->leaf_of)
            topology->leaf_of[node] = joint_leaf(topology, &search.nodes[node]);
        free(search.nodes[node].leaves);
    }
    free(search.nodes);
    index_free(&search.index);
    return topology->leaf_of;
}
