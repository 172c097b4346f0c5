// Every rank stages a chunk, reduces its own share of it, and copies out the whole result.
#include "engine/collective.h"
#include "engine/payload.h"

#include <string.h>

static void stage(struct team *team, const struct operation *operation, uint64_t offset,
                  size_t length)
{
    unsigned char *slot = team_slot(team, team->rank);
    payload_stage(operation, slot, offset, length);
    if (operation->op == REDUCE_AVG)
        average_before_sum(operation->type, slot, length / element_size(operation->type),
                           team->size);
}

static void combine(struct team *team, const struct operation *operation, size_t length)
{
    size_t size = element_size(operation->type);
    size_t first = length / size * (size_t)team->rank / (size_t)team->size;
    size_t count = length / size * (size_t)(team->rank + 1) / (size_t)team->size - first;
    unsigned char *total = team_slot(team, team->size) + first * size;

    // As in a ring, each share is reduced in an order of its own.
    int operands = 0;
    for (int step = 1; step <= team->size; step++) {
        int rank = (team->rank + step) % team->size;
        const unsigned char *operand = team_slot(team, rank) + first * size;
        for (int copy = 0; copy < team->board->members[rank].offer.copies; copy++) {
            if (operands++ == 0)
                memcpy(total, operand, count * size);
            else
                reduce_into(operation->type, operation->op, total, operand, count);
        }
    }
    if (operands == 0)
        memset(total, 0, count * size);
    if (operation->op == REDUCE_AVG)
        average_after_sum(operation->type, total, count, team->size);
}

static void deliver(struct team *team, const struct operation *operation, uint64_t offset,
                    size_t length)
{
    payload_deliver(operation, team_slot(team, team->size), offset, length);
}

bool run_allreduce(struct team *team, const struct operation *operation, uint64_t *cost_ns)
{
    static const struct collective_steps steps = {stage, combine, deliver};
    return run_collective(team, operation, &steps, cost_ns);
}
