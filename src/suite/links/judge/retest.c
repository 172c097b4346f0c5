// Chooses the pairs to retest, and packs them into a bounded number of rounds.
#include "suite/links/judge/edges.h"

#include "base/alloc.h"
#include "base/sort.h"

#include <stdlib.h>

enum {
    MOST_ROUNDS = 32,
    NODES_PER_MEETING = 16, // a retest must not load the fabric as the survey did
    EDGES_PER_SUSPECT = 3,
    REFERENCES_PER_CLASS = 2,
    FRESH_NEIGHBOURS = 7,
};

// A node is in one meeting at a time: of two of its ranks, or with one other node.
struct planner {
    struct link_scan *scan;
    enum stage stage;
    uint32_t *busy; // for each node, one bit for each round
    int meetings[MOST_ROUNDS];
    int rounds;
};

static struct planner start_planning(struct link_scan *scan, enum stage stage)
{
    return (struct planner){scan, stage, NEW_ARRAY(uint32_t, scan->cluster->node_count), {0}, 0};
}

static int book_round(struct planner *planner, int node, int other)
{
    int nodes = planner->scan->cluster->node_count;
    int most = node == other ? nodes : (nodes + NODES_PER_MEETING - 1) / NODES_PER_MEETING;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        uint32_t bit = UINT32_C(1) << round;
        if (((planner->busy[node] | planner->busy[other]) & bit) ||
            planner->meetings[round] >= most)
            continue;
        planner->busy[node] |= bit;
        planner->busy[other] |= bit;
        planner->meetings[round]++;
        planner->rounds = round >= planner->rounds ? round + 1 : planner->rounds;
        return round;
    }
    return NONE;
}

static void enter(struct planner *planner, int rank, int other, int round)
{
    struct edge *edge = edge_between(planner->scan, rank, other);
    edge = edge ? edge : edge_add(planner->scan, rank, other);
    edge->round[planner->stage] = round;
}

// Under load, two nodes meet on all their rails at once. May move the edges.
static void plan(struct planner *planner, int rank, int other)
{
    const struct link_scan *scan = planner->scan;
    const struct edge *edge = edge_between(scan, rank, other);
    if (edge && edge->round[planner->stage] != NONE)
        return;
    int node = node_of(scan, rank), far = node_of(scan, other);
    int round = book_round(planner, node, far);
    if (round == NONE)
        return;
    enter(planner, rank, other, round);
    for (int rail = 0; node != far && planner->stage == STAGE_LOADED; rail++) {
        int near_end = cluster_rank(scan->cluster, node, rail);
        int far_end = cluster_rank(scan->cluster, far, rail);
        if (near_end == NONE || far_end == NONE)
            break;
        enter(planner, near_end, far_end, round);
    }
}

static bool is_healthy(const struct edge *edge)
{
    return edge->verdict[STAGE_SURVEY] == EDGE_FINE;
}

// A healthy pair of this rank's, preferring one that is already planned; NULL if it has none.
static const struct edge *healthy_edge(const struct link_scan *scan, int rank)
{
    const struct edge *found = NULL;
    EACH_EDGE_OF (scan, rank, edge)
        if (is_healthy(edge) && (!found || edge->round[STAGE_LOADED] != NONE))
            found = edge;
    return found;
}

// The rank's planned pairs; or only those with partners that are healthy elsewhere.
static int planned_edges(const struct planner *planner, int rank, bool with_healthy_partners)
{
    int count = 0;
    EACH_EDGE_OF (planner->scan, rank, edge)
        count +=
            edge->round[planner->stage] != NONE &&
            (!with_healthy_partners || healthy_edge(planner->scan, edge_other_end(edge, rank)));
    return count;
}

// A rank without a healthy pair may just have been unlucky in its partners.
static void plan_fresh_partners(struct planner *planner, int rank)
{
    const struct link_scan *scan = planner->scan;
    const struct cluster *cluster = scan->cluster;
    const struct rank_record *who = &cluster->ranks[rank];
    if (scan->scope == SCOPE_INTRA_NODE) {
        int width = cluster_width(cluster, who->node);
        // The nearest on both sides, since the fast paths of a node join neighbours.
        for (int step = 1; step < width && step <= FRESH_NEIGHBOURS; step++) {
            int offset = step % 2 ? (step + 1) / 2 : width - step / 2;
            plan(planner, rank,
                 cluster_rank(cluster, who->node, (who->local_rank + offset) % width));
        }
        return;
    }
    for (int step = 1, tries = 0; step < cluster->node_count && tries < MOST_ROUNDS; step++) {
        int other =
            cluster_rank(cluster, (who->node + step) % cluster->node_count, who->local_rank);
        if (planned_edges(planner, rank, true) >= 2)
            return;
        if (other != NONE && healthy_edge(scan, other)) {
            plan(planner, rank, other);
            tries++;
        }
    }
}

// Healthy pairs to compare with, for the class of this edge.
static void plan_references(struct planner *planner, int kind, bool *has_references)
{
    if (has_references[kind])
        return;
    has_references[kind] = true;
    const struct link_scan *scan = planner->scan;
    int planned = 0;
    for (int i = 0; i < scan->edge_count; i++)
        planned += scan->edges[i].kind == kind && is_healthy(&scan->edges[i]) &&
                   scan->edges[i].round[planner->stage] != NONE;
    for (int i = 0; i < scan->edge_count && planned < REFERENCES_PER_CLASS; i++) {
        const struct edge *edge = &scan->edges[i];
        if (edge->kind == kind && is_healthy(edge) && edge->round[planner->stage] == NONE) {
            plan(planner, edge->ranks[0], edge->ranks[1]);
            planned++;
        }
    }
}

struct suspect {
    double speed;
    int ranks[2], kind;
};

static int worst_first(const void *left, const void *right)
{
    const struct suspect *a = left, *b = right;
    return a->speed != b->speed ? ORDER(a->speed, b->speed) : a->ranks[0] - b->ranks[0];
}

static void plan_suspect(struct planner *planner, const struct suspect *suspect)
{
    // With --partners all, a slow node has more slow pairs than it takes to name it.
    for (int end = 0; end < 2; end++)
        if (!healthy_edge(planner->scan, suspect->ranks[end]) &&
            planned_edges(planner, suspect->ranks[end], true) >= EDGES_PER_SUSPECT)
            return;
    plan(planner, suspect->ranks[0], suspect->ranks[1]);
    for (int end = 0; end < 2; end++)
        if (!healthy_edge(planner->scan, suspect->ranks[end]))
            plan_fresh_partners(planner, suspect->ranks[end]);
}

int retest_plan_loaded(struct link_scan *scan)
{
    struct suspect *suspects = NULL;
    int count = 0;
    for (int i = 0; i < scan->edge_count; i++) {
        const struct edge *edge = &scan->edges[i];
        if (edge->is_suspect)
            *APPEND(suspects, count) = (struct suspect){
                relative_speed(scan, edge), {edge->ranks[0], edge->ranks[1]}, edge->kind};
    }
    if (count == 0)
        return 0;
    qsort(suspects, (size_t)count, sizeof *suspects, worst_first);

    struct planner planner = start_planning(scan, STAGE_LOADED);
    bool *has_references = NEW_ARRAY(bool, scan->class_count);
    for (int i = 0; i < count; i++)
        plan_references(&planner, suspects[i].kind, has_references);
    for (int i = 0; i < count; i++)
        plan_suspect(&planner, &suspects[i]);
    // Where both ends have healthy pairs, one of each is watched too: the fault may come and go.
    for (int i = 0; i < count; i++) {
        const int *ends = suspects[i].ranks;
        for (int end = 0; end < 2 && healthy_edge(scan, ends[1 - end]); end++) {
            const struct edge *edge = healthy_edge(scan, ends[end]);
            if (edge)
                plan(&planner, edge->ranks[0], edge->ranks[1]);
        }
    }
    free(has_references);
    free(planner.busy);
    free(suspects);
    return planner.rounds;
}

// Ranks that share a NIC are slow together and normal alone. If all the ranks of a node are slow,
// or only one is, the verdict would be the same either way.
int retest_plan_alone(struct link_scan *scan)
{
    const struct cluster *cluster = scan->cluster;
    if (scan->scope == SCOPE_INTRA_NODE || scan->rounds[STAGE_LOADED] == 0)
        return 0;
    struct planner planner = start_planning(scan, STAGE_ALONE);
    bool *has_references = NEW_ARRAY(bool, scan->class_count);
    for (int node = 0; node < cluster->node_count; node++) {
        int width = cluster_width(cluster, node), slow = 0;
        for (int local = 0; local < width; local++)
            slow += is_slow_rank(scan, cluster_rank(cluster, node, local));
        for (int local = 0; slow > 1 && slow < width && local < width; local++) {
            int rank = cluster_rank(cluster, node, local);
            if (!is_slow_rank(scan, rank))
                continue;
            // These pairs all exist, so the edges stay where they are.
            EACH_EDGE_OF (scan, rank, edge) {
                int other = edge_other_end(edge, rank);
                if (edge->verdict[STAGE_LOADED] != EDGE_SLOW || !is_cleared_of(scan, other, edge) ||
                    planned_edges(&planner, rank, false) > 0)
                    continue;
                plan_references(&planner, edge->kind, has_references);
                plan(&planner, rank, other);
            }
        }
    }
    free(has_references);
    free(planner.busy);
    return planner.rounds;
}
