// The life of a communicator.
#include "nccl/communicator.h"

#include "cuda/inventory.h"
#include "engine/group.h"
#include "nccl/log.h"
#include "nccl/network.h"
#include "nccl/ras.h"
#include "nvml/state.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ID_MAGIC UINT64_C(0x6d69737064640001)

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

void communicator_visit_all(void (*visit)(const struct team *team, void *context), void *context)
{
    sim_lock(&mutex);
    for (ncclComm_t comm = communicators; comm; comm = comm->next)
        visit(comm->team, context);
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

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId)
{
    ncclResult_t result = network_bootstrap();
    if (!result)
        result = library_enter(__func__);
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
                                .pid = getpid(),
                                .library_version = library_version(),
                                .capability = settings->capability};
    identity.has_nvlink = gpu_property(gpu->physical_index, 0, PROPERTY_NVLINKS) > 0;
    if (gpu_property(gpu->physical_index, 0, PROPERTY_FABRIC_STATE) == FABRIC_COMPLETED)
        identity.clique = (int)gpu_property(gpu->physical_index, 0, PROPERTY_CLUSTER);
    const char *host_id = nccl_variable("NCCL_HOSTID");
    sim_format(identity.host, sizeof identity.host, "%s", host_id ? host_id : settings->hostname);
    sim_format(identity.bus_id, sizeof identity.bus_id, "%s", gpu->bus_id);
    return identity;
}

// The first other rank that is on this one's GPU, or -1.
static int sharer_of(const struct team *team, int rank)
{
    const struct member *members = team->board->members;
    for (int other = 0; other < team->size; other++)
        if (other != rank &&
            strcmp(members[other].identity.bus_id, members[rank].identity.bus_id) == 0 &&
            strcmp(members[other].identity.host, members[rank].identity.host) == 0)
            return other;
    return -1;
}

// Before 2.30.7, only the ranks that share a GPU notice, and the others wait for them for ever.
static ncclResult_t refuse_shared_gpu(const struct team *team)
{
    bool is_shared = false;
    for (int rank = 0; rank < team->size; rank++)
        is_shared |= sharer_of(team, rank) >= 0;
    if (!is_shared)
        return ncclSuccess;
    if (library_is_since(30, 7))
        return library_fail(ncclInvalidUsage, "Multiple Ranks are using the same GPU/Partition.");
    int sharer = sharer_of(team, team->rank);
    if (sharer < 0)
        sim_sleep_until(SIM_NEVER);
    return library_fail(ncclInvalidUsage,
                        "Duplicate GPU detected : rank %d and rank %d both on CUDA device %x",
                        team->rank, sharer, network_bus_number(team, team->rank));
}

static ncclResult_t join(const char *function, ncclComm_t *comm, int nranks, ncclUniqueId commId,
                         int rank, struct channel_wishes wishes)
{
    ncclResult_t result = network_bootstrap();
    if (result)
        return result;
    log_version(rank);
    result = library_enter(function);
    if (result)
        return result;
    if (sim_inventory()->error)
        return library_fail(ncclUnhandledCudaError, "%s: CUDA failure '%s'", function,
                            cudaGetErrorString((cudaError_t)sim_inventory()->error));
    result = library_device_status(function, sim_current_device());
    if (result)
        return result;
    if (!comm || rank < 0 || rank >= nranks || nranks > TEAM_MAX_SIZE)
        return library_fail(ncclInvalidArgument, "%s: a null pointer, or bad rank %d of %d",
                            function, rank, nranks);
    struct id_contents contents;
    memcpy(&contents, &commId, sizeof contents);
    if (contents.magic != ID_MAGIC || contents.team.name[SHARED_NAME_SIZE - 1] != '\0')
        return library_fail(ncclInvalidArgument, "%s: the id is not from ncclGetUniqueId",
                            function);
    if (group_is_open())
        return group_note(library_fail(ncclInvalidUsage, "%s: called inside a group", function));

    if (!network_name())
        return library_fail(ncclInvalidUsage, "Failed to initialize any NET plugin");
    log_info(LOG_INIT, "Using network %s", network_name());

    struct identity identity = own_identity();
    char why[ERROR_TEXT_SIZE];
    struct team *team = team_join(&contents.team, nranks, rank, &identity, why);
    if (!team)
        return library_fail(ncclInvalidUsage, "%s: %s", function, why);
    result = refuse_shared_gpu(team);
    if (result) {
        team_release(team);
        return result;
    }
    *comm = enrol(team);
    network_survey(*comm, wishes);
    if (!network_connects_lazily())
        (void)network_connect_ring(*comm);
    tuning_start(*comm);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    sim_require(pthread_once(&once, ras_start), "pthread_once");
    log_info(LOG_INIT, "%s comm %p rank %d nranks %d cudaDev %d - Init COMPLETE", function,
             (void *)*comm, rank, nranks, team->device);
    return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank)
{
    return join(__func__, comm, nranks, commId, rank, (struct channel_wishes){0});
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank,
                                    ncclConfig_t *config)
{
    library_require(__func__, 14, 0);
    ncclConfig_t known = NCCL_CONFIG_INITIALIZER;
    unsigned magic = known.magic;
    memcpy(&known, config, sim_min(config->size, sizeof known));
    if (known.magic != magic || known.blocking != NCCL_CONFIG_UNDEF_INT ||
        known.minCTAs > known.maxCTAs)
        return library_fail(ncclInvalidArgument, "%s: invalid config", __func__);
    struct channel_wishes wishes = {.least = library_is_since(17, 0) ? known.minCTAs : 0};
#if NCCL_VERSION_CODE >= 22803
    if (library_is_since(28, 3) && known.version >= 22800 && known.nChannelsPerNetPeer > 0)
        wishes.per_net_peer = known.nChannelsPerNetPeer;
#endif
    return join(__func__, comm, nranks, commId, rank, wishes);
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    ncclResult_t result = library_enter(__func__);
    if (result || !comm)
        return result;
    struct team *team = communicator_acquire(comm);
    if (!team)
        return refuse_handle(__func__);
    if (comm->registered || comm->window) {
        team_release(team);
        return library_fail(ncclInvalidUsage, "%s: a buffer is still registered", __func__);
    }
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
    network_notice_dead_neighbours(team);
    *asyncError = library_team_status(team);
    team_release(team);
    return ncclSuccess;
}
