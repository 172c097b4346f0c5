// The order of a scan's rounds, and the keeping of their readings.
#include "suite/links/judge/edges.h"

#include "base/alloc.h"

#include <math.h>
#include <stdlib.h>

void scan_init(struct link_scan *scan, const struct cluster *cluster, enum link_scope scope,
               int partners, double margin)
{
    *scan = (struct link_scan){.cluster = cluster, .scope = scope, .margin = margin};
    scan->first_edge = NEW_ARRAY(int, cluster->size);
    for (int rank = 0; rank < cluster->size; rank++)
        scan->first_edge[rank] = NONE;
    struct schedule schedule = schedule_pairs(cluster, scope, partners);
    for (int i = 0; i < schedule.pair_count; i++) {
        const struct pair *pair = &schedule.pairs[i];
        edge_add(scan, pair->ranks[0], pair->ranks[1])->round[STAGE_SURVEY] = pair->round;
    }
    scan->rounds[STAGE_SURVEY] = schedule.rounds;
    scan->possible_pairs = schedule.possible_pairs;
    free(schedule.pairs);
}

void scan_free(struct link_scan *scan)
{
    free(scan->edges);
    free(scan->first_edge);
    free(scan->classes);
}

// A retest goes through all its rounds again and again, so that suspects and healthy pairs take
// turns and a passing disturbance hits both. Its first pass only connects.
static struct link_round current_round(const struct link_scan *scan)
{
    if (scan->stage == STAGE_SURVEY)
        return (struct link_round){true, SURVEY_SAMPLES};
    return (struct link_round){scan->pass == 0, scan->pass > 0};
}

static void finish_stage(struct link_scan *scan)
{
    enum stage stage = scan->stage++;
    scan->round = scan->pass = scan->cursor = 0;
    if (stage == STAGE_SURVEY) {
        survey_assess(scan);
        scan->rounds[STAGE_LOADED] = retest_plan_loaded(scan);
        return;
    }
    retest_assess(scan, stage);
    if (stage == STAGE_LOADED)
        scan->rounds[STAGE_ALONE] = retest_plan_alone(scan);
}

// The next edge of the current round from `*at` on, or NULL.
static struct edge *next_in_round(const struct link_scan *scan, int *at)
{
    for (; *at < scan->edge_count; ++*at) {
        int round = scan->edges[*at].round[scan->stage];
        if (round == scan->round)
            return &scan->edges[(*at)++];
        if (scan->stage == STAGE_SURVEY) // its edges are in order
            break;
    }
    return NULL;
}

bool scan_next_round(struct link_scan *scan, struct link_round *round, int *partner_of)
{
    while (scan->stage < STAGE_COUNT && scan->round == scan->rounds[scan->stage]) {
        if (scan->stage != STAGE_SURVEY && scan->round > 0 && scan->pass++ < RETEST_SAMPLES)
            scan->round = 0;
        else
            finish_stage(scan);
    }
    if (scan->stage == STAGE_COUNT)
        return false;
    for (int rank = 0; rank < scan->cluster->size; rank++)
        partner_of[rank] = NONE;
    int at = scan->cursor;
    for (const struct edge *edge; (edge = next_in_round(scan, &at));) {
        partner_of[edge->ranks[0]] = edge->ranks[1];
        partner_of[edge->ranks[1]] = edge->ranks[0];
    }
    *round = current_round(scan);
    return true;
}

static void keep_speeds(const struct link_scan *scan, struct edge *edge, int samples,
                        const struct link_reading *readings)
{
    struct speeds *speeds = &edge->speeds[scan->stage];
    double gigabytes = (double)scan->bytes / 1e9;
    for (int i = 0; i < samples; i++, speeds->count++) {
        for (int direction = 0; direction < 2; direction++) {
            // Only the receiver knows when the data has arrived.
            const struct link_reading *receiver = &readings[edge->ranks[1 - direction]];
            double seconds = fmax(receiver->seconds[direction][i], 1e-9);
            speeds->cpu_wait[direction][speeds->count] =
                receiver->cpu_wait[direction][i] +
                readings[edge->ranks[direction]].cpu_wait[direction][i];
            speeds->raw[direction][speeds->count] = speeds->credited[direction][speeds->count] =
                (float)(gigabytes / seconds);
        }
    }
}

static void record_edge(const struct link_scan *scan, struct edge *edge, struct record *record)
{
    const struct speeds *speeds = &edge->speeds[scan->stage];
    for (int direction = 0; direction < 2; direction++) {
        if (edge->links[direction] == NONE) {
            struct link *link = (record->cycles == 0 ? record_new_link : record_link)(
                record, edge->ranks[direction], edge->ranks[1 - direction]);
            edge->links[direction] = (int)(link - record->links);
            link->earlier_cycles += link->bandwidth_gb_s > 0;
            link->earlier_gb_s = link->bandwidth_gb_s;
        }
        struct link *link = &record->links[edge->links[direction]];
        // A link that was slow in an earlier cycle keeps the figure that shows it.
        if (link->status == LINK_SLOW)
            continue;
        link->bytes = scan->bytes;
        link->bandwidth_gb_s = link->latest_gb_s =
            speed_at(speeds->raw[direction], speeds->count, 0.5);
        // By the mean of the times, as in the sweep.
        double cycles = (double)link->earlier_cycles;
        if (cycles > 0)
            link->bandwidth_gb_s =
                (cycles + 1) / (cycles / link->earlier_gb_s + 1 / link->latest_gb_s);
    }
}

void scan_take(struct link_scan *scan, const struct link_reading *readings, struct record *record)
{
    int samples = current_round(scan).samples, at = scan->cursor;
    for (struct edge *edge; (edge = next_in_round(scan, &at));) {
        keep_speeds(scan, edge, samples, readings);
        if (samples > 0 && scan->stage != STAGE_ALONE)
            record_edge(scan, edge, record);
    }
    if (scan->stage == STAGE_SURVEY)
        scan->cursor = at;
    scan->round++;
}
