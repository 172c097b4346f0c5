#include "engine/offer.h"

#include "core/contention.h"
#include "core/support.h"

#include <inttypes.h>

// The time that this rank's bytes need on each kind of path; 0 for one that it does not use.
struct wire_times {
    uint64_t intra_ns;
    uint64_t inter_ns;
};

// The factors are those of bus bandwidth, which therefore comes out as the rate for all kinds.
static double bytes_on_wire(const struct team *team, const struct operation *operation)
{
    const struct layout *layout = layout_of(operation->kind);
    double bytes = (double)operation_bytes(operation);
    if (operation->kind == OPERATION_ALLREDUCE)
        return bytes * 2 * (team->size - 1) / team->size;
    if (layout->input.is_array || layout->output.is_array)
        return bytes * (team->size - 1) / team->size;
    return bytes;
}

static double within_channels(const struct team *team, const struct operation *operation,
                              double rate)
{
    double limit = sim_settings()->channel_gb_s * team->channels_per_peer;
    return is_collective(operation) || limit == 0 || limit > rate ? rate : limit;
}

static struct wire_times wire_times(const struct team *team, const struct operation *operation)
{
    const struct sim_settings *settings = sim_settings();
    const struct sim_effects *effects = &operation->effects;
    bool collective = is_collective(operation);
    const struct sim_peer *peers = collective ? team->others : &team->peers[operation->peer];
    int peer_count = collective ? team->size - 1 : 1;
    double bytes = bytes_on_wire(team, operation);

    struct wire_times times = {0};
    if (peer_count == 0)
        times.intra_ns = sim_local_cost_ns(operation_bytes(operation));
    // One GB/s is one byte in a nanosecond.
    for (int i = 0; i < peer_count; i++) {
        if (peers[i].remote)
            times.inter_ns =
                (uint64_t)(bytes / within_channels(team, operation,
                                                   settings->inter_gb_s * effects->inter_factor));
        else
            times.intra_ns =
                (uint64_t)(bytes / within_channels(team, operation,
                                                   settings->intra_gb_s * effects->intra_factor));
    }
    return times;
}

struct offer make_offer(const struct team *team, const struct operation *operation)
{
    const bool *has = operation->effects.has;
    struct wire_times times = wire_times(team, operation);
    return (struct offer){
        .kind = (int)operation->kind,
        .type = (int)operation->type,
        .op = (int)operation->op,
        .root = is_collective(operation) ? operation->peer : 0,
        .count = operation->count,
        .place_in_graph = operation->place_in_graph,
        .copies = has[SIM_DROP] ? 0 : 1 + has[SIM_DUPLICATE],
        .shares_nic = times.inter_ns > 0 && sim_part_is_shared(SIM_NIC),
        .made_ns = sim_now_ns(),
        .delay_ns = operation->effects.delay_ns,
        .wire_ns = sim_max(times.intra_ns, times.inter_ns),
    };
}

static void describe(const struct offer *offer, char text[ERROR_TEXT_SIZE / 2])
{
    sim_format(text, ERROR_TEXT_SIZE / 2,
               "%s, count %" PRIu64 ", type %d, op %d, root %d, place in a graph %u",
               layout_of((enum operation_kind)offer->kind)->name, offer->count, offer->type,
               offer->op, offer->root, offer->place_in_graph);
}

bool offers_match(struct team *team, const struct offer *own, int peer, const struct offer *theirs)
{
    bool kinds_fit = own->kind == theirs->kind || own->kind == OPERATION_SEND ||
                     own->kind == OPERATION_RECEIVE; // a channel pairs only a send with a receive
    if (kinds_fit && own->count == theirs->count && own->type == theirs->type &&
        own->op == theirs->op && own->root == theirs->root &&
        own->place_in_graph == theirs->place_in_graph)
        return true;
    char own_text[ERROR_TEXT_SIZE / 2];
    char their_text[ERROR_TEXT_SIZE / 2];
    char text[ERROR_TEXT_SIZE];
    describe(own, own_text);
    describe(theirs, their_text);
    sim_format(text, sizeof text, "mismatched calls: rank %d has %s; rank %d has %s", team->rank,
               own_text, peer, their_text);
    error_cell_set(&team->board->error, TEAM_MISUSE, text);
    return false;
}

void merge_offers(struct offer *joint, const struct offer *other)
{
    joint->made_ns = sim_max(joint->made_ns, other->made_ns);
    joint->delay_ns = sim_max(joint->delay_ns, other->delay_ns);
    joint->wire_ns = sim_max(joint->wire_ns, other->wire_ns);
    joint->shares_nic = joint->shares_nic || other->shares_nic;
}

uint64_t offer_cost_ns(const struct offer *joint)
{
    uint64_t latency_ns = sim_settings()->latency_ns;
    if (joint->place_in_graph)
        latency_ns -= sim_launch_share_ns(latency_ns);
    return latency_ns + joint->delay_ns + joint->wire_ns;
}

uint64_t contended_cost_ns(const struct team *team, const struct operation *operation,
                           const struct offer *joint)
{
    struct offer slowed = *joint;
    slowed.wire_ns = sim_max(joint->wire_ns, 2 * wire_times(team, operation).inter_ns);
    return offer_cost_ns(&slowed);
}
