// The order of a scan's rounds, and the keeping of their readings.
#include "suite/links/judge/scan.h"

void scan_init(struct link_scan *scan, const struct cluster *cluster, enum link_scope scope,
               enum metric metric, double margin)
{
    int uplinks = cluster->record->switch_count * cluster->widest;
    *scan = (struct link_scan){cluster, scope, metric, margin, .resolution = NAN};
    scan->first_edge = NEW_ARRAY(int, cluster->size);
    for (int member = 0; member < cluster->size; member++)
        scan->first_edge[member] = NONE;
    scan->uplink_best = NEW_ARRAY(double, uplinks);
    scan->known = (struct faults){NEW_ARRAY(bool, cluster->size), NEW_ARRAY(bool, uplinks)};
    scan->found = (struct faults){NEW_ARRAY(bool, cluster->size), NEW_ARRAY(bool, uplinks)};
}

void scan_free(struct link_scan *scan)
{
    buckets_free(&scan->by_round);
    void *owned[] = {scan->edges,         scan->first_edge,    scan->classes,
                     scan->samples,       scan->uplink_best,   scan->known.members,
                     scan->known.uplinks, scan->found.members, scan->found.uplinks};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
}

// Rounds in which nothing is planned are dropped.
void scan_begin_stage(struct link_scan *scan)
{
    int *rounds = NEW_ARRAY(int, scan->edge_count), most = 0;
    for (int i = 0; i < scan->edge_count; i++)
        most = scan->edges[i].round >= most ? scan->edges[i].round + 1 : most;
    int *place_of = NEW_ARRAY(int, most + 1);
    for (int i = 0; i < scan->edge_count; i++)
        if (scan->edges[i].round != NONE)
            place_of[scan->edges[i].round + 1] = 1;
    for (int round = 0; round < most; round++)
        place_of[round + 1] += place_of[round];
    scan->earlier_rounds += scan->rounds;
    for (int i = 0; i < scan->edge_count; i++) {
        struct edge *edge = &scan->edges[i];
        rounds[i] = edge->round = edge->round == NONE ? NONE : place_of[edge->round];
        if (edge->met_in == NONE && edge->round != NONE)
            edge->met_in = scan->earlier_rounds + edge->round;
    }
    scan->rounds = place_of[most];
    scan->round = scan->pass = 0;
    scan->survey_rounds = scan->stage == STAGE_SURVEY ? scan->rounds : scan->survey_rounds;
    buckets_free(&scan->by_round);
    free(scan->samples);
    scan->by_round = buckets_make(rounds, scan->rounds, NULL, scan->edge_count);
    scan->samples = NEW_ARRAY(struct samples, scan->by_round.start[scan->rounds]);
    free(place_of);
    free(rounds);
}

// A retest goes through all its rounds again and again, so that suspects and healthy pairs take
// turns and a passing disturbance hits both. Its first pass only connects. Groups of nodes change
// their pairs with each pass, so that no lucky or unlucky choice of routes lasts.
static struct link_round current_round(const struct link_scan *scan)
{
    enum traffic traffic = scan->metric == METRIC_LATENCY          ? TRAFFIC_PINGS
                           : scan->metric == METRIC_LOADED_LATENCY ? TRAFFIC_LOADED_PINGS
                                                                   : TRAFFIC_TRANSFERS;
    if (scan->stage < STAGE_RETEST)
        return (struct link_round){scan->scope, traffic, true, SURVEY_SAMPLES};
    return (struct link_round){scan->scope, traffic, scan->pass == 0 || scan->cluster->ranks,
                               scan->pass > 0};
}

static int flow_rank(const struct link_scan *scan, const struct edge *edge, int end, int flow)
{
    return cluster_flow_rank(scan->cluster, edge->ends[end], flow + end * scan->pass);
}

static void pair_off(const struct link_scan *scan, const struct edge *edge, bool is_load,
                     struct link_order *orders)
{
    for (int flow = 0; flow < scan->cluster->flows; flow++) {
        int first = flow_rank(scan, edge, 0, flow), second = flow_rank(scan, edge, 1, flow);
        if (orders[first].partner != NONE || orders[second].partner != NONE)
            continue;
        orders[first] = (struct link_order){second, true, is_load};
        orders[second] = (struct link_order){first, false, is_load};
    }
}

bool scan_next_round(struct link_scan *scan, struct link_round *round, struct link_order *orders)
{
    while (scan->stage < STAGE_COUNT && scan->round == scan->rounds) {
        if (scan->stage >= STAGE_RETEST && scan->rounds > 0 && scan->pass++ < RETEST_SAMPLES) {
            scan->round = 0;
            continue;
        }
        scan_assess(scan);
        if (++scan->stage < STAGE_COUNT)
            plan_stage(scan);
        scan_begin_stage(scan);
    }
    if (scan->stage == STAGE_COUNT)
        return false;
    *round = current_round(scan);
    for (int rank = 0; rank < scan->cluster->record->rank_count; rank++)
        orders[rank] = (struct link_order){NONE};
    for (int i = 0; i < buckets_count(&scan->by_round, scan->round); i++)
        pair_off(scan, &scan->edges[buckets_at(&scan->by_round, scan->round, i)], false, orders);
    // The load comes from pairs that have met before, with those across an uplink first.
    for (int at = 0; round->traffic == TRAFFIC_LOADED_PINGS && at < 2 * scan->edge_count; at++) {
        const struct edge *edge = &scan->edges[at % scan->edge_count];
        if ((edge->tier > 1) == (at < scan->edge_count) && edge->met_in < scan->survey_rounds &&
            !edge_has_fault(scan, edge, &scan->known))
            pair_off(scan, edge, true, orders);
    }
    return true;
}

// Flows that share an uplink have all crossed it when the last one has.
static void keep_sample(const struct link_scan *scan, const struct edge *edge, int direction,
                        int at, const struct link_reading *readings, struct samples *samples)
{
    double longest = 0;
    int to = samples->count + at;
    for (int flow = 0; flow < scan->cluster->flows; flow++) {
        const struct link_reading *sender = &readings[flow_rank(scan, edge, direction, flow)];
        const struct link_reading *receiver = &readings[flow_rank(scan, edge, !direction, flow)];
        // Only the receiver knows when the data has arrived.
        if (receiver->seconds[direction][at] < longest)
            continue;
        longest = receiver->seconds[direction][at];
        samples->cpu_wait[direction][to] =
            receiver->cpu_wait[direction][at] + sender->cpu_wait[direction][at];
        samples->sent[direction][to] = sender->sent[direction][at];
        samples->resent[direction][to] = sender->resent[direction][at];
    }
    samples->raw[direction][to] = (float)(scan->work * scan->cluster->flows / fmax(longest, 1e-9));
}

void scan_take(struct link_scan *scan, const struct link_reading *readings)
{
    int count = current_round(scan).samples;
    const int *start = &scan->by_round.start[scan->round++];
    for (int place = start[0]; place < start[1]; place++) {
        for (int at = 0; at < 2 * count; at++)
            keep_sample(scan, &scan->edges[scan->by_round.items[place]], at % 2, at / 2, readings,
                        &scan->samples[place]);
        scan->samples[place].count += count;
    }
}
