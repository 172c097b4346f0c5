// Chooses the pairs that tell the explanations of a slow path apart, and packs them into a bounded
// number of rounds.
#include "base/sort.h"
#include "suite/links/judge/blame.h"
#include "suite/links/judge/groups.h"

enum {
    MOST_ROUNDS = 32,
    NODES_PER_MEETING = 16, // a retest must not load the fabric as the survey did
    EDGES_PER_SUSPECT = 3,
    PEERS_PER_CLASS = 2,
    FRESH_NEIGHBOURS = 7,
    MOST_TRIES = 256,
};

// A node is in one meeting at a time: of two of its members, or with one other node. So is the
// uplink of a cell. Each has one bit for each round.
struct planner {
    struct link_scan *scan;
    uint32_t *busy_nodes, *busy_cells;
    int meetings[MOST_ROUNDS];
    bool *has_peers; // by class
    int class_count;
};

static int book_round(struct planner *planner, int node, int other)
{
    const struct cluster *cluster = planner->scan->cluster;
    int nodes = cluster->node_count, cells[] = {cluster->cell_of[node], cluster->cell_of[other]};
    int most = node == other ? nodes : (nodes + NODES_PER_MEETING - 1) / NODES_PER_MEETING;
    uint32_t busy = planner->busy_nodes[node] | planner->busy_nodes[other];
    if (cells[0] != cells[1])
        busy |= planner->busy_cells[cells[0]] | planner->busy_cells[cells[1]];
    for (int round = 0; round < MOST_ROUNDS; round++) {
        uint32_t bit = UINT32_C(1) << round;
        if ((busy & bit) || planner->meetings[round] >= most)
            continue;
        planner->busy_nodes[node] |= bit;
        planner->busy_nodes[other] |= bit;
        for (int end = 0; end < 2 && cells[0] != cells[1]; end++)
            planner->busy_cells[cells[end]] |= bit;
        planner->meetings[round]++;
        return round;
    }
    return NONE;
}

// Two nodes meet on all their rails at once, except in the stage that is about that. Gives the
// pair's class, or NONE if it was not planned now. Like all that plans, it may move the edges.
static int enter(struct planner *planner, int member, int other)
{
    struct link_scan *scan = planner->scan;
    const struct edge *known = edge_between(scan, member, other);
    int node = node_of(scan, member), far = node_of(scan, other);
    int round = known && known->round != NONE ? NONE : book_round(planner, node, far);
    if (round == NONE)
        return NONE;
    bool takes_all_rails = node != far && scan->stage != STAGE_ALONE;
    for (int rail = 0; rail < (takes_all_rails ? scan->cluster->widest : 1); rail++) {
        int a = takes_all_rails ? cluster_member(scan->cluster, node, rail) : member;
        int b = takes_all_rails ? cluster_member(scan->cluster, far, rail) : other;
        struct edge *edge = a == NONE || b == NONE ? NULL : edge_between(scan, a, b);
        if (a != NONE && b != NONE)
            (edge ? edge : edge_add(scan, a, b))->round = round;
    }
    return edge_between(scan, member, other)->kind;
}

// With healthy pairs of its class to compare it with.
static void plan(struct planner *planner, int member, int other)
{
    const struct link_scan *scan = planner->scan;
    int kind = enter(planner, member, other), peers = 0;
    if (kind == NONE || kind >= planner->class_count || planner->has_peers[kind])
        return;
    planner->has_peers[kind] = true;
    for (int is_planned = 1; is_planned >= 0; is_planned--) {
        for (int i = 0; i < scan->edge_count && peers < PEERS_PER_CLASS; i++) {
            const struct edge *edge = &scan->edges[i];
            if (edge->kind == kind && is_peer(scan, edge) && (edge->round != NONE) == is_planned)
                peers += is_planned || enter(planner, edge->ends[0], edge->ends[1]) != NONE;
        }
    }
}

// Whether a pair with this member can show anything of its other end.
static bool is_sound(const struct link_scan *scan, int member, bool crosses, bool is_nvlink)
{
    EACH_EDGE_OF (scan, member, edge)
        if (edge->verdict == EDGE_FINE && (edge->tier == 0) == is_nvlink &&
            (!crosses || cell_of(scan, edge->ends[0]) != cell_of(scan, edge->ends[1])))
            return true;
    return false;
}

// Its pairs with sound partners, past or planned; or only those across cells.
static int sound_partners(const struct link_scan *scan, int member, bool must_cross, bool is_nvlink)
{
    int count = 0;
    EACH_EDGE_OF (scan, member, edge) {
        int other = edge_other_end(edge, member);
        bool crosses = cell_of(scan, member) != cell_of(scan, other);
        count += (edge->tier == 0) == is_nvlink && crosses >= must_cross &&
                 is_sound(scan, other, crosses, is_nvlink);
    }
    return count;
}

// New partners in its cell, where it may, and then in others, until it has so many sound ones.
static void find_partners(struct planner *planner, int member, int wanted, bool must_cross,
                          bool is_nvlink)
{
    const struct link_scan *scan = planner->scan;
    const struct cluster *cluster = scan->cluster;
    int cell = cell_of(scan, member), mates = buckets_count(&cluster->by_cell, cell);
    int missing = wanted - sound_partners(scan, member, must_cross, is_nvlink);
    for (int at = must_cross * MOST_TRIES; missing > 0 && at < (2 - is_nvlink) * MOST_TRIES; at++) {
        bool crosses = at >= MOST_TRIES;
        int draw = drawn((uint64_t)node_of(scan, member), (uint64_t)at,
                         crosses ? cluster->node_count : mates);
        int node = crosses ? draw : buckets_at(&cluster->by_cell, cell, draw);
        int other = cluster_member(cluster, node, cluster->members[member].rail);
        if (other == NONE || other == member || (cluster->cell_of[node] != cell) != crosses ||
            edge_between(scan, member, other) || !is_sound(scan, other, crosses, is_nvlink))
            continue;
        plan(planner, member, other);
        missing--;
    }
}

// The nearest on both sides, since the fast paths of a node join neighbours.
static void meet_neighbours(struct planner *planner, int member)
{
    const struct cluster *cluster = planner->scan->cluster;
    const struct member *who = &cluster->members[member];
    int width = cluster_width(cluster, who->node);
    for (int step = 1; step < width && step <= FRESH_NEIGHBOURS; step++) {
        int offset = step % 2 ? (step + 1) / 2 : width - step / 2;
        int other = cluster_member(cluster, who->node, (who->rail + offset) % width);
        if (!edge_between(planner->scan, member, other))
            plan(planner, member, other);
    }
}

// A member may just have been unlucky in its partners, and an uplink in the nodes that used it.
static void search_side(struct planner *planner, struct edge edge, int end)
{
    const struct link_scan *scan = planner->scan;
    const struct cluster *cluster = scan->cluster;
    int member = edge.ends[end], cell = cell_of(scan, member);
    bool crosses = cell != cell_of(scan, edge.ends[!end]);
    if (has_healthy_edge(scan, member, &edge) || side_is_cleared(scan, &edge, end))
        return;
    if (scan->scope == SCOPE_INTRA_NODE) {
        meet_neighbours(planner, member);
        return;
    }
    find_partners(planner, member, EDGES_PER_SUSPECT, crosses, edge.tier == 0);
    if (!crosses || uplinks_are_cleared(scan, &edge, end))
        return;
    for (int i = 0; i < EDGES_PER_SUSPECT && i < buckets_count(&cluster->by_cell, cell); i++) {
        int mate = cluster_member(cluster, buckets_at(&cluster->by_cell, cell, i),
                                  cluster->members[member].rail);
        if (mate != NONE)
            find_partners(planner, mate, 1, true, false);
    }
}

// Two groups that have never met may be one. So each meets the two largest, of which at least one
// is not behind the slow switch.
static void join_groups(struct planner *planner, const struct groups *groups)
{
    const struct link_scan *scan = planner->scan;
    const struct cluster *cluster = scan->cluster;
    int nodes = cluster->node_count, largest = NONE;
    struct buckets by_group = buckets_make(groups->group_of, nodes, NULL, nodes);
    for (int turn = 0; turn < 2; turn++) {
        int target = largest == 0;
        for (int group = 0; group < nodes; group++)
            target =
                group != largest && groups->sizes[group] > groups->sizes[target] ? group : target;
        largest = target;
        bool *has_met = NEW_ARRAY(bool, nodes);
        for (int at = 0; at < 2 * scan->edge_count; at++) {
            const int *ends = scan->edges[at / 2].ends;
            has_met[groups->group_of[node_of(scan, ends[at % 2])]] |=
                groups->group_of[node_of(scan, ends[!(at % 2)])] == target;
        }
        for (int group = 0; group < nodes && groups->sizes[target] > 1; group++)
            if (groups->sizes[group] > 1 && !has_met[group])
                plan(planner, cluster_member(cluster, group, 0),
                     cluster_member(cluster, buckets_at(&by_group, target, group), 0));
        free(has_met);
    }
    buckets_free(&by_group);
}

// Every suspect gets a first fellow before any gets a second, and the first search stops at two:
// behind a switch the nearest will mostly do.
static void meet_fellows(struct planner *planner)
{
    struct groups groups = groups_infer(planner->scan, false);
    int turns = planner->scan->stage == STAGE_SEARCH ? 2 : ENOUGH_FELLOWS;
    for (int turn = 0, fellow; turn < turns; turn++)
        for (int i = 0; i < groups.fellow_count; i++)
            if (groups_unmet_fellows(&groups, groups.fellows[i].member, &fellow, 1))
                plan(planner, groups.fellows[i].member, fellow);
    if (planner->scan->cluster->record->switch_count == 0)
        join_groups(planner, &groups);
    groups_free(&groups);
}

// Not those that are far slower than `beside`, which may then be what clears the member.
static int planned_evidence(const struct link_scan *scan, int member, const struct edge *beside)
{
    int count = 0;
    EACH_EDGE_OF (scan, member, edge)
        count += edge->round != NONE && is_suspect(edge) && !is_far_faster(scan, beside, edge) &&
                 side_is_cleared(scan, edge, edge->ends[0] == member) &&
                 uplinks_are_cleared(scan, edge, edge->ends[1] == member);
    return count;
}

static void retest_suspect(struct planner *planner, struct edge edge)
{
    const struct link_scan *scan = planner->scan;
    // With --partners all, a slow node has more slow pairs than it takes to name it. But one that
    // had a good sample may be what clears it.
    for (int end = 0; end < 2 && edge.verdict == EDGE_SLOW; end++)
        if (!has_healthy_edge(scan, edge.ends[end], NULL) &&
            planned_evidence(scan, edge.ends[end], &edge) >= EDGES_PER_SUSPECT)
            return;
    plan(planner, edge.ends[0], edge.ends[1]);
}

// Where both ends have healthy pairs, one of each is watched too: the fault may come and go.
static void watch_end(struct planner *planner, struct edge edge, int end)
{
    const struct edge *found = NULL;
    EACH_EDGE_OF (planner->scan, edge.ends[end], other)
        if (other->verdict == EDGE_FINE && (!found || other->round != NONE))
            found = other;
    if (found && edge.round != NONE && has_healthy_edge(planner->scan, edge.ends[!end], &edge))
        plan(planner, found->ends[0], found->ends[1]);
}

// Ranks that share a NIC are slow together and normal alone. If all the ranks of a node are slow,
// or only one is, the verdict would be the same either way.
static void retest_alone(struct planner *planner, struct edge edge, int end)
{
    const struct link_scan *scan = planner->scan;
    int member = edge.ends[end], node = node_of(scan, member);
    int width = cluster_width(scan->cluster, node), slow = 0;
    for (int rail = 0; rail < width; rail++)
        slow += scan->found.members[cluster_member(scan->cluster, node, rail)];
    if (!scan->found.members[member] || slow < 2 || slow == width || !is_confirmed(&edge) ||
        !side_is_cleared(scan, &edge, !end))
        return;
    EACH_EDGE_OF (scan, member, other)
        if (other->round != NONE)
            return;
    plan(planner, member, edge.ends[!end]);
}

struct suspect {
    int edge;
    double priority;
};

static int by_priority(const void *left, const void *right)
{
    const struct suspect *a = left, *b = right;
    return a->priority != b->priority ? ORDER(a->priority, b->priority) : a->edge - b->edge;
}

void plan_stage(struct link_scan *scan)
{
    const struct cluster *cluster = scan->cluster;
    bool is_between_ranks = scan->scope == SCOPE_INTER_NODE && !cluster->ranks;
    if (scan->stage == STAGE_ALONE)
        scan_find_faults(scan);
    if (scan->stage == STAGE_ALONE && (!is_between_ranks || scan->metric != METRIC_BANDWIDTH))
        return;
    // First those that point at one side, and among them the worst.
    struct suspect *suspects = NULL;
    int count = 0;
    for (int i = 0; i < scan->edge_count; i++) {
        const struct edge *edge = &scan->edges[i];
        if (is_suspect(edge))
            *APPEND(suspects, count) =
                (struct suspect){i, relative_speed(edge) + (side_is_cleared(scan, edge, 0) ==
                                                            side_is_cleared(scan, edge, 1))};
    }
    if (count == 0)
        return;
    qsort(suspects, (size_t)count, sizeof *suspects, by_priority);

    struct planner planner = {
        scan, NEW_ARRAY(uint32_t, cluster->node_count), NEW_ARRAY(uint32_t, cluster->cell_count),
        .has_peers = NEW_ARRAY(bool, scan->class_count), .class_count = scan->class_count};
    if (scan->stage < STAGE_RETEST && is_between_ranks)
        meet_fellows(&planner);
    for (int i = 0; scan->stage == STAGE_RETEST && i < count; i++)
        retest_suspect(&planner, scan->edges[suspects[i].edge]);
    void (*plan_end)(struct planner *, struct edge, int) = scan->stage < STAGE_RETEST ? search_side
                                                           : scan->stage == STAGE_RETEST
                                                               ? watch_end
                                                               : retest_alone;
    for (int at = 0; at < 2 * count; at++)
        plan_end(&planner, scan->edges[suspects[at / 2].edge], at % 2);
    free(planner.has_peers);
    free(planner.busy_cells);
    free(planner.busy_nodes);
    free(suspects);
}
