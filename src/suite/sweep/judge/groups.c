#include "suite/sweep/judge/judge.h"

#include "base/hash.h"
#include "base/sort.h"
#include "record/curves.h"

struct group {
    int size;
    int first, last; // ranks
    int on_first_node;
    uint64_t devices;
    uint64_t kind; // equal for groups of the same devices, spread alike over nodes and switches
    double seconds[GROUP_SAMPLES], cpu_wait[GROUP_SAMPLES];
    double fastest;         // giving it the benefit of any time that its ranks waited for a CPU
    double typical_slowest; // of the groups like it; 0 if there are too few
    bool is_compared;
};

static uint64_t distance(const struct rank_record *a, const struct rank_record *b)
{
    return a->node == b->node                            ? 0
           : a->domain != NONE && a->domain == b->domain ? 1
           : a->leaf == b->leaf                          ? 2
                                                         : 3;
}

static struct group *collect(const struct record *record, const struct group_reading *readings,
                             int *count)
{
    *count = 0;
    for (int rank = 0; rank < record->rank_count; rank++)
        *count = readings[rank].group < *count ? *count : readings[rank].group + 1;
    struct group *groups = NEW_ARRAY(struct group, *count);
    int *node_sizes = NEW_ARRAY(int, record->rank_count);
    for (int rank = 0; rank < record->rank_count; rank++) {
        const struct group_reading *reading = &readings[rank];
        struct group *group = &groups[reading->group];
        if (group->size++ == 0)
            group->first = group->last = rank;
        const struct rank_record *own = &record->ranks[rank], *before = &record->ranks[group->last];
        group->last = rank;
        node_sizes[own->node]++;
        group->on_first_node += own->node == record->ranks[group->first].node;
        group->devices += hash_string(1, own->device.name);
        group->kind = hash_number(group->kind, distance(own, before));
        for (int i = 0; i < GROUP_SAMPLES; i++) {
            group->seconds[i] = fmax(group->seconds[i], reading->seconds[i]);
            group->cpu_wait[i] += reading->cpu_wait[i];
        }
    }
    for (int at = 0; at < *count; at++) {
        groups[at].kind =
            hash_number(groups[at].kind + groups[at].devices, (uint64_t)groups[at].on_first_node);
        // Unless such groups tile a node, one may straddle its sockets where another does not.
        const struct rank_record *first = &record->ranks[groups[at].first];
        if (node_sizes[first->node] % groups[at].on_first_node != 0)
            groups[at].kind = hash_number(groups[at].kind, (uint64_t)first->local_rank);
        groups[at].fastest = INFINITY;
        for (int i = 0; i < GROUP_SAMPLES; i++)
            groups[at].fastest =
                fmin(groups[at].fastest, groups[at].seconds[i] - groups[at].cpu_wait[i]);
    }
    free(node_sizes);
    return groups;
}

// Sets `typical_slowest` for every group that is like `first`, and returns whether there is one.
static bool compare_like(struct group *groups, int count, int first)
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
            groups[at].is_compared = true;
        }
    }
    free(slowest);
    return typical > 0;
}

static void report(struct record *record, const struct group_reading *readings, int index,
                   const struct group *group, int64_t bytes)
{
    bool is_node = record->split == SPLIT_NODE;
    struct new_finding finding =
        finding_start(is_node ? FINDING_SLOW_NODE : FINDING_SLOW_LINK, TEST_BANDWIDTH);
    for (int rank = 0; is_node && rank < record->rank_count; rank++)
        if (readings[rank].group == index)
            finding_blame(&finding, rank);
    text_add(&finding.message, "The %s group %d", split_names[record->split], index);
    if (is_node) {
        text_add(&finding.message, ", ");
        record_name_blamed(record, &finding.message, &finding);
        text_add(&finding.message, ",");
    } else if (record->split >= SPLIT_BLOCK) {
        text_add(&finding.message, ", from rank %d to rank %d,", group->first, group->last);
    }
    text_add(&finding.message,
             " needs at least %s for %s in each of %d repeats; groups like it need at most %s.",
             label_microseconds(1e6 * group->fastest).chars, label_bytes((uint64_t)bytes).chars,
             GROUP_SAMPLES, label_microseconds(1e6 * group->typical_slowest).chars);
    if (!is_node)
        text_add(&finding.message,
                 " Any one slow rank or link could cause this, so none is named.");
    text_add(&finding.remedy, "Run --tests links --partners all to find the rank or the path.");
    if (record->split >= SPLIT_BLOCK && group->on_first_node < group->size &&
        record->switch_count == 0)
        text_add(&finding.remedy,
                 " If the group crosses more switches than the others, give --topology.");
    record_add_finding(record, &finding);
}

void judge_groups(struct record *record, const struct group_reading *readings, int64_t bytes,
                  double tolerance, bool is_host_memory)
{
    int count;
    struct group *groups = collect(record, readings, &count);
    bool any_judged = false;
    for (int at = 0; at < count; at++)
        if (!groups[at].is_compared)
            any_judged |= compare_like(groups, count, at);

    for (int at = 0; at < count; at++) {
        bool is_shared_memory = is_host_memory && groups[at].on_first_node == groups[at].size;
        double margin = is_shared_memory ? fmax(tolerance, SHARED_MEMORY_MARGIN) : tolerance;
        if (groups[at].typical_slowest > 0 &&
            groups[at].fastest * (1 - margin) > groups[at].typical_slowest)
            report(record, readings, at, &groups[at], bytes);
    }
    if (!any_judged)
        groups_note_not_compared(
            record,
            "a comparison needs at least 3 groups of the same kind, each of two ranks or more");
    free(groups);
}
