// What the speeds of a survey and of a retest say about each pair.
#include "suite/links/judge/edges.h"

#include "base/alloc.h"
#include "base/sort.h"
#include "record/curves.h"

#include <math.h>
#include <stdlib.h>

static const double HARMLESS_WAIT_QUANTILE = 0.9;

// The median over pairs will not do: one slow node of three is in most pairs. But every healthy
// rank has some healthy pair.
static void find_usual_speed(struct link_scan *scan, int kind, double *bests)
{
    const struct cluster *cluster = scan->cluster;
    struct link_class *peers = &scan->classes[kind];
    int members = 0, most_in_a_node = 0;
    for (int node = 0; node < cluster->node_count; node++) {
        int before = members;
        for (int local = 0; local < cluster_width(cluster, node); local++) {
            int rank = cluster_rank(cluster, node, local);
            double best = NAN;
            EACH_EDGE_OF (scan, rank, edge)
                if (edge->kind == kind)
                    best = fmax(best, raw_speed(edge, STAGE_SURVEY, 0.5));
            if (!isnan(best))
                bests[members++] = best;
        }
        peers->nodes += members > before;
        most_in_a_node = members - before > most_in_a_node ? members - before : most_in_a_node;
    }
    if (peers->nodes >= FEWEST_PEERS || most_in_a_node >= FEWEST_PEERS)
        peers->usual = sort_quantile(bests, members, 0.5);
}

// A wire goes on carrying data while its ends wait for a CPU. So a wait that samples as fast as
// `good_speed` also had explains nothing, and only the rest is credited.
static void credit_cpu_waits(struct link_scan *scan, int kind, enum stage stage, double good_speed)
{
    double *waits = NULL;
    int count = 0;
    for (int i = 0; i < scan->edge_count; i++) {
        const struct speeds *speeds = &scan->edges[i].speeds[stage];
        for (int sample = 0; scan->edges[i].kind == kind && sample < 2 * speeds->count; sample++)
            if (speeds->raw[sample % 2][sample / 2] >= good_speed)
                *APPEND(waits, count) = speeds->cpu_wait[sample % 2][sample / 2];
    }
    double harmless = count > 0 ? sort_quantile(waits, count, HARMLESS_WAIT_QUANTILE) : 0;
    free(waits);

    double gigabytes = (double)scan->bytes / 1e9;
    for (int i = 0; i < scan->edge_count; i++) {
        struct speeds *speeds = &scan->edges[i].speeds[stage];
        for (int sample = 0; scan->edges[i].kind == kind && sample < 2 * speeds->count; sample++) {
            int direction = sample % 2, at = sample / 2;
            double lost = speeds->cpu_wait[direction][at] - harmless;
            if (lost > 0)
                speeds->credited[direction][at] =
                    (float)(gigabytes / fmax(gigabytes / speeds->raw[direction][at] - lost, 1e-9));
        }
    }
}

void survey_assess(struct link_scan *scan)
{
    if (scan->not_judged)
        return;
    double *bests = NEW_ARRAY(double, scan->cluster->size);
    for (int kind = 0; kind < scan->class_count; kind++) {
        find_usual_speed(scan, kind, bests);
        credit_cpu_waits(scan, kind, STAGE_SURVEY,
                         (1 - scan->margin / 2) * scan->classes[kind].usual);
    }
    free(bests);

    for (int i = 0; i < scan->edge_count; i++) {
        struct edge *edge = &scan->edges[i];
        if (isnan(relative_speed(scan, edge)))
            continue;
        double threshold = (1 - scan->margin) * scan->classes[edge->kind].usual;
        // The raw median decides, so that a disturbed survey does not hide a slow pair. But a pair
        // that only waited for a CPU, every time, is no suspect.
        edge->is_suspect = raw_speed(edge, STAGE_SURVEY, 0.5) < threshold &&
                           credited_speed(edge, STAGE_SURVEY, 0) < threshold;
        edge->verdict[STAGE_SURVEY] = credited_speed(edge, STAGE_SURVEY, 1) < threshold ? EDGE_SLOW
                                      : edge->is_suspect ? EDGE_UNPROVEN
                                                         : EDGE_FINE;
    }
}

static void find_threshold(struct link_scan *scan, int kind, enum stage stage)
{
    double *samples = NULL;
    int count = 0;
    for (int i = 0; i < scan->edge_count; i++) {
        const struct edge *edge = &scan->edges[i];
        const struct speeds *speeds = &edge->speeds[stage];
        if (edge->kind != kind || edge->verdict[STAGE_SURVEY] != EDGE_FINE)
            continue;
        for (int sample = 0; sample < 2 * speeds->count; sample++)
            *APPEND(samples, count) = speeds->raw[sample % 2][sample / 2];
    }
    double low = sort_quantile(samples, count, 0.25);
    scan->classes[kind].threshold[stage] =
        low * passing_share(scan, low / sort_quantile(samples, count, 0.75));
    free(samples);
    credit_cpu_waits(scan, kind, stage, low);
}

static enum edge_verdict verdict_on(const struct link_scan *scan, const struct edge *edge,
                                    enum stage stage)
{
    double threshold = scan->classes[edge->kind].threshold[stage];
    // Clear of the healthy samples in all but one: a single lucky one proves nothing.
    if (credited_speed(edge, stage, SECOND_FASTEST) < threshold)
        return EDGE_SLOW;
    // Far too slow in three samples, and not in the rest.
    if (credited_speed(edge, stage, THIRD_SLOWEST) < (1 - scan->margin) * threshold)
        return EDGE_INTERMITTENT;
    return raw_speed(edge, stage, 0.5) >= threshold ? EDGE_FINE : EDGE_UNPROVEN;
}

void retest_assess(struct link_scan *scan, enum stage stage)
{
    if (scan->rounds[stage] == 0)
        return;
    for (int kind = 0; kind < scan->class_count; kind++)
        find_threshold(scan, kind, stage);
    for (int i = 0; i < scan->edge_count; i++) {
        struct edge *edge = &scan->edges[i];
        if (edge->speeds[stage].count == RETEST_SAMPLES && edge->kind != NONE)
            edge->verdict[stage] = verdict_on(scan, edge, stage);
    }
}
