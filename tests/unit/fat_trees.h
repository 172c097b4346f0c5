// Random fat trees with random faults, and the count of whom the links test names in them.
#pragma once

#include "fabric_model.h"

#include <string.h>

struct tree_score {
    int clusters, slow_nodes, named_nodes, slow_uplinks, named_uplinks;
    int healthy_nodes_named, healthy_switches_named, false_alarms, most_rounds;
};

static inline int model_below(struct world *world, int limit)
{
    return (int)(model_random(&world->random) * limit);
}

// From 16 nodes, evenly on a logarithmic scale; 1 to 8 rails; 4 to 32 nodes under each of at least
// 4 leaves; 2 or 3 tiers; oversubscribed 1 to 4 times. Each sample varies by 3% either way.
static inline struct world random_tree(uint64_t seed, int most_nodes)
{
    uint64_t random = ~(seed << 32);
    int nodes = (int)lround(16 * pow(most_nodes / 16.0, model_random(&random)));
    nodes += nodes % 4 == 1; // a leaf's only node cannot be told from it
    struct world world = make_world(nodes, 1 << (int)(4 * model_random(&random)), seed);
    world.jitter = 0.06;
    world.stumbles = 0.002;
    for (world.per_leaf = 4 << model_below(&world, 4); 4 * world.per_leaf > nodes;)
        world.per_leaf /= 2;
    world.uplink_links = world.per_leaf / (1.0 + model_below(&world, 4));
    world.across = 0.8 + 0.2 * model_random(&world.random);
    declare_switches(&world, model_below(&world, 2) ? 0 : 4 << model_below(&world, 3));
    static const enum fault_kind KINDS[] = {SLOW_NODE, SLOW_NIC, SLOW_SENDER, SLOW_UPLINK,
                                            SLOW_RAIL_UPLINK};
    for (int faults = model_below(&world, 6); faults > 0; faults--) {
        enum fault_kind kind = KINDS[model_below(&world, COUNT_OF(KINDS))];
        int rank = model_below(&world, world.record.rank_count);
        plant(&world, kind, rank, NONE, 0.85 - 0.7 * pow(model_random(&world.random), 2));
    }
    return world;
}

// Returns whether the verdict was right in every way.
static inline bool score_tree(struct tree_score *score, struct world *world)
{
    const struct record *record = &world->record;
    bool is_right = run_cycle(world);
    bool *is_named = NEW_ARRAY(bool, record->nodes), *is_slow = NEW_ARRAY(bool, record->nodes);
    bool *has_slow_uplink = NEW_ARRAY(bool, record->switch_count);
    for (const struct finding *finding = record->findings;
         finding < record->findings + record->finding_count; finding++)
        for (int i = 0; i < finding->rank_count; i++)
            is_named[record->ranks[finding->ranks[i]].node] = true;
    for (const struct fault *fault = world->faults; fault < world->faults + world->fault_count;
         fault++) {
        const struct rank_record *rank = &record->ranks[fault->rank];
        *(fault->kind >= SLOW_UPLINK ? &has_slow_uplink[rank->leaf] : &is_slow[rank->node]) = true;
    }
    for (int node = 0; node < record->nodes; node++) {
        score->slow_nodes += is_slow[node];
        score->named_nodes += is_slow[node] && is_named[node];
        score->healthy_nodes_named += !is_slow[node] && is_named[node];
        is_right &= is_slow[node] == is_named[node];
    }
    for (int i = 0; i < record->switch_count; i++) {
        bool is_blamed = record->switches[i].status == LINK_SLOW;
        score->slow_uplinks += has_slow_uplink[i];
        score->named_uplinks += has_slow_uplink[i] && is_blamed;
        score->healthy_switches_named += !has_slow_uplink[i] && is_blamed;
        is_right &= has_slow_uplink[i] == is_blamed;
    }
    score->clusters++;
    score->false_alarms += world->fault_count == 0 && record->finding_count > 0;
    score->most_rounds = world->rounds > score->most_rounds ? world->rounds : score->most_rounds;
    free(is_named);
    free(is_slow);
    free(has_slow_uplink);
    return is_right && (world->fault_count > 0 || record->finding_count == 0);
}
