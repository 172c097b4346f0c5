#include "hang/relay.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/numbers.h"
#include "base/text.h"

#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>

// The service holds only short strings, so the bytes go in pieces, as two letters each.
enum { PIECE_BYTES = (MPI_MAX_PORT_NAME - 2) / 2 };
static const double SEARCH_SECONDS = 4, PAUSE_SECONDS = 0.1;

struct entry {
    int rank;
    unsigned char *_Atomic bytes;
};

struct relay {
    const char *topic;
    size_t size;
    struct entry own, *wanted;
    int count;
};

static bool move_piece(const struct relay *relay, int rank, unsigned char *bytes, size_t at,
                       bool is_own)
{
    char name[64], letters[MPI_MAX_PORT_NAME] = "";
    size_t size = lesser_of(relay->size - at, PIECE_BYTES);
    PUT(name, "ddpbench.%s.%d.%zu", relay->topic, rank, at);
    for (size_t i = 0; is_own && i < 2 * size; i++)
        letters[i] = (char)('a' + (bytes[at + i / 2] >> i % 2 * 4 & 15));
    if (is_own)
        return MPI_Publish_name(name, MPI_INFO_NULL, letters) == MPI_SUCCESS;
    if (MPI_Lookup_name(name, MPI_INFO_NULL, letters) != MPI_SUCCESS || strlen(letters) != 2 * size)
        return false;
    for (size_t i = 0; i < size; i++)
        bytes[at + i] = (unsigned char)(letters[2 * i] - 'a' + 16 * (letters[2 * i + 1] - 'a'));
    return true;
}

static bool move(const struct relay *relay, int rank, unsigned char *bytes, bool is_own)
{
    bool ok = true;
    for (size_t at = 0; ok && at < relay->size; at += PIECE_BYTES)
        ok = move_piece(relay, rank, bytes, at, is_own);
    return ok;
}

static bool look_up(const struct relay *relay, struct entry *entry)
{
    if (atomic_load(&entry->bytes))
        return true;
    unsigned char *bytes = alloc_array(1, relay->size);
    bool is_found = move(relay, entry->rank, bytes, false);
    if (is_found)
        atomic_store(&entry->bytes, bytes);
    else
        free(bytes);
    return is_found; // NOLINT(clang-analyzer-unix.Malloc): the entry has it
}

static void *run_relay(void *argument)
{
    struct relay *relay = argument;
    bool is_over = !move(relay, relay->own.rank, atomic_load(&relay->own.bytes), true);
    for (double start = clock_now(); !is_over; clock_sleep(PAUSE_SECONDS)) {
        is_over = true;
        for (int i = 0; i < relay->count && clock_now() - start < SEARCH_SECONDS; i++)
            is_over &= look_up(relay, &relay->wanted[i]);
    }
    return NULL;
}

struct relay *relay_start(const char *topic, int rank, const void *mine, size_t bytes,
                          const int *wanted, int count)
{
    struct relay *relay = NEW_ARRAY(struct relay, 1);
    *relay = (struct relay){topic,
                            bytes,
                            {rank, memcpy(alloc_array(1, bytes), mine, bytes)},
                            NEW_ARRAY(struct entry, count),
                            count};
    for (int i = 0; i < count; i++)
        relay->wanted[i].rank = wanted[i];
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_relay, relay) == 0) // else nothing comes
        (void)pthread_detach(thread);
    return relay;
}

const void *relay_read(const struct relay *relay, int index)
{
    return atomic_load(&relay->wanted[index].bytes);
}
