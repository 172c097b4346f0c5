#include "nccl/network.h"

#include "nccl/log.h"
#include "nvml/state.h"

#include <errno.h>
#include <ifaddrs.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { FEW_CHANNELS = 2, MOST_CHANNELS = 32 };
enum way { RING_SEND = 1, RING_RECEIVE = 2, PEER_SEND = 4, PEER_RECEIVE = 8 };

static struct {
    const char *name;
    bool p2p_disabled;
    bool shm_disabled;
    bool has_gpudirect;
} network;

static bool is_switched_on(const char *variable)
{
    const char *text = nccl_variable(variable);
    long long value = text ? strtoll(text, NULL, 0) : 0;
    if (text)
        log_info(LOG_ENV, "%s set by environment to %lld.", variable, value);
    return value != 0;
}

// A list of prefixes, or after '=' of whole names. '^' before it excludes them.
static bool is_listed(const char *list, const char *name)
{
    bool excludes = *list == '^';
    list += excludes;
    bool is_exact = *list == '=', is_found = false;
    for (list += is_exact; *list; list += strspn(list, ",")) {
        size_t length = strcspn(list, ",");
        is_found |= strncmp(name, list, length) == 0 && !(is_exact && name[length]);
        list += length;
    }
    return is_found != excludes;
}

ncclResult_t network_bootstrap(void)
{
    static atomic_bool has_started;
    if (has_started)
        return ncclSuccess;
    const char *list = nccl_variable("NCCL_SOCKET_IFNAME");
    bool is_found = !list || strlen(list) < 2;
    struct ifaddrs *all = NULL;
    sim_require(getifaddrs(&all), "getifaddrs");
    for (const struct ifaddrs *one = all; one && !is_found; one = one->ifa_next) {
        int family = one->ifa_addr ? one->ifa_addr->sa_family : AF_UNSPEC;
        is_found = (family == AF_INET || family == AF_INET6) && is_listed(list, one->ifa_name);
    }
    freeifaddrs(all);
    if (!is_found)
        return library_fail(library_is_since(24, 0) ? ncclInvalidUsage : ncclInternalError,
                            "Bootstrap : no socket interface found");
    has_started = true;
    log_info(LOG_INIT, "Bootstrap: Using lo:127.0.0.1<0>");
    return ncclSuccess;
}

static bool has_ib(void)
{
    const char *fitted = getenv("DDPSIM_NET");
    if (!fitted || !*fitted || strcmp(fitted, "IB") == 0)
        return true;
    if (strcmp(fitted, "Socket") != 0)
        sim_die("DDPSIM_NET: '%s' is neither IB nor Socket", fitted);
    return false;
}

static bool start_ib(bool fitted)
{
    if (is_switched_on("NCCL_IB_DISABLE"))
        return false;
    log_info(LOG_INIT | LOG_NET, "NET/IB : %s",
             fitted ? "Using [0]mlx5_0:1/IB [RO]; OOB lo:127.0.0.1<0>" : "No device found.");
    return fitted;
}

static bool start_gpudirect(void)
{
    const char *fitted = getenv("DDPSIM_GPUDIRECT"), *level = nccl_variable("NCCL_NET_GDR_LEVEL");
    fitted = fitted && *fitted ? fitted : "yes";
    bool is_far = strcmp(fitted, "far") == 0, has_driver = strcmp(fitted, "no") != 0;
    if (has_driver && !is_far && strcmp(fitted, "yes") != 0)
        sim_die("DDPSIM_GPUDIRECT: '%s' is not yes, no or far", fitted);
    has_driver &= strcmp(network.name, "IB") == 0;
    log_info(LOG_NET, "NET/%s : GPU Direct RDMA %s for HCA 0 'sim0'", network.name,
             has_driver ? "Enabled" : "Disabled");
    return has_driver && !is_far && !(level && (*level == '0' || strcmp(level, "LOC") == 0));
}

static void choose(void)
{
    bool fitted = has_ib();
    const char *demanded = nccl_variable("NCCL_NET");
    if ((!demanded || strcasecmp(demanded, "IB") == 0) && start_ib(fitted)) {
        network.name = "IB";
    } else if (!demanded || strcasecmp(demanded, "Socket") == 0) {
        log_info(LOG_INIT | LOG_NET, "NET/Socket : Using [0]lo:127.0.0.1<0>");
        network.name = "Socket";
    }
    network.has_gpudirect = network.name && start_gpudirect();
    network.p2p_disabled = is_switched_on("NCCL_P2P_DISABLE");
    network.shm_disabled = is_switched_on("NCCL_SHM_DISABLE");
}

const char *network_name(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    sim_require(pthread_once(&once, choose), "pthread_once");
    return network.name;
}

static const struct identity *identity_of(ncclComm_t comm, int rank)
{
    return &comm->team->board->members[rank].identity;
}

unsigned network_bus_number(const struct team *team, int rank)
{
    const char *bus = strchr(team->board->members[rank].identity.bus_id, ':');
    return bus ? (unsigned)strtoul(bus + 1, NULL, 16) << 12 : 0;
}

static bool is_near(ncclComm_t comm, int peer)
{
    return !comm->team->peers[peer].remote ||
           (comm->has_multi_node_nvlink &&
            identity_of(comm, peer)->clique == identity_of(comm, comm->team->rank)->clique);
}

// One rank outside the fabric turns it off for all.
static bool has_multi_node_nvlink(ncclComm_t comm)
{
    bool are_all_in = true;
    for (int rank = 0; rank < comm->team->size; rank++)
        are_all_in &= identity_of(comm, rank)->clique != 0;
    return are_all_in && comm->nodes > 1 && library_is_since(20, 0) &&
           nccl_number("NCCL_MNNVL_ENABLE", 2) && !network.p2p_disabled;
}

// The least that any peer allows. NCCL reads the variable only once.
static int channels_per_peer(ncclComm_t comm, int in_all, int per_net_peer)
{
    static _Atomic long long variable = -1;
    if (variable < 0)
        variable = nccl_number("NCCL_NCHANNELS_PER_NET_PEER", 0);
    int remote = variable ? (int)variable : per_net_peer ? per_net_peer : FEW_CHANNELS;
    int least = in_all;
    for (int peer = 0; peer < comm->team->size; peer++) {
        int channels = !is_near(comm, peer)                  ? remote
                       : identity_of(comm, peer)->has_nvlink ? MOST_CHANNELS
                                                             : FEW_CHANNELS;
        least = peer != comm->team->rank && channels < least ? channels : least;
    }
    return least;
}

void network_survey(ncclComm_t comm, struct channel_wishes wishes)
{
    struct team *team = comm->team;
    for (int rank = 0; rank < team->size; rank++) {
        int first = 0;
        while (strcmp(identity_of(comm, first)->host, identity_of(comm, rank)->host) != 0)
            first++;
        comm->nodes += first == rank;
        comm->local_ranks += !team->peers[rank].remote;
        team->peers[rank].remote |=
            rank != team->rank && network.p2p_disabled && network.shm_disabled;
    }
    const struct identity *own = identity_of(comm, team->rank);
    comm->has_multi_node_nvlink = has_multi_node_nvlink(comm);
    comm->has_nvls = !SIM_IS_RCCL && library_is_since(17, 0) && team->least_capability >= 90 &&
                     comm->local_ranks > 2 && own->has_nvlink && !network.p2p_disabled &&
                     gpu_property(own->physical_index, 0, PROPERTY_NVSWITCH) &&
                     nccl_number("NCCL_NVLS_ENABLE", 2);
    int in_all = comm->local_ranks > 1 ? MOST_CHANNELS : FEW_CHANNELS;
    in_all = wishes.least > in_all ? wishes.least : in_all;
    int p2p_channels =
        (int)sim_max((uint64_t)in_all, (uint64_t)nccl_number("NCCL_MIN_P2P_NCHANNELS", 1));
    team->channels_per_peer = channels_per_peer(comm, p2p_channels, wishes.per_net_peer);

    if (library_is_since(20, 0))
        log_info(LOG_INIT, "comm %p rank %d nRanks %d nNodes %d localRanks %d localRank 0 MNNVL %d",
                 (void *)comm, team->rank, team->size, comm->nodes, comm->local_ranks,
                 comm->has_multi_node_nvlink);
    char nvls[32] = "";
    if (library_is_since(17, 0))
        sim_format(nvls, sizeof nvls, " %d nvls channels,", comm->has_nvls ? 16 : 0);
    log_info(LOG_INIT, "%d coll channels,%s %d p2p channels, %d p2p channels per peer", in_all,
             nvls, p2p_channels, team->channels_per_peer);
}

static bool connect_peer(ncclComm_t comm, int peer, enum way way)
{
    const struct team *team = comm->team;
    if (peer == team->rank || (comm->connections[peer] & way))
        return false;
    comm->connections[peer] |= way;
    bool sending = way & (RING_SEND | PEER_SEND);
    bool is_ring = way & (RING_SEND | RING_RECEIVE);
    int from = sending ? team->rank : peer;
    int to = sending ? peer : team->rank;
    char ends[64];
    if (library_is_since(18, 3))
        sim_format(ends, sizeof ends, "%d[%d] -> %d[%d]", from,
                   identity_of(comm, from)->physical_index, to,
                   identity_of(comm, to)->physical_index);
    else
        sim_format(ends, sizeof ends, "%d[%x] -> %d[%x]", from, network_bus_number(team, from), to,
                   network_bus_number(team, to));
    if (!is_near(comm, peer) || (network.p2p_disabled && network.shm_disabled))
        log_info(LOG_INIT | LOG_NET, "Channel 00/%d : %s [%s] via NET/%s/0%s%s", !is_ring, ends,
                 sending ? "send" : "receive", network.name, network.has_gpudirect ? "/GDRDMA" : "",
                 is_ring ? "" : "/Shared");
    else if (sending && network.p2p_disabled)
        log_info(LOG_INIT | LOG_SHM, "Channel 00 : %s via SHM/direct%s", ends,
                 library_is_since(30, 7) ? "" : "/direct");
    else if (sending)
        log_info(LOG_INIT | LOG_P2P, "Channel 00/%d : %s via P2P/%s", !is_ring, ends,
                 comm->has_multi_node_nvlink ? "MNNVL"
                 : library_is_since(19, 0)   ? "CUMEM"
                                             : "IPC");
    return true;
}

bool network_connect_ring(ncclComm_t comm)
{
    const struct team *team = comm->team;
    bool is_new = connect_peer(comm, (team->rank + team->size - 1) % team->size, RING_RECEIVE);
    return connect_peer(comm, (team->rank + 1) % team->size, RING_SEND) || is_new;
}

bool network_connects_lazily(void)
{
    return library_is_since(22, 0) && nccl_number("NCCL_RUNTIME_CONNECT", 1);
}

bool network_connect(ncclComm_t comm, const struct operation *operation)
{
    if (is_collective(operation))
        return network_connect_ring(comm);
    return connect_peer(comm, operation->peer,
                        operation->kind == OPERATION_SEND ? PEER_SEND : PEER_RECEIVE);
}

void network_notice_dead_neighbours(struct team *team)
{
    if (strcmp(network.name, "Socket") != 0 || team->launches_done == team->launches_issued)
        return;
    for (int step = -1; step <= 1; step += 2) {
        int peer = (team->rank + team->size + step) % team->size;
        if (team->peers[peer].remote && kill(team->board->members[peer].identity.pid, 0) != 0 &&
            errno == ESRCH)
            error_cell_set(&team->local_error,
                           library_is_since(13, 0) ? ncclRemoteError : ncclSystemError,
                           "Net : Connection closed by remote peer");
    }
}
