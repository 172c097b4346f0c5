#include "hang/judge/dead_paths.h"

#include "base/sort.h"

// In one pass over the record's links, since a cut fabric has as many dead paths as ranks.
void mark_paths_dead(struct record *record, const struct paths *paths)
{
    struct link *dead = NEW_ARRAY(struct link, 2 * paths->count);
    for (int i = 0; i < 2 * paths->count; i++) {
        const int *ranks = paths->all[i / 2].ranks;
        dead[i] = (struct link){.ranks = {ranks[i % 2], ranks[1 - i % 2]}};
    }
    qsort(dead, 2 * (size_t)paths->count, sizeof *dead, by_int_pair);
    size_t count = 0;
    for (int i = 0; i < 2 * paths->count; i++)
        if (count == 0 || by_int_pair(&dead[count - 1], &dead[i]) != 0)
            dead[count++] = dead[i];

    for (int i = 0; i < record->link_count; i++) {
        struct link *found = bsearch(&record->links[i], dead, count, sizeof *dead, by_int_pair);
        if (found)
            found->status = record->links[i].status = LINK_DEAD;
    }
    for (size_t i = 0; i < count; i++)
        if (dead[i].status != LINK_DEAD)
            record_new_link(record, dead[i].ranks[0], dead[i].ranks[1])->status = LINK_DEAD;
    free(dead);
}

// By switch: how many of the paths take its uplink. The caller frees it.
static int *count_crossings(const struct record *record, const struct paths *paths)
{
    int *counts = NEW_ARRAY(int, record->switch_count);
    for (int i = 0; i < paths->count; i++) {
        const int *ranks = paths->all[i].ranks;
        int at[] = {record->ranks[ranks[0]].leaf, record->ranks[ranks[1]].leaf};
        while (at[0] != at[1]) {
            int *lower = &at[at[1] > at[0]];
            counts[*lower]++;
            *lower = record->switches[*lower].parent;
        }
    }
    return counts;
}

static bool share_a_node(const struct paths *paths)
{
    bool is_shared[] = {true, true};
    for (int i = 0; i < 2 * paths->count; i++) {
        const uint64_t *ends = paths->all[i / 2].ends, end = paths->all[0].ends[i % 2];
        is_shared[i % 2] &= ends[0] == end || ends[1] == end;
    }
    return is_shared[0] || is_shared[1];
}

bool blame_uplink(struct record *record, const struct paths *dead, const struct paths *live,
                  struct new_finding *finding)
{
    if (share_a_node(dead))
        return false;
    int *bad = count_crossings(record, dead), *good = count_crossings(record, live);
    for (int i = 0; i < record->switch_count; i++) {
        if (bad[i] < dead->count || good[i] > 0)
            continue;
        text_add(&finding->message, "%s%s",
                 finding->switch_count ? " and of "
                                       : " Every dead path, and no live one, takes the uplink of "
                                         "switch ",
                 record->switches[i].name);
        *APPEND(finding->switches, finding->switch_count) = i;
        record->switches[i].status = LINK_DEAD;
    }
    free(bad);
    free(good);
    if (finding->switch_count == 0)
        return false;
    finding->id = FINDING_DEAD_SWITCH;
    text_add(&finding->message, ". No node is at fault.");
    text_free(&finding->remedy);
    return true;
}
