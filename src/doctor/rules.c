#include "doctor/rules.h"

#include "base/alloc.h"
#include "base/hash.h"

#include <stdlib.h>
#include <string.h>

// The ranks that have one thing in common, ascending.
struct group {
    const int *ranks;
    int count;
};

struct grouping {
    struct group *groups;
    int *ranks;
    int count;
};

struct keyed_rank {
    uint64_t key;
    int rank;
};

static int by_key(const void *left, const void *right)
{
    const struct keyed_rank *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->rank - b->rank;
}

static int odd_one_first(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    return a->count != b->count ? a->count - b->count : a->ranks[0] - b->ranks[0];
}

// Ranks whose key is 0 are left out. A fault that 512 ranks share is then one message.
typedef uint64_t key_of_rank(const struct facts *facts, const struct rank_record *rank);

static struct grouping group_ranks(const struct facts *facts, const struct record *record,
                                   key_of_rank *key_of)
{
    struct keyed_rank *keyed = NEW_ARRAY(struct keyed_rank, record->rank_count);
    int count = 0;
    for (int rank = 0; rank < record->rank_count; rank++) {
        keyed[count] = (struct keyed_rank){key_of(&facts[rank], &record->ranks[rank]), rank};
        count += keyed[count].key != 0;
    }
    qsort(keyed, (size_t)count, sizeof *keyed, by_key);
    struct grouping grouping = {NEW_ARRAY(struct group, count), NEW_ARRAY(int, count), 0};
    for (int i = 0; i < count; i++) {
        grouping.ranks[i] = keyed[i].rank;
        if (i == 0 || keyed[i].key != keyed[i - 1].key)
            grouping.groups[grouping.count++].ranks = &grouping.ranks[i];
        grouping.groups[grouping.count - 1].count++;
    }
    qsort(grouping.groups, (size_t)grouping.count, sizeof *grouping.groups, odd_one_first);
    free(keyed);
    return grouping;
}

static void grouping_free(struct grouping *grouping)
{
    free(grouping->groups);
    free(grouping->ranks);
}

static void blame_group(struct draft *draft, const struct group *group)
{
    for (int i = 0; i < group->count; i++)
        draft_blame(draft, group->ranks[i]);
}

static uint64_t options_key(const struct facts *facts, const struct rank_record *rank)
{
    (void)rank;
    return facts->options_hash | 1;
}

bool rules_check_options(const struct facts *facts, struct record *record)
{
    enum { MOST_QUOTED = 4 };
    struct grouping all = group_ranks(facts, record, options_key);
    if (all.count > 1) {
        struct draft draft = draft_finding(FINDING_OPTION_MISMATCH, NONE);
        text_add(&draft.message,
                 "The ranks were given different options, and would not make the same calls.");
        const struct group *usual = &all.groups[all.count - 1];
        for (int i = 0; i < all.count; i++) {
            const struct group *group = &all.groups[i];
            if (group != usual && usual->count > usual[-1].count)
                blame_group(&draft, group);
            if (i >= MOST_QUOTED && group != usual)
                continue;
            text_add(&draft.message, " On ");
            record_name_ranks(record, &draft.message, group->ranks, group->count);
            const char *options = facts[group->ranks[0]].options;
            text_add(&draft.message, ": %s.", *options ? options : "the defaults");
        }
        text_add(&draft.remedy, "Give every rank the same command line.");
        record_add_finding(record, &draft);
    }
    bool agree = all.count == 1;
    grouping_free(&all);
    return agree;
}

static uint64_t obstacle_key(const struct facts *facts, const struct rank_record *rank)
{
    (void)rank;
    return facts->obstacle.cause[0] ? hash_string(0, facts->obstacle.cause) | 1 : 0;
}

bool rules_check_obstacles(const struct facts *facts, struct record *record)
{
    struct grouping all = group_ranks(facts, record, obstacle_key);
    for (int i = 0; i < all.count; i++) {
        const struct obstacle *obstacle = &facts[all.groups[i].ranks[0]].obstacle;
        struct draft draft = draft_finding(FINDING_NO_DEVICE, NONE);
        blame_group(&draft, &all.groups[i]);
        text_add(&draft.message, "No device can be used on ");
        record_name_blamed(record, &draft.message, &draft);
        text_add(&draft.message, ": %s.", obstacle->cause);
        text_add(&draft.remedy, "%s To test MPI on host memory instead, use --backend mpi.",
                 obstacle->remedy);
        record_add_finding(record, &draft);
    }
    bool is_clear = all.count == 0;
    grouping_free(&all);
    return is_clear;
}

static bool is_seatless(const struct facts *facts)
{
    return facts->needs_device && facts->seat.visible > 0 &&
           facts->seat.turn >= facts->seat.visible;
}

static uint64_t shortage_key(const struct facts *facts, const struct rank_record *rank)
{
    (void)rank;
    return is_seatless(facts) ? (uint64_t)facts->seat.rivals << 32 | (uint32_t)facts->seat.visible
                              : 0;
}

static bool check_enough_devices(const struct facts *facts, struct record *record)
{
    struct grouping all = group_ranks(facts, record, shortage_key);
    for (int i = 0; i < all.count; i++) {
        const struct facts *example = &facts[all.groups[i].ranks[0]];
        int visible = example->seat.visible;
        struct draft draft = draft_finding(FINDING_TOO_FEW_DEVICES, NONE);
        blame_group(&draft, &all.groups[i]);
        text_add(&draft.message, "%d ranks of a node see the same %d GPU%s", example->seat.rivals,
                 visible, plural(visible));
        if (example->visibility[0])
            text_add(&draft.message, " (%s)", example->visibility);
        text_add(&draft.message, ", which leaves none for ");
        record_name_blamed(record, &draft.message, &draft);
        text_add(&draft.message, ".");
        if (example->visibility[0])
            text_add(&draft.remedy, "If the node has more GPUs, let the ranks see them: unset that "
                                    "variable, or in Slurm use --gpus-per-node. Otherwise start ");
        else
            text_add(&draft.remedy, "Start ");
        if (record->nodes == 1)
            text_add(&draft.remedy, "one rank per GPU: mpirun -np %d ddpbench", visible);
        else
            text_add(&draft.remedy, "one rank per GPU: mpirun -np %d --map-by ppr:%d:node ddpbench",
                     visible * record->nodes, visible);
        text_add(&draft.remedy, ", or srun --ntasks-per-node=%d ddpbench", visible);
        record_add_finding(record, &draft);
    }
    bool can_run = all.count == 0 || (record->waived >> FINDING_TOO_FEW_DEVICES & 1);
    grouping_free(&all);
    return can_run;
}

// By bus id, which the slices of a MIG device share, and which is what NCCL compares.
static uint64_t device_key(const struct facts *facts, const struct rank_record *rank)
{
    return facts->device.is_present ? hash_string((uint64_t)rank->node, facts->device.bus_id) | 1
                                    : 0;
}

// Sharing that follows from a shortage has been reported as that.
static uint64_t seated_device_key(const struct facts *facts, const struct rank_record *rank)
{
    return is_seatless(facts) ? 0 : device_key(facts, rank);
}

static void describe_clash(const struct facts *facts, const struct record *record,
                           const struct group *group, struct text *message)
{
    const struct facts *first = &facts[group->ranks[0]], *second = &facts[group->ranks[1]];
    bool are_slices = strcmp(first->device.uuid, second->device.uuid) != 0;
    text_add(message, "One GPU, %s at %s, %s ", first->device.uuid, first->device.bus_id,
             are_slices ? "is cut into MIG slices, which NCCL cannot use, for" : "is taken by");
    record_name_ranks(record, message, group->ranks, group->count);
    for (int i = 0; i < 2; i++) {
        const char *visibility = facts[group->ranks[i]].visibility;
        text_add(message, "%s rank %d has %s", i ? " and" : ":", group->ranks[i],
                 *visibility ? visibility : "every GPU visible");
    }
    text_add(message, ".");
}

static bool check_distinct_devices(const struct facts *facts, struct record *record)
{
    struct grouping all = group_ranks(facts, record, seated_device_key);
    struct draft draft = draft_finding(FINDING_DUPLICATE_DEVICE, NONE);
    int clashes = 0;
    for (int i = 0; i < all.count; i++) {
        if (all.groups[i].count == 1)
            continue;
        if (clashes++ == 0)
            describe_clash(facts, record, &all.groups[i], &draft.message);
        blame_group(&draft, &all.groups[i]);
    }
    if (clashes > 1) {
        text_add(&draft.message, " In all, %d GPUs are shared, by ", clashes);
        record_name_blamed(record, &draft.message, &draft);
        text_add(&draft.message, ".");
    }
    text_add(&draft.remedy,
             "Let all the ranks of a node see the same GPUs, or give each rank a GPU of its own.");
    if (clashes > 0)
        record_add_finding(record, &draft);
    draft_discard(&draft);
    grouping_free(&all);
    return clashes == 0 || (record->waived >> FINDING_DUPLICATE_DEVICE & 1);
}

static void check_coverage(struct record *record)
{
    if (record->rank_count > 1)
        return;
    struct draft draft = draft_finding(FINDING_COVERAGE, NONE);
    draft.severity = SEVERITY_WARN;
    text_add(&draft.message, "There is only one rank, so no communication was tested.");
    text_add(&draft.remedy,
             "Start one rank per device with a launcher: mpirun -np N ddpbench, or srun ddpbench");
    record_add_finding(record, &draft);
}

bool rules_check_devices(const struct facts *facts, struct record *record)
{
    bool can_run = rules_check_obstacles(facts, record);
    can_run &= check_enough_devices(facts, record);
    can_run &= check_distinct_devices(facts, record);
    if (can_run)
        check_coverage(record);
    return can_run;
}

int rules_most_sharers(const struct facts *facts, const struct record *record)
{
    struct grouping all = group_ranks(facts, record, device_key);
    int most = all.count > 0 ? all.groups[all.count - 1].count : 1;
    grouping_free(&all);
    return most;
}
