#include "hang/exchange.h"

#include "base/clock.h"
#include "job/job.h"

// An MPI error here only loses a message, which the diagnosis already has to allow for.

// A request and a state have one tag for each recorder.
enum { TAG_PING, TAG_PONG, TAG_REQUEST, TAG_STATE = TAG_REQUEST + RECORDERS };
enum { PROBE_ALL_UP_TO = 33 };
static const double RECEIVE_SECONDS = 0.5;

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): requests are freed or polled, not waited for
static void post(const struct channel *channel, int rank, int tag, const struct rank_state *state)
{
    MPI_Request request;
    if (MPI_Isend(state, state ? (int)sizeof *state : 0, MPI_BYTE, rank, tag, channel->comm,
                  &request) == MPI_SUCCESS)
        (void)MPI_Request_free(&request);
}

// False if the sender stopped in the middle of it.
static bool receive(const struct channel *channel, const MPI_Status *probed,
                    struct rank_state *into)
{
    MPI_Request request;
    if (MPI_Irecv(into, into ? (int)sizeof *into : 0, MPI_BYTE, probed->MPI_SOURCE, probed->MPI_TAG,
                  channel->comm, &request) != MPI_SUCCESS)
        return false;
    int done = 0;
    for (double start = clock_now(); !done && clock_now() - start < RECEIVE_SECONDS;)
        if (MPI_Test(&request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS)
            return false;
    return done;
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

static bool has_message(const struct channel *channel, MPI_Status *status)
{
    // A probe that finds nothing is what makes MPI look at the network, so look twice.
    int arrived = 0;
    for (int look = 0; look < 2 && !arrived; look++)
        if (MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, channel->comm, &arrived, status) != MPI_SUCCESS)
            return false;
    return arrived;
}

bool exchange_has_begun(const struct channel *channel)
{
    MPI_Status status;
    return has_message(channel, &status);
}

static void ping(struct exchange *exchange, int64_t rank)
{
    struct rank_state *own = &exchange->own;
    if (rank < 0 || rank >= exchange->channel.size || rank == own->rank ||
        probe_of(own, (int)rank) || own->probe_count == MOST_PROBES)
        return;
    own->probes[own->probe_count++] = (struct probe){.rank = (int)rank};
    post(&exchange->channel, (int)rank, TAG_PING, NULL);
}

static void keep(struct exchange *exchange, const struct rank_state *state)
{
    if (state->rank < 0 || state->rank >= exchange->channel.size || exchange->kept[state->rank])
        return;
    *(exchange->kept[state->rank] = NEW_ARRAY(struct rank_state, 1)) = *state;
    exchange->state_count++;
}

// True if MPI now has it.
static bool pass_on(struct exchange *exchange, int recorder, const struct rank_state *state)
{
    int hop = exchange->next_hop[recorder];
    if (hop == NONE || hop == exchange->channel.rank)
        return false;
    post(&exchange->channel, hop, TAG_STATE + recorder, state);
    return true;
}

static void take_request(struct exchange *exchange, int recorder, int from)
{
    if (exchange->next_hop[recorder] != NONE)
        return;
    exchange->next_hop[recorder] = from;
    for (int i = 0; i < exchange->own.probe_count; i++)
        post(&exchange->channel, exchange->own.probes[i].rank, TAG_REQUEST + recorder, NULL);
    if (exchange->has_sent_state)
        pass_on(exchange, recorder, &exchange->own);
}

struct exchange *exchange_open(const struct channel *channel, const struct rank_state *own)
{
    struct exchange *exchange = NEW_ARRAY(struct exchange, 1);
    *exchange = (struct exchange){
        .channel = *channel, .own = *own, .next_hop = {NONE, NONE}, .opened_at = clock_now()};
    exchange->kept = NEW_ARRAY(struct rank_state *, channel->size);

    // Each of these pings back, so that silence is borne out from both sides.
    if (channel->rank == REPORTER || channel->rank == channel->backup)
        ping(exchange, REPORTER + channel->backup - channel->rank);
    ping(exchange, own->partner);
    int64_t size = channel->size, rank = channel->rank;
    for (int64_t other = 0; size <= PROBE_ALL_UP_TO && other < size; other++)
        ping(exchange, other);
    // In a large job: the peers that rings, trees and recursive doubling use.
    for (int64_t distance = 1; distance < size; distance *= 2) {
        ping(exchange, (rank + distance) % size);
        ping(exchange, (rank + size - distance) % size);
        ping(exchange, rank ^ distance);
    }
    for (int recorder = 0; recorder < RECORDERS; recorder++)
        if (channel->rank == (recorder == 0 ? REPORTER : channel->backup))
            take_request(exchange, recorder, channel->rank);
    return exchange;
}

static void take_state(struct exchange *exchange, const MPI_Status *status)
{
    // On the heap, and left there if MPI may still use it.
    struct rank_state *state = NEW_ARRAY(struct rank_state, 1);
    if (!receive(&exchange->channel, status, state) ||
        pass_on(exchange, status->MPI_TAG - TAG_STATE, state))
        return; // NOLINT(clang-analyzer-unix.Malloc)
    keep(exchange, state);
    free(state);
}

void exchange_listen(struct exchange *exchange)
{
    const struct channel *channel = &exchange->channel;
    for (MPI_Status status; has_message(channel, &status);) {
        if (status.MPI_TAG >= TAG_STATE)
            take_state(exchange, &status);
        else if (!receive(channel, &status, NULL))
            return;
        else if (status.MPI_TAG >= TAG_REQUEST)
            take_request(exchange, status.MPI_TAG - TAG_REQUEST, status.MPI_SOURCE);
        if (status.MPI_TAG == TAG_PING)
            post(channel, status.MPI_SOURCE, TAG_PONG, NULL);
        // Only an answer shows that both directions work.
        struct probe *probe = probe_of(&exchange->own, status.MPI_SOURCE);
        if (probe && status.MPI_TAG == TAG_PONG && !exchange->has_sent_state)
            probe->answered = true;
    }
}

bool exchange_all_answered(const struct exchange *exchange)
{
    for (int i = 0; i < exchange->own.probe_count; i++)
        if (!exchange->own.probes[i].answered)
            return false;
    return true;
}

void exchange_send_state(struct exchange *exchange)
{
    exchange->has_sent_state = true;
    keep(exchange, &exchange->own);
    for (int recorder = 0; recorder < RECORDERS; recorder++)
        pass_on(exchange, recorder, &exchange->own);
}

bool exchange_has_predecessor(const struct exchange *exchange)
{
    bool has_predecessor = exchange->next_hop[0] != NONE || exchange->next_hop[1] != NONE;
    for (int i = 0; i < exchange->own.probe_count; i++)
        has_predecessor |=
            exchange->own.probes[i].answered && exchange->own.probes[i].rank < exchange->own.rank;
    return has_predecessor;
}

struct rank_state *exchange_states(const struct exchange *exchange)
{
    struct rank_state *all = NEW_ARRAY(struct rank_state, exchange->channel.size);
    for (int rank = 0; rank < exchange->channel.size; rank++)
        if (exchange->kept[rank])
            all[rank] = *exchange->kept[rank];
    return all;
}
