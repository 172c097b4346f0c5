// Which nodes a run has, and what Slurm calls them.
#include "record/nodes/nodes.h"

#include "base/sort.h"

// Where two nodes would share a name, both move down this list, since going by that name could
// drain the healthy one.
enum naming { BY_SLURM, BY_SHORT_HOST, BY_FULL_HOST, BY_NOTHING };

// Neighbouring ranks of one node.
struct named_rank {
    char name[HOST_BYTES];
    const struct rank_record *rank;
    int count;
    enum naming naming;
};

static int compare_places(const struct rank_record *a, const struct rank_record *b)
{
    return a->node != b->node ? ORDER(a->node, b->node) : strcmp(a->host, b->host);
}

static int by_name(const void *left, const void *right)
{
    const struct named_rank *a = left, *b = right;
    return a->name[0] || b->name[0] ? strverscmp(a->name, b->name)
                                    : compare_places(a->rank, b->rank);
}

// Slurm's default name for a node is its short hostname.
static void put_name(struct named_rank *named)
{
    static const char DNS[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
    const char *name = named->naming == BY_SLURM ? named->rank->slurm_node : named->rank->host;
    bool is_cut = named->naming == BY_SHORT_HOST && !name[strspn(name, DNS)];
    int length = is_cut ? text_short_host_length(name) : HOST_BYTES;
    PUT(named->name, "%.*s", named->naming == BY_NOTHING ? 0 : length, name);
    text_make_printable(named->name);
}

// Containers can split one of Slurm's nodes into several of MPI's.
static bool clash(const struct named_rank *a, const struct named_rank *b)
{
    return strcmp(a->rank->host, b->rank->host) != 0 ||
           (a->naming != BY_SLURM && b->naming != BY_SLURM && a->rank->node != b->rank->node);
}

// Names and sorts the ranks. False if some must be named in another way.
static bool try_naming(struct named_rank *ranks, int count)
{
    for (int i = 0; i < count; i++)
        put_name(&ranks[i]);
    qsort(ranks, (size_t)count, sizeof *ranks, by_name);
    bool is_sound = true, trusts_slurm = true;
    for (int first = 0, end = 0; first < count; first = end) {
        bool is_shared = false;
        for (; end < count && strcmp(ranks[first].name, ranks[end].name) == 0; end++)
            is_shared |= ranks[end].name[0] && clash(&ranks[first], &ranks[end]);
        for (int i = first; is_shared && i < end; i++)
            trusts_slurm &= ranks[i].naming++ != BY_SLURM;
        is_sound &= !is_shared;
    }
    // A launcher may have copied the first host's environment to the rest.
    for (int i = 0; i < count && !trusts_slurm; i++)
        if (ranks[i].naming == BY_SLURM)
            ranks[i].naming = BY_SHORT_HOST;
    return is_sound;
}

static struct named_rank *group_ranks(const struct record *record, int *count)
{
    struct named_rank *groups = NEW_ARRAY(struct named_rank, record->rank_count);
    for (int i = 0; i < record->rank_count; i++) {
        const struct rank_record *rank = &record->ranks[i];
        if (i == 0 || compare_places(rank, rank - 1) != 0 ||
            strcmp(rank->slurm_node, rank[-1].slurm_node) != 0)
            groups[(*count)++] = (struct named_rank){
                .rank = rank, .naming = rank->slurm_node[0] ? BY_SLURM : BY_SHORT_HOST};
        groups[*count - 1].count++;
    }
    return groups;
}

void run_find_nodes(struct run_nodes *run)
{
    const struct record *record = run->record;
    int count = 0;
    struct named_rank *groups = group_ranks(record, &count);
    while (!try_naming(groups, count))
        continue;
    run->list = NEW_ARRAY(struct node_run, count);
    run->of_rank = NEW_ARRAY(struct node_run *, record->rank_count);
    run->lacks_hosts = count == 0;
    for (const struct named_rank *group = groups, *last = NULL; group < END_OF(groups, count);
         group++) {
        if (!group->name[0] && !group->rank->host[0]) {
            run->lacks_hosts = true;
            continue;
        }
        if (!last || by_name(last, group) != 0) {
            struct node_run *node = &run->list[run->count++];
            *node =
                (struct node_run){run, group->rank, .has_slurm_name = group->naming == BY_SLURM};
            PUT(node->name, "%s", group->name);
        }
        last = group;
        for (int i = 0; i < group->count; i++)
            run->of_rank[group->rank - record->ranks + i] = &run->list[run->count - 1];
    }
    free(groups);
}

static bool is_called(const struct node_record *node, const char *name, enum naming naming)
{
    size_t length = (size_t)text_short_host_length(node->host);
    return naming == BY_SHORT_HOST
               ? strlen(name) == length && strncmp(node->host, name, length) == 0
               : strcmp(naming == BY_SLURM ? node->name : node->host, name) == 0;
}

int nodes_find(const struct node_record *nodes, int count, const char *name)
{
    static const enum naming ORDER_TRIED[] = {BY_SLURM, BY_FULL_HOST, BY_SHORT_HOST};
    int found = NONE, matches = 0;
    for (size_t way = 0; way < COUNT_OF(ORDER_TRIED) && matches == 0; way++) {
        for (int i = 0; i < count; i++) {
            if (is_called(&nodes[i], name, ORDER_TRIED[way])) {
                found = i;
                matches++;
            }
        }
    }
    return matches == 1 ? found : NONE;
}
