#include "suite/links/judge/groups.h"

#include "base/sort.h"

static int root_of(int *parents, int node)
{
    while (parents[node] != node)
        node = parents[node] = parents[parents[node]];
    return node;
}

bool groups_join(const struct groups *groups, const struct edge *edge)
{
    if (edge->tier != NONE || isnan(groups->halfway))
        return edge->verdict == EDGE_FINE;
    return edge->verdict != EDGE_UNJUDGED && edge->verdict != EDGE_SLOW &&
           relative_speed(edge) >= groups->halfway;
}

static bool is_fast_with_somebody(const struct groups *groups, int member)
{
    EACH_EDGE_OF (groups->scan, member, edge)
        if (groups_join(groups, edge))
            return true;
    return false;
}

static void add_if_fellow(struct groups *groups, int member, bool is_final)
{
    struct fellow fellow = {member, is_fast_with_somebody(groups, member)};
    int slow_pairs = 0;
    EACH_EDGE_OF (groups->scan, member, edge) {
        // A healthy member that has met two slow ones is no fellow of theirs.
        bool counts =
            !fellow.is_cleared || (is_fast_with_somebody(groups, edge_other_end(edge, member)) &&
                                   (!is_final || edge->stage != STAGE_SURVEY));
        if (edge->tier == NONE && edge->verdict != EDGE_UNJUDGED && !groups_join(groups, edge) &&
            counts) {
            slow_pairs++;
            fellow.level = fmax(fellow.level, relative_speed(edge));
        }
    }
    if (slow_pairs > fellow.is_cleared)
        *APPEND(groups->fellows, groups->fellow_count) = fellow;
}

bool groups_are_crossed(const struct groups *groups, const struct edge *edge)
{
    int near = groups->group_of[node_of(groups->scan, edge->ends[0])];
    int far = groups->group_of[node_of(groups->scan, edge->ends[1])];
    return edge->tier == NONE && near != far && groups->sizes[near] > 1 && groups->sizes[far] > 1;
}

// A quantile of the slow pairs' relative speeds; with `groups`, of those that join two.
static double slow_level(const struct link_scan *scan, const struct groups *groups, double share)
{
    double *speeds = NULL;
    int count = 0;
    for (const struct edge *edge = scan->edges; edge < END_OF(scan->edges, scan->edge_count);
         edge++)
        if (edge->tier == NONE && edge->verdict == EDGE_SLOW &&
            (!groups || groups_are_crossed(groups, edge)))
            *APPEND(speeds, count) = relative_speed(edge);
    double level = sort_quantile(speeds, count, share);
    free(speeds);
    return level;
}

struct groups groups_infer(const struct link_scan *scan, bool is_final)
{
    const struct cluster *cluster = scan->cluster;
    int nodes = cluster->node_count, uncleared = 0;
    struct groups groups = {scan, NEW_ARRAY(int, nodes), NEW_ARRAY(int, nodes)};
    groups.halfway = (1 + slow_level(scan, NULL, 0.75)) / 2;
    int *parents = groups.group_of;
    for (int node = 0; node < nodes; node++)
        parents[node] = node;
    for (const struct edge *edge = scan->edges; edge < END_OF(scan->edges, scan->edge_count);
         edge++)
        if (groups_join(&groups, edge))
            parents[root_of(parents, node_of(scan, edge->ends[0]))] =
                root_of(parents, node_of(scan, edge->ends[1]));
    for (int node = 0; node < nodes; node++)
        groups.sizes[parents[node] = root_of(parents, node)]++;
    for (int rail = 0; rail < cluster->widest; rail++)
        for (int node = 0; node < nodes; node++)
            if (cluster_member(cluster, node, rail) != NONE)
                add_if_fellow(&groups, cluster_member(cluster, node, rail), is_final);
    for (int i = 0; i < groups.fellow_count; i++)
        uncleared += !groups.fellows[i].is_cleared;
    groups.are_most_slow = 2 * uncleared > cluster->size;
    groups.across = slow_level(scan, &groups, 0.5);
    return groups;
}

void groups_free(struct groups *groups)
{
    free(groups->group_of);
    free(groups->sizes);
    free(groups->fellows);
}

static int place_of(const struct groups *groups, int member)
{
    const struct member *members = groups->scan->cluster->members, *who = &members[member];
    int low = 0, high = groups->fellow_count;
    while (low < high) {
        const struct member *middle = &members[groups->fellows[(low + high) / 2].member];
        if (middle->rail < who->rail || (middle->rail == who->rail && middle->node < who->node))
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    }
    return low < groups->fellow_count && groups->fellows[low].member == member ? low : NONE;
}

static bool has_met_group(const struct groups *groups, int member, int other)
{
    const struct link_scan *scan = groups->scan;
    int group = groups->group_of[node_of(scan, other)];
    EACH_EDGE_OF (scan, member, edge)
        if (groups->group_of[node_of(scan, edge_other_end(edge, member))] == group)
            return true;
    return false;
}

// Of those that are slow with everybody, a few will do: if any shared a switch, some of them would
// have found each other. Of each group that is as slow towards the rest, it must meet one.
int groups_unmet_fellows(const struct groups *groups, int member, int *fellows, int most)
{
    const struct link_scan *scan = groups->scan;
    const struct member *members = scan->cluster->members;
    int place = place_of(groups, member), count = 0, wanted = ENOUGH_FELLOWS;
    if (place == NONE || groups->fellows[place].is_cleared)
        return 0;
    EACH_EDGE_OF (scan, member, edge)
        wanted -= !is_fast_with_somebody(groups, edge_other_end(edge, member));
    for (int step = 1; step < 2 * groups->fellow_count && count < most; step++) {
        int at = place + (step % 2 ? (step + 1) / 2 : -step / 2);
        const struct fellow *fellow =
            at >= 0 && at < groups->fellow_count ? &groups->fellows[at] : NULL;
        if (!fellow || members[fellow->member].rail != members[member].rail)
            continue;
        if (fellow->is_cleared
                ? fellow->level * (1 - scan->margin) <= groups->fellows[place].level &&
                      !has_met_group(groups, member, fellow->member)
                : !edge_between(scan, member, fellow->member) && wanted-- > 0)
            fellows[count++] = fellow->member;
    }
    return count;
}

bool groups_explain(const struct groups *groups, const struct edge *edge)
{
    double ratio = relative_speed(edge) / groups->across;
    return edge->tier == NONE && fmin(ratio, 1 / ratio) >= 1 - groups->scan->margin;
}

// If most nodes are a little slower than a few, those few may just share a leaf.
bool groups_set_apart(const struct groups *groups, int member, const struct edge *edge)
{
    int unmet;
    return groups_unmet_fellows(groups, member, &unmet, 1) == 0 &&
           (!groups->are_most_slow || relative_speed(edge) < LEAST_TIER_SHARE);
}
