// Findings about ranks and nodes that are slow with every partner, or on and off.
#include "suite/links/judge/blame.h"

#include "record/curves.h"
#include "suite/links/judge/groups.h"

#include <ctype.h>

static const char *where(const struct link_scan *scan, const struct edge *edge)
{
    return scan->cluster->record->loopback   ? "through the NICs"
           : scan->scope == SCOPE_INTRA_NODE ? "inside its node"
           : edge->tier == 0                 ? "in its NVLink domain"
                                             : "on other nodes";
}

// Returns the pair that it quotes.
static const struct edge *add_evidence(struct text *text, const struct link_scan *scan, int rank)
{
    int count;
    const struct edge *edge = best_slow_edge(scan, rank, &count);
    text_add(text, "%s ", scan->metric == METRIC_BANDWIDTH ? "reaches at most" : "has at best");
    add_shortfall(text, scan, edge, rank);
    text_add(text, ". Confirmed by retest with %d partner%s %s.", count, plural(count),
             where(scan, edge));
    return edge;
}

static const char *complaint(const struct link_scan *scan)
{
    return scan->metric == METRIC_BANDWIDTH ? "is slow"
           : scan->metric == METRIC_LOSS    ? "loses packets"
                                            : "has a high latency";
}

// NULL where the remedy depends on the part.
static const char *remedy_for(const struct link_scan *scan)
{
    return scan->metric == METRIC_BANDWIDTH ? NULL
           : scan->metric == METRIC_LOSS
               ? finding_kinds[FINDING_LOSSY_LINK].remedy
               : "Check that node's CPU power saving, its NIC's interrupt coalescing, and the "
                 "queue and flow-control settings of its switch port.";
}

// Every pair in the node is slow, so no rank there has a partner to be cleared by.
static bool is_slow_within(const struct link_scan *scan, int node)
{
    const struct edge *slow = NULL;
    for (int local = 0; local < cluster_width(scan->cluster, node); local++) {
        EACH_EDGE_OF (scan, cluster_member(scan->cluster, node, local), edge) {
            if (!is_suspect(edge))
                return false;
            slow = is_confirmed(edge) ? edge : slow;
        }
    }
    // Its peers must be other nodes, and enough of them.
    int nodes = 0;
    for (int other = 0; slow && other < scan->cluster->node_count && nodes < FEWEST_PEERS;
         other++) {
        const struct edge *edge =
            edge_at(scan, scan->first_edge[cluster_member(scan->cluster, other, 0)]);
        nodes += edge && edge->kind == slow->kind;
    }
    return nodes == FEWEST_PEERS;
}

// A place that is slow in most nodes is how those nodes are wired.
static void excuse_wiring(struct record *record, struct link_scan *scan)
{
    const struct cluster *cluster = scan->cluster;
    for (int local = 0; local < cluster->widest; local++) {
        int nodes = 0, slow = 0;
        for (int node = 0; node < cluster->node_count; node++) {
            int rank = cluster_member(cluster, node, local);
            nodes += rank != NONE;
            slow += rank != NONE && scan->found.members[rank];
        }
        if (slow < 2 || 2 * slow <= nodes)
            continue;
        record_add_note(record, TEST_LINKS,
                        "Local rank %d is slower than its neighbours in most nodes. This looks "
                        "like the way they are wired, so it is not counted as a fault.",
                        local);
        for (int node = 0, rank; node < cluster->node_count; node++) {
            if ((rank = cluster_member(cluster, node, local)) == NONE)
                continue;
            scan->known.members[rank] = scan->found.members[rank];
            scan->found.members[rank] = false;
        }
    }
}

static bool is_normal_alone(const struct link_scan *scan, int rank)
{
    EACH_EDGE_OF (scan, rank, edge)
        if (edge->is_normal_alone)
            return true;
    return false;
}

// Blames the rank, and starts the message with its name.
static struct new_finding finding_of_rank(const struct record *record, enum finding_id id, int rank)
{
    struct new_finding finding = finding_start(id, TEST_LINKS);
    finding_blame(&finding, rank);
    record_name_rank(record, &finding.message, rank);
    finding.message.chars[0] = (char)toupper(finding.message.chars[0]);
    return finding;
}

static void report_rank(struct record *record, const struct link_scan *scan, int rank,
                        bool is_slow_inside)
{
    struct new_finding finding =
        finding_of_rank(record, finding_for(scan, FINDING_SLOW_RANK), rank);
    text_add(&finding.message, " %s. It ", complaint(scan));
    const struct edge *edge = add_evidence(&finding.message, scan, rank);
    if (is_slow_inside && scan->scope == SCOPE_INTER_NODE)
        text_add(&finding.message, " It is slow inside its node too.");
    const char *device = record->terms->device;
    if (remedy_for(scan))
        text_add(&finding.remedy, "%s", remedy_for(scan));
    else if (!record->ranks[rank].device.is_present)
        text_add(&finding.remedy,
                 "Check that rank's CPU binding, its memory, and the network port that it uses.");
    else if (!record->loopback && (is_slow_inside || edge->tier == 0))
        text_add(&finding.remedy,
                 "Check that %s's clocks, PCIe width and links to its neighbours (%s -q).", device,
                 record->terms->tool);
    else
        text_add(&finding.remedy, "Check that %s's NIC, its cable and its switch port.", device);
    link_history_add(record, &finding);
}

// False if the node's slow ranks are better named one by one.
static bool report_node(struct record *record, struct link_scan *inside, struct link_scan *between,
                        int node)
{
    const struct cluster *cluster = between->cluster;
    int width = cluster_width(cluster, node), slow = 0, slow_together = 0, example = NONE;
    for (int local = 0; local < width; local++) {
        int rank = cluster_member(cluster, node, local);
        if (!between->found.members[rank])
            continue;
        slow++;
        slow_together += is_normal_alone(between, rank);
        example = example == NONE || is_normal_alone(between, rank) ? rank : example;
    }
    // The kernel counts retransmissions for a whole host.
    bool is_between =
        slow == width || slow_together > 1 || (slow > 0 && between->metric == METRIC_LOSS);
    if (!is_between && !(inside && is_slow_within(inside, node)))
        return false;

    const struct link_scan *scan = is_between ? between : inside;
    struct new_finding finding = finding_start(finding_for(scan, FINDING_SLOW_NODE), TEST_LINKS);
    for (int local = 0, count; local < width; local++) {
        int rank = cluster_member(cluster, node, local);
        finding_blame(&finding, rank);
        between->found.members[rank] = (inside ? inside : between)->found.members[rank] = true;
        if (!is_between && best_slow_edge(scan, rank, &count))
            example = rank;
    }
    text_add(&finding.message, "Node %s %s. Its rank %d ", record->ranks[example].host,
             complaint(scan), example);
    const struct edge *edge = add_evidence(&finding.message, scan, example);
    if (slow_together > 1)
        text_add(&finding.message,
                 " %d of its ranks are slow together and normal alone, as when they "
                 "share one NIC because another is down.",
                 slow_together);
    if (remedy_for(scan))
        text_add(&finding.remedy, "%s", remedy_for(scan));
    else if (edge->tier == 0 && record->ranks[example].device.is_present)
        text_add(&finding.remedy,
                 "Check the links of that node's devices, and that peer-to-peer access is on (%s).",
                 record->terms->tool);
    else if (edge->tier == 0)
        text_add(&finding.remedy,
                 "Check that node's memory, its CPU clocks, and other work on it.");
    link_history_add(record, &finding);
    return true;
}

// Slow on and off with two partners, each of which has no such trouble with anyone else, while most
// of the other retested pairs were steady. `steady_lead` is the sum of all pairs' steadiness.
static bool is_flaky(const struct groups *groups, int rank, int steady_lead)
{
    const struct link_scan *scan = groups->scan;
    int slow_pairs = 0, intermittent = 0;
    bool is_only_across = true;
    EACH_EDGE_OF (scan, rank, edge) {
        steady_lead -= edge->steadiness;
        if (!is_troubled(edge) || is_explained(scan, edge) || groups_are_crossed(groups, edge))
            continue;
        int other = edge_other_end(edge, rank), troubles = 0, healthy = 0;
        EACH_EDGE_OF (scan, other, elsewhere) {
            troubles += is_troubled(elsewhere);
            healthy += !is_troubled(elsewhere) && elsewhere->first_verdict == EDGE_FINE;
        }
        bool is_its_own = troubles == 1 && healthy > 0;
        slow_pairs += is_its_own;
        intermittent += is_its_own && !is_confirmed(edge);
        is_only_across &= edge->tier > 1;
    }
    // Across leaves alone, it could be other jobs' traffic on the uplink.
    return slow_pairs >= 2 && intermittent > 0 && steady_lead > 0 && !is_only_across;
}

static void report_flaky_ranks(struct record *record, struct link_scan *scan,
                               struct link_scan *other)
{
    struct groups groups = groups_infer(scan, true);
    int steady_lead = 0;
    for (int i = 0; i < scan->edge_count; i++)
        steady_lead += scan->edges[i].steadiness;
    for (int rank = 0; rank < scan->cluster->size; rank++) {
        if (other->found.members[rank] || !is_flaky(&groups, rank, steady_lead))
            continue;
        struct new_finding finding = finding_of_rank(record, FINDING_FLAKY, rank);
        scan->found.members[rank] = true;
        text_add(&finding.message,
                 " is slow in some retests and normal in others, with several partners %s, "
                 "while other pairs hold steady.",
                 where(scan, edge_at(scan, scan->first_edge[rank])));
        text_add(&finding.remedy, "%s", FLAKY_REMEDY);
        link_history_add(record, &finding);
    }
    groups_free(&groups);
}

void report_ranks_and_nodes(struct record *record, struct link_scan *inside,
                            struct link_scan *between)
{
    const struct cluster *cluster = between->cluster;
    if (inside)
        excuse_wiring(record, inside);
    for (int node = 0; node < cluster->node_count; node++) {
        if (report_node(record, inside, between, node))
            continue;
        for (int local = 0; local < cluster_width(cluster, node); local++) {
            int rank = cluster_member(cluster, node, local);
            bool is_slow_inside = inside && inside->found.members[rank];
            if (is_slow_inside || between->found.members[rank])
                report_rank(record, between->found.members[rank] ? between : inside, rank,
                            is_slow_inside);
        }
    }
    if (!inside)
        return;
    report_flaky_ranks(record, inside, between);
    report_flaky_ranks(record, between, inside);
    // A rank that is at fault in one scope accounts for its slow pairs in the other.
    for (int rank = 0; rank < cluster->size; rank++)
        between->found.members[rank] = inside->found.members[rank] |= between->found.members[rank];
}
