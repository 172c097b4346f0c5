// Ranks and nodes that are slow with every partner, or on and off.
#include "suite/links/judge/edges.h"

#include "record/curves.h"

#include <ctype.h>

static const char *const SCOPE_WORDS[] = {"inside its node", "on other nodes"};

// The rank's fastest pair that is confirmed slow, and how many there are.
static const struct edge *best_slow_edge(const struct link_scan *scan, int rank, int *count)
{
    const struct edge *best = NULL;
    *count = 0;
    EACH_EDGE_OF (scan, rank, edge) {
        *count += is_slow_edge(edge);
        if (is_slow_edge(edge) &&
            (!best || relative_speed(scan, edge) > relative_speed(scan, best)))
            best = edge;
    }
    return best;
}

static void add_speeds(struct text *text, const struct link_scan *scan, int rank)
{
    int count;
    const struct edge *edge = best_slow_edge(scan, rank, &count);
    text_add(text, "at most %s GB/s with %s%d partner%s %s; its peers reach %s",
             label_figure(relative_speed(scan, edge) * usual_of(scan, edge)).chars,
             count > 1 ? "each of " : "", count, plural(count), SCOPE_WORDS[scan->scope],
             label_figure(usual_of(scan, edge)).chars);
}

// Every pair in the node is slow, so no rank there has a partner to be cleared by.
static bool is_slow_within(const struct link_scan *scan, int node)
{
    bool has_slow_pair = false;
    for (int local = 0; local < cluster_width(scan->cluster, node); local++) {
        int rank = cluster_rank(scan->cluster, node, local);
        EACH_EDGE_OF (scan, rank, edge) {
            if (edge->kind == NONE || scan->classes[edge->kind].nodes < FEWEST_PEERS ||
                edge->verdict[STAGE_SURVEY] == EDGE_FINE ||
                edge->verdict[STAGE_LOADED] == EDGE_FINE)
                return false;
            has_slow_pair |= is_slow_edge(edge);
        }
    }
    return has_slow_pair;
}

// A place that is slow in most nodes is how those nodes are wired.
static void excuse_wiring(struct blame *blame)
{
    const struct cluster *cluster = blame->cluster;
    bool *is_slow = blame->is_slow[SCOPE_INTRA_NODE];
    for (int local = 0; local < cluster->widest; local++) {
        int nodes = 0, slow = 0;
        for (int node = 0; node < cluster->node_count; node++) {
            int rank = cluster_rank(cluster, node, local);
            nodes += rank != NONE;
            slow += rank != NONE && is_slow[rank];
        }
        if (slow < 2 || 2 * slow <= nodes)
            continue;
        record_add_note(
            blame->record, TEST_LINKS,
            "Local rank %d is slower than its neighbours in "
            "most nodes. This looks like the way they are wired, so it is not counted as a fault.",
            local);
        for (int node = 0; node < cluster->node_count; node++)
            if (cluster_rank(cluster, node, local) != NONE)
                is_slow[cluster_rank(cluster, node, local)] = false;
    }
}

static bool is_normal_alone(const struct link_scan *scan, int rank)
{
    EACH_EDGE_OF (scan, rank, edge)
        if (edge->verdict[STAGE_ALONE] == EDGE_FINE && is_slow_edge(edge))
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

static void report_rank(struct blame *blame, int rank)
{
    bool inside = blame->is_slow[SCOPE_INTRA_NODE][rank],
         between = blame->is_slow[SCOPE_INTER_NODE][rank];
    struct new_finding finding = finding_of_rank(blame->record, FINDING_SLOW_RANK, rank);
    text_add(&finding.message, " is slow. It reaches ");
    add_speeds(&finding.message, &blame->scans[between ? SCOPE_INTER_NODE : SCOPE_INTRA_NODE],
               rank);
    text_add(&finding.message, ". Confirmed by retest.%s",
             inside && between ? " It is slow inside its node too." : "");
    const char *device = blame->record->terms->device;
    if (!blame->cluster->ranks[rank].device.is_present)
        text_add(&finding.remedy,
                 "Check that rank's CPU binding, its memory, and the network port that it uses.");
    else if (inside)
        text_add(&finding.remedy,
                 "Check that %s's clocks, PCIe width and links to its neighbours (%s -q).", device,
                 blame->record->terms->tool);
    else
        text_add(&finding.remedy, "Check that %s's NIC, its cable and its switch port.", device);
    link_history_add(blame->record, &finding);
}

// False if the node's slow ranks are better named one by one.
static bool report_node(struct blame *blame, int node)
{
    const struct link_scan *between = &blame->scans[SCOPE_INTER_NODE];
    int width = cluster_width(blame->cluster, node), slow = 0, slow_together = 0, example = NONE;
    for (int local = 0; local < width; local++) {
        int rank = cluster_rank(blame->cluster, node, local);
        if (!blame->is_slow[SCOPE_INTER_NODE][rank])
            continue;
        slow++;
        slow_together += is_normal_alone(between, rank);
        example = example == NONE || is_normal_alone(between, rank) ? rank : example;
    }
    bool is_between = slow == width || slow_together > 1;
    if (!is_between && !is_slow_within(&blame->scans[SCOPE_INTRA_NODE], node))
        return false;

    const struct link_scan *scan = &blame->scans[is_between ? SCOPE_INTER_NODE : SCOPE_INTRA_NODE];
    struct new_finding finding = finding_start(FINDING_SLOW_NODE, TEST_LINKS);
    for (int local = 0, count; local < width; local++) {
        int rank = cluster_rank(blame->cluster, node, local);
        finding_blame(&finding, rank);
        blame->is_accounted_for[rank] = true;
        if (!is_between && best_slow_edge(scan, rank, &count))
            example = rank;
    }
    text_add(&finding.message, "Node %s is slow. Its rank %d reaches ",
             blame->cluster->ranks[example].host, example);
    add_speeds(&finding.message, scan, example);
    text_add(&finding.message, ". Confirmed by retest.");
    if (slow_together > 1)
        text_add(&finding.message,
                 " %d of its ranks are slow together and normal alone, as when they "
                 "share one NIC because another is down.",
                 slow_together);
    if (is_between)
        text_add(&finding.remedy, "Check the node's cables, and that all its ports are up at full "
                                  "rate (ibstat, ethtool).");
    else if (blame->cluster->ranks[example].device.is_present)
        text_add(
            &finding.remedy,
            "Check the links between that node's devices, and that peer-to-peer access is on (%s).",
            blame->record->terms->tool);
    else
        text_add(&finding.remedy,
                 "Check that node's memory, its CPU clocks, and other work on it.");
    link_history_add(blame->record, &finding);
    return true;
}

// Whether most of the retested pairs that do not involve `rank` ran like clockwork.
static bool others_are_steady(const struct blame *blame, const struct link_scan *scan, int rank)
{
    int lead = blame->steady_lead[scan->scope];
    EACH_EDGE_OF (scan, rank, edge)
        lead -= edge_steadiness(scan, edge);
    return lead > 0;
}

// Slow on and off with two partners, each of which has no such trouble with anyone else.
static bool is_flaky(const struct blame *blame, const struct link_scan *scan, int rank)
{
    int slow_pairs = 0, intermittent = 0;
    EACH_EDGE_OF (scan, rank, edge) {
        if (!is_troubled(edge))
            continue;
        int other = edge_other_end(edge, rank), troubles = 0, healthy = 0;
        EACH_EDGE_OF (scan, other, elsewhere) {
            troubles += is_troubled(elsewhere);
            healthy += !is_troubled(elsewhere) && elsewhere->verdict[STAGE_SURVEY] == EDGE_FINE;
        }
        slow_pairs += troubles == 1 && healthy > 0;
        intermittent += !is_slow_edge(edge);
    }
    return slow_pairs >= 2 && intermittent > 0 && others_are_steady(blame, scan, rank);
}

static void report_flaky(struct blame *blame, const struct link_scan *scan, int rank)
{
    struct new_finding finding = finding_of_rank(blame->record, FINDING_FLAKY, rank);
    blame->is_accounted_for[rank] = true;
    text_add(&finding.message,
             " is slow in some retests and normal in others, with several partners %s, "
             "while other pairs hold steady.",
             SCOPE_WORDS[scan->scope]);
    text_add(&finding.remedy, "%s", FLAKY_REMEDY);
    link_history_add(blame->record, &finding);
}

void report_ranks_and_nodes(struct blame *blame)
{
    const struct cluster *cluster = blame->cluster;
    for (int rank = 0; rank < cluster->size; rank++) {
        for (int scope = 0; scope < SCOPE_COUNT; scope++) {
            blame->is_slow[scope][rank] = is_slow_rank(&blame->scans[scope], rank);
            blame->is_accounted_for[rank] |= blame->is_slow[scope][rank];
        }
    }
    excuse_wiring(blame);
    for (int node = 0; node < cluster->node_count; node++) {
        if (report_node(blame, node))
            continue;
        for (int local = 0; local < cluster_width(cluster, node); local++) {
            int rank = cluster_rank(cluster, node, local);
            if (blame->is_slow[SCOPE_INTRA_NODE][rank] || blame->is_slow[SCOPE_INTER_NODE][rank])
                report_rank(blame, rank);
            for (int scope = 0; scope < SCOPE_COUNT && !blame->is_accounted_for[rank]; scope++)
                if (is_flaky(blame, &blame->scans[scope], rank))
                    report_flaky(blame, &blame->scans[scope], rank);
        }
    }
}
