#include "job/hearing.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "job/job.h"

#include <stdlib.h>

// An MPI error here only loses a message, which the judge already has to allow for.

enum { TAG_PING, TAG_PONG, TAG_TESTIMONY, TAG_RELAY };
enum { PROBE_ALL_UP_TO = 33, RELAYS = 6 };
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

struct hearing *hearing_open(const struct channel *channel, const struct testimony *own)
{
    struct hearing *hearing = NEW_ARRAY(struct hearing, 1);
    *hearing = (struct hearing){.channel = *channel, .own = *own, .opened_at = clock_now()};
    hearing->kept = NEW_ARRAY(struct testimony *, channel->size);

    ping(hearing, REPORTER);
    ping(hearing, channel->deputy);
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
    return hearing;
}

static void keep(struct hearing *hearing, const struct testimony *testimony, bool came_directly)
{
    if (testimony->rank < 0 || testimony->rank >= hearing->channel.size)
        return;
    struct testimony *kept = hearing->kept[testimony->rank];
    if (!kept) {
        kept = hearing->kept[testimony->rank] = NEW_ARRAY(struct testimony, 1);
        hearing->testimony_count++;
    }
    came_directly |= kept->came_directly;
    *kept = *testimony;
    kept->came_directly = came_directly;
}

static void tell_keepers(struct hearing *hearing, const struct testimony *testimony)
{
    const struct channel *channel = &hearing->channel;
    if (channel->rank != REPORTER)
        post(channel, REPORTER, TAG_TESTIMONY, testimony);
    if (channel->rank != channel->deputy)
        post(channel, channel->deputy, TAG_TESTIMONY, testimony);
}

static void take_testimony(struct hearing *hearing, const MPI_Status *status)
{
    // On the heap, and left there if MPI may still use it.
    struct testimony *testimony = NEW_ARRAY(struct testimony, 1);
    if (!receive(&hearing->channel, status, testimony))
        return; // NOLINT(clang-analyzer-unix.Malloc)
    keep(hearing, testimony, testimony->rank == status->MPI_SOURCE);
    if (status->MPI_TAG == TAG_RELAY)
        tell_keepers(hearing, testimony);
    else
        free(testimony);
} // NOLINT(clang-analyzer-unix.Malloc)

void hearing_listen(struct hearing *hearing)
{
    const struct channel *channel = &hearing->channel;
    for (MPI_Status status; has_mail(channel, &status);) {
        if (status.MPI_TAG == TAG_TESTIMONY || status.MPI_TAG == TAG_RELAY)
            take_testimony(hearing, &status);
        else if (!receive(channel, &status, NULL))
            return;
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

static bool is_silent(struct hearing *hearing, int rank)
{
    const struct probe *probe = probe_of(&hearing->own, rank);
    return probe && !probe->answered;
}

void hearing_testify(struct hearing *hearing)
{
    const struct testimony *own = &hearing->own;
    hearing->has_testified = true;
    keep(hearing, own, true);
    tell_keepers(hearing, own);
    if (!is_silent(hearing, REPORTER) && !is_silent(hearing, hearing->channel.deputy))
        return;
    // The way to a keeper may be what is cut. Ranks of this node share that fate, so the relays
    // are spread over all that answered.
    int answered[MOST_PROBES], count = 0;
    for (int i = 0; i < own->probe_count; i++)
        if (own->probes[i].answered)
            answered[count++] = own->probes[i].rank;
    int relays = count < RELAYS ? count : RELAYS;
    for (int i = 0; i < relays; i++)
        post(&hearing->channel, answered[i * count / relays], TAG_RELAY, own);
}

bool hearing_has_senior(const struct hearing *hearing)
{
    const struct testimony *own = &hearing->own;
    for (int i = 0; i < own->probe_count; i++) {
        int rank = own->probes[i].rank;
        if (own->probes[i].answered && (rank < own->rank || rank == hearing->channel.deputy))
            return true;
    }
    return false;
}

struct testimony *hearing_testimonies(const struct hearing *hearing)
{
    struct testimony *all = NEW_ARRAY(struct testimony, hearing->channel.size);
    for (int rank = 0; rank < hearing->channel.size; rank++)
        if (hearing->kept[rank])
            all[rank] = *hearing->kept[rank];
    return all;
}
