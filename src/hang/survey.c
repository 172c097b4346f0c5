#include "hang/survey.h"

#include "base/descriptors.h"
#include "base/sort.h"
#include "hang/relay.h"
#include "job/job.h"

#include <netinet/tcp.h>

static const double PING_SECONDS = 0.3; // after which it is clear enough who does not answer
enum { RELAYED_FROM = offsetof(struct rank_state, host) };

struct target {
    double order;
    int rank;
};

// Those that do not answer, then the partner, then the nearest: an order in which the two ends of a
// path tend to choose each other.
static void order_targets(const struct exchange *exchange, struct target *targets)
{
    const struct rank_state *own = &exchange->own;
    double size = exchange->channel.size;
    for (int i = 0; i < own->probe_count; i++) {
        const struct probe *ping = &own->probes[i];
        double distance = ping->rank == own->partner ? 0 : abs(ping->rank - own->rank);
        targets[i] =
            (struct target){ping->answered * size + fmin(distance, size - distance), ping->rank};
    }
    qsort(targets, (size_t)own->probe_count, sizeof *targets, by_double);
}

static void begin(struct survey *survey, const struct exchange *exchange)
{
    const struct rank_state *own = &exchange->own;
    // MPI may have stopped before the contacts had gone round.
    bool needs_relay = survey->has_relay && own->phase == PHASE_FIRST_EXCHANGE;
    struct target targets[MOST_PROBES];
    order_targets(exchange, targets);
    for (int i = 0; i < own->probe_count; i++) {
        struct contact theirs = progress_contact(survey->progress, targets[i].rank);
        prober_add(&survey->prober, own->rank, &own->addresses, targets[i].rank, &theirs);
        if (!theirs.port && needs_relay && survey->awaited_count < MOST_TCP_PROBES)
            survey->awaited[survey->awaited_count++] = targets[i].rank;
    }
    if (needs_relay) {
        struct contact mine = lifelines_contact(&survey->progress->lifelines, &own->addresses);
        lifelines_take_probes(&survey->progress->lifelines);
        survey->contacts = relay_start("contact", own->rank, &mine, sizeof mine, survey->awaited,
                                       survey->awaited_count);
    }
    survey->has_begun = true;
}

static void relay_states(struct survey *survey, const struct exchange *exchange)
{
    const struct channel *channel = &exchange->channel;
    bool is_recorder = channel->rank == REPORTER || channel->rank == channel->backup;
    for (int rank = 0; is_recorder && rank < channel->size; rank++)
        if (!exchange->kept[rank])
            *APPEND(survey->missing, survey->missing_count) = rank;
    survey->states =
        relay_start("state", channel->rank, (const char *)&exchange->own + RELAYED_FROM,
                    sizeof exchange->own - RELAYED_FROM, survey->missing, survey->missing_count);
}

bool survey_step(struct survey *survey, const struct exchange *exchange, double elapsed)
{
    if (exchange->has_sent_state) {
        if (survey->has_relay && !survey->states && elapsed > PROBE_SECONDS)
            relay_states(survey, exchange);
        return true;
    }
    if (!survey->has_begun && (elapsed > PING_SECONDS || exchange_all_answered(exchange)))
        begin(survey, exchange);
    bool has_contacts = survey->has_begun;
    for (int i = 0; i < survey->awaited_count; i++) {
        const struct contact *theirs = relay_read(survey->contacts, i);
        if (theirs)
            prober_add(&survey->prober, exchange->own.rank, &exchange->own.addresses,
                       survey->awaited[i], theirs);
        has_contacts &= theirs != NULL;
    }
    return prober_step(&survey->prober) && has_contacts;
}

// Whether it is a TCP socket that retransmits in vain. The kernel of a stopped peer still
// acknowledges, so this tells a cut link from a stopped rank.
static bool is_unanswered(int descriptor)
{
    // A full receive window also repeats segments, but each of those is acknowledged.
    enum { SILENT_MILLISECONDS = 2000 };
    struct tcp_info info = {0};
    return getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0 &&
           info.tcpi_retransmits > 0 &&
           (info.tcpi_state == TCP_SYN_SENT ||
            (info.tcpi_unacked > 0 && info.tcpi_last_ack_recv > SILENT_MILLISECONDS));
}

void survey_finish(struct survey *survey, struct exchange *exchange)
{
    struct rank_state *own = &exchange->own;
    prober_close(&survey->prober); // first, or its sockets would be taken for MPI's
    own->network_is_silent =
        !exchange_all_answered(exchange) && descriptors_count(is_unanswered) > 0;
    for (int i = 0; i < survey->prober.count; i++) {
        own->tcp_probes[i] = survey->prober.probes[i];
        own->tcp_probes[i].is_unheard = !probe_of(own, own->tcp_probes[i].ranks[1])->answered;
    }
}

struct rank_state *survey_states(const struct survey *survey, const struct exchange *exchange)
{
    struct rank_state *all = exchange_states(exchange);
    for (int i = 0; i < survey->missing_count; i++) {
        struct rank_state *state = &all[survey->missing[i]];
        const void *relayed = relay_read(survey->states, i);
        if (relayed && !state->is_present)
            memcpy((char *)state + RELAYED_FROM, relayed, sizeof *state - RELAYED_FROM);
    }
    return all;
}
