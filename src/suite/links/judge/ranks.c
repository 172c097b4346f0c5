// Ranks and nodes that are slow with every partner, or on and off.
#include "suite/links/judge/findings.h"

#include "record/curves.h"
#include "suite/links/judge/history.h"

static const char *const SCOPE_WORDS[] = {"inside its node", "between nodes"};

// The rank's fastest pair that is confirmed slow, and how many there are.
static const struct edge *best_slow_edge(const struct link_study *study, int rank, int *count)
{
    const struct edge *best = NULL;
    *count = 0;
    EACH_EDGE_OF (study, rank, edge) {
        *count += is_slow_edge(edge);
        if (is_slow_edge(edge) &&
            (!best || edge_standing(study, edge) > edge_standing(study, best)))
            best = edge;
    }
    return best;
}

static void add_speeds(struct text *text, const struct link_study *study, int rank)
{
    int count;
    const struct edge *edge = best_slow_edge(study, rank, &count);
    text_add(text, "at most %s GB/s with %s%d partner%s %s; its peers reach %s",
             label_figure(edge_standing(study, edge) * usual_of(study, edge)).chars,
             count > 1 ? "each of " : "", count, plural(count), SCOPE_WORDS[study->scope],
             label_figure(usual_of(study, edge)).chars);
}

// Every pair in the node is slow, so no rank there has a partner to be cleared by.
static bool is_slow_within(const struct link_study *study, int node)
{
    bool has_slow_pair = false;
    for (int local = 0; local < cluster_width(study->cluster, node); local++) {
        int rank = cluster_rank(study->cluster, node, local);
        EACH_EDGE_OF (study, rank, edge) {
            if (edge->kind == NONE || study->classes[edge->kind].nodes < FEWEST_PEERS ||
                edge->verdict[STAGE_SURVEY] == EDGE_FINE ||
                edge->verdict[STAGE_LOADED] == EDGE_FINE)
                return false;
            has_slow_pair |= is_slow_edge(edge);
        }
    }
    return has_slow_pair;
}

// A place that is slow in most nodes is how those nodes are wired.
static void spare_slow_places(struct bench *bench)
{
    const struct cluster *cluster = bench->cluster;
    bool *is_slow = bench->is_slow[SCOPE_INTRA_NODE];
    for (int local = 0; local < cluster->widest; local++) {
        int nodes = 0, slow = 0;
        for (int node = 0; node < cluster->node_count; node++) {
            int rank = cluster_rank(cluster, node, local);
            nodes += rank != NONE;
            slow += rank != NONE && is_slow[rank];
        }
        if (slow < 2 || 2 * slow <= nodes)
            continue;
        record_add_note(bench->record, TEST_LINKS,
                        "Local rank %d is slower than its neighbours in "
                        "most nodes, which is taken to be their design.",
                        local);
        for (int node = 0; node < cluster->node_count; node++)
            if (cluster_rank(cluster, node, local) != NONE)
                is_slow[cluster_rank(cluster, node, local)] = false;
    }
}

static bool is_normal_alone(const struct link_study *study, int rank)
{
    EACH_EDGE_OF (study, rank, edge)
        if (edge->verdict[STAGE_ALONE] == EDGE_FINE && is_slow_edge(edge))
            return true;
    return false;
}

static void report_rank(struct bench *bench, int rank)
{
    bool inside = bench->is_slow[SCOPE_INTRA_NODE][rank],
         between = bench->is_slow[SCOPE_INTER_NODE][rank];
    struct new_finding finding = finding_start(FINDING_SLOW_RANK, TEST_LINKS);
    finding_blame(&finding, rank);
    text_add(&finding.message, "Slow: ");
    record_name_rank(bench->record, &finding.message, rank);
    text_add(&finding.message, " reaches ");
    add_speeds(&finding.message, &bench->studies[between ? SCOPE_INTER_NODE : SCOPE_INTRA_NODE],
               rank);
    text_add(&finding.message, ". Confirmed by retest.%s",
             inside && between ? " It is slow inside its node too." : "");
    const char *device = bench->record->terms->device;
    if (!bench->cluster->ranks[rank].device.is_present)
        text_add(&finding.remedy,
                 "Check that rank's CPU binding, its memory, and the network port that it uses.");
    else if (inside)
        text_add(&finding.remedy,
                 "Check that %s's clocks, PCIe width and links to its neighbours (%s -q).", device,
                 bench->record->terms->tool);
    else
        text_add(&finding.remedy, "Check that %s's NIC, its cable and its switch port.", device);
    link_history_add(bench->record, &finding);
}

// False if the node's slow ranks are better named one by one.
static bool report_node(struct bench *bench, int node)
{
    const struct link_study *between = &bench->studies[SCOPE_INTER_NODE];
    int width = cluster_width(bench->cluster, node), slow = 0, slow_together = 0, example = NONE;
    for (int local = 0; local < width; local++) {
        int rank = cluster_rank(bench->cluster, node, local);
        if (!bench->is_slow[SCOPE_INTER_NODE][rank])
            continue;
        slow++;
        slow_together += is_normal_alone(between, rank);
        example = example == NONE || is_normal_alone(between, rank) ? rank : example;
    }
    bool is_between = slow == width || slow_together > 1;
    if (!is_between && !is_slow_within(&bench->studies[SCOPE_INTRA_NODE], node))
        return false;

    const struct link_study *study =
        &bench->studies[is_between ? SCOPE_INTER_NODE : SCOPE_INTRA_NODE];
    struct new_finding finding = finding_start(FINDING_SLOW_NODE, TEST_LINKS);
    for (int local = 0, count; local < width; local++) {
        int rank = cluster_rank(bench->cluster, node, local);
        finding_blame(&finding, rank);
        bench->is_accounted_for[rank] = true;
        if (!is_between && best_slow_edge(study, rank, &count))
            example = rank;
    }
    text_add(&finding.message, "Slow: the node of ");
    record_name_blamed(bench->record, &finding.message, &finding);
    text_add(&finding.message, ". Rank %d reaches ", example);
    add_speeds(&finding.message, study, example);
    text_add(&finding.message, ". Confirmed by retest.");
    if (slow_together > 1)
        text_add(&finding.message,
                 " %d of its ranks are slow together and normal alone, as when they "
                 "share one NIC because another is down.",
                 slow_together);
    if (is_between)
        text_add(&finding.remedy, "Check that all that node's network ports are up, at full rate "
                                  "(ibstat, ethtool), and their cables.");
    else if (bench->cluster->ranks[example].device.is_present)
        text_add(
            &finding.remedy,
            "Check the links between that node's devices, and that peer-to-peer access is on (%s).",
            bench->record->terms->tool);
    else
        text_add(&finding.remedy,
                 "Check that node's memory, its CPU clocks, and other work on it.");
    link_history_add(bench->record, &finding);
    return true;
}

// Whether most of the retested pairs that do not involve `rank` ran like clockwork.
static bool others_are_steady(const struct bench *bench, const struct link_study *study, int rank)
{
    int lead = bench->steady_lead[study->scope];
    EACH_EDGE_OF (study, rank, edge)
        lead -= edge_steadiness(study, edge);
    return lead > 0;
}

// Slow on and off with two partners, each of which has no such trouble with anyone else.
static bool is_flaky(const struct bench *bench, const struct link_study *study, int rank)
{
    int accusers = 0, fitful = 0;
    EACH_EDGE_OF (study, rank, edge) {
        if (!is_troubled(edge))
            continue;
        int other = edge_other_end(edge, rank), troubles = 0, healthy = 0;
        EACH_EDGE_OF (study, other, elsewhere) {
            troubles += is_troubled(elsewhere);
            healthy += !is_troubled(elsewhere) && elsewhere->verdict[STAGE_SURVEY] == EDGE_FINE;
        }
        accusers += troubles == 1 && healthy > 0;
        fitful += !is_slow_edge(edge);
    }
    return accusers >= 2 && fitful > 0 && others_are_steady(bench, study, rank);
}

static void report_flaky(struct bench *bench, const struct link_study *study, int rank)
{
    struct new_finding finding = finding_start(FINDING_FLAKY, TEST_LINKS);
    finding_blame(&finding, rank);
    bench->is_accounted_for[rank] = true;
    text_add(&finding.message, "On and off: ");
    record_name_rank(bench->record, &finding.message, rank);
    text_add(&finding.message,
             " is slow in some retests and normal in others, with several partners %s, "
             "while other pairs hold steady.",
             SCOPE_WORDS[study->scope]);
    text_add(&finding.remedy, "%s", FLAKY_REMEDY);
    link_history_add(bench->record, &finding);
}

void report_ranks_and_nodes(struct bench *bench)
{
    const struct cluster *cluster = bench->cluster;
    for (int rank = 0; rank < cluster->size; rank++) {
        for (int scope = 0; scope < SCOPE_COUNT; scope++) {
            bench->is_slow[scope][rank] = is_convicted(&bench->studies[scope], rank);
            bench->is_accounted_for[rank] |= bench->is_slow[scope][rank];
        }
    }
    spare_slow_places(bench);
    for (int node = 0; node < cluster->node_count; node++) {
        if (report_node(bench, node))
            continue;
        for (int local = 0; local < cluster_width(cluster, node); local++) {
            int rank = cluster_rank(cluster, node, local);
            if (bench->is_slow[SCOPE_INTRA_NODE][rank] || bench->is_slow[SCOPE_INTER_NODE][rank])
                report_rank(bench, rank);
            for (int scope = 0; scope < SCOPE_COUNT && !bench->is_accounted_for[rank]; scope++)
                if (is_flaky(bench, &bench->studies[scope], rank))
                    report_flaky(bench, &bench->studies[scope], rank);
        }
    }
}
