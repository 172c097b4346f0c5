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
static void find_usual_speed(struct link_study *study, int kind, double *bests)
{
    const struct cluster *cluster = study->cluster;
    struct link_class *peers = &study->classes[kind];
    int members = 0, most_in_a_node = 0;
    for (int node = 0; node < cluster->node_count; node++) {
        int before = members;
        for (int local = 0; local < cluster_width(cluster, node); local++) {
            int rank = cluster_rank(cluster, node, local);
            double best = NAN;
            EACH_EDGE_OF (study, rank, edge) {
                const struct speeds *speeds = &edge->speeds[STAGE_SURVEY];
                if (edge->kind == kind)
                    best = fmax(best, slower_speed_at(speeds->raw, speeds->count, 0.5));
            }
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
static void credit_cpu_waits(struct link_study *study, int kind, enum stage stage,
                             double good_speed)
{
    double *waits = NULL;
    int count = 0;
    for (int i = 0; i < study->edge_count; i++) {
        const struct speeds *speeds = &study->edges[i].speeds[stage];
        for (int sample = 0; study->edges[i].kind == kind && sample < 2 * speeds->count; sample++)
            if (speeds->raw[sample % 2][sample / 2] >= good_speed)
                *APPEND(waits, count) = speeds->cpu_wait[sample % 2][sample / 2];
    }
    double harmless = count > 0 ? sort_quantile(waits, count, HARMLESS_WAIT_QUANTILE) : 0;
    free(waits);

    double gigabytes = (double)study->bytes / 1e9;
    for (int i = 0; i < study->edge_count; i++) {
        struct speeds *speeds = &study->edges[i].speeds[stage];
        for (int sample = 0; study->edges[i].kind == kind && sample < 2 * speeds->count; sample++) {
            int direction = sample % 2, at = sample / 2;
            double lost = speeds->cpu_wait[direction][at] - harmless;
            if (lost > 0)
                speeds->hoped[direction][at] =
                    (float)(gigabytes / fmax(gigabytes / speeds->raw[direction][at] - lost, 1e-9));
        }
    }
}

void survey_assess(struct link_study *study)
{
    if (study->not_judged)
        return;
    double *bests = NEW_ARRAY(double, study->cluster->size);
    for (int kind = 0; kind < study->class_count; kind++) {
        find_usual_speed(study, kind, bests);
        credit_cpu_waits(study, kind, STAGE_SURVEY,
                         (1 - study->margin / 2) * study->classes[kind].usual);
    }
    free(bests);

    for (int i = 0; i < study->edge_count; i++) {
        struct edge *edge = &study->edges[i];
        if (isnan(edge_standing(study, edge)))
            continue;
        const struct speeds *speeds = &edge->speeds[STAGE_SURVEY];
        double line = (1 - study->margin) * study->classes[edge->kind].usual;
        // The raw median decides, so that a disturbed survey does not hide a slow pair. But a pair
        // that only waited for a CPU, every time, has nothing to answer for.
        edge->is_suspect = slower_speed_at(speeds->raw, speeds->count, 0.5) < line &&
                           slower_speed_at(speeds->hoped, speeds->count, 0) < line;
        edge->verdict[STAGE_SURVEY] = slower_speed_at(speeds->hoped, speeds->count, 1) < line
                                          ? EDGE_SLOW
                                      : edge->is_suspect ? EDGE_UNPROVEN
                                                         : EDGE_FINE;
    }
}

static void find_line(struct link_study *study, int kind, enum stage stage)
{
    double *samples = NULL;
    int count = 0;
    for (int i = 0; i < study->edge_count; i++) {
        const struct edge *edge = &study->edges[i];
        const struct speeds *speeds = &edge->speeds[stage];
        if (edge->kind != kind || edge->verdict[STAGE_SURVEY] != EDGE_FINE)
            continue;
        for (int sample = 0; sample < 2 * speeds->count; sample++)
            *APPEND(samples, count) = speeds->raw[sample % 2][sample / 2];
    }
    double low = sort_quantile(samples, count, 0.25);
    study->classes[kind].line[stage] =
        low * passing_share(study, low / sort_quantile(samples, count, 0.75));
    free(samples);
    credit_cpu_waits(study, kind, stage, low);
}

static enum edge_verdict verdict_on(const struct link_study *study, const struct speeds *speeds,
                                    double line)
{
    // Clear of the healthy samples in all but one: a single lucky one is not an acquittal.
    if (slower_speed_at(speeds->hoped, speeds->count, SECOND_FASTEST) < line)
        return EDGE_SLOW;
    // Far too slow in three samples, and not in the rest.
    if (slower_speed_at(speeds->hoped, speeds->count, THIRD_SLOWEST) < (1 - study->margin) * line)
        return EDGE_FITFUL;
    return slower_speed_at(speeds->raw, speeds->count, 0.5) >= line ? EDGE_FINE : EDGE_UNPROVEN;
}

void retest_assess(struct link_study *study, enum stage stage)
{
    if (study->rounds[stage] == 0)
        return;
    for (int kind = 0; kind < study->class_count; kind++)
        find_line(study, kind, stage);
    for (int i = 0; i < study->edge_count; i++) {
        struct edge *edge = &study->edges[i];
        if (edge->speeds[stage].count == RETEST_SAMPLES && edge->kind != NONE)
            edge->verdict[stage] =
                verdict_on(study, &edge->speeds[stage], study->classes[edge->kind].line[stage]);
    }
}
