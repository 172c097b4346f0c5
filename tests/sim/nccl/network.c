#include "nccl/network.h"

#include "nccl/log.h"

#include <stdlib.h>
#include <string.h>

enum way { RING_SEND = 1, RING_RECEIVE = 2, PEER_SEND = 4, PEER_RECEIVE = 8 };

static struct {
    const char *name;
    bool p2p_disabled;
    bool shm_disabled;
} network;

static bool is_switched_on(const char *variable)
{
    const char *text = nccl_variable(variable);
    long long value = text ? strtoll(text, NULL, 0) : 0;
    if (text)
        log_info(LOG_ENV, "%s set by environment to %lld.", variable, value);
    return value != 0;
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
    network.p2p_disabled = is_switched_on("NCCL_P2P_DISABLE");
    network.shm_disabled = is_switched_on("NCCL_SHM_DISABLE");
}

const char *network_name(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    sim_require(pthread_once(&once, choose), "pthread_once");
    return network.name;
}

static void connect_peer(const struct team *team, int peer, enum way way, unsigned char *made)
{
    if (peer == team->rank || (made[peer] & way))
        return;
    made[peer] |= way;
    bool sending = way & (RING_SEND | PEER_SEND);
    bool is_ring = way & (RING_SEND | RING_RECEIVE);
    int from = sending ? team->rank : peer;
    int to = sending ? peer : team->rank;
    char ends[64];
    sim_format(ends, sizeof ends, "%d[%d] -> %d[%d]", from,
               team->board->members[from].identity.physical_index, to,
               team->board->members[to].identity.physical_index);
    if (team->peers[peer].remote || (network.p2p_disabled && network.shm_disabled))
        log_info(LOG_INIT | LOG_NET, "Channel 00/%d : %s [%s] via NET/%s/0%s%s", !is_ring, ends,
                 sending ? "send" : "receive", network.name,
                 strcmp(network.name, "IB") == 0 ? "/GDRDMA" : "", is_ring ? "" : "/Shared");
    else if (sending && network.p2p_disabled)
        log_info(LOG_INIT | LOG_SHM, "Channel 00 : %s via SHM/direct", ends);
    else if (sending)
        log_info(LOG_INIT | LOG_P2P, "Channel 00/%d : %s via P2P/CUMEM", !is_ring, ends);
}

void network_connect(const struct team *team, const struct operation *operation,
                     unsigned char *made)
{
    if (is_collective(operation)) {
        connect_peer(team, (team->rank + team->size - 1) % team->size, RING_RECEIVE, made);
        connect_peer(team, (team->rank + 1) % team->size, RING_SEND, made);
    } else {
        connect_peer(team, operation->peer,
                     operation->kind == OPERATION_SEND ? PEER_SEND : PEER_RECEIVE, made);
    }
}
