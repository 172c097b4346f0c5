#include "job/hearing.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "job/job.h"

#include <stdlib.h>

// An MPI error here only loses a message, which the judge already has to allow for.

// A summons and a testimony have one tag for each keeper.
enum { TAG_PING, TAG_PONG, TAG_SUMMONS, TAG_TESTIMONY = TAG_SUMMONS + KEEPERS };
enum { PROBE_ALL_UP_TO = 33 };
static const double RECEIVE_SECONDS = 0.5;

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): requests are freed or polled, not waited for
static void post(const struct channel *channel, int rank, int tag,
                 const struct testimony *testimony)
{
    MPI_Request request;
    if (MPI_Isend(testimony, testimony ? (int)sizeof *testimony : 0, MPI_BYTE, rank, tag,
                  channel->comm, &request) == MPI_SUCCESS)
        (void)MPI_Request_free(&request);
}

// False if the sender stopped in the middle of it.
static bool receive(const struct channel *channel, const MPI_Status *probed, struct testimony *into)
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

static bool has_mail(const struct channel *channel, MPI_Status *status)
{
    // A probe that finds nothing is what makes MPI look at the network, so look twice.
    int arrived = 0;
    for (int look = 0; look < 2 && !arrived; look++)
        if (MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, channel->comm, &arrived, status) != MPI_SUCCESS)
            return false;
    return arrived;
}

bool hearing_is_called(const struct channel *channel)
{
    MPI_Status status;
    return has_mail(channel, &status);
}

static struct probe *probe_of(struct testimony *own, int rank)
{
    for (int i = 0; i < own->probe_count; i++)
        if (own->probes[i].rank == rank)
            return &own->probes[i];
    return NULL;
}

static void ping(struct hearing *hearing, int64_t rank)
{
    struct testimony *own = &hearing->own;
    if (rank < 0 || rank >= hearing->channel.size || rank == own->rank ||
        probe_of(own, (int)rank) || own->probe_count == MOST_PROBES)
        return;
    own->probes[own->probe_count++] = (struct probe){.rank = (int)rank};
    post(&hearing->channel, (int)rank, TAG_PING, NULL);
}

static int keeper_rank(const struct hearing *hearing, int keeper)
{
    return keeper == 0 ? REPORTER : hearing->channel.deputy;
}

static void keep(struct hearing *hearing, const struct testimony *testimony)
{
    if (testimony->rank < 0 || testimony->rank >= hearing->channel.size ||
        hearing->kept[testimony->rank])
        return;
    *(hearing->kept[testimony->rank] = NEW_ARRAY(struct testimony, 1)) = *testimony;
    hearing->testimony_count++;
}

// True if MPI now has it.
static bool pass_on(struct hearing *hearing, int keeper, const struct testimony *testimony)
{
    int hop = hearing->next_hop[keeper];
    if (hop == NONE || hop == hearing->channel.rank)
        return false;
    post(&hearing->channel, hop, TAG_TESTIMONY + keeper, testimony);
    return true;
}

static void take_summons(struct hearing *hearing, int keeper, int from)
{
    if (hearing->next_hop[keeper] != NONE)
        return;
    hearing->next_hop[keeper] = from;
    for (int i = 0; i < hearing->own.probe_count; i++)
        post(&hearing->channel, hearing->own.probes[i].rank, TAG_SUMMONS + keeper, NULL);
    if (hearing->has_testified)
        pass_on(hearing, keeper, &hearing->own);
}

struct hearing *hearing_open(const struct channel *channel, const struct testimony *own)
{
    struct hearing *hearing = NEW_ARRAY(struct hearing, 1);
    *hearing = (struct hearing){
        .channel = *channel, .own = *own, .next_hop = {NONE, NONE}, .opened_at = clock_now()};
    hearing->kept = NEW_ARRAY(struct testimony *, channel->size);

    // Each of these pings back, so that silence is borne out from both sides.
    if (channel->rank == REPORTER || channel->rank == channel->deputy)
        ping(hearing, REPORTER + channel->deputy - channel->rank);
    ping(hearing, own->partner);
    int64_t size = channel->size, rank = channel->rank;
    for (int64_t other = 0; size <= PROBE_ALL_UP_TO && other < size; other++)
        ping(hearing, other);
    // In a large job: the peers that rings, trees and recursive doubling use.
    for (int64_t distance = 1; distance < size; distance *= 2) {
        ping(hearing, (rank + distance) % size);
        ping(hearing, (rank + size - distance) % size);
        ping(hearing, rank ^ distance);
    }
    for (int keeper = 0; keeper < KEEPERS; keeper++)
        if (keeper_rank(hearing, keeper) == channel->rank)
            take_summons(hearing, keeper, channel->rank);
    return hearing;
}

static void take_testimony(struct hearing *hearing, const MPI_Status *status)
{
    // On the heap, and left there if MPI may still use it.
    struct testimony *testimony = NEW_ARRAY(struct testimony, 1);
    if (!receive(&hearing->channel, status, testimony) ||
        pass_on(hearing, status->MPI_TAG - TAG_TESTIMONY, testimony))
        return; // NOLINT(clang-analyzer-unix.Malloc)
    keep(hearing, testimony);
    free(testimony);
}

void hearing_listen(struct hearing *hearing)
{
    const struct channel *channel = &hearing->channel;
    for (MPI_Status status; has_mail(channel, &status);) {
        if (status.MPI_TAG >= TAG_TESTIMONY)
            take_testimony(hearing, &status);
        else if (!receive(channel, &status, NULL))
            return;
        else if (status.MPI_TAG >= TAG_SUMMONS)
            take_summons(hearing, status.MPI_TAG - TAG_SUMMONS, status.MPI_SOURCE);
        if (status.MPI_TAG == TAG_PING)
            post(channel, status.MPI_SOURCE, TAG_PONG, NULL);
        // Only an answer shows that both directions work.
        struct probe *probe = probe_of(&hearing->own, status.MPI_SOURCE);
        if (probe && status.MPI_TAG == TAG_PONG && !hearing->has_testified)
            probe->answered = true;
    }
}

bool hearing_all_answered(const struct hearing *hearing)
{
    for (int i = 0; i < hearing->own.probe_count; i++)
        if (!hearing->own.probes[i].answered)
            return false;
    return true;
}

void hearing_testify(struct hearing *hearing)
{
    hearing->has_testified = true;
    keep(hearing, &hearing->own);
    for (int keeper = 0; keeper < KEEPERS; keeper++)
        pass_on(hearing, keeper, &hearing->own);
}

bool hearing_has_senior(const struct hearing *hearing)
{
    bool has_senior = hearing->next_hop[0] != NONE || hearing->next_hop[1] != NONE;
    for (int i = 0; i < hearing->own.probe_count; i++)
        has_senior |=
            hearing->own.probes[i].answered && hearing->own.probes[i].rank < hearing->own.rank;
    return has_senior;
}

struct testimony *hearing_testimonies(const struct hearing *hearing)
{
    struct testimony *all = NEW_ARRAY(struct testimony, hearing->channel.size);
    for (int rank = 0; rank < hearing->channel.size; rank++)
        if (hearing->kept[rank])
            all[rank] = *hearing->kept[rank];
    return all;
}
