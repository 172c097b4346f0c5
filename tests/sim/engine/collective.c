#include "engine/collective.h"

#include "core/support.h"
#include "engine/nic.h"
#include "engine/offer.h"
#include "engine/payload.h"

struct progress {
    struct offer joint;
    uint64_t start_ns;
    struct nic_use nic;
};

// Runs once all ranks have arrived, which is when the modelled time starts.
static bool agree(struct team *team, struct progress *progress)
{
    const struct offer *own = &team->board->members[team->rank].offer;
    progress->joint = *own;
    for (int rank = 0; rank < team->size; rank++) {
        const struct offer *theirs = &team->board->members[rank].offer;
        if (!offers_match(team, own, rank, theirs))
            return false;
        merge_offers(&progress->joint, theirs);
    }
    progress->start_ns = sim_now_ns();
    progress->nic = nic_begin(own->shares_nic);
    return true;
}

static bool move_data(struct team *team, const struct operation *operation,
                      const struct collective_steps *steps, struct progress *progress)
{
    uint64_t bytes = operation_bytes(operation);
    for (uint64_t offset = 0; offset < bytes; offset += team->slot_bytes) {
        size_t length = sim_min(team->slot_bytes, bytes - offset);
        steps->stage(team, operation, offset, length);
        if (!team_barrier(team) || (offset == 0 && !agree(team, progress)))
            return false;
        steps->combine(team, operation, length);
        if (!team_barrier(team))
            return false;
        steps->deliver(team, operation, offset, length);
    }
    payload_finish(operation, team->device);
    return true;
}

static bool take_time(struct team *team, const struct operation *operation,
                      const struct progress *progress, uint64_t *cost_ns)
{
    uint64_t own_ns = offer_cost_ns(&progress->joint);
    if (!team_sleep_until(team, progress->start_ns + own_ns))
        return false;
    if (progress->joint.shares_nic) {
        struct member *members = team->board->members;
        if (nic_contended(&progress->nic))
            own_ns = contended_cost_ns(team, operation, &progress->joint);
        members[team->rank].settled_ns = own_ns;
        if (!team_barrier(team))
            return false;
        for (int rank = 0; rank < team->size; rank++)
            own_ns = sim_max(own_ns, members[rank].settled_ns);
    }
    *cost_ns += own_ns;
    return team_sleep_until(team, progress->start_ns + own_ns);
}

bool run_collective(struct team *team, const struct operation *operation,
                    const struct collective_steps *steps, uint64_t *cost_ns)
{
    struct member *self = &team->board->members[team->rank];
    self->offer = make_offer(team, operation);
    self->collectives_entered++;
    struct progress progress = {0};
    bool finished = move_data(team, operation, steps, &progress) &&
                    take_time(team, operation, &progress, cost_ns);
    nic_end(&progress.nic);
    return finished;
}
