// The life of an HCCL communicator, whose handle is its team.
#include "engine/group.h"
#include "gaudi/state.h"

#include <string.h>

enum { MOST_COMMUNICATORS = 64 };

// What matters lies at the far end, so that an id that was shared in part is refused.
enum { TEAM_ID_AT = sizeof((hcclUniqueId *)NULL)->internal - sizeof(struct team_id) };
_Static_assert(sizeof(hcclUniqueId) == 1032, "the size of HCCL's id");

static _Atomic(const void *) live[MOST_COMMUNICATORS];

// False if no entry held `old`.
static bool replace_entry(const void *old, const void *entry)
{
    for (size_t i = 0; i < SIM_LENGTH(live); i++) {
        const void *expected = old;
        if (atomic_compare_exchange_strong(&live[i], &expected, entry))
            return true;
    }
    return false;
}

struct team *communicator_team(const void *comm)
{
    return comm && replace_entry(comm, comm) ? (struct team *)comm : NULL;
}

hcclResult_t hccl_team_status(const struct team *team)
{
    const struct error_cell *error = team_error(team);
    if (!error)
        return hcclSuccess;
    // An injected error has HCCL's number already, and the engine's own has NCCL's.
    return error == &team->local_error ? (hcclResult_t)error->code : hcclInvalidUsage;
}

hcclResult_t hcclGetUniqueId(hcclUniqueId *id)
{
    hcclResult_t result = hccl_enter(__func__);
    if (result || !id)
        return result ? result : hcclInvalidArgument;
    struct team_id team = team_create_id();
    *id = (hcclUniqueId){.length = sizeof id->internal};
    memcpy(id->internal + TEAM_ID_AT, &team, sizeof team);
    return hcclSuccess;
}

static struct team *join(const struct team_id *id, int ranks, int rank, char why[ERROR_TEXT_SIZE])
{
    struct identity identity = {.world_rank = sim_settings()->world_rank};
    sim_format(identity.host, sizeof identity.host, "%s", sim_settings()->hostname);
    sim_format(identity.bus_id, sizeof identity.bus_id, "%s", device_bus_id());
    return team_join(id, ranks, rank, &identity, why);
}

hcclResult_t hcclCommInitRank(void **comm, int ranks, hcclUniqueId id, int rank)
{
    hcclResult_t result = hccl_enter(__func__);
    if (result)
        return result;
    if (!comm || ranks > TEAM_MAX_SIZE || rank < 0 || rank >= ranks)
        return hccl_fail(hcclInvalidArgument, __func__, "a null pointer, or a bad rank or size");
    struct team_id name;
    memcpy(&name, id.internal + TEAM_ID_AT, sizeof name);
    if (id.length != sizeof id.internal || name.name[0] != '/' || name.name[sizeof name - 1])
        return hccl_fail(hcclInvalidArgument, __func__, "not all 1032 bytes of an id");

    char why[ERROR_TEXT_SIZE] = "a group is open";
    struct team *team = group_is_open() ? NULL : join(&name, ranks, rank, why);
    if (!team)
        return hccl_fail(hcclInvalidUsage, __func__, why);
    if (!replace_entry(NULL, team))
        sim_die("more than %d HCCL communicators at once", MOST_COMMUNICATORS);
    device_count_objects(1);
    *comm = team;
    return hcclSuccess;
}

static hcclResult_t enter_communicator(const char *function, const void *comm, struct team **team)
{
    hcclResult_t result = hccl_enter(function);
    *team = communicator_team(comm);
    if (result || *team)
        return result;
    return hccl_fail(hcclInvalidArgument, function, "not a live communicator");
}

// Nothing ends work that is stuck, so this then waits until the device fails.
static hcclResult_t destroy(const char *function, void *comm)
{
    struct team *team;
    hcclResult_t result = enter_communicator(function, comm, &team);
    if (result)
        return result;
    if (!finish_operations(team)) {
        team_park(team);
        return hccl_fail(hcclUnhandledSynapseError, function, "the device has failed");
    }
    replace_entry(team, NULL);
    team_release(team);
    device_count_objects(-1);
    return hcclSuccess;
}

hcclResult_t hcclCommDestroy(void *comm)
{
    return destroy(__func__, comm);
}

hcclResult_t hcclCommAbort(void *comm)
{
    return destroy(__func__, comm);
}

hcclResult_t hcclCommGetAsyncError(void *comm, hcclResult_t *state)
{
    struct team *team;
    hcclResult_t result = enter_communicator(__func__, comm, &team);
    if (result || !state)
        return result ? result : hcclInvalidArgument;
    *state = hccl_team_status(team);
    return hcclSuccess;
}

const char *hcclCommGetAsyncErrorMessage(void *comm)
{
    const struct team *team = communicator_team(comm);
    const struct error_cell *error = team ? team_error(team) : NULL;
    return error ? error->text : NULL;
}
