// Whom the links test names in modelled fat trees: fat_trees FIRST_SEED COUNT MOST_NODES.
// Prints each cluster with a wrong verdict to standard error, and the counts as JSON.
#include "../tests/unit/fat_trees.h"

#include <stdio.h>

static void describe(struct text *text, const struct world *world, long seed)
{
    const struct record *record = &world->record;
    text_add(text, "seed %ld: %d nodes of %d ranks, %d to a leaf, uplinks of %.1f links\n", seed,
             record->nodes, record->rank_count / record->nodes, world->per_leaf,
             world->uplink_links);
    for (const struct fault *fault = world->faults; fault < world->faults + world->fault_count;
         fault++)
        text_add(text, "  planted: kind %d at rank %d under leaf%d, leaving %.2f\n", fault->kind,
                 fault->rank, model_leaf(world, fault->rank), fault->share);
    for (int i = 0; i < record->finding_count; i++)
        text_add(text, "  found: %s\n", record->findings[i].message);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    long first = strtol(argv[1], NULL, 10), count = strtol(argv[2], NULL, 10);
    struct tree_score score = {0};
    struct text wrong = {0};
    for (long seed = first; seed < first + count; seed++) {
        struct world world = random_tree((uint64_t)seed, (int)strtol(argv[3], NULL, 10));
        if (!score_tree(&score, &world))
            describe(&wrong, &world, seed);
        record_free(&world.record);
    }
    bool ok =
        fputs(text_chars(&wrong), stderr) >= 0 &&
        printf(
            "{\"clusters\": %d, \"slow_nodes\": %d, \"named_nodes\": %d, \"slow_uplinks\": %d, "
            "\"named_uplinks\": %d, \"healthy_nodes_named\": %d, \"healthy_switches_named\": %d, "
            "\"false_alarms\": %d, \"most_rounds\": %d}\n",
            score.clusters, score.slow_nodes, score.named_nodes, score.slow_uplinks,
            score.named_uplinks, score.healthy_nodes_named, score.healthy_switches_named,
            score.false_alarms, score.most_rounds) > 0;
    text_free(&wrong);
    return ok ? 0 : 1;
}
