// From each node's runs, oldest first, to its verdict.
#include "record/nodes/nodes.h"

#include "base/sort.h"
#include "record/schema.h"

enum { MOST_LEVELS = 32 }; // of switches above a node

// Every node of every run.
struct attendance {
    struct node_run **list;
    int count;
    struct node_run *presumed; // in runs that ended before they knew their hosts
    test_set *repeats;         // for each pair of runs, with IS_KNOWN once it has been worked out
};
static const test_set IS_KNOWN = TEST_BIT(TEST_COUNT);

static int by_name_then_run(const void *left, const void *right)
{
    const struct node_run *a = *(struct node_run *const *)left,
                          *b = *(struct node_run *const *)right;
    int order = strverscmp(a->name, b->name);
    return order                ? order
           : a->run != b->run   ? ORDER(a->run, b->run)
           : a->rank && b->rank ? ORDER(a->rank, b->rank)
                                : !a->rank - !b->rank;
}

static int by_host_slurm_first(const void *left, const void *right)
{
    const struct node_run *a = *(struct node_run *const *)left,
                          *b = *(struct node_run *const *)right;
    int order = strcmp(a->rank->host, b->rank->host);
    return order ? order : b->has_slurm_name - a->has_slurm_name;
}

static void attend(struct attendance *all, struct node_run *node)
{
    all->list =
        (struct node_run **)alloc_grow((void *)all->list, (size_t)all->count, sizeof(void *));
    all->list[all->count++] = node;
}

static void sort_nodes(struct attendance *all, int (*order)(const void *, const void *))
{
    if (all->list)
        qsort((void *)all->list, (size_t)all->count, sizeof(void *), order);
}

// A rerun outside Slurm knows a node only by its host name.
static void share_slurm_names(struct attendance *all)
{
    sort_nodes(all, by_host_slurm_first);
    for (int i = 1; i < all->count; i++) {
        struct node_run *node = all->list[i], *before = all->list[i - 1];
        if (node->name[0] && !node->has_slurm_name && before->name[0] &&
            strcmp(node->rank->host, before->rank->host) == 0)
            PUT(node->name, "%s", before->name);
    }
}

static int end_of_node(const struct attendance *all, int first)
{
    int end = first + 1;
    const char *name = all->list[first]->name;
    while (end < all->count && *name && strcmp(name, all->list[end]->name) == 0)
        end++;
    return end;
}

// A run that does not know its hosts may have been of any node, so none is accepted past it.
static void presume_nodes(struct attendance *all, struct node_judgement *judgement)
{
    int count = 0;
    for (struct run_nodes *run = judgement->runs;
         run < END_OF(judgement->runs, judgement->run_count); run++) {
        for (int at = 0; run->lacks_hosts && at < all->count; at = end_of_node(all, at)) {
            if (!all->list[at]->name[0])
                continue;
            struct node_run *node = APPEND(all->presumed, count);
            *node =
                (struct node_run){run, .cut_short = run->cut_short, .gaps = GAP_BIT(UNVERIFIED)};
            PUT(node->name, "%s", all->list[at]->name);
            memcpy(node->doubts, run->doubts, sizeof node->doubts);
        }
    }
    for (int i = 0; i < count; i++)
        attend(all, &all->presumed[i]);
}

static test_set tests_passed(const struct node_run *node)
{
    test_set tests = node->run->asked | TEST_BIT(TEST_COPY) | TEST_BIT(TEST_COMPUTE);
    for (int test = NONE; test < TEST_COUNT; test++)
        if (node->faults[ORIGIN(test)] | node->doubts[ORIGIN(test)])
            tests &= test == NONE ? 0 : ~TEST_BIT(test);
    return tests & ~node->cut_short & ~node->spoiled;
}

// The findings that `later` would have raised again in that test, if they still held.
static finding_set findings_sought(const struct node_run *later, int test)
{
    test_set tests = test == NONE ? ~0U : TEST_BIT(test);
    bool has_no_peers =
        test == NONE || (test == TEST_BANDWIDTH && later->run->record->split == SPLIT_NONE);
    finding_set ids = 0;
    for (int id = 0; id < FINDING_COUNT; id++) {
        enum reference reference = id == FINDING_BELOW_CRITERIA ? AGAINST_MARKS
                                   : id == FINDING_REGRESSION   ? AGAINST_BASELINE
                                                                : AGAINST_PEERS;
        if (finding_exit_codes[id] != EXIT_SLOW || later->judged[reference] & tests ||
            (reference == AGAINST_PEERS && has_no_peers))
            ids |= FINDING_BIT(id);
    }
    return ids;
}

static bool is_as_wide(const struct node_run *later, const struct node_run *earlier)
{
    if (earlier->run->shares_devices)
        return true;
    return earlier->devices > 0 || later->devices > 0 ? later->devices >= earlier->devices
                                                      : later->ranks >= earlier->ranks;
}

// Returns the convictions that no longer stand.
static finding_set supersede(struct node_run *earlier, const struct node_run *later, test_set again)
{
    earlier->cut_short &= ~again;
    earlier->spoiled &= ~again;
    // The hardware is checked once more after the last test.
    bool is_all_again = !(earlier->run->asked & ~again) && later->run->record->finished &&
                        !(later->faults[ORIGIN(NONE)] | later->doubts[ORIGIN(NONE)]);
    finding_set cleared = 0;
    for (int test = NONE; test < TEST_COUNT; test++) {
        finding_set *faults = &earlier->faults[ORIGIN(test)],
                    *doubts = &earlier->doubts[ORIGIN(test)];
        if (!(*faults | *doubts) || !(test == NONE ? is_all_again : again & TEST_BIT(test)))
            continue;
        finding_set sought = findings_sought(later, test);
        // A new error of one run is an old one, and only a warning, in the next.
        finding_set lifted = *faults & sought & ~later->named;
        cleared |= lifted;
        *faults &= ~lifted;
        earlier->run->dispelled[ORIGIN(test)] |= lifted | (*doubts & sought);
        *doubts &= ~sought;
    }
    return cleared;
}

static finding_set apply_later_runs(const struct node_judgement *judgement, test_set *repeats,
                                    struct node_run **runs, int count)
{
    struct node_run *earlier = runs[0];
    finding_set cleared = 0;
    for (int i = 1; i < count; i++) {
        const struct node_run *later = runs[i];
        if (!(earlier->cut_short | earlier->spoiled | of_any_origin(earlier->faults) |
              of_any_origin(earlier->doubts)))
            break;
        if (!later->rank || later->run == earlier->run || !is_as_wide(later, earlier) ||
            run_began_before(later->run->record, earlier->run->record))
            continue;
        test_set *repeated = &repeats[(earlier->run - judgement->runs) * judgement->run_count +
                                      (later->run - judgement->runs)];
        if (!*repeated)
            *repeated = IS_KNOWN | run_repeats(later->run->record, earlier->run->record);
        cleared |= supersede(earlier, later, *repeated & tests_passed(later));
    }
    return cleared;
}

static uint64_t gaps_of(struct node_run *const *runs, int count)
{
    uint64_t unfinished = 0, discounted = 0;
    test_set unmeasured = 0;
    bool counts = false, is_judged = false, needs_network = false, has_network = false;
    for (int i = 0; i < count; i++) {
        const struct node_run *node = runs[i];
        unfinished |=
            (node->cut_short ? GAP_BIT(CUT_SHORT) : 0) | (node->spoiled ? GAP_BIT(SPOILED) : 0);
        needs_network |= node->run->uses_network;
        discounted |= node->rank ? node->gaps : 0;
        unmeasured &= node->gaps ? ~0U : ~node->judged[AGAINST_BASELINE];
        unmeasured |= node->unmeasured;
        if (node->gaps)
            continue;
        counts = true;
        has_network |= node->is_network_judged;
        // Devices that copy and compute alike may still be joined by slow links.
        is_judged |=
            (node->judged[AGAINST_PEERS] & (TEST_BIT(TEST_LINKS) | TEST_BIT(TEST_BANDWIDTH))) ||
            node->judged[AGAINST_MARKS] || node->judged[AGAINST_BASELINE];
    }
    // Of a run that was cut short, it is no news that it left things undone.
    if (unfinished & GAP_BIT(CUT_SHORT))
        return GAP_BIT(CUT_SHORT);
    unfinished |= unmeasured ? GAP_BIT(BASELINE) : 0;
    if (!counts)
        return unfinished | discounted;
    uint64_t speed = !is_judged                      ? GAP_BIT(SPEED)
                     : needs_network && !has_network ? GAP_BIT(NETWORK_SPEED)
                                                     : 0;
    return unfinished | speed | (speed ? discounted : 0);
}

static void describe_place(struct node_record *node, const struct node_run *run)
{
    const struct record *record = run->run->record;
    PUT(node->host, "%s", run->rank->host);
    if (run->rank->leaf == NONE || node->switch_count > 0)
        return;
    for (int at = run->rank->leaf; at != NONE && node->switch_count < MOST_LEVELS;
         at = record->switches[at].parent)
        node->switch_count++;
    node->switches = NEW_ARRAY(struct host_name, node->switch_count);
    for (int at = run->rank->leaf, level = node->switch_count; level-- > 0;
         at = record->switches[at].parent)
        PUT(node->switches[level].chars, "%s", record->switches[at].name);
}

static void judge_node(struct node_judgement *judgement, test_set *repeats, struct node_run **runs,
                       int count)
{
    struct node_record *node = APPEND(judgement->nodes, judgement->count);
    PUT(node->name, "%s", runs[0]->name);
    finding_set faults = 0, doubts = 0;
    for (int i = 0; i < count; i++) {
        node->cleared |= apply_later_runs(judgement, repeats, &runs[i], count - i);
        runs[i]->node = judgement->count - 1;
        faults |= of_any_origin(runs[i]->faults);
        doubts |= of_any_origin(runs[i]->doubts);
        node->warnings |= runs[i]->warnings;
    }
    for (int i = count; i-- > 0;)
        if (runs[i]->rank)
            describe_place(node, runs[i]);
    node->cleared &= ~faults;
    node->reasons = faults ? faults : doubts;
    node->gaps = faults ? 0 : gaps_of(runs, count);
    node->verdict = faults ? NODE_REJECT : doubts || node->gaps ? NODE_RETEST : NODE_ACCEPT;
    for (int i = 0; !faults && i < count; i++) {
        runs[i]->run->is_still_cut_short |= runs[i]->cut_short != 0;
        for (int origin = 0; origin < ORIGINS; origin++)
            runs[i]->run->remaining[origin] |= runs[i]->doubts[origin];
    }
}

struct node_judgement nodes_judge(const struct record *record)
{
    struct node_judgement judgement = {0};
    const struct record *records = record_runs(record, &judgement.run_count);
    int run_count = judgement.run_count;
    judgement.runs = NEW_ARRAY(struct run_nodes, run_count);
    struct attendance all = {.repeats = NEW_ARRAY(test_set, run_count * run_count)};
    for (struct run_nodes *run = judgement.runs; run < END_OF(judgement.runs, run_count); run++) {
        run->record = &records[run - judgement.runs];
        run_find_nodes(run);
        run_weigh_findings(run);
        run_weigh_coverage(run);
        for (int i = 0; i < run->count; i++)
            attend(&all, &run->list[i]);
    }
    if (run_count > 1) {
        share_slurm_names(&all);
        sort_nodes(&all, by_name_then_run);
        presume_nodes(&all, &judgement);
        sort_nodes(&all, by_name_then_run);
    }
    for (int at = 0, end; at < all.count; at = end) {
        end = end_of_node(&all, at);
        judge_node(&judgement, all.repeats, &all.list[at], end - at);
    }
    free((void *)all.list);
    free(all.presumed);
    free(all.repeats);
    return judgement;
}

void node_judgement_free(struct node_judgement *judgement)
{
    for (int i = 0; i < judgement->count; i++)
        schema_free(node_schema, &judgement->nodes[i]);
    for (int i = 0; i < judgement->run_count; i++) {
        free(judgement->runs[i].list);
        free((void *)judgement->runs[i].of_rank);
    }
    free(judgement->nodes);
    free(judgement->runs);
    *judgement = (struct node_judgement){0};
}
