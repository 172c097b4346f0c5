// One rank's side of a communicator, free of any vendor's interface.
#ifndef SIM_TEAM_H
#define SIM_TEAM_H

#include "core/fault.h"
#include "core/shared.h"
#include "core/stream.h"
#include "engine/board.h"

// NCCL's ncclInvalidUsage: what the engine raises where ranks disagree.
enum { TEAM_MISUSE = 5, TEAM_MAX_SIZE = 1024 };

// Each rank has one staging slot of each kind. Collectives take their two in turn, so that one
// barrier for each chunk is enough.
enum slot_use { SLOT_EVEN_CHUNKS, SLOT_ODD_CHUNKS, SLOT_LARGE_SEND, SLOT_SMALL_SENDS, SLOT_USES };

struct team_id {
    char name[SHARED_NAME_SIZE];
};

struct team {
    int rank;
    int size;
    int device;
    int least_capability;
    int channels_per_peer;   // for sends and receives; 0 for no limit
    struct sim_peer *peers;  // by rank
    struct sim_peer *others; // the same without this rank

    struct board *board;
    size_t board_bytes;
    struct channel *channels;
    unsigned char *slots;
    size_t slot_bytes;
    unsigned char *results; // a slot that all ranks share
    unsigned char *scratch; // as large, and private
    uint64_t chunks_staged;

    atomic_int references;
    atomic_uint aborted;
    struct error_cell local_error;
    // Launches run in the order of their issue, whatever their streams.
    atomic_uint launches_issued;
    atomic_uint launches_done;
    atomic_int captured_launches; // those that live graphs hold
    uint64_t latest_capture;
    unsigned collectives_in_capture;
    // Collectives that this rank left early, and still owes to the others.
    struct sim_stream *debt_stream;
    unsigned debts_made;
    atomic_uint debts_paid;
};

struct team_id team_create_id(void);
// Waits for all ranks. NULL, with the reason in `why`, if they cannot form a team.
struct team *team_join(const struct team_id *id, int size, int rank,
                       const struct identity *identity, char why[ERROR_TEXT_SIZE]);
void team_retain(struct team *team);
void team_release(struct team *team);

// Ends this rank's operations, present and queued. The other ranks are not told.
void team_abort(struct team *team);
// The first error of this rank, or else of the whole team; NULL if there is none.
const struct error_cell *team_error(const struct team *team);
void error_cell_set(struct error_cell *cell, int code, const char *text);

// Whether operations must stop: after an abort or an error, or on a frozen or failed device.
bool team_halted(const struct team *team);
// Holds the stream as a stuck kernel would, until an abort or a device error.
void team_park(struct team *team);

// Each wait returns false if the team halted. team_nap may also return early.
bool team_nap(const struct team *team, atomic_uint *word, unsigned seen, uint64_t deadline_ns);
bool team_await(const struct team *team, atomic_uint *word, unsigned value);
bool team_sleep_until(struct team *team, uint64_t deadline_ns);
bool team_barrier(const struct team *team);

static inline unsigned char *team_slot(const struct team *team, int rank, enum slot_use use)
{
    return team->slots + ((size_t)rank * SLOT_USES + use) * team->slot_bytes;
}

// That rank's offer for the collective that this one is in.
static inline struct offer *team_offer(const struct team *team, int rank)
{
    struct member *members = team->board->members;
    return &members[rank].offers[members[team->rank].collectives_entered % 2];
}

#endif
