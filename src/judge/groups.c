#include "judge/groups.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/sort.h"
#include "judge/link_study.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char NOT_COMPARED[] = "The groups are not compared: ";

struct group {
    int size;
    int first_node, on_first_node;
    uint64_t kind; // equal for groups of the same size and devices, spread alike over nodes
    double seconds[GROUP_SAMPLES], cpu_wait[GROUP_SAMPLES];
    double fastest;         // giving it the benefit of any time that its ranks waited for a CPU
    double typical_slowest; // of the groups like it; 0 if there are too few
};

static struct group *collect(const struct record *record, const struct group_reading *readings,
                             int *count)
{
    *count = 0;
    for (int rank = 0; rank < record->rank_count; rank++)
        *count = readings[rank].group < *count ? *count : readings[rank].group + 1;
    struct group *groups = NEW_ARRAY(struct group, *count);
    for (int rank = 0; rank < record->rank_count; rank++) {
        const struct group_reading *reading = &readings[rank];
        struct group *group = &groups[reading->group];
        if (group->size++ == 0)
            group->first_node = record->ranks[rank].node;
        group->on_first_node += record->ranks[rank].node == group->first_node;
        group->kind += hash_string(1, record->ranks[rank].device.name);
        for (int i = 0; i < GROUP_SAMPLES; i++) {
            group->seconds[i] = fmax(group->seconds[i], reading->seconds[i]);
            group->cpu_wait[i] += reading->cpu_wait[i];
        }
    }
    for (int at = 0; at < *count; at++) {
        groups[at].kind = hash_number(groups[at].kind, (uint64_t)groups[at].on_first_node);
        groups[at].fastest = INFINITY;
        for (int i = 0; i < GROUP_SAMPLES; i++)
            groups[at].fastest =
                fmin(groups[at].fastest, groups[at].seconds[i] - groups[at].cpu_wait[i]);
    }
    return groups;
}

// Sets the yardstick of every group that is like `first`, and returns whether there is one.
static bool compare_like(struct group *groups, int count, int first, bool *is_done)
{
    double *slowest = NEW_ARRAY(double, count);
    int peers = 0;
    for (int at = first; at < count; at++)
        if (groups[at].kind == groups[first].kind)
            slowest[peers++] = -sort_quantile(groups[at].seconds, GROUP_SAMPLES, 1);
    // Negated, so that of two middle groups the faster is taken.
    double typical =
        peers >= FEWEST_PEERS && groups[first].size > 1 ? -sort_quantile(slowest, peers, 0.5) : 0;
    for (int at = first; at < count; at++) {
        if (groups[at].kind == groups[first].kind) {
            groups[at].typical_slowest = typical;
            is_done[at] = true;
        }
    }
    free(slowest);
    return typical > 0;
}

static void report(struct record *record, const struct group_reading *readings, int index,
                   const struct group *group, int64_t bytes)
{
    bool is_node = record->split == SPLIT_NODE;
    struct draft draft =
        draft_finding(is_node ? FINDING_SLOW_NODE : FINDING_SLOW_LINK, TEST_BANDWIDTH);
    for (int rank = 0; is_node && rank < record->rank_count; rank++)
        if (readings[rank].group == index)
            draft_blame(&draft, rank);
    text_add(&draft.message, "The %s group %d", split_names[record->split], index);
    if (is_node) {
        text_add(&draft.message, ", ");
        record_name_blamed(record, &draft.message, &draft);
        text_add(&draft.message, ",");
    }
    text_add(&draft.message,
             " needs at least %s for %s in each of %d repeats; groups like it need at most %s.",
             label_microseconds(1e6 * group->fastest).chars, label_bytes((uint64_t)bytes).chars,
             GROUP_SAMPLES, label_microseconds(1e6 * group->typical_slowest).chars);
    if (!is_node)
        text_add(&draft.message, " One slow member slows a whole group, so nobody is named.");
    text_add(&draft.remedy, "Run --tests links --partners all to find the rank or the path.");
    record_add_finding(record, &draft);
}

void judge_groups(struct record *record, const struct group_reading *readings, int64_t bytes,
                  double tolerance, bool is_host_memory)
{
    int count;
    struct group *groups = collect(record, readings, &count);
    bool *is_done = NEW_ARRAY(bool, count);
    bool any_judged = false;
    for (int at = 0; at < count; at++)
        if (!is_done[at])
            any_judged |= compare_like(groups, count, at, is_done);

    for (int at = 0; at < count; at++) {
        bool is_shared_memory = is_host_memory && groups[at].on_first_node == groups[at].size;
        double margin = is_shared_memory ? fmax(tolerance, SHARED_MEMORY_MARGIN) : tolerance;
        if (groups[at].typical_slowest > 0 &&
            groups[at].fastest * (1 - margin) > groups[at].typical_slowest)
            report(record, readings, at, &groups[at], bytes);
    }
    if (!any_judged)
        record_add_note(record, TEST_BANDWIDTH, "%sthat takes %d like groups of two ranks or more.",
                        NOT_COMPARED, FEWEST_PEERS);
    free(is_done);
    free(groups);
}

void groups_note_not_compared(struct record *record, const char *why)
{
    record_add_note(record, TEST_BANDWIDTH, "%s%s.", NOT_COMPARED, why);
}

bool groups_were_compared(const struct record *record)
{
    for (int i = 0; i < record->note_count; i++)
        if (strncmp(record->notes[i].text, NOT_COMPARED, strlen(NOT_COMPARED)) == 0)
            return false;
    return (record->split == SPLIT_NODE || record->split == SPLIT_RAIL) &&
           record->tests[TEST_BANDWIDTH] == TEST_FINISHED;
}
