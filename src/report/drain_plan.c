#include "report/drain_plan.h"

// What a rank's node is called. Where two nodes would share a name, both move down this list,
// since going by that name could drain the healthy one.
enum naming { BY_SLURM, BY_SHORT_HOST, BY_FULL_HOST, BY_NOTHING };

struct named_rank {
    char name[HOST_BYTES];
    const struct rank_record *rank;
    enum naming naming;
};

struct node {
    const char *name;
    finding_set faults;
    finding_set excuses, own_excuses; // set-up findings that may slow it; those that not all share
    bool looks_bad;                   // excused or not
    int counted_in;                   // the last finding, from 1, that was seen to name it
};

struct nodes {
    struct node *list; // by name
    int count;
    struct node **of_rank; // NULL if it has no name
};

static int by_name(const void *left, const void *right)
{
    return strverscmp(((const struct named_rank *)left)->name,
                      ((const struct named_rank *)right)->name);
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
        for (; end < count && by_name(&ranks[first], &ranks[end]) == 0; end++)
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

// The names point into `ranks`, which has room for all.
static struct nodes find_nodes(const struct record *record, struct named_rank *ranks)
{
    int count = record->rank_count;
    for (int i = 0; i < count; i++) {
        ranks[i].rank = &record->ranks[i];
        ranks[i].naming = record->ranks[i].slurm_node[0] ? BY_SLURM : BY_SHORT_HOST;
    }
    while (!try_naming(ranks, count))
        continue;
    struct nodes nodes = {NEW_ARRAY(struct node, count), 0, NEW_ARRAY(struct node *, count)};
    for (int i = 0; i < count; i++) {
        if (!ranks[i].name[0])
            continue;
        if (i == 0 || by_name(&ranks[i - 1], &ranks[i]) != 0)
            nodes.list[nodes.count++].name = ranks[i].name;
        nodes.of_rank[ranks[i].rank - record->ranks] = &nodes.list[nodes.count - 1];
    }
    return nodes;
}

// A mistake that several nodes all share explains a missed mark, but not why one of them is slower
// than the rest. One that names nobody, as when two nodes differ, may be any node's.
static void note_excuse(struct nodes *nodes, const struct finding *finding, int number)
{
    enum drain_rule rule = finding_kinds[finding->id].drains;
    if (rule != DRAINS_EXCUSES && rule != DRAINS_EXCUSES_SHARED)
        return;
    int named = 0;
    for (int k = 0; k < finding->rank_count; k++) {
        struct node *node = nodes->of_rank[finding->ranks[k]];
        if (node && node->counted_in != number) {
            node->counted_in = number;
            named++;
        }
    }
    bool is_shared =
        named == 0 ? rule == DRAINS_EXCUSES_SHARED : named == nodes->count && named > 1;
    for (struct node *node = nodes->list; node < nodes->list + nodes->count; node++) {
        if (named == 0 || node->counted_in == number) {
            node->excuses |= FINDING_BIT(finding->id);
            node->own_excuses |= is_shared ? 0 : FINDING_BIT(finding->id);
        }
    }
}

// NONE if the finding shows the nodes that it names to be faulty.
static int exemption_of(const struct finding *finding, enum drain_rule rule)
{
    if (finding->severity != SEVERITY_FAIL || finding->was_warning)
        return EXEMPTION_WARNING;
    if (finding->switch_count > 0)
        return EXEMPTION_SWITCH;
    if (finding->names_a_path || rule == DRAINS_LINK)
        return EXEMPTION_LINK;
    if (rule == DRAINS_NO || rule == DRAINS_EXCUSES || rule == DRAINS_EXCUSES_SHARED)
        return EXEMPTION_SET_UP;
    if (rule == DRAINS_IN_A_TEST && finding->test == NONE)
        return EXEMPTION_OUTSIDE_TEST;
    return finding->rank_count == 0 ? EXEMPTION_NOBODY_NAMED : NONE;
}

static void weigh(const struct finding *finding, struct nodes *nodes, struct drain_plan *plan)
{
    enum drain_rule rule = finding_kinds[finding->id].drains;
    finding_set id = FINDING_BIT(finding->id);
    int exemption = exemption_of(finding, rule);
    if (exemption != NONE)
        plan->exempt[exemption] |= id;
    for (int k = 0; exemption == NONE && k < finding->rank_count; k++) {
        struct node *node = nodes->of_rank[finding->ranks[k]];
        if (!node) {
            plan->exempt[EXEMPTION_NO_NAME] |= id;
            continue;
        }
        finding_set excuses = rule == DRAINS_BEHIND_PEERS   ? node->own_excuses
                              : rule == DRAINS_BEHIND_MARKS ? node->excuses
                                                            : 0;
        node->looks_bad = true;
        plan->excuses |= excuses;
        if (excuses)
            plan->exempt[EXEMPTION_EXPLAINED] |= id;
        else
            node->faults |= id;
    }
}

struct drain_plan drain_decide(const struct record *record)
{
    struct named_rank *ranks = NEW_ARRAY(struct named_rank, record->rank_count);
    struct nodes nodes = find_nodes(record, ranks);
    struct drain_plan plan = {.node_count = nodes.count};
    for (int i = 0; i < record->finding_count; i++)
        note_excuse(&nodes, &record->findings[i], i + 1);
    for (int i = 0; i < record->finding_count; i++)
        weigh(&record->findings[i], &nodes, &plan);
    for (int i = 0; i < nodes.count; i++) {
        if (!nodes.list[i].looks_bad)
            continue;
        struct bad_node *bad = APPEND(plan.bad, plan.bad_count);
        PUT(bad->name, "%s", nodes.list[i].name);
        bad->faults = nodes.list[i].faults;
        plan.faulty_count += bad->faults != 0;
    }
    plan.is_too_many = plan.bad_count > 1 && 4 * (int64_t)plan.bad_count > plan.node_count;
    free(ranks);
    free(nodes.list);
    free((void *)nodes.of_rank);
    return plan;
}

void drain_plan_free(struct drain_plan *plan)
{
    free(plan->bad);
    *plan = (struct drain_plan){0};
}
