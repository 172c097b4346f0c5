#include "report/acceptance.h"

#include "base/sort.h"
#include "record/nodes/nodes.h"

const enum tone node_tones[] = {
    [NODE_RETEST] = TONE_DOUBT, [NODE_ACCEPT] = TONE_GOOD, [NODE_REJECT] = TONE_BAD};

static const char *const GAP_WORDS[GAP_COUNT] = {
    [GAP_CUT_SHORT] = "its testing was cut short",
    [GAP_SPOILED] = "a fault in the job may have spoiled its figures",
    [GAP_HOST_MEMORY] = "Slurm granted it GPUs, but the run used host memory",
    [GAP_UNTESTED_DEVICES] = "some of the GPUs that Slurm granted had no rank",
    [GAP_UNVERIFIED] = "no data was checked",
    [GAP_SPEED] =
        "the speed of its communication was not judged, by peers, pass marks or a baseline",
    [GAP_NETWORK_SPEED] =
        "its speed between nodes was not judged, by peers, pass marks or a baseline",
    [GAP_BASELINE] = "the baseline has copy or compute figures that could not be measured again",
};

const char *node_name(const struct node_record *node)
{
    return node->name[0] ? node->name : node->host;
}

void acceptance_count(struct text *text, const struct record *record)
{
    int counts[NODE_VERDICT_COUNT] = {0}, all = record->node_verdict_count;
    for (int i = 0; i < all; i++)
        counts[record->node_verdicts[i].verdict]++;
    text_add(text, "%d of %d node%s accepted", counts[NODE_ACCEPT], all, plural(all));
    if (counts[NODE_REJECT] > 0)
        text_add(text, ", %d rejected", counts[NODE_REJECT]);
    if (counts[NODE_RETEST] > 0)
        text_add(text, ", %d to retest", counts[NODE_RETEST]);
    if (counts[NODE_RETEST] > 0 && record->verdict == VERDICT_PASS)
        text_add(text, " (nothing failed, but that alone does not accept a node)");
}

void acceptance_explain(struct text *text, const struct node_record *node)
{
    struct text list = {0};
    if (node->verdict == NODE_RETEST && node->reasons)
        text_add(&list, "not cleared of ");
    summary_name_findings(&list, node->reasons);
    for (int gap = 0; gap < GAP_COUNT; gap++)
        if (node->gaps >> gap & 1 && !(gap == GAP_SPOILED && node->reasons))
            text_add_item(&list, "; ", "%s", GAP_WORDS[gap]);
    if (node->cleared) {
        text_add_item(&list, "; ", "had ");
        summary_name_findings(&list, node->cleared);
        text_add(&list, ", but passed when a later run repeated that test");
    }
    text_add(text, "%s", text_chars(&list));
    text_free(&list);
}

struct member {
    uint64_t key[4];
    const struct node_record *node;
};

static int by_key_then_name(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    for (size_t i = 0; i < COUNT_OF(a->key); i++)
        if (a->key[i] != b->key[i])
            return ORDER(a->key[i], b->key[i]);
    return ORDER(a->node, b->node);
}

struct node_groups acceptance_groups(const struct record *record)
{
    enum { WARNED = TONE_GOOD + 1 };
    struct member *members = NULL;
    int count = 0;
    for (int i = 0; i < record->node_verdict_count; i++) {
        const struct node_record *node = &record->node_verdicts[i];
        *APPEND(members, count) = (struct member){
            {node_tones[node->verdict], node->reasons, node->gaps, node->cleared}, node};
        if (node->warnings)
            *APPEND(members, count) = (struct member){{WARNED, node->warnings}, node};
    }
    if (members)
        qsort(members, (size_t)count, sizeof *members, by_key_then_name);
    struct node_groups groups = {0};
    const char **names = NEW_ARRAY(const char *, count);
    for (int first = 0, end = 0; first < count; first = end) {
        for (; end < count && !memcmp(members[first].key, members[end].key, sizeof members->key);
             end++)
            names[end] = node_name(members[end].node);
        const struct node_record *node = members[first].node;
        struct node_group *group = APPEND(groups.list, groups.count);
        if (members[first].key[0] == WARNED) {
            *group = (struct node_group){"warning", TONE_DOUBT, end - first};
            summary_name_findings(&group->why, node->warnings);
        } else {
            *group = (struct node_group){node_verdict_names[node->verdict],
                                         node_tones[node->verdict], end - first};
            acceptance_explain(&group->why, node);
        }
        text_add_hosts(&group->names, &names[first], end - first);
    }
    free((void *)names);
    free(members);
    return groups;
}

void node_groups_free(struct node_groups *groups)
{
    for (int i = 0; i < groups->count; i++) {
        text_free(&groups->list[i].names);
        text_free(&groups->list[i].why);
    }
    free(groups->list);
}

// What any of the runs did.
struct scope {
    unsigned splits[TEST_COUNT]; // a bit for each way in which the test was run to its end
    unsigned begun[TEST_COUNT];  // and in which it was cut short
    bool has_devices, spans_nodes, began_between_nodes, has_soak;
};

static struct scope scope_of(const struct record *record)
{
    struct scope scope = {0};
    int count;
    for (const struct record *run = record_runs(record, &count); count-- > 0; run++) {
        for (int test = 0; test < TEST_COUNT; test++) {
            bool has_ended = run->tests[test] == TEST_FINISHED && outcome_has_measured(run, test);
            if (!has_ended && run->tests[test] != TEST_STARTED)
                continue;
            int split = test == TEST_BANDWIDTH ? run->split : SPLIT_NONE;
            bool spans_nodes = run->nodes > 1 && test >= TEST_LINKS &&
                               (split == SPLIT_NONE || !groups_are_local(run));
            (has_ended ? scope.splits : scope.begun)[test] |= 1U << split;
            scope.spans_nodes |= spans_nodes && has_ended;
            scope.began_between_nodes |= spans_nodes;
        }
        scope.has_devices |= record_has_devices(run);
        scope.has_soak |= run->cycles > 1;
    }
    return scope;
}

static void name_test(struct text *list, int test, int split)
{
    text_add_item(list, ", ", "%s", test_names[test]);
    if (split != SPLIT_NONE)
        text_add(list, " by %s", split_names[split]);
}

void acceptance_tested(struct text *text, const struct record *record)
{
    struct scope scope = scope_of(record);
    for (int test = 0; test < TEST_COUNT; test++) {
        for (int split = 0; split_names[split]; split++) {
            bool has_ended = scope.splits[test] >> split & 1;
            if (!has_ended && !(scope.begun[test] >> split & 1))
                continue;
            name_test(text, test, split);
            text_add(text, "%s", has_ended ? "" : " (cut short)");
        }
    }
    text_add(text, "%s", text->length == 0 ? "nothing" : scope.has_soak ? ", in a soak" : "");
}

void acceptance_untested(struct text *text, const struct record *record)
{
    struct scope scope = scope_of(record);
    if (!scope.has_devices)
        text_add(text, "any accelerator");
    if (!scope.spans_nodes)
        text_add_item(text, ", ", "the network between nodes%s",
                      scope.began_between_nodes ? " (only begun)" : "");
    for (int test = scope.has_devices ? 0 : TEST_LINKS; test < TEST_COUNT; test++)
        if (!scope.splits[test] && !scope.begun[test])
            name_test(text, test, SPLIT_NONE);
    if (!scope.has_soak)
        text_add_item(text, ", ", "a soak");
}

void acceptance_references(struct text *text, const struct record *record)
{
    static const char *const WORDS[] = {"peers", "pass marks", "a baseline"};
    struct node_judgement judgement = nodes_judge(record);
    for (int reference = 0; reference < REFERENCE_COUNT; reference++) {
        test_set tests = 0;
        for (const struct run_nodes *run = judgement.runs;
             run < END_OF(judgement.runs, judgement.run_count); run++)
            for (int i = 0; i < run->count; i++)
                tests |= run->list[i].judged[reference];
        if (!tests)
            continue;
        struct text names = {0};
        for (int test = 0; test < TEST_COUNT; test++)
            if (tests & TEST_BIT(test))
                name_test(&names, test, SPLIT_NONE);
        text_add_item(text, "; ", "%s in %s", WORDS[reference], text_chars(&names));
        text_free(&names);
    }
    text_add(text, "%s", text->length == 0 ? "nothing" : "");
    node_judgement_free(&judgement);
}

void acceptance_name_tests(struct text *text, const struct record *run)
{
    struct text list = {0};
    for (int test = 0; run->command == COMMAND_RUN && test < TEST_COUNT; test++)
        if (run->tests[test] != TEST_NOT_ASKED)
            name_test(&list, test, test == TEST_BANDWIDTH ? run->split : SPLIT_NONE);
    text_add(text, "%s", list.length > 0 ? list.chars : "set-up");
    text_free(&list);
}
