// From slow pairs to culprits: bad with every partner is the rank or its node; bad with one is the
// path.
#include "judge/link_edges.h"

#include "base/alloc.h"
#include "base/sort.h"
#include "judge/link_history.h"
#include "judge/paths.h"

#include <math.h>
#include <stdlib.h>

struct bench {
    struct link_study *studies;
    const struct cluster *cluster;
    struct record *record;
    bool *is_slow[SCOPE_COUNT]; // by rank
    bool *is_accounted_for;     // by rank: its slow pairs need no finding of their own
};

static const char *const SCOPE_WORDS[] = {"inside its node", "between nodes"};

static bool is_slow_edge(const struct edge *edge)
{
    return edge->verdict[STAGE_LOADED] == EDGE_SLOW;
}

static double usual_of(const struct link_study *study, const struct edge *edge)
{
    return study->classes[edge->kind].usual;
}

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
    struct draft draft = draft_finding(FINDING_SLOW_RANK, TEST_LINKS);
    draft_blame(&draft, rank);
    text_add(&draft.message, "Slow: ");
    record_name_rank(bench->record, &draft.message, rank);
    text_add(&draft.message, " reaches ");
    add_speeds(&draft.message, &bench->studies[between ? SCOPE_INTER_NODE : SCOPE_INTRA_NODE],
               rank);
    text_add(&draft.message, ". Confirmed by retest.%s",
             inside && between ? " It is slow inside its node too." : "");
    const char *device = record_device_word(bench->record);
    if (!bench->cluster->ranks[rank].device.is_present)
        text_add(&draft.remedy,
                 "Check that rank's CPU binding, its memory, and the network port that it uses.");
    else if (inside)
        text_add(&draft.remedy,
                 "Check that %s's clocks, PCIe width and links to its neighbours (%s -q).", device,
                 record_device_tool(bench->record));
    else
        text_add(&draft.remedy, "Check that %s's NIC, its cable and its switch port.", device);
    link_history_add(bench->record, &draft);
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
    struct draft draft = draft_finding(FINDING_SLOW_NODE, TEST_LINKS);
    for (int local = 0, count; local < width; local++) {
        int rank = cluster_rank(bench->cluster, node, local);
        draft_blame(&draft, rank);
        bench->is_accounted_for[rank] = true;
        if (!is_between && best_slow_edge(study, rank, &count))
            example = rank;
    }
    text_add(&draft.message, "Slow: the node of ");
    record_name_blamed(bench->record, &draft.message, &draft);
    text_add(&draft.message, ". Rank %d reaches ", example);
    add_speeds(&draft.message, study, example);
    text_add(&draft.message, ". Confirmed by retest.");
    if (slow_together > 1)
        text_add(&draft.message,
                 " %d of its ranks are slow together and normal alone, as when they "
                 "share one NIC because another is down.",
                 slow_together);
    if (is_between)
        text_add(&draft.remedy, "Check that all that node's network ports are up, at full rate "
                                "(ibstat, ethtool), and their cables.");
    else if (bench->cluster->ranks[example].device.is_present)
        text_add(
            &draft.remedy,
            "Check the links between that node's devices, and that peer-to-peer access is on (%s).",
            record_device_tool(bench->record));
    else
        text_add(&draft.remedy, "Check that node's memory, its CPU clocks, and other work on it.");
    link_history_add(bench->record, &draft);
    return true;
}

static bool is_troubled(const struct edge *edge)
{
    return is_slow_edge(edge) || edge->verdict[STAGE_LOADED] == EDGE_FITFUL;
}

// Whether most of the retested pairs that do not involve `rank` ran like clockwork.
static bool others_are_steady(const struct link_study *study, int rank)
{
    int steady = 0, count = 0;
    for (int i = 0; i < study->edge_count; i++) {
        const struct edge *edge = &study->edges[i];
        const struct speeds *speeds = &edge->speeds[STAGE_LOADED];
        if (speeds->count == 0 || edge->ranks[0] == rank || edge->ranks[1] == rank)
            continue;
        count++;
        steady += slower_speed_at(speeds->raw, speeds->count, SECOND_SLOWEST) >=
                  (1 - fmin(study->margin, 0.1)) * slower_speed_at(speeds->raw, speeds->count, 1);
    }
    return 2 * steady > count;
}

// Slow on and off with two partners, each of which has no such trouble with anyone else.
static bool is_flaky(const struct link_study *study, int rank)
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
    return accusers >= 2 && fitful > 0 && others_are_steady(study, rank);
}

static void report_flaky(struct bench *bench, const struct link_study *study, int rank)
{
    struct draft draft = draft_finding(FINDING_FLAKY, TEST_LINKS);
    draft_blame(&draft, rank);
    bench->is_accounted_for[rank] = true;
    text_add(&draft.message, "On and off: ");
    record_name_rank(bench->record, &draft.message, rank);
    text_add(&draft.message,
             " is slow in some retests and normal in others, with several partners %s, "
             "while other pairs hold steady.",
             SCOPE_WORDS[study->scope]);
    text_add(&draft.remedy, "%s", FLAKY_REMEDY);
    link_history_add(bench->record, &draft);
}

static void report_ranks_and_nodes(struct bench *bench)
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
                if (is_flaky(&bench->studies[scope], rank))
                    report_flaky(bench, &bench->studies[scope], rank);
        }
    }
}

static void report_paths(struct bench *bench, const struct link_study *study, struct paths *paths,
                         bool are_cleared)
{
    paths_sort(paths);
    for (int at = 0, length; at < paths->count; at += length) {
        const struct edge *edge = &study->edges[paths->all[at].tag];
        struct draft draft = draft_finding(FINDING_SLOW_LINK, TEST_LINKS);
        text_add(&draft.message, "Slow: the path between ");
        length = paths_describe(bench->record, paths, at, &draft);
        text_add(&draft.message, " carries %s GB/s; its peers reach %s. Confirmed by retest. ",
                 label_figure(edge_standing(study, edge) * usual_of(study, edge)).chars,
                 label_figure(usual_of(study, edge)).chars);
        text_add(&draft.message,
                 are_cleared ? "Both ends are normal with other partners."
                             : "The fault could be the path's or one end's, so nobody is named.");
        text_add(&draft.remedy, "%s",
                 !are_cleared ? "Run --tests links --partners all, on more nodes if there are any."
                 : study->scope == SCOPE_INTER_NODE
                     ? "Check the switch ports and the route between the two."
                     : "Check the direct links or the PCIe path between the two.");
        draft.rank_count = are_cleared ? draft.rank_count : 0;
        link_history_add(bench->record, &draft);
    }
    free(paths->all);
}

static void warn_of_congestion(struct bench *bench, int relieved, int pairs)
{
    struct draft draft = draft_finding(FINDING_SLOW_LINK, TEST_LINKS);
    draft.severity = SEVERITY_WARN;
    text_add(&draft.message,
             "%d of %d pairs between nodes were slow while the whole fabric was loaded, "
             "and normal when retested with little else running. Nobody is named.",
             relieved, pairs);
    text_add(&draft.remedy,
             "Check the fabric's oversubscription and routing, and other jobs' traffic.");
    record_add_finding(bench->record, &draft);
}

static bool is_paths_own_fault(const struct link_study *study, const struct edge *edge)
{
    for (int end = 0; end < 2; end++)
        if (!is_cleared_of(study, edge->ranks[end], edge) ||
            !is_steady_elsewhere(study, edge->ranks[end], edge))
            return false;
    return true;
}

static bool is_unexplained(const struct bench *bench, const struct edge *edge)
{
    return !bench->is_accounted_for[edge->ranks[0]] && !bench->is_accounted_for[edge->ranks[1]];
}

// What a pair's end stands for: a rank inside a node, and a node between nodes.
static int end_of(const struct link_study *study, const struct edge *edge, int end)
{
    return study->scope == SCOPE_INTRA_NODE ? edge->ranks[end] : node_of(study, edge->ranks[end]);
}

static bool slow_pairs_share_an_end(const struct bench *bench, const struct link_study *study)
{
    const struct edge *first = NULL;
    bool is_shared[2] = {true, true};
    for (int i = 0; i < study->edge_count; i++) {
        const struct edge *edge = &study->edges[i];
        if (!edge->is_suspect || edge->verdict[STAGE_LOADED] == EDGE_FINE ||
            !is_unexplained(bench, edge))
            continue;
        first = first ? first : edge;
        for (int end = 0; end < 2; end++)
            is_shared[end] &= end_of(study, first, end) == end_of(study, edge, 0) ||
                              end_of(study, first, end) == end_of(study, edge, 1);
    }
    return is_shared[0] || is_shared[1];
}

// Slow pairs that no rank or node accounts for.
static void report_links(struct bench *bench, const struct link_study *study)
{
    struct paths cleared = {0}, doubtful = {0};
    int surveyed = 0, suspects = 0, relieved = 0;
    for (int i = 0; i < study->edge_count; i++) {
        const struct edge *edge = &study->edges[i];
        int a = edge->ranks[0], b = edge->ranks[1];
        if (!is_unexplained(bench, edge) || isnan(edge_standing(study, edge)))
            continue;
        surveyed += edge->round[STAGE_SURVEY] != NONE;
        suspects += edge->is_suspect && edge->verdict[STAGE_LOADED] != EDGE_FINE;
        relieved +=
            edge->verdict[STAGE_SURVEY] == EDGE_SLOW && edge->verdict[STAGE_LOADED] == EDGE_FINE;
        if (is_slow_edge(edge))
            paths_add(is_paths_own_fault(study, edge) ? &cleared : &doubtful, bench->record, a, b)
                ->tag = i;
    }
    // Sockets, PCIe switches and bridges make many pairs slower than the best, by design.
    int share = study->scope == SCOPE_INTRA_NODE ? 3 : 2;
    if (cleared.count + doubtful.count > 1 && share * suspects >= surveyed &&
        !slow_pairs_share_an_end(bench, study)) {
        record_add_note(bench->record, TEST_LINKS,
                        "%d of %d %s pairs are slower than the rest, with no "
                        "rank in common, which is taken to be the topology.",
                        suspects, surveyed, link_scope_names[study->scope]);
        cleared.count = doubtful.count = 0;
    }
    for (int i = 0; i < cleared.count + doubtful.count; i++)
        study->edges[i < cleared.count ? cleared.all[i].tag : doubtful.all[i - cleared.count].tag]
            .is_reported = true;
    report_paths(bench, study, &cleared, true);
    report_paths(bench, study, &doubtful, false);
    if (study->scope == SCOPE_INTER_NODE && relieved >= FEWEST_PEERS && 10 * relieved >= surveyed &&
        others_are_steady(study, NONE))
        warn_of_congestion(bench, relieved, surveyed);
}

static void set_statuses(const struct bench *bench, const struct link_study *study)
{
    for (int i = 0; i < study->edge_count; i++) {
        const struct edge *edge = &study->edges[i];
        if (edge->links[0] == NONE || isnan(edge_standing(study, edge)))
            continue;
        bool is_at_fault = edge->is_reported || !is_unexplained(bench, edge);
        bool was_retested = edge->speeds[STAGE_LOADED].count > 0;
        for (int direction = 0; direction < 2; direction++) {
            struct link *link = &bench->record->links[edge->links[direction]];
            bool falls_short = link->bandwidth_gb_s < (1 - study->margin) * usual_of(study, edge);
            if (is_at_fault && falls_short && (is_troubled(edge) || !was_retested))
                link->status = LINK_SLOW;
            else if (link->status != LINK_SLOW)
                link->status = edge->is_suspect && !was_retested ? LINK_NOT_JUDGED : LINK_OK;
        }
    }
}

// A pair is convicted when its fast samples stay under its peers' slow ones by the margin, so the
// spread of the healthy samples adds to the deficit that it takes.
static void set_coverage(const struct link_study *study, struct record *record)
{
    struct link_coverage *coverage = &record->coverage[study->scope];
    double *raw = NULL, *hoped = NULL;
    int raw_count = 0, hoped_count = 0, unretested = 0;
    *coverage =
        (struct link_coverage){0, study->possible_pairs, study->rounds[STAGE_SURVEY], NAN, ""};
    for (int i = 0; i < study->edge_count; i++) {
        const struct edge *edge = &study->edges[i];
        const struct speeds *speeds = &edge->speeds[STAGE_SURVEY];
        coverage->pairs += edge->links[0] != NONE;
        unretested += edge->is_suspect && edge->speeds[STAGE_LOADED].count == 0 &&
                      record->links[edge->links[0]].status == LINK_NOT_JUDGED;
        if (is_troubled(edge) || isnan(edge_standing(study, edge)) ||
            (edge->is_suspect && edge->speeds[STAGE_LOADED].count == 0))
            continue;
        for (int sample = 0; sample < 2 * speeds->count; sample++) {
            *APPEND(raw, raw_count) = speeds->raw[sample % 2][sample / 2] / usual_of(study, edge);
            *APPEND(hoped, hoped_count) =
                speeds->hoped[sample % 2][sample / 2] / usual_of(study, edge);
        }
    }
    double spread = sort_quantile(raw, raw_count, 0.25) / sort_quantile(hoped, hoped_count, 0.75);
    coverage->resolution_percent = 100 * (1 - passing_share(study, spread) * spread);
    if (raw_count == 0 && study->edge_count > 0)
        PUT(coverage->not_judged, "%s",
            study->not_judged ? study->not_judged
            : study->scope == SCOPE_INTRA_NODE
                ? "that takes three like ranks in a node, or three like nodes"
                : "that takes three like nodes on a rail");
    if (unretested > 0 && record->cycles == 0)
        record_add_note(record, TEST_LINKS, "%d %s pair%s looked slow but could not be retested.",
                        unretested, link_scope_names[study->scope], plural(unretested));
    free(raw);
    free(hoped);
}

void studies_judge(struct link_study studies[SCOPE_COUNT], struct record *record)
{
    const struct cluster *cluster = studies[0].cluster;
    struct bench bench = {
        .studies = studies,
        .cluster = cluster,
        .record = record,
        .is_slow = {NEW_ARRAY(bool, cluster->size), NEW_ARRAY(bool, cluster->size)},
        .is_accounted_for = NEW_ARRAY(bool, cluster->size),
    };
    link_history_review(record, studies);
    report_ranks_and_nodes(&bench);
    for (int scope = 0; scope < SCOPE_COUNT; scope++) {
        report_links(&bench, &studies[scope]);
        set_statuses(&bench, &studies[scope]);
        set_coverage(&studies[scope], record);
        free(bench.is_slow[scope]);
    }
    free(bench.is_accounted_for);
}
