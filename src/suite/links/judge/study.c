// The order of a study's rounds, and the keeping of their readings.
#include "suite/links/judge/edges.h"

#include "base/alloc.h"

#include <math.h>
#include <stdlib.h>

void study_init(struct link_study *study, const struct cluster *cluster, enum link_scope scope,
                int partners, double margin)
{
    *study = (struct link_study){.cluster = cluster, .scope = scope, .margin = margin};
    study->first_edge = NEW_ARRAY(int, cluster->size);
    for (int rank = 0; rank < cluster->size; rank++)
        study->first_edge[rank] = NONE;
    struct schedule schedule = schedule_pairs(cluster, scope, partners);
    for (int i = 0; i < schedule.pair_count; i++) {
        const struct pair *pair = &schedule.pairs[i];
        edge_add(study, pair->ranks[0], pair->ranks[1])->round[STAGE_SURVEY] = pair->round;
    }
    study->rounds[STAGE_SURVEY] = schedule.rounds;
    study->possible_pairs = schedule.possible_pairs;
    free(schedule.pairs);
}

void study_free(struct link_study *study)
{
    free(study->edges);
    free(study->first_edge);
    free(study->classes);
}

// A retest goes through all its rounds again and again, so that suspects and healthy pairs take
// turns and a passing disturbance hits both. Its first pass only connects.
static struct link_round current_round(const struct link_study *study)
{
    if (study->stage == STAGE_SURVEY)
        return (struct link_round){true, SURVEY_SAMPLES};
    return (struct link_round){study->pass == 0, study->pass > 0};
}

static void finish_stage(struct link_study *study)
{
    enum stage stage = study->stage++;
    study->round = study->pass = study->cursor = 0;
    if (stage == STAGE_SURVEY) {
        survey_assess(study);
        study->rounds[STAGE_LOADED] = retest_plan_loaded(study);
        return;
    }
    retest_assess(study, stage);
    if (stage == STAGE_LOADED)
        study->rounds[STAGE_ALONE] = retest_plan_alone(study);
}

// The next edge of the current round from `*at` on, or NULL.
static struct edge *next_in_round(const struct link_study *study, int *at)
{
    for (; *at < study->edge_count; ++*at) {
        int round = study->edges[*at].round[study->stage];
        if (round == study->round)
            return &study->edges[(*at)++];
        if (study->stage == STAGE_SURVEY) // its edges are in order
            break;
    }
    return NULL;
}

bool study_next_round(struct link_study *study, struct link_round *round, int *partner_of)
{
    while (study->stage < STAGE_COUNT && study->round == study->rounds[study->stage]) {
        if (study->stage != STAGE_SURVEY && study->round > 0 && study->pass++ < RETEST_SAMPLES)
            study->round = 0;
        else
            finish_stage(study);
    }
    if (study->stage == STAGE_COUNT)
        return false;
    for (int rank = 0; rank < study->cluster->size; rank++)
        partner_of[rank] = NONE;
    int at = study->cursor;
    for (const struct edge *edge; (edge = next_in_round(study, &at));) {
        partner_of[edge->ranks[0]] = edge->ranks[1];
        partner_of[edge->ranks[1]] = edge->ranks[0];
    }
    *round = current_round(study);
    return true;
}

static void keep_speeds(const struct link_study *study, struct edge *edge, int samples,
                        const struct link_reading *readings)
{
    struct speeds *speeds = &edge->speeds[study->stage];
    double gigabytes = (double)study->bytes / 1e9;
    for (int i = 0; i < samples; i++, speeds->count++) {
        for (int direction = 0; direction < 2; direction++) {
            // Only the receiver knows when the data has arrived.
            const struct link_reading *receiver = &readings[edge->ranks[1 - direction]];
            double seconds = fmax(receiver->seconds[direction][i], 1e-9);
            speeds->cpu_wait[direction][speeds->count] =
                receiver->cpu_wait[direction][i] +
                readings[edge->ranks[direction]].cpu_wait[direction][i];
            speeds->raw[direction][speeds->count] = speeds->hoped[direction][speeds->count] =
                (float)(gigabytes / seconds);
        }
    }
}

static void record_edge(const struct link_study *study, struct edge *edge, struct record *record)
{
    const struct speeds *speeds = &edge->speeds[study->stage];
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
        link->bytes = study->bytes;
        link->bandwidth_gb_s = link->latest_gb_s =
            speed_at(speeds->raw[direction], speeds->count, 0.5);
        // By the mean of the times, as in the sweep.
        double cycles = (double)link->earlier_cycles;
        if (cycles > 0)
            link->bandwidth_gb_s =
                (cycles + 1) / (cycles / link->earlier_gb_s + 1 / link->latest_gb_s);
    }
}

void study_take(struct link_study *study, const struct link_reading *readings,
                struct record *record)
{
    int samples = current_round(study).samples, at = study->cursor;
    for (struct edge *edge; (edge = next_in_round(study, &at));) {
        keep_speeds(study, edge, samples, readings);
        if (samples > 0 && study->stage != STAGE_ALONE)
            record_edge(study, edge, record);
    }
    if (study->stage == STAGE_SURVEY)
        study->cursor = at;
    study->round++;
}
