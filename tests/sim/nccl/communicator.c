// The life of a communicator.
#include "cuda/inventory.h"
#include "engine/group.h"
#include "nccl/library.h"
#include "nccl/log.h"
#include "nccl/network.h"

#include <stdlib.h>
#include <string.h>

#define ID_MAGIC UINT64_C(0x6d69737064640001)

struct ncclComm {
    struct ncclComm *next;
    struct team *team;
    unsigned char connections[]; // by rank
};

struct id_contents {
    uint64_t magic;
    struct team_id team;
};
_Static_assert(sizeof(struct id_contents) <= sizeof(ncclUniqueId), "the id must fit NCCL's");
_Static_assert((int)TEAM_MISUSE == (int)ncclInvalidUsage, "the engine's error is passed on as is");

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct ncclComm *communicators;

static ncclComm_t *link_to(ncclComm_t comm)
{
    ncclComm_t *link = &communicators;
    while (*link && *link != comm)
        link = &(*link)->next;
    return link;
}

struct team *communicator_acquire(ncclComm_t comm)
{
    sim_lock(&mutex);
    ncclComm_t found = *link_to(comm);
    struct team *team = found ? found->team : NULL;
    if (team)
        team_retain(team);
    sim_unlock(&mutex);
    return team;
}

void communicator_connect(ncclComm_t comm, const struct operation *operation)
{
    if (!log_has_info())
        return;
    sim_lock(&mutex);
    ncclComm_t found = *link_to(comm);
    if (found)
        network_connect(found->team, operation, found->connections);
    sim_unlock(&mutex);
}

static ncclComm_t enrol(struct team *team)
{
    ncclComm_t comm = sim_allocate(sizeof *comm + (size_t)team->size);
    sim_lock(&mutex);
    *comm = (struct ncclComm){.next = communicators, .team = team};
    communicators = comm;
    sim_unlock(&mutex);
    return comm;
}

static void retire(ncclComm_t comm)
{
    sim_lock(&mutex);
    ncclComm_t *link = link_to(comm);
    ncclComm_t found = *link;
    if (found) {
        *link = found->next;
        team_release(found->team);
        free(found);
    }
    sim_unlock(&mutex);
}

static ncclResult_t refuse_handle(const char *function)
{
    return library_fail(ncclInvalidArgument, "%s: not a live communicator", function);
}

static void greet(void)
{
    log_version(library_version());
}

// Reads the settings, as NCCL does in its first call of substance.
static void start_library(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    sim_require(pthread_once(&once, greet), "pthread_once");
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId)
{
    start_library();
    ncclResult_t result = library_enter(__func__);
    if (result)
        return result;
    if (!uniqueId)
        return library_fail(ncclInvalidArgument, "%s: the pointer is null", __func__);
    struct id_contents contents = {.magic = ID_MAGIC, .team = team_create_id()};
    memset(uniqueId, 0, sizeof *uniqueId);
    memcpy(uniqueId, &contents, sizeof contents);
    return ncclSuccess;
}

static struct identity own_identity(void)
{
    const struct sim_settings *settings = sim_settings();
    const struct sim_gpu *gpu = &sim_inventory()->gpus[sim_current_device()];
    struct identity identity = {.physical_index = gpu->physical_index,
                                .world_rank = settings->world_rank,
                                .library_version = library_version(),
                                .capability = settings->capability};
    const char *host_id = nccl_variable("NCCL_HOSTID");
    sim_format(identity.host, sizeof identity.host, "%s", host_id ? host_id : settings->hostname);
    sim_format(identity.bus_id, sizeof identity.bus_id, "%s", gpu->bus_id);
    return identity;
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank)
{
    start_library();
    ncclResult_t result = library_enter(__func__);
    if (result)
        return result;
    if (sim_inventory()->error)
        return library_fail(ncclUnhandledCudaError, "%s: CUDA failure '%s'", __func__,
                            cudaGetErrorString((cudaError_t)sim_inventory()->error));
    result = library_device_status(__func__, sim_current_device());
    if (result)
        return result;
    if (!comm || rank < 0 || rank >= nranks || nranks > TEAM_MAX_SIZE)
        return library_fail(ncclInvalidArgument, "%s: a null pointer, or bad rank %d of %d",
                            __func__, rank, nranks);
    struct id_contents contents;
    memcpy(&contents, &commId, sizeof contents);
    if (contents.magic != ID_MAGIC || contents.team.name[SHARED_NAME_SIZE - 1] != '\0')
        return library_fail(ncclInvalidArgument, "%s: the id is not from ncclGetUniqueId",
                            __func__);
    if (group_is_open())
        return group_note(library_fail(ncclInvalidUsage, "%s: called inside a group", __func__));

    if (!network_name())
        return library_fail(ncclInvalidUsage, "Failed to initialize any NET plugin");
    log_info(LOG_INIT, "Using network %s", network_name());

    struct identity identity = own_identity();
    char why[ERROR_TEXT_SIZE];
    struct team *team = team_join(&contents.team, nranks, rank, &identity, why);
    if (!team)
        return library_fail(ncclInvalidUsage, "%s: %s", __func__, why);
    *comm = enrol(team);
    log_info(LOG_INIT, "%s comm %p rank %d nranks %d cudaDev %d - Init COMPLETE", __func__,
             (void *)*comm, rank, nranks, team->device);
    return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    ncclResult_t result = library_enter(__func__);
    if (result || !comm)
        return result;
    struct team *team = communicator_acquire(comm);
    if (!team)
        return refuse_handle(__func__);
    if (team->captured_launches > 0) {
        team_release(team);
        return library_fail(ncclInvalidUsage,
                            "%s: a live graph uses the communicator, so NCCL would wait for ever",
                            __func__);
    }
    // On a frozen device, this waits for work that never ends.
    if (!finish_operations(team) && !team_error(team))
        team_park(team);
    result = library_team_status(team);
    if (!result)
        result = library_device_status(__func__, team->device);
    if (!result)
        retire(comm);
    team_release(team);
    return result;
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    ncclResult_t result = library_enter(__func__);
    if (result || !comm)
        return result;
    struct team *team = communicator_acquire(comm);
    if (!team)
        return refuse_handle(__func__);
    team_abort(team);
    retire(comm);
    team_release(team);
    return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError)
{
    ncclResult_t result = library_enter(__func__);
    if (result)
        return result;
    if (!asyncError)
        return library_fail(ncclInvalidArgument, "%s: the pointer is null", __func__);
    struct team *team = communicator_acquire(comm);
    if (!team)
        return refuse_handle(__func__);
    *asyncError = library_team_status(team);
    team_release(team);
    return ncclSuccess;
}
