// What the findings of one run hold against each of its nodes.
#include "record/nodes/nodes.h"

#include "base/sort.h"

// A mistake that several nodes all share explains a missed mark, but not why one of them is slower
// than the rest. One that names nobody, as when two nodes differ, may be any node's.
static void note_excuse(struct run_nodes *run, const struct finding *finding, int number,
                        struct node_run *everyone)
{
    enum drain_rule rule = finding_kinds[finding->id].drains;
    if (rule != DRAINS_EXCUSES && rule != DRAINS_EXCUSES_SHARED)
        return;
    int named = 0;
    for (int k = 0; k < finding->rank_count; k++) {
        struct node_run *node = run->of_rank[finding->ranks[k]];
        if (node && node->counted_in != number) {
            node->counted_in = number;
            named++;
        }
    }
    bool is_shared = named == 0 ? rule == DRAINS_EXCUSES_SHARED : named == run->count && named > 1;
    for (int k = 0; k < (named > 0 ? finding->rank_count : 1); k++) {
        struct node_run *node = named > 0 ? run->of_rank[finding->ranks[k]] : everyone;
        if (node) {
            node->excuses |= FINDING_BIT(finding->id);
            node->own_excuses |= is_shared ? 0 : FINDING_BIT(finding->id);
        }
    }
}

static void note_excuses(struct run_nodes *run)
{
    const struct record *record = run->record;
    struct node_run everyone = {0};
    for (int i = 0; i < record->finding_count; i++)
        note_excuse(run, &record->findings[i], i + 1, &everyone);
    // Without a topology, any node may be behind the switch.
    finding_set slow_group =
        record_findings(record, SEVERITY_INFO) & FINDING_BIT(FINDING_SLOW_GROUP);
    for (struct node_run *node = run->list; node < END_OF(run->list, run->count); node++) {
        node->excuses |= everyone.excuses;
        node->own_excuses |= everyone.own_excuses;
        node->slow_switches = slow_group;
    }
}

// What is found of a switch concerns every node below it.
static void note_switches(struct run_nodes *run)
{
    const struct record *record = run->record;
    int count = record->switch_count;
    struct switch_findings {
        finding_set all, failures[ORIGINS];
    } *switches = NEW_ARRAY(struct switch_findings, count);
    struct sorted_name *names = SORT_NAMES(record->switches, count, struct network_switch, name);
    for (int i = 0; i < record->finding_count; i++) {
        const struct finding *finding = &record->findings[i];
        for (int k = 0; k < finding->switch_count; k++) {
            int at = sort_find_name(names, count, finding->switches[k].chars);
            if (at != NONE)
                switches[at].all |= FINDING_BIT(finding->id);
            if (finding->severity == SEVERITY_FAIL)
                (at != NONE ? switches[at].failures : run->doubts)[ORIGIN(finding->test)] |=
                    FINDING_BIT(finding->id);
        }
    }
    free(names);
    for (int i = 0; i < record->switch_count; i++) {
        int parent = record->switches[i].parent;
        for (int origin = 0; parent != NONE && origin < ORIGINS; origin++)
            switches[i].failures[origin] |= switches[parent].failures[origin];
        switches[i].all |= parent == NONE ? 0 : switches[parent].all;
    }
    for (struct node_run *node = run->list; node < END_OF(run->list, run->count); node++) {
        if (node->rank->leaf == NONE)
            continue;
        node->slow_switches |= switches[node->rank->leaf].all;
        memcpy(node->doubts, switches[node->rank->leaf].failures, sizeof node->doubts);
    }
    free(switches);
}

// NONE if the finding shows the nodes that it names to be faulty.
static int exemption_of(const struct finding *finding)
{
    enum drain_rule rule = finding_kinds[finding->id].drains;
    if (finding->severity != SEVERITY_FAIL || finding->was_warning)
        return EXEMPTION_WARNING;
    if (finding->switch_count > 0)
        return EXEMPTION_SWITCH;
    if (finding->names_a_path && rule == DRAINS_IN_A_TEST)
        return EXEMPTION_SUSPECT;
    if (finding->names_a_path || rule == DRAINS_LINK)
        return EXEMPTION_LINK;
    if (rule == DRAINS_NO || rule == DRAINS_EXCUSES || rule == DRAINS_EXCUSES_SHARED)
        return EXEMPTION_SET_UP;
    if (rule == DRAINS_IN_A_TEST && finding->test == NONE)
        return EXEMPTION_OUTSIDE_TEST;
    return finding->rank_count == 0 ? EXEMPTION_NOBODY_NAMED : NONE;
}

static finding_set excuses_of(const struct node_run *node, const struct finding *finding)
{
    enum drain_rule rule = finding_kinds[finding->id].drains;
    if (rule != DRAINS_BEHIND_MARKS)
        return rule == DRAINS_BEHIND_PEERS ? node->own_excuses : 0;
    bool stays_inside = finding->test == TEST_COPY || finding->test == TEST_COMPUTE ||
                        (finding->test == TEST_BANDWIDTH && node->run->record->split == SPLIT_NODE);
    return node->excuses | (stays_inside ? 0 : node->slow_switches);
}

static void weigh(struct run_nodes *run, const struct finding *finding)
{
    finding_set id = FINDING_BIT(finding->id);
    int exemption = exemption_of(finding), origin = ORIGIN(finding->test);
    bool fails = finding->severity == SEVERITY_FAIL;
    if (exemption != NONE)
        run->exempt[exemption] |= id;
    if (fails && finding->rank_count == 0 && finding->switch_count == 0)
        run->doubts[origin] |= id;
    for (int k = 0; k < finding->rank_count; k++) {
        struct node_run *node = run->of_rank[finding->ranks[k]];
        if (exemption == NONE && (!node || !node->name[0]))
            run->exempt[EXEMPTION_NO_NAME] |= id;
        if (!node) {
            run->doubts[origin] |= fails ? id : 0;
            continue;
        }
        finding_set excuses = exemption == NONE ? excuses_of(node, finding) : 0;
        run->excuses |= excuses;
        run->exempt[EXEMPTION_EXPLAINED] |= excuses ? id : 0;
        node->excused |= excuses ? id : 0;
        node->named |= id;
        node->warnings |= finding->severity == SEVERITY_WARN ? id : 0;
        if (fails)
            (exemption == NONE && !excuses ? node->faults : node->doubts)[origin] |= id;
    }
}

void run_weigh_findings(struct run_nodes *run)
{
    note_excuses(run);
    note_switches(run);
    for (int i = 0; i < run->record->finding_count; i++)
        weigh(run, &run->record->findings[i]);
    for (struct node_run *node = run->list; node < END_OF(run->list, run->count); node++)
        for (int origin = 0; origin < ORIGINS; origin++)
            node->doubts[origin] |= run->doubts[origin];
}

bool run_convicts(const struct run_nodes *run, const struct finding *finding, int rank)
{
    const struct node_run *node = run->of_rank[rank];
    return node && exemption_of(finding) == NONE &&
           node->faults[ORIGIN(finding->test)] & FINDING_BIT(finding->id);
}
