// What one run did and did not establish of each node, and whether another run repeats it.
#include "record/nodes/nodes.h"

#include "base/hash.h"
#include "base/sort.h"

static const test_set OF_DEVICES = TEST_BIT(TEST_COPY) | TEST_BIT(TEST_COMPUTE);

// The tests in which no node depends on another.
static test_set local_tests(const struct record *record)
{
    return OF_DEVICES | (groups_are_local(record) ? TEST_BIT(TEST_BANDWIDTH) : 0);
}

static test_set tests_from(const struct record *record, enum test_state least)
{
    test_set tests = 0;
    for (int test = 0; test < TEST_COUNT; test++)
        tests |= record->tests[test] >= (int)least ? TEST_BIT(test) : 0;
    return tests;
}

static void note_judged(struct node_run *node, enum reference reference, int test, bool crosses)
{
    node->judged[reference] |= TEST_BIT(test);
    node->is_network_judged |= crosses;
}

// A node counts as compared only if each of its ranks has a link that held up.
static void note_links(struct run_nodes *run)
{
    const struct record *record = run->record;
    int scope = record->nodes > 1 ? SCOPE_INTER_NODE : SCOPE_INTRA_NODE;
    const struct link_coverage *coverage = &record->coverage[scope];
    if (coverage->not_judged[0] || !(coverage->resolution_percent <= USEFUL_RESOLUTION_PERCENT))
        return;
    bool *is_compared = NEW_ARRAY(bool, record->rank_count);
    int *compared = NEW_ARRAY(int, run->count);
    for (int i = 0; i < record->link_count; i++) {
        const struct link *link = &record->links[i];
        if (link->scope == scope && link->status == LINK_OK)
            is_compared[link->ranks[0]] = is_compared[link->ranks[1]] = true;
    }
    for (int rank = 0; rank < record->rank_count; rank++) {
        struct node_run *node = run->of_rank[rank];
        if (node && is_compared[rank] && ++compared[node - run->list] == node->ranks)
            note_judged(node, AGAINST_PEERS, TEST_LINKS, scope == SCOPE_INTER_NODE);
    }
    free(is_compared);
    free(compared);
}

// What holds for every node goes to `all`.
static void note_marks(struct run_nodes *run, struct node_run *all)
{
    const struct record *record = run->record;
    struct node_run **of_group = NEW_ARRAY(struct node_run *, record->rank_count);
    for (int rank = 0; rank < record->rank_count; rank++)
        if (record->ranks[rank].node != NONE)
            of_group[record->ranks[rank].node] = run->of_rank[rank];
    for (const struct mark *mark = record->marks; mark < END_OF(record->marks, record->mark_count);
         mark++) {
        if (mark->kind == MARK_FOR_INFORMATION || mark->status == MARK_NOT_MEASURED)
            continue;
        int group = record->split == SPLIT_NODE ? mark->key.group : NONE;
        struct node_run *node = group == NONE                ? all
                                : group < record->rank_count ? of_group[group]
                                                             : NULL;
        if (node)
            note_judged(node, mark->kind == MARK_CRITERIA ? AGAINST_MARKS : AGAINST_BASELINE,
                        mark->key.test, !(local_tests(record) & TEST_BIT(mark->key.test)));
    }
    free((void *)of_group);
    if (record->min_mean_busbw_gb_s > 0 && record->tests[TEST_BANDWIDTH] == TEST_FINISHED)
        note_judged(all, AGAINST_MARKS, TEST_BANDWIDTH, !groups_are_local(record));
}

static void note_speeds(struct run_nodes *run, struct node_run *all)
{
    const struct record *record = run->record;
    note_links(run);
    note_marks(run, all);
    // A slow node slows every rail alike, so rails say nothing of its network.
    if (groups_were_compared(record))
        note_judged(all, AGAINST_PEERS, TEST_BANDWIDTH, false);
    int copied = 0, computed = 0;
    for (int rank = 0; rank < record->rank_count; rank++) {
        const struct device_identity *device = &record->ranks[rank].device;
        copied += device->is_present && device->copy_in_gb_s > 0;
        computed += device->is_present && device->compute_tflops > 0;
    }
    all->judged[AGAINST_PEERS] |=
        (copied > 1 ? TEST_BIT(TEST_COPY) : 0) | (computed > 1 ? TEST_BIT(TEST_COMPUTE) : 0);
    for (int rank = 0; rank < record->rank_count; rank++)
        for (int test = 0; run->of_rank[rank] && test < TEST_COUNT; test++)
            if (record->ranks[rank].baseline_tests & TEST_BIT(test))
                note_judged(run->of_rank[rank], AGAINST_BASELINE, test,
                            test == TEST_LINKS && record->nodes > 1);
}

// A device that was skipped while others of its model were not leaves its node's test unfinished.
static void note_skipped_devices(struct run_nodes *run, const struct result *row)
{
    const struct rank_record *ranks = run->record->ranks;
    const char *model = NULL;
    bool is_tested = false;
    for (int rank = 0; rank < row->rank_count; rank++) {
        if (!isnan(row->per_rank[rank].time_us) || !run->of_rank[rank])
            continue;
        if (!model || strcmp(model, ranks[rank].device.name) != 0) {
            model = ranks[rank].device.name;
            is_tested = false;
            for (int other = 0; !is_tested && other < row->rank_count; other++)
                is_tested = !isnan(row->per_rank[other].time_us) &&
                            strcmp(model, ranks[other].device.name) == 0;
        }
        run->of_rank[rank]->cut_short |= is_tested ? TEST_BIT(TEST_COMPUTE) : 0;
    }
}

static bool has_verified_data(const struct record *record)
{
    bool has_any = record->link_count > 0;
    for (int i = 0; i < record->result_count; i++)
        has_any |=
            record->results[i].key.dtype != NONE && record->results[i].verified_iterations > 0;
    return has_any;
}

void run_weigh_coverage(struct run_nodes *run)
{
    const struct record *record = run->record;
    run->asked = record->command == COMMAND_RUN ? tests_from(record, TEST_NOT_RUN) : 0;
    // A faulty member slows a collective for all, and its wrong data can hide another's.
    test_set joint = run->asked & ~local_tests(record) & ~TEST_BIT(TEST_LINKS);
    test_set unfinished = run->asked & ~tests_from(record, TEST_FINISHED);
    // A soak may be cut short in any cycle, and any run before its last checks.
    run->cut_short = record->finished ? run->asked & ~tests_from(record, TEST_STARTED)
                     : unfinished     ? unfinished
                                      : run->asked;
    run->spoiled = record_findings(record, SEVERITY_FAIL) ? joint & ~run->cut_short : 0;
    run->uses_network = record->nodes > 1 && run->asked & ~local_tests(record);
    for (int rank = 0; rank < record->rank_count; rank++) {
        struct node_run *node = run->of_rank[rank];
        if (!node)
            continue;
        node->ranks++;
        node->unmeasured |= (test_set)record->ranks[rank].unmeasured_tests;
        node->devices += record->ranks[rank].device.is_present;
        if (record->ranks[rank].granted_devices > node->granted_devices)
            node->granted_devices = record->ranks[rank].granted_devices;
    }
    struct node_run all = {0};
    run->shares_devices = record_devices_are_shared(record);
    if (!run->shares_devices)
        note_speeds(run, &all);
    bool is_verified = record->verified && has_verified_data(record);
    for (struct node_run *node = run->list; node < END_OF(run->list, run->count); node++) {
        node->cut_short = run->cut_short;
        node->spoiled = run->spoiled;
        for (int reference = 0; reference < REFERENCE_COUNT; reference++)
            node->judged[reference] |= all.judged[reference];
        node->is_network_judged |= all.is_network_judged && record->nodes > 1;
        node->gaps = is_verified ? 0 : GAP_BIT(UNVERIFIED);
        if (node->devices < node->granted_devices)
            node->gaps |= node->devices == 0 ? GAP_BIT(HOST_MEMORY) : GAP_BIT(UNTESTED_DEVICES);
    }
    for (int i = 0; i < record->result_count; i++)
        if (record->results[i].key.test == TEST_COMPUTE &&
            record->results[i].rank_count == record->rank_count)
            note_skipped_devices(run, &record->results[i]);
}

// One thing that a test measured, and at what size.
struct test_case {
    uint64_t kind;
    int64_t bytes;
    int test;
};

struct test_cases {
    struct test_case *list;
    int count;
};

static void add_case(struct test_cases *cases, int test, uint64_t kind, int64_t bytes)
{
    kind = hash_number(kind, (uint64_t)test);
    struct test_case *last = cases->count > 0 ? &cases->list[cases->count - 1] : NULL;
    if (!last || last->kind != kind)
        *APPEND(cases->list, cases->count) = (struct test_case){kind, bytes, test};
    else if (bytes > last->bytes)
        last->bytes = bytes;
}

static int by_kind_largest_first(const void *left, const void *right)
{
    const struct test_case *a = left, *b = right;
    return a->kind != b->kind ? ORDER(a->kind, b->kind) : ORDER(b->bytes, a->bytes);
}

// Each collective and scope of links, and the very types and operations that came out `in_detail`.
static struct test_cases cases_of(const struct record *record, enum result_status in_detail)
{
    struct test_cases cases = {0};
    for (int i = 0; i < record->link_count; i++)
        add_case(&cases, TEST_LINKS, (uint64_t)record->links[i].scope, record->links[i].bytes);
    for (int i = 0; i < record->result_count; i++) {
        const struct result_key *key = &record->results[i].key;
        uint64_t kind = hash_string(0, key->collective);
        if (record->results[i].status != RESULT_SKIPPED)
            add_case(&cases, key->test, kind, key->bytes);
        kind = hash_number(hash_number(kind, (uint64_t)key->dtype), (uint64_t)key->op);
        if (record->results[i].status == (int)in_detail)
            add_case(&cases, key->test, hash_string(kind, key->variant), key->bytes);
    }
    if (cases.list)
        qsort(cases.list, (size_t)cases.count, sizeof *cases.list, by_kind_largest_first);
    return cases;
}

// Sizes are rounded to the number of ranks, so over half is as large.
static test_set narrower_tests(const struct record *later, const struct record *earlier)
{
    struct test_cases wanted = cases_of(earlier, RESULT_FAIL), made = cases_of(later, RESULT_PASS);
    test_set tests = 0;
    for (int i = 0, at = 0; i < wanted.count; i++) {
        const struct test_case *old = &wanted.list[i];
        while (at < made.count && made.list[at].kind < old->kind)
            at++;
        if (at == made.count || made.list[at].kind != old->kind ||
            (old->bytes > 0 && made.list[at].bytes <= old->bytes / 2))
            tests |= TEST_BIT(old->test);
    }
    free(wanted.list);
    free(made.list);
    return tests;
}

bool run_began_before(const struct record *run, const struct record *other)
{
    return run->started[0] && strcmp(run->started, other->started) < 0;
}

test_set run_repeats(const struct record *later, const struct record *earlier)
{
    if (run_began_before(later, earlier) || !later->verified ||
        (later->cycles > 1 ? later->cycles : 1) < earlier->cycles - earlier->cycles / 2 ||
        (record_has_devices(earlier) && strcmp(later->backend, earlier->backend) != 0))
        return 0;
    test_set tests = tests_from(later, TEST_FINISHED) & ~narrower_tests(later, earlier);
    // A run drops these from its default tests only once it knows that it has no use for them.
    const char *asked = record_setting(earlier, "tests"),
               *asked_again = record_setting(later, "tests");
    if (asked && asked_again && strcmp(asked, asked_again) == 0)
        tests |= OF_DEVICES & ~tests_from(later, TEST_NOT_RUN) & ~tests_from(earlier, TEST_STARTED);
    if (later->split != earlier->split || later->split_size != earlier->split_size)
        tests &= ~TEST_BIT(TEST_BANDWIDTH);
    return earlier->nodes > 1 && later->nodes < 2 ? tests & local_tests(earlier) : tests;
}
