// The frame of every collective: agree on the call, pass the inputs through the slots in chunks,
// and take the modelled time.
#include "core/contention.h"
#include "core/support.h"
#include "engine/collect.h"
#include "engine/offer.h"
#include "engine/payload.h"

struct progress {
    struct offer joint;
    struct sim_use nic;
};

// Runs once all ranks have arrived, which is when the modelled time starts.
static bool agree(struct team *team, struct progress *progress)
{
    const struct offer *own = team_offer(team, team->rank);
    progress->joint = *own;
    for (int rank = 0; rank < team->size; rank++) {
        const struct offer *theirs = team_offer(team, rank);
        if (!offers_match(team, own, rank, theirs))
            return false;
        merge_offers(&progress->joint, theirs);
    }
    progress->nic = sim_use_begin(SIM_NIC, own->shares_nic);
    return true;
}

static void stage(const struct team *team, const struct operation *operation,
                  const struct chunk *chunk)
{
    if (!operation->input)
        return;
    unsigned char *slot = team_slot(team, team->rank, chunk->slots);
    payload_stage(operation, slot, chunk->offset, chunk->length);
    if (operation->op == REDUCE_AVG)
        average_before_sum(operation->type, slot, chunk->length / element_size(operation->type),
                           team->size);
}

static bool move_data(struct team *team, const struct operation *operation,
                      struct progress *progress)
{
    uint64_t bytes = operation->input_bytes;
    for (uint64_t offset = 0; offset < bytes; offset += team->slot_bytes) {
        struct chunk chunk = {offset, sim_min(team->slot_bytes, bytes - offset),
                              team->chunks_staged++ % 2 ? SLOT_ODD_CHUNKS : SLOT_EVEN_CHUNKS};
        stage(team, operation, &chunk);
        if (!team_barrier(team) || (offset == 0 && !agree(team, progress)) ||
            !collect(team, operation, &chunk))
            return false;
    }
    payload_finish(operation, team->device);
    return true;
}

static bool take_time(struct team *team, const struct operation *operation,
                      const struct progress *progress, uint64_t *cost_ns)
{
    uint64_t own_ns = offer_cost_ns(&progress->joint);
    if (!team_sleep_until(team, progress->joint.made_ns + own_ns))
        return false;
    if (progress->joint.shares_nic) {
        struct member *members = team->board->members;
        if (sim_use_contended(&progress->nic))
            own_ns = contended_cost_ns(team, operation, &progress->joint);
        members[team->rank].settled_ns = own_ns;
        if (!team_barrier(team))
            return false;
        for (int rank = 0; rank < team->size; rank++)
            own_ns = sim_max(own_ns, members[rank].settled_ns);
    }
    *cost_ns += own_ns;
    return team_sleep_until(team, progress->joint.made_ns + own_ns);
}

bool run_collective(struct team *team, const struct operation *operation, uint64_t *cost_ns)
{
    team->board->members[team->rank].collectives_entered++;
    *team_offer(team, team->rank) = make_offer(team, operation);
    struct progress progress = {0};
    bool finished =
        move_data(team, operation, &progress) && take_time(team, operation, &progress, cost_ns);
    sim_use_end(&progress.nic);
    return finished;
}
