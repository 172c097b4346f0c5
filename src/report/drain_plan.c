#include "report/drain_plan.h"

#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>

#define ID(name) ((finding_set)1 << FINDING_##name)
_Static_assert(FINDING_COUNT <= 64, "a finding_set has a bit for each id");

static const finding_set BEHIND_PEERS = ID(SLOW_RANK) | ID(SLOW_NODE) | ID(FLAKY);
static const finding_set BEHIND_MARKS = ID(BELOW_CRITERIA) | ID(REGRESSION);
// A library error names a rank only where that rank's own device failed.
static const finding_set STOPPAGES = ID(HANG) | ID(LIBRARY_ERROR);
static const finding_set BREAKAGES = ID(WRONG_DATA) | ID(DEVICE_HEALTH) | ID(PORT_HEALTH);
static const finding_set LINKS = ID(SLOW_LINK) | ID(DEAD_LINK);
// Mistakes that make sound hardware slow.
static const finding_set HANDICAPS =
    ID(SOCKET_FALLBACK) | ID(INTERFACE) | ID(ENV_MISMATCH) | ID(VERSION_MISMATCH) | ID(SMALL_SHM) |
    ID(MEMLOCK) | ID(CPU_BINDING) | ID(FENCED_DEVICES) | ID(DEVICE_BUSY) | ID(SLOW_PATH);

struct node {
    const char *name;
    finding_set faults;
    finding_set excused; // by a mistake in its set-up
    bool looks_bad;      // excused or not
    int counted_in;      // the last finding, from 1, that was seen to name it
};

struct roster {
    char (*names)[HOST_BYTES]; // by rank
    int *node_of;              // by rank; NONE if it has no name
    struct node *nodes;
    int count;
};

static finding_set set_of(const struct finding *finding)
{
    return (finding_set)1 << finding->id;
}

static int by_name(const void *left, const void *right, void *roster)
{
    char(*names)[HOST_BYTES] = ((struct roster *)roster)->names;
    return strverscmp(names[*(const int *)left], names[*(const int *)right]);
}

// Slurm's default name for a node is its short hostname.
static void put_short_host(char name[HOST_BYTES], const char *host)
{
    static const char DNS[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
    size_t length = host[strspn(host, DNS)] ? strlen(host) : strcspn(host, ".");
    text_put(name, HOST_BYTES, "%.*s", (int)length, host);
}

// False if two hosts claim one of Slurm's names, as when a launcher copies the first host's
// environment to the rest. Going by that name would drain a healthy node.
static bool number_nodes(struct roster *roster, const struct record *record, bool trusts_slurm)
{
    int *order = NEW_ARRAY(int, record->rank_count);
    for (int rank = 0; rank < record->rank_count; rank++) {
        const struct rank_record *entry = &record->ranks[rank];
        if (trusts_slurm && entry->slurm_node[0])
            PUT(roster->names[rank], "%s", entry->slurm_node);
        else
            put_short_host(roster->names[rank], entry->host);
        text_make_printable(roster->names[rank]);
        order[rank] = rank;
    }
    qsort_r(order, (size_t)record->rank_count, sizeof *order, by_name, roster);

    bool is_sound = true;
    roster->count = 0;
    for (int i = 0; i < record->rank_count; i++) {
        const char *name = roster->names[order[i]];
        if (i > 0 && name[0] && strcmp(name, roster->names[order[i - 1]]) == 0)
            is_sound &= strcmp(record->ranks[order[i]].host, record->ranks[order[i - 1]].host) == 0;
        else if (name[0])
            roster->nodes[roster->count++] = (struct node){.name = name};
        roster->node_of[order[i]] = name[0] ? roster->count - 1 : NONE;
    }
    free(order);
    return is_sound;
}

static struct node *node_of(const struct roster *roster, int rank)
{
    return roster->node_of[rank] == NONE ? NULL : &roster->nodes[roster->node_of[rank]];
}

// Leaves each node that it counts marked with the finding's `number`.
static int count_nodes(struct roster *roster, const struct finding *finding, int number)
{
    int count = 0;
    for (int k = 0; k < finding->rank_count; k++) {
        struct node *node = node_of(roster, finding->ranks[k]);
        if (node && node->counted_in != number) {
            node->counted_in = number;
            count++;
        }
    }
    return count;
}

// A mistake that several nodes all share explains a missed mark, but not why one of them is slower
// than the rest. One that names nobody, as when two nodes differ, may be any node's, but a slow
// path that names nobody is every rank's.
static void note_handicaps(struct roster *roster, const struct record *record)
{
    for (int i = 0; i < record->finding_count; i++) {
        if (!(set_of(&record->findings[i]) & HANDICAPS))
            continue;
        int named = count_nodes(roster, &record->findings[i], i + 1);
        bool is_shared = named == 0 ? record->findings[i].id == FINDING_SLOW_PATH
                                    : named == roster->count && named > 1;
        for (int at = 0; at < roster->count; at++)
            if (named == 0 || roster->nodes[at].counted_in == i + 1)
                roster->nodes[at].excused |= is_shared ? BEHIND_MARKS : BEHIND_MARKS | BEHIND_PEERS;
    }
}

// NONE if the finding convicts the nodes that it names.
static int exemption_of(const struct finding *finding)
{
    if (finding->severity != SEVERITY_FAIL || finding->was_warning)
        return EXEMPTION_WARNING;
    if (finding->names_a_path || (set_of(finding) & LINKS))
        return EXEMPTION_LINK;
    if (!(set_of(finding) & (BEHIND_PEERS | BEHIND_MARKS | STOPPAGES | BREAKAGES)))
        return EXEMPTION_SET_UP;
    if ((set_of(finding) & STOPPAGES) && finding->test == NONE)
        return EXEMPTION_OUTSIDE_TEST;
    return finding->rank_count == 0 ? EXEMPTION_NOBODY_NAMED : NONE;
}

static void weigh(const struct finding *finding, struct roster *roster, struct drain_plan *plan)
{
    int exemption = exemption_of(finding);
    if (exemption != NONE) {
        plan->exempt[exemption] |= set_of(finding);
        return;
    }
    for (int k = 0; k < finding->rank_count; k++) {
        struct node *node = node_of(roster, finding->ranks[k]);
        if (!node) {
            plan->exempt[EXEMPTION_NOBODY_NAMED] |= set_of(finding);
            continue;
        }
        node->looks_bad = true;
        if (set_of(finding) & node->excused)
            plan->exempt[EXEMPTION_EXPLAINED] |= set_of(finding);
        else
            node->faults |= set_of(finding);
    }
}

struct drain_plan drain_decide(const struct record *record)
{
    struct roster roster = {
        .names = alloc_array((size_t)record->rank_count, HOST_BYTES),
        .node_of = NEW_ARRAY(int, record->rank_count),
        .nodes = NEW_ARRAY(struct node, record->rank_count),
    };
    if (!number_nodes(&roster, record, true))
        (void)number_nodes(&roster, record, false);
    note_handicaps(&roster, record);

    struct drain_plan plan = {.node_count = roster.count};
    for (int i = 0; i < record->finding_count; i++)
        weigh(&record->findings[i], &roster, &plan);
    for (int i = 0; i < roster.count; i++) {
        if (!roster.nodes[i].looks_bad)
            continue;
        struct bad_node *bad = APPEND(plan.bad, plan.bad_count);
        PUT(bad->name, "%s", roster.nodes[i].name);
        bad->faults = roster.nodes[i].faults;
        plan.convicted_count += bad->faults != 0;
    }
    plan.is_too_many = plan.bad_count > 1 && 4 * (int64_t)plan.bad_count > plan.node_count;
    free(roster.names);
    free(roster.node_of);
    free(roster.nodes);
    return plan;
}

void drain_plan_free(struct drain_plan *plan)
{
    free(plan->bad);
    *plan = (struct drain_plan){0};
}
