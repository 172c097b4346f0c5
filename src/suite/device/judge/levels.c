// Who is behind its peers.
#include "suite/device/judge/judge.h"

#include "base/hash.h"
#include "base/sort.h"
#include "report/summary.h"

// Chips differ, and a large job has a few that beat the rest. One in this many sets no level.
enum { EXCEPTIONAL_ONE_IN = 16 };
// Devices that share a link or a memory do not share it evenly.
static const double LEAST_MARGIN_TOGETHER = 0.25;

struct entry {
    uint64_t kind;
    double rate, level;
    int rank;
};

static int by_kind_then_fastest(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->kind != b->kind ? ORDER(a->kind, b->kind) : ORDER(b->rate, a->rate);
}

static int by_rank(const void *left, const void *right)
{
    return ORDER(((const struct entry *)left)->rank, ((const struct entry *)right)->rank);
}

// A fault only ever slows a device, so the level is the middle of those that keep up with the top.
static void find_levels(struct entry *entries, int count, double margin)
{
    qsort(entries, (size_t)count, sizeof *entries, by_kind_then_fastest);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && entries[end].kind == entries[first].kind)
            end++;
        double top = entries[first + (end - first) / EXCEPTIONAL_ONE_IN].rate;
        int last = first;
        while (last + 1 < end && entries[last + 1].rate >= top * (1 - margin))
            last++;
        for (int i = first; i < end; i++)
            entries[i].level = end - first > 1 ? entries[(first + last) / 2].rate : NAN;
    }
    qsort(entries, (size_t)count, sizeof *entries, by_rank);
}

enum peers {
    SAME_MODEL,
    SAME_NODE,  // and model
    SAME_PLACE, // in nodes whose ranks have the same models at the same addresses
};

static uint64_t place_of(const struct rank_record *rank)
{
    uint64_t model = hash_number(hash_string(0, rank->device.name), (uint64_t)rank->local_rank);
    return hash_string(model, rank->device.bus_id);
}

// One for each rank, at its worst. The caller frees them.
static struct entry *list_ranks(const struct record *record, const struct standing *standings,
                                enum peers peers)
{
    struct entry *entries = NEW_ARRAY(struct entry, record->rank_count);
    uint64_t *layouts = NEW_ARRAY(uint64_t, record->nodes);
    for (int rank = 0; rank < record->rank_count; rank++)
        layouts[record->ranks[rank].node] ^= place_of(&record->ranks[rank]);
    for (int rank = 0; rank < record->rank_count; rank++) {
        const struct rank_record *own = &record->ranks[rank];
        uint64_t kind = peers == SAME_PLACE ? place_of(own) : hash_string(0, own->device.name);
        if (peers != SAME_MODEL)
            kind = hash_number(kind, peers == SAME_NODE ? (uint64_t)own->node
                                                        : hash_number(0, layouts[own->node]));
        if (!(standings[rank].best > 0)) // it is nobody's peer
            kind = hash_number(~kind, (uint64_t)rank);
        entries[rank] = (struct entry){kind, standings[rank].least, NAN, rank};
    }
    free(layouts);
    return entries;
}

static void compare(struct standing *standing, double level, double margin)
{
    standing->level = level;
    standing->is_suspect &= standing->most < level * (1 - margin);
}

static void judge_alone(const struct record *record, struct standing *standings, double margin)
{
    struct entry *peers = list_ranks(record, standings, SAME_MODEL);
    find_levels(peers, record->rank_count, margin);
    for (int rank = 0; rank < record->rank_count; rank++)
        compare(&standings[rank], peers[rank].level, margin);
    free(peers);
}

// What one device loses its neighbour may gain, and then that neighbour's twin in a healthy node
// seems slow. So at least half of a shortfall must also show in the total of the node.
static void judge_together(const struct record *record, struct standing *standings, double margin)
{
    int count = record->rank_count;
    struct entry *twins = list_ranks(record, standings, SAME_PLACE);
    struct entry *totals = list_ranks(record, standings, SAME_PLACE);
    struct entry *neighbours = list_ranks(record, standings, SAME_NODE);
    struct standing *nodes = NEW_ARRAY(struct standing, record->nodes);
    for (int rank = 0; rank < count; rank++) {
        nodes[record->ranks[rank].node].most += standings[rank].most;
        nodes[record->ranks[rank].node].least += standings[rank].least;
    }
    for (int rank = 0; rank < count; rank++)
        totals[rank].rate = nodes[record->ranks[rank].node].least;
    find_levels(twins, count, margin);
    find_levels(totals, count, margin / 2);
    find_levels(neighbours, count, margin);
    for (int rank = 0; rank < count; rank++) {
        struct standing *own = &standings[rank];
        own->may_be_wiring = isnan(twins[rank].level);
        compare(own, own->may_be_wiring ? neighbours[rank].level : twins[rank].level, margin);
        double node_shortfall = totals[rank].level - nodes[record->ranks[rank].node].most;
        own->is_suspect &= own->may_be_wiring || node_shortfall >= (own->level - own->most) / 2;
    }
    free(twins);
    free(totals);
    free(neighbours);
    free(nodes);
}

bool device_scan_add(struct device_scan *scan, const struct record *record,
                     const struct device_report *reports)
{
    int count = record->rank_count, pass = scan->passes++;
    if (pass == 0)
        scan->standings = NEW_ARRAY(struct standing, scan->figure_count * count);
    bool has_suspect = false;
    for (int figure = 0; figure < scan->figure_count; figure++) {
        struct standing *standings = &scan->standings[(size_t)figure * (size_t)count];
        for (int rank = 0; rank < count; rank++) {
            struct standing *own = &standings[rank];
            // A clock that gave no time shows no speed, and must not set the level.
            double time_us = reports[rank].time_us[figure];
            double rate = time_us > 0 ? summary_device_rate(&scan->key, time_us) : 0;
            own->best = fmax(own->best, rate);
            own->most = pass <= 1 ? rate : fmax(own->most, rate);
            own->least = pass <= 1 ? rate : fmin(own->least, rate);
            own->is_suspect |= pass == 0 && !isnan(scan->tolerance);
            own->is_suspect &= rate > 0;
        }
        if (scan->subject->figures[figure].is_together)
            judge_together(record, standings, fmax(scan->tolerance, LEAST_MARGIN_TOGETHER));
        else
            judge_alone(record, standings, scan->tolerance);
        for (int rank = 0; rank < count; rank++)
            has_suspect |= standings[rank].is_suspect;
    }
    return has_suspect && scan->passes <= DEVICE_RETESTS;
}
