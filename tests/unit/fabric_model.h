// A fat tree that does not exist, with noise and planted faults. It drives the real pairing and
// judging code, for the tests and for bench/fat_trees.c.
#pragma once

#include "base/hash.h"
#include "suite/links/judge/procedure.h"

#include <stdlib.h>

enum fault_kind {
    SLOW_RANK,
    SLOW_SENDER,
    SLOW_NIC,
    SLOW_NODE,
    SLOW_INSIDE,
    SLOW_PATH,
    SHARED_NIC,
    FITFUL_RANK,
    STARVED_RANK,
    SLOW_RECEIVER,
    SLOW_UPLINK, // of the rank's leaf, on every rail
    SLOW_RAIL_UPLINK,
    LOSSY_NODE, // loses `share` of its packets
    LATE_NODE,  // its messages take 1 / `share` as long
    LATE_UNDER_LOAD,
    FITFUL_PATH,
};

struct fault {
    enum fault_kind kind;
    int rank, other;
    double share; // of the healthy speed
};

struct world {
    struct record record;
    uint64_t random;
    double jitter;          // every sample is up to this much slower
    double stumbles;        // the chance that a sample takes up to four times as long
    double idle_waits;      // ranks wait up to this long for a CPU, while the wire goes on
    double ping_waits;      // ranks wait this long for a CPU in two of every three samples of pings
    int partners;           // 3 if not set
    const char *not_judged; // why speed means nothing, or NULL
    int island; // inside a node, only ranks in the same block of this many have the fast path
    bool is_congested; // pairs far apart halve when most of the cluster sends

    int per_leaf;        // nodes; 0 for one switch
    double across;       // the share of its speed that a lone pair keeps across leaves
    double uplink_links; // what a leaf's uplink carries on each rail, in links; 0 for no limit
    bool queues_across;  // under load, pings to and from the first leaf take far longer
    bool are_racks;      // NVLink joins the nodes of a leaf

    struct fault faults[40];
    int fault_count;
    int rounds; // that were run

    // Of the present round.
    const struct link_order *orders;
    int busy_ranks, (*flows)[2]; // by leaf and rail: those that send first, and second
};

static const double MODEL_NIC_GB_S = 50, MODEL_NVLINK_GB_S = 333, MODEL_HOP_SECONDS = 2e-6;

// In [0, 1).
static inline double model_random(uint64_t *state)
{
    return (double)(hash_number(hash_number(0, ++*state), 1) >> 11) / 0x1p53;
}

static inline struct world make_world(int nodes, int width, uint64_t seed)
{
    struct world world = {.random = seed << 32, .jitter = 0.03, .stumbles = 0.02, .across = 1};
    record_init(&world.record);
    record_set_rank_count(&world.record, nodes * width);
    world.record.nodes = nodes;
    for (int rank = 0; rank < nodes * width; rank++) {
        world.record.ranks[rank].node = rank / width;
        world.record.ranks[rank].local_rank = rank % width;
        PUT(world.record.ranks[rank].host, "gpu%04d", rank / width);
    }
    return world;
}

static inline int model_leaf(const struct world *world, int rank)
{
    return world->per_leaf ? world->record.ranks[rank].node / world->per_leaf : 0;
}

static inline int add_switch(struct record *record, int parent, const char *kind, int number)
{
    struct network_switch *added = APPEND(record->switches, record->switch_count);
    *added = (struct network_switch){.parent = parent, .uplink_gb_s = NAN};
    PUT(added->name, "%s%d", kind, number);
    return record->switch_count - 1;
}

// Lets the record know the switches, with so many leaves under each spine, or 0 for all.
static inline void declare_switches(struct world *world, int per_spine)
{
    struct record *record = &world->record;
    int top = world->are_racks ? NONE : add_switch(record, NONE, "core", 0), spine = top;
    for (int rank = 0, leaf = NONE; rank < record->rank_count; rank++) {
        int number = model_leaf(world, rank);
        if (rank == 0 || number != model_leaf(world, rank - 1)) {
            if (per_spine && number % per_spine == 0)
                spine = add_switch(record, top, "spine", number / per_spine);
            leaf = add_switch(record, spine, "leaf", number);
        }
        record->ranks[rank].leaf = leaf;
        record->ranks[rank].domain = world->are_racks ? number : NONE;
    }
}

static inline void plant(struct world *world, enum fault_kind kind, int rank, int other,
                         double share)
{
    world->faults[world->fault_count++] = (struct fault){kind, rank, other, share};
}

static inline bool takes_nvlink(const struct world *world, int from, int to)
{
    return world->record.ranks[from].node == world->record.ranks[to].node ||
           (world->are_racks && model_leaf(world, from) == model_leaf(world, to));
}

static inline bool touches_node(const struct world *world, const struct fault *fault, int from,
                                int to)
{
    const struct rank_record *ranks = world->record.ranks;
    return ranks[from].node == ranks[fault->rank].node || ranks[to].node == ranks[fault->rank].node;
}

static inline bool slows_transfer(struct world *world, const struct fault *fault, int from, int to)
{
    bool is_inside = takes_nvlink(world, from, to),
         has_rank = from == fault->rank || to == fault->rank;
    bool has_other = from == fault->other || to == fault->other;
    switch (fault->kind) {
    case SLOW_RANK:
    case STARVED_RANK:
        return has_rank;
    case SLOW_SENDER:
        return from == fault->rank;
    case SLOW_RECEIVER:
        return to == fault->rank;
    case SLOW_NIC:
        return has_rank && !is_inside;
    case SLOW_NODE:
    case SLOW_INSIDE:
        return touches_node(world, fault, from, to) && is_inside == (fault->kind == SLOW_INSIDE);
    case SLOW_PATH:
        return has_rank && has_other;
    case FITFUL_PATH:
        return has_rank && has_other && model_random(&world->random) < 0.3;
    case SHARED_NIC:
        return !is_inside && (has_rank || has_other) &&
               world->orders[fault->rank].partner != NONE &&
               world->orders[fault->other].partner != NONE;
    case FITFUL_RANK:
        return has_rank && model_random(&world->random) < 0.6;
    default:
        return false;
    }
}

static inline int *flows_beside(const struct world *world, int rank)
{
    int width = world->record.rank_count / world->record.nodes;
    return &world->flows[model_leaf(world, rank) * width + rank % width]
                        [world->orders[rank].sends_first];
}

// The share of a link's speed that this rank's uplink leaves it.
static inline double uplink_share(const struct world *world, int rank)
{
    double links = world->uplink_links > 0 ? world->uplink_links : INFINITY;
    const struct rank_record *ranks = world->record.ranks;
    // A fault takes its share from what the nodes of a half-empty leaf could have used.
    int nodes = world->record.nodes - model_leaf(world, rank) * world->per_leaf;
    for (const struct fault *fault = world->faults; fault < world->faults + world->fault_count;
         fault++)
        if (model_leaf(world, fault->rank) == model_leaf(world, rank) &&
            (fault->kind == SLOW_UPLINK ||
             (fault->kind == SLOW_RAIL_UPLINK &&
              ranks[fault->rank].local_rank == ranks[rank].local_rank)))
            links = fmin(links, nodes) * fault->share;
    return links / *flows_beside(world, rank);
}

static inline double model_noise(struct world *world)
{
    double noise = 1 + world->jitter * model_random(&world->random);
    return model_random(&world->random) < world->stumbles
               ? noise * (1 + 3 * model_random(&world->random))
               : noise;
}

// For 1 GB.
static inline double transfer_seconds(struct world *world, int from, int to)
{
    const struct rank_record *a = &world->record.ranks[from], *b = &world->record.ranks[to];
    double share = 1;
    for (int i = 0; i < world->fault_count; i++)
        if (slows_transfer(world, &world->faults[i], from, to))
            share = fmin(share, world->faults[i].share);
    if (model_leaf(world, from) != model_leaf(world, to))
        share =
            world->across * fmin(share, fmin(uplink_share(world, from), uplink_share(world, to)));
    if (a->node == b->node && world->island &&
        a->local_rank / world->island != b->local_rank / world->island)
        share *= 0.4;
    if (world->is_congested && 2 * world->busy_ranks > world->record.rank_count &&
        (a->node + b->node) % 4 == 0)
        share *= 0.5;
    return model_noise(world) / share /
           (takes_nvlink(world, from, to) ? MODEL_NVLINK_GB_S : MODEL_NIC_GB_S);
}

// Of a fault of this kind on the cable of either end.
static inline double cable_fault(const struct world *world, enum fault_kind kind, int from, int to,
                                 double otherwise)
{
    for (const struct fault *fault = world->faults; fault < world->faults + world->fault_count;
         fault++)
        if (fault->kind == kind && touches_node(world, fault, from, to) &&
            !takes_nvlink(world, from, to))
            return fault->share;
    return otherwise;
}

static inline double ping_seconds(struct world *world, enum traffic traffic, int from, int to)
{
    double hops = model_leaf(world, from) == model_leaf(world, to) ? 1 : 1.5;
    if (traffic == TRAFFIC_LOADED_PINGS)
        hops *= 2 / cable_fault(world, LATE_UNDER_LOAD, from, to, 1);
    if (traffic == TRAFFIC_LOADED_PINGS && world->queues_across &&
        (model_leaf(world, from) == 0) != (model_leaf(world, to) == 0))
        hops *= 50;
    return MODEL_HOP_SECONDS * hops * model_noise(world) /
           cable_fault(world, LATE_NODE, from, to, 1);
}

static inline float model_cpu_wait(struct world *world, int rank, int partner, double seconds)
{
    const struct fault *fault = &world->faults[0];
    if (fault->kind == STARVED_RANK && (rank == fault->rank || partner == fault->rank))
        return (float)(seconds * (1 - fault->share));
    return world->idle_waits > 0 ? (float)(world->idle_waits * model_random(&world->random)) : 0;
}

static inline struct link_reading model_reading(struct world *world, struct link_round round,
                                                int rank)
{
    enum { SEGMENTS = 1000 };
    struct link_reading reading = {0};
    int partner = world->orders[rank].partner, in = world->orders[rank].sends_first;
    for (int at = 0; partner != NONE && at < round.samples; at++) {
        if (round.traffic != TRAFFIC_TRANSFERS) {
            double wait = world->ping_waits *
                          ((at + (int)(hash_number(0, (uint64_t)world->rounds) >> 40)) % 3 > 0);
            reading.cpu_wait[0][at] = reading.cpu_wait[1][at] = (float)wait;
            reading.seconds[0][at] = reading.seconds[1][at] =
                (float)(ping_seconds(world, round.traffic, rank, partner) + wait);
            continue;
        }
        double seconds = transfer_seconds(world, partner, rank);
        reading.seconds[in][at] = (float)seconds;
        reading.cpu_wait[in][at] = model_cpu_wait(world, rank, partner, seconds);
        reading.sent[!in][at] = SEGMENTS;
        reading.resent[!in][at] =
            (float)(SEGMENTS * cable_fault(world, LOSSY_NODE, rank, partner, 0));
    }
    return reading;
}

// False if the orders did not make disjoint pairs.
static inline bool run_cycle(struct world *world)
{
    int size = world->record.rank_count;
    uint64_t seed = hash_number(1, world->random >> 32);
    struct procedure *procedure = procedure_start(
        &world->record,
        &(struct link_settings){world->partners ? world->partners : 3, 0.1, false, {seed, seed}});
    struct link_order *orders = NEW_ARRAY(struct link_order, size);
    struct link_reading *readings = NEW_ARRAY(struct link_reading, size);
    bool are_disjoint = true;
    world->orders = orders;
    int scope = NONE;
    for (struct link_round round; procedure_next_round(procedure, &round, orders);
         world->rounds++) {
        if (scope != (int)round.scope)
            procedure_set_size(procedure, round.scope, 1000000000, world->not_judged);
        scope = (int)round.scope;
        world->flows = (int(*)[2])NEW_ARRAY(int, 2 * size);
        world->busy_ranks = 0;
        for (int rank = 0, partner; rank < size; rank++) {
            if ((partner = orders[rank].partner) == NONE)
                continue;
            are_disjoint &= orders[partner].partner == rank &&
                            orders[partner].sends_first != orders[rank].sends_first;
            world->busy_ranks++;
            if (model_leaf(world, rank) != model_leaf(world, partner))
                ++*flows_beside(world, rank);
        }
        for (int rank = 0; rank < size; rank++)
            readings[rank] = model_reading(world, round, rank);
        procedure_take(procedure, readings);
        free(world->flows);
    }
    procedure_judge(procedure);
    procedure_free(procedure);
    free(orders);
    free(readings);
    world->record.cycles++;
    return are_disjoint;
}
