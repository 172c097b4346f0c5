#include "record/paths.h"

#include "base/hash.h"
#include "base/sort.h"

// Before the nodes have been numbered, host names stand in for them. Above any rank number.
static uint64_t node_key(const struct rank_record *rank)
{
    uint64_t key = rank->node != NONE ? (uint64_t)rank->node
                   : rank->host[0]    ? hash_string(0, rank->host)
                                      : (uint64_t)rank->rank;
    return key | UINT64_C(1) << 63;
}

struct path *paths_add(struct paths *paths, const struct record *record, int rank, int other)
{
    bool is_inside = record_same_node(record, rank, other);
    uint64_t near = is_inside ? (uint64_t)rank : node_key(&record->ranks[rank]);
    uint64_t far = is_inside ? (uint64_t)other : node_key(&record->ranks[other]);
    struct path *path = APPEND(paths->all, paths->count);
    *path = near < far ? (struct path){.ranks = {rank, other}, .ends = {near, far}}
                       : (struct path){.ranks = {other, rank}, .ends = {far, near}};
    return path;
}

static int by_ends(const void *left, const void *right)
{
    const struct path *a = left, *b = right;
    int end = a->ends[0] == b->ends[0];
    return ORDER(a->ends[end], b->ends[end]);
}

void paths_sort(struct paths *paths)
{
    if (paths->count > 0)
        qsort(paths->all, (size_t)paths->count, sizeof *paths->all, by_ends);
}

int paths_describe(const struct record *record, const struct paths *paths, int at,
                   struct new_finding *finding)
{
    const struct path *group = &paths->all[at];
    int length = 1;
    while (at + length < paths->count && by_ends(group, group + length) == 0)
        length++;
    finding->names_a_path = true;
    finding->subject = hash_number(hash_number(0, group->ends[0]), group->ends[1]);
    int *ranks = NEW_ARRAY(int, length);
    for (int end = 0; end < 2; end++) {
        for (int i = 0; i < length; i++) {
            ranks[i] = group[i].ranks[end];
            finding_blame(finding, ranks[i]);
        }
        text_add(&finding->message, "%s", end ? " and " : "");
        record_name_ranks(record, &finding->message, ranks, sort_distinct(ranks, length));
    }
    free(ranks);
    return length;
}
