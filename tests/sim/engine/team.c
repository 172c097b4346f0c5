// Forming a team, and ending it.
#include "engine/team.h"

#include "core/contention.h"
#include "core/support.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

enum { PAGE_BYTES = 4096, MAX_SLOT_BYTES = 512 << 10, STAGING_BYTES = 16 << 20 };
enum meeting_problem { NO_PROBLEM, SIZES_DIFFER, RANK_TAKEN };

struct team_id team_create_id(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    sim_require(pthread_once(&once, sim_shared_sweep), "pthread_once");
    uint64_t key = 0;
    sim_require(getentropy(&key, sizeof key), "getentropy");
    struct team_id id = {{0}};
    sim_shared_name(key, id.name);
    sim_shared_unmap(sim_shared_map(id.name, sizeof(struct board), true), sizeof(struct board));
    return id;
}

static bool map_board(struct team *team, const struct team_id *id)
{
    size_t size = (size_t)team->size;
    size_t channels_at = sizeof(struct board) + size * sizeof(struct member);
    size_t channels_end = channels_at + size * size * sizeof(struct channel);
    size_t slots_at = (channels_end + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
    size_t slots = size * SLOT_USES;
    team->slot_bytes = sim_min(MAX_SLOT_BYTES, STAGING_BYTES / slots / PAGE_BYTES * PAGE_BYTES);
    team->board_bytes = slots_at + (slots + 1) * team->slot_bytes;
    team->board = sim_shared_map(id->name, team->board_bytes, false);
    if (!team->board)
        return false;
    team->channels = (struct channel *)&team->board->members[size];
    team->slots = (unsigned char *)team->board + slots_at;
    team->results = team->slots + slots * team->slot_bytes;
    team->scratch = sim_allocate(team->slot_bytes);
    return true;
}

// Wakes the ranks that are waiting to meet, so that they fail too.
static void spoil_meeting(struct board *board, enum meeting_problem problem)
{
    board->meeting_problem = (int)problem;
    sim_futex_advance(&board->barriers_passed);
}

// Not team_barrier: set-up runs on the host, so a frozen device does not stop it.
static void meet(struct team *team, const struct identity *identity)
{
    struct board *board = team->board;
    int agreed_size = 0;
    if (!atomic_compare_exchange_strong(&board->size, &agreed_size, team->size) &&
        agreed_size != team->size) {
        spoil_meeting(board, SIZES_DIFFER);
    } else if (atomic_exchange(&board->members[team->rank].taken, true)) {
        spoil_meeting(board, RANK_TAKEN);
    } else {
        board->members[team->rank].identity = *identity;
        if (atomic_fetch_add(&board->arrived, 1) + 1 == team->size) {
            board->arrived = 0;
            sim_futex_advance(&board->barriers_passed);
        }
    }
    while (board->barriers_passed == 0)
        sim_futex_wait(&board->barriers_passed, 0, SIM_NEVER);
}

static bool versions_agree(const struct team *team, char why[ERROR_TEXT_SIZE])
{
    int first = team->board->members[0].identity.library_version;
    for (int rank = 1; rank < team->size; rank++) {
        int version = team->board->members[rank].identity.library_version;
        if (version != first) {
            sim_format(why, ERROR_TEXT_SIZE, "rank 0 has version %d, but rank %d has %d", first,
                       rank, version);
            return false;
        }
    }
    return true;
}

static void survey(struct team *team, const struct identity *self)
{
    team->peers = sim_allocate((size_t)team->size * sizeof *team->peers);
    team->others = sim_allocate((size_t)team->size * sizeof *team->others);
    team->least_capability = self->capability;
    struct sim_peer *other = team->others;
    for (int rank = 0; rank < team->size; rank++) {
        const struct identity *identity = &team->board->members[rank].identity;
        team->peers[rank] = (struct sim_peer){.world_rank = identity->world_rank,
                                              .remote = strcmp(identity->host, self->host) != 0};
        if (rank != team->rank)
            *other++ = team->peers[rank];
        if (identity->capability < team->least_capability)
            team->least_capability = identity->capability;
    }
}

static bool form(struct team *team, const struct team_id *id, const struct identity *identity,
                 char why[ERROR_TEXT_SIZE])
{
    if (!map_board(team, id)) {
        sim_format(why, ERROR_TEXT_SIZE, "the unique id is unknown, or was used before");
        return false;
    }
    meet(team, identity);
    sim_shared_unlink(id->name);
    int problem = team->board->meeting_problem;
    if (problem != NO_PROBLEM) {
        sim_format(why, ERROR_TEXT_SIZE, "%s",
                   problem == SIZES_DIFFER ? "the ranks disagree on the size of the communicator"
                                           : "two processes claim the same rank");
        return false;
    }
    return versions_agree(team, why);
}

struct team *team_join(const struct team_id *id, int size, int rank,
                       const struct identity *identity, char why[ERROR_TEXT_SIZE])
{
    sim_part_attach(SIM_NIC, identity->host);
    struct team *team = sim_allocate(sizeof *team);
    team->rank = rank;
    team->size = size;
    team->device = sim_current_device();
    team->references = 1;
    if (!form(team, id, identity, why)) {
        team_release(team);
        return NULL;
    }
    survey(team, identity);
    return team;
}

void team_retain(struct team *team)
{
    atomic_fetch_add(&team->references, 1);
}

void team_release(struct team *team)
{
    if (atomic_fetch_sub(&team->references, 1) > 1)
        return;
    if (team->debt_stream)
        sim_stream_destroy(team->debt_stream);
    if (team->board)
        sim_shared_unmap(team->board, team->board_bytes);
    free(team->scratch);
    free(team->peers);
    free(team->others);
    free(team);
}
