// What the samples of one stage say about each pair, beside its peers in the same stage.
#include "suite/links/judge/scan.h"

#include "base/sort.h"
#include "record/curves.h"

static const double HARMLESS_WAIT_QUANTILE = 0.9;

// In seconds: about twice what a short sleep takes, with its timer's slack and the wake-up.
static const double LONGEST_HIDDEN_DELAY = 200e-6;

// One edge of the stage.
struct entry {
    struct edge *edge;
    struct samples *samples;
    double median;       // of the slower direction
    bool is_peer;        // it was healthy before, and the others are compared with it
    double hidden_delay; // seconds that a crowded CPU may have added to each of its samples
};

// A growing list of figures.
struct figures {
    double *values;
    int count;
};

static double quantile(struct figures *figures, double share)
{
    return sort_quantile(figures->values, figures->count, share);
}

double samples_median(const struct samples *samples, int direction)
{
    double values[RETEST_SAMPLES];
    for (int i = 0; i < samples->count; i++)
        values[i] = samples->raw[direction][i];
    return sort_quantile(values, samples->count, 0.5);
}

// The sample at this place from the slowest, in the direction where it is slower.
static double sample_at(float (*values)[RETEST_SAMPLES], int count, int place)
{
    double least = INFINITY;
    for (int direction = 0; direction < 2; direction++) {
        for (int i = 0; i < count; i++) {
            int slower = 0;
            for (int k = 0; k < count; k++)
                slower += values[direction][k] < values[direction][i] ||
                          (values[direction][k] == values[direction][i] && k < i);
            least = slower == place ? fmin(least, values[direction][i]) : least;
        }
    }
    return least;
}

#define RAW(entry, place) sample_at((entry)->samples->raw, (entry)->samples->count, place)
#define CREDITED(entry, place) sample_at((entry)->samples->credited, (entry)->samples->count, place)

// A transfer loses only a few packets, so all count together. A retest leaves out the worst, since
// a starved host can resend a whole window for nothing.
static void pool_losses(struct samples *samples)
{
    double sent = 1, resent = 0;
    int worst = 0;
    for (int i = 0; i < 2 * samples->count; i++) {
        sent += samples->sent[i % 2][i / 2];
        resent += samples->resent[i % 2][i / 2];
        worst = samples->resent[i % 2][i / 2] > samples->resent[worst % 2][worst / 2] ? i : worst;
    }
    if (samples->count == RETEST_SAMPLES) {
        sent -= samples->sent[worst % 2][worst / 2];
        resent -= samples->resent[worst % 2][worst / 2];
    }
    for (int i = 0; i < 2 * samples->count; i++) {
        samples->raw[i % 2][i / 2] = (float)(1 / (resent / sent + HARMLESS_LOSS));
        samples->cpu_wait[i % 2][i / 2] = 0;
    }
}

// A crowded CPU also delays a ping in ways that count as no wait, such as sleep and late
// interrupts. Waits in two samples of a retest show the crowd.
static double hidden_delay(const struct samples *samples)
{
    if (samples->count < RETEST_SAMPLES)
        return 0;
    double waits[RETEST_SAMPLES];
    for (int i = 0; i < RETEST_SAMPLES; i++)
        waits[i] = samples->cpu_wait[0][i];
    return fmin(sort_quantile(waits, RETEST_SAMPLES, 0.75), LONGEST_HIDDEN_DELAY);
}

// Anything can delay a ping, but only a fault delays them all. So the best stands for the rest.
static void keep_best_ping(struct samples *samples)
{
    float best = 0, cpu_wait = 0;
    for (int i = 0; i < 2 * samples->count; i++) {
        cpu_wait = samples->raw[i % 2][i / 2] > best ? samples->cpu_wait[i % 2][i / 2] : cpu_wait;
        best = fmaxf(best, samples->raw[i % 2][i / 2]);
    }
    for (int i = 0; i < 2 * samples->count; i++) {
        samples->raw[i % 2][i / 2] = best;
        samples->cpu_wait[i % 2][i / 2] = cpu_wait;
    }
}

// A fault only ever slows a path, so the peers' speed is the fastest level and not the median,
// which fails once most are slow. The level is the middle of the speeds within `window` of it.
static double fastest_level(struct figures *speeds, double window)
{
    double level = quantile(speeds, 1);
    for (int first = speeds->count - 1, before = NONE; first != before && first >= 0;) {
        before = first;
        while (first > 0 && speeds->values[first - 1] >= window * level)
            first--;
        level = speeds->values[(first + speeds->count) / 2];
    }
    return level;
}

// Such pairs may all be as slow as that one node, and so show nothing of each other.
static bool have_one_node_in_common(const struct link_scan *scan, const struct entry *entries,
                                    int count)
{
    int shared[2] = {0, 0};
    for (int at = 0; at < 4 * count; at++)
        shared[at % 2] += node_of(scan, entries[at / 4].edge->ends[at / 2 % 2]) ==
                          node_of(scan, entries->edge->ends[at % 2]);
    return scan->scope == SCOPE_INTER_NODE && (shared[0] == count || shared[1] == count);
}

// Inside a node a few pairs may be wired faster than the rest, so there it is the median after all:
// of each rank's best pair, since one slow rank of three is in most pairs.
static void find_usual_speed(struct link_scan *scan, const struct entry *entries, int count)
{
    const struct cluster *cluster = scan->cluster;
    double *best = NEW_ARRAY(double, cluster->size);
    int *members = NEW_ARRAY(int, cluster->node_count), nodes = 0, most_in_a_node = 0;
    struct figures noises = {0}, bests = {0}, speeds = {0};
    for (const struct entry *entry = entries; entry < END_OF(entries, count); entry++) {
        *APPEND(noises.values, noises.count) = RAW(entry, 0) / RAW(entry, SURVEY_SAMPLES - 1);
        *APPEND(speeds.values, speeds.count) = entry->median;
        for (int end = 0; end < 2; end++) {
            int member = entry->edge->ends[end], *in_node = &members[node_of(scan, member)];
            nodes += *in_node == 0;
            *in_node += best[member] == 0;
            most_in_a_node = *in_node > most_in_a_node ? *in_node : most_in_a_node;
            best[member] = fmax(best[member], entry->median);
        }
    }
    for (int member = 0; scan->scope == SCOPE_INTRA_NODE && member < cluster->size; member++)
        if (best[member] > 0)
            *APPEND(bests.values, bests.count) = best[member];

    double window = fmin(1 - scan->margin, quantile(&noises, 0.5));
    if (nodes >= FEWEST_PEERS || most_in_a_node >= FEWEST_PEERS)
        scan->classes[entries->edge->kind].usual =
            bests.count ? quantile(&bests, 0.5) : fastest_level(&speeds, window);
    free(speeds.values);
    free(noises.values);
    free(bests.values);
    free(members);
    free(best);
}

// A wire goes on carrying data while its ends wait for a CPU. So a wait that samples as fast as
// `good` also had explains nothing, and only the rest is credited.
static void credit_cpu_waits(const struct link_scan *scan, struct entry *entries, int count,
                             double good)
{
    struct figures waits = {0};
    for (const struct entry *entry = entries; entry < END_OF(entries, count); entry++)
        for (int i = 0; i < 2 * entry->samples->count; i++)
            if (entry->samples->raw[i % 2][i / 2] >= good * entry->edge->usual)
                *APPEND(waits.values, waits.count) = entry->samples->cpu_wait[i % 2][i / 2];
    double harmless = fmax(quantile(&waits, HARMLESS_WAIT_QUANTILE), 0);
    free(waits.values);
    for (struct entry *entry = entries; entry < END_OF(entries, count); entry++) {
        struct samples *samples = entry->samples;
        double work = scan->work * scan->cluster->flows;
        for (int i = 0; i < 2 * samples->count; i++) {
            double raw = samples->raw[i % 2][i / 2];
            double lost = fmax(samples->cpu_wait[i % 2][i / 2] - harmless, entry->hidden_delay);
            samples->credited[i % 2][i / 2] =
                (float)(lost > 0 ? work / fmax(work / raw - lost, 1e-9) : raw);
        }
    }
}

// The raw median raises suspicion, so that a disturbance does not hide a slow pair. But a pair that
// only waited for a CPU, every time, is no suspect.
static enum edge_verdict first_verdict(struct entry *entry, double threshold)
{
    if (CREDITED(entry, SURVEY_SAMPLES - 1) < threshold)
        return EDGE_SLOW;
    return entry->median < threshold && CREDITED(entry, 0) < threshold ? EDGE_DOUBTFUL : EDGE_FINE;
}

static enum edge_verdict retest_verdict(const struct link_scan *scan, struct entry *entry,
                                        double threshold)
{
    // Clear of the healthy samples in all but one: a single lucky one proves nothing.
    if (CREDITED(entry, RETEST_SAMPLES - 2) < threshold)
        return EDGE_SLOW;
    // Far too slow in three samples, and not in the rest.
    if (CREDITED(entry, 2) < (1 - scan->margin) * threshold)
        return EDGE_INTERMITTENT;
    return entry->median >= threshold ? EDGE_FINE : EDGE_DOUBTFUL;
}

// `scale` and `passing` are shares of what is usual.
static void settle(const struct link_scan *scan, struct entry *entry, double scale, double passing)
{
    struct edge *edge = entry->edge;
    double threshold = passing * edge->usual;
    if (scan->stage == STAGE_ALONE) {
        edge->is_normal_alone = is_confirmed(edge) && entry->median >= threshold;
        return;
    }
    edge->stage = scan->stage;
    edge->scale = scale;
    edge->speed = entry->median / scale;
    edge->first_speed = scan->stage == STAGE_SURVEY ? edge->speed : edge->first_speed;
    for (int direction = 0; direction < 2; direction++)
        edge->is_short[direction] = samples_median(entry->samples, direction) < threshold;
    if (isnan(edge->usual) || edge_has_fault(scan, edge, &scan->known))
        return;
    if (scan->stage < STAGE_RETEST) {
        edge->verdict = first_verdict(entry, threshold);
        edge->first_verdict = scan->stage == STAGE_SURVEY ? edge->verdict : edge->first_verdict;
        return;
    }
    edge->verdict = retest_verdict(scan, entry, threshold);
    edge->holds_speed = CREDITED(entry, 2) >= threshold;
    bool is_steady =
        RAW(entry, 1) >= (1 - fmin(scan->margin, 0.1)) * RAW(entry, RETEST_SAMPLES - 1);
    edge->steadiness = is_steady ? 1 : -1;
}

// Where the quartiles of the healthy samples are further apart than the margin, so must a suspect
// be.
static double passing_share(const struct link_scan *scan, double low, double high)
{
    return low * fmin(low / high, 1 - scan->margin);
}

static void assess_class(struct link_scan *scan, struct entry *entries, int count)
{
    bool is_survey = scan->stage == STAGE_SURVEY;
    if (is_survey && !scan->not_judged && !have_one_node_in_common(scan, entries, count))
        find_usual_speed(scan, entries, count);
    struct figures medians = {0}, samples = {0};
    for (struct entry *entry = entries; entry < END_OF(entries, count); entry++) {
        double usual = entry->edge->usual = scan->classes[entry->edge->kind].usual;
        if (entry->is_peer)
            *APPEND(medians.values, medians.count) = entry->median / usual;
        for (int i = 0; entry->is_peer && i < 2 * entry->samples->count; i++)
            *APPEND(samples.values, samples.count) = entry->samples->raw[i % 2][i / 2] / usual;
    }
    double scale = medians.count > 0 ? quantile(&medians, 0.5) : 1, low = quantile(&samples, 0.25);
    bool is_retest = scan->stage >= STAGE_RETEST;
    double passing =
        is_retest ? passing_share(scan, low, quantile(&samples, 0.75)) : (1 - scan->margin) * scale;
    free(medians.values);
    free(samples.values);
    credit_cpu_waits(scan, entries, count, is_retest ? low : (1 - scan->margin / 2) * scale);
    for (int i = 0; i < count; i++)
        settle(scan, &entries[i], scale, passing);
}

// A pair is confirmed slow when its fast samples stay under its peers' slow ones by the margin, so
// the spread of the healthy samples adds to the deficit that it takes.
static void find_resolution(struct link_scan *scan, const struct entry *entries, int count)
{
    struct figures raw = {0}, credited = {0};
    for (const struct entry *entry = entries; entry < END_OF(entries, count); entry++) {
        enum edge_verdict verdict = entry->edge->verdict;
        for (int i = 0; verdict != EDGE_UNJUDGED && verdict != EDGE_SLOW && i < 2 * SURVEY_SAMPLES;
             i++) {
            *APPEND(raw.values, raw.count) = entry->samples->raw[i % 2][i / 2] / entry->edge->usual;
            *APPEND(credited.values, credited.count) =
                entry->samples->credited[i % 2][i / 2] / entry->edge->usual;
        }
    }
    scan->resolution = 1 - passing_share(scan, quantile(&raw, 0.25) / quantile(&credited, 0.75), 1);
    free(raw.values);
    free(credited.values);
}

static void find_uplink_speeds(struct link_scan *scan)
{
    const struct cluster *cluster = scan->cluster;
    for (int i = 0; i < cluster->record->switch_count * cluster->widest; i++)
        scan->uplink_best[i] = 0;
    for (int at = 0, switches[MOST_UPLINKS]; at < 2 * scan->edge_count; at++) {
        const struct edge *edge = &scan->edges[at / 2];
        for (int i = edge_uplinks(scan, edge, at % 2, switches); i-- > 0;) {
            double *best = &scan->uplink_best[uplink_of(scan, switches[i], edge->ends[at % 2])];
            *best = fmax(*best, edge->speed);
        }
    }
}

void scan_assess(struct link_scan *scan)
{
    int count = scan->by_round.start[scan->rounds];
    if (count == 0)
        return;
    int *kinds = NEW_ARRAY(int, count);
    for (int place = 0; place < count; place++)
        kinds[place] = scan->edges[scan->by_round.items[place]].kind;
    struct buckets by_kind = buckets_make(kinds, scan->class_count, NULL, count);
    struct entry *entries = NEW_ARRAY(struct entry, count);
    for (int i = 0; i < by_kind.start[scan->class_count]; i++) {
        struct edge *edge = &scan->edges[scan->by_round.items[by_kind.items[i]]];
        entries[i] =
            (struct entry){edge, &scan->samples[by_kind.items[i]], .is_peer = is_peer(scan, edge)};
        if (scan->metric == METRIC_LOSS) {
            pool_losses(entries[i].samples);
        } else if (scan->metric != METRIC_BANDWIDTH) {
            entries[i].hidden_delay = hidden_delay(entries[i].samples);
            keep_best_ping(entries[i].samples);
        }
        entries[i].median = RAW(&entries[i], entries[i].samples->count / 2);
    }
    for (int kind = 0; kind < scan->class_count; kind++)
        if (buckets_count(&by_kind, kind) > 0)
            assess_class(scan, entries + by_kind.start[kind], buckets_count(&by_kind, kind));
    if (scan->stage == STAGE_SURVEY && scan->metric == METRIC_BANDWIDTH)
        find_resolution(scan, entries, by_kind.start[scan->class_count]);
    find_uplink_speeds(scan);
    for (int i = 0; i < scan->edge_count; i++)
        scan->edges[i].round = NONE;
    free(entries);
    buckets_free(&by_kind);
    free(kinds);
}
