// Sends and receives. All those of one launch advance together, each as a small state machine.
// Large sends take turns at one slot, which is filled only for a receiver that has posted and so
// always empties. Small ones have a lane for each peer.
#include "core/contention.h"
#include "core/support.h"
#include "engine/offer.h"
#include "engine/payload.h"

#include <stdlib.h>

enum phase {
    QUEUED,   // behind an earlier transfer on its channel, or stuck for good
    POSTED,   // waiting for the peer's call
    MOVING,   // passing chunks
    PACING,   // waiting out the modelled time
    SETTLING, // waiting to hear whether the peer's NIC was contended
    ENDING,   // waiting out what contention added
    DONE
};

struct transfer {
    const struct operation *operation;
    const struct transfer *predecessor;
    struct channel_end *own;
    struct channel_end *theirs;
    enum phase phase;
    struct offer joint;
    uint64_t offset;
    uint64_t chunks_left;
    uint64_t start_ns;
    uint64_t cost_ns;
    uint64_t done_at_ns; // modelled, from the start of the launch
    struct sim_use nic;
};

struct batch {
    struct team *team;
    struct transfer *transfers;
    size_t count;
    const struct transfer *slot_user;
};

static struct channel *channel_between(const struct team *team, int sender, int receiver)
{
    return &team->channels[(size_t)sender * (size_t)team->size + (size_t)receiver];
}

static struct channel_end *end_of(const struct team *team, bool sending, int rank, int peer)
{
    return sending ? &channel_between(team, rank, peer)->sender
                   : &channel_between(team, peer, rank)->receiver;
}

static bool is_send(const struct transfer *transfer)
{
    return transfer->operation->kind == OPERATION_SEND;
}

static void ring_peer(const struct batch *batch, const struct transfer *transfer)
{
    struct member *peer = &batch->team->board->members[transfer->operation->peer];
    peer->doorbell++;
    if (atomic_exchange(&peer->napping, false))
        sim_futex_advance(&peer->doorbell);
}

static bool post(struct batch *batch, struct transfer *transfer)
{
    const bool *has = transfer->operation->effects.has;
    if (has[SIM_STALL] || has[SIM_DEAD_NIC] ||
        (transfer->predecessor && transfer->predecessor->phase != DONE))
        return false;
    transfer->own->offer = make_offer(batch->team, transfer->operation);
    transfer->own->offer.alone = batch->count == 1;
    transfer->own->posted++;
    ring_peer(batch, transfer);
    transfer->phase = POSTED;
    return true;
}

// Raises an error if the peer is in a call that cannot end before this transfer does.
static void detect_deadlock(const struct batch *batch, const struct transfer *transfer)
{
    struct team *team = batch->team;
    int peer = transfer->operation->peer;
    const struct member *members = team->board->members;
    const struct channel_end *mirror = end_of(team, is_send(transfer), peer, team->rank);
    const struct channel_end *answer = end_of(team, !is_send(transfer), team->rank, peer);
    const char *call = NULL;
    if (members[peer].collectives_entered > members[team->rank].collectives_entered)
        call = "a collective";
    else if (batch->count == 1 && mirror->posted > answer->posted && mirror->offer.alone)
        call = "the same call";
    if (!call)
        return;
    char text[ERROR_TEXT_SIZE];
    sim_format(text, sizeof text, "mismatched calls: rank %d %s rank %d, which is in %s",
               team->rank, is_send(transfer) ? "sends to" : "receives from", peer, call);
    error_cell_set(&team->board->error, TEAM_MISUSE, text);
}

static bool match(struct batch *batch, struct transfer *transfer)
{
    struct team *team = batch->team;
    if (transfer->theirs->posted != transfer->own->posted) {
        detect_deadlock(batch, transfer);
        return false;
    }
    transfer->joint = transfer->own->offer;
    if (!offers_match(team, &transfer->joint, transfer->operation->peer, &transfer->theirs->offer))
        return false;
    merge_offers(&transfer->joint, &transfer->theirs->offer);
    transfer->chunks_left =
        (operation_bytes(transfer->operation) + team->slot_bytes - 1) / team->slot_bytes;
    transfer->start_ns = sim_now_ns();
    transfer->cost_ns = offer_cost_ns(&transfer->joint);
    transfer->nic = sim_use_begin(SIM_NIC, transfer->own->offer.shares_nic);
    transfer->phase = MOVING;
    return true;
}

static size_t lane_bytes(const struct team *team)
{
    return team->slot_bytes / (size_t)team->size;
}

static bool is_small(const struct team *team, const struct transfer *transfer)
{
    return operation_bytes(transfer->operation) <= lane_bytes(team);
}

static unsigned char *slot_of(const struct team *team, const struct transfer *transfer)
{
    int sender = is_send(transfer) ? team->rank : transfer->operation->peer;
    int receiver = is_send(transfer) ? transfer->operation->peer : team->rank;
    if (!is_small(team, transfer))
        return team_slot(team, sender, SLOT_LARGE_SEND);
    return team_slot(team, sender, SLOT_SMALL_SENDS) + (size_t)receiver * lane_bytes(team);
}

static bool claim_slot(struct batch *batch, const struct transfer *transfer)
{
    if (is_small(batch->team, transfer))
        return true;
    if (!batch->slot_user)
        batch->slot_user = transfer;
    return batch->slot_user == transfer;
}

static bool move(struct batch *batch, struct transfer *transfer)
{
    struct team *team = batch->team;
    const struct operation *operation = transfer->operation;
    bool slot_is_full = transfer->own->chunks != transfer->theirs->chunks;
    if (is_send(transfer) && slot_is_full)
        return false;
    if (batch->slot_user == transfer)
        batch->slot_user = NULL;
    if (transfer->chunks_left == 0) {
        payload_finish(operation, team->device);
        transfer->phase = PACING;
        return true;
    }

    size_t length = sim_min(team->slot_bytes, operation_bytes(operation) - transfer->offset);
    if (is_send(transfer) && claim_slot(batch, transfer)) {
        payload_stage(operation, slot_of(team, transfer), transfer->offset, length);
    } else if (!is_send(transfer) && slot_is_full) {
        payload_deliver(operation, slot_of(team, transfer), transfer->offset, length);
    } else {
        return false;
    }
    transfer->offset += length;
    transfer->chunks_left--;
    transfer->own->chunks++;
    ring_peer(batch, transfer);
    return true;
}

static uint64_t deadline_of(const struct transfer *transfer)
{
    bool timed = transfer->phase == PACING || transfer->phase == ENDING;
    return timed ? transfer->start_ns + transfer->cost_ns : SIM_NEVER;
}

static bool pace(struct batch *batch, struct transfer *transfer)
{
    if (sim_now_ns() < deadline_of(transfer))
        return false;
    // Without data, only settling shows that the peer has read this rank's offer.
    if (!transfer->joint.shares_nic && transfer->operation->count > 0) {
        transfer->phase = ENDING;
        return true;
    }
    if (sim_use_contended(&transfer->nic))
        transfer->cost_ns = contended_cost_ns(batch->team, transfer->operation, &transfer->joint);
    transfer->own->settled_ns = transfer->cost_ns;
    transfer->own->settled++;
    ring_peer(batch, transfer);
    transfer->phase = SETTLING;
    return true;
}

static bool settle(struct batch *batch, struct transfer *transfer)
{
    (void)batch;
    if (transfer->theirs->settled != transfer->own->settled)
        return false;
    transfer->cost_ns = sim_max(transfer->cost_ns, transfer->theirs->settled_ns);
    transfer->phase = ENDING;
    return true;
}

static bool end(struct batch *batch, struct transfer *transfer)
{
    (void)batch;
    if (sim_now_ns() < deadline_of(transfer))
        return false;
    sim_use_end(&transfer->nic);
    transfer->done_at_ns =
        transfer->cost_ns + (transfer->predecessor ? transfer->predecessor->done_at_ns : 0);
    transfer->phase = DONE;
    return true;
}

static bool drive(struct batch *batch)
{
    // Each returns whether the transfer advanced.
    static bool (*const steps[DONE])(struct batch *, struct transfer *) = {
        [QUEUED] = post, [POSTED] = match,    [MOVING] = move,
        [PACING] = pace, [SETTLING] = settle, [ENDING] = end,
    };
    struct team *team = batch->team;
    struct member *self = &team->board->members[team->rank];
    while (!team_halted(team)) {
        unsigned rings = self->doorbell;
        uint64_t deadline_ns = SIM_NEVER;
        bool advanced = false;
        bool all_done = true;
        for (size_t i = 0; i < batch->count; i++) {
            struct transfer *transfer = &batch->transfers[i];
            if (transfer->phase != DONE && steps[transfer->phase](batch, transfer))
                advanced = true;
            all_done = all_done && transfer->phase == DONE;
            deadline_ns = sim_min(deadline_ns, deadline_of(transfer));
        }
        if (all_done)
            return true;
        if (advanced)
            continue;
        self->napping = true;
        if (!team_nap(team, &self->doorbell, rings, deadline_ns))
            break;
    }
    return false;
}

static void add_transfer(struct batch *batch, const struct operation *operation)
{
    const struct team *team = batch->team;
    struct transfer *transfer = &batch->transfers[batch->count++];
    transfer->operation = operation;
    transfer->own = end_of(team, is_send(transfer), team->rank, operation->peer);
    transfer->theirs = end_of(team, !is_send(transfer), operation->peer, team->rank);
    for (const struct transfer *earlier = batch->transfers; earlier < transfer; earlier++)
        if (earlier->own == transfer->own)
            transfer->predecessor = earlier;
}

bool run_transfers(struct team *team, const struct operation *operations, size_t count,
                   uint64_t *cost_ns)
{
    struct batch batch = {.team = team, .transfers = sim_allocate(count * sizeof(struct transfer))};
    for (size_t i = 0; i < count; i++)
        if (!is_collective(&operations[i]))
            add_transfer(&batch, &operations[i]);
    bool finished = drive(&batch);
    uint64_t longest_ns = 0;
    for (size_t i = 0; i < batch.count; i++) {
        sim_use_end(&batch.transfers[i].nic);
        longest_ns = sim_max(longest_ns, batch.transfers[i].done_at_ns);
    }
    *cost_ns += longest_ns;
    free(batch.transfers);
    return finished;
}
