// Which network and transports NCCL would choose. They show in the log, and change no rate.
#ifndef SIM_NETWORK_H
#define SIM_NETWORK_H

#include "nccl/communicator.h"

// Fails if NCCL_SOCKET_IFNAME matches no interface.
ncclResult_t network_bootstrap(void);

// The name of the network, or NULL if the one that NCCL_NET demands is not there.
const char *network_name(void);

// The channels of a whole communicator, and for one peer on another host; 0 leaves it to NCCL.
struct channel_wishes {
    int least, per_net_peer;
};

// Works out and logs what the members' hardware and the settings allow.
void network_survey(ncclComm_t comm, struct channel_wishes wishes);

// Whether collectives connect at their first use, and not with the communicator.
bool network_connects_lazily(void);

// Connects what the operation is the first to use. False if that is nothing.
bool network_connect(ncclComm_t comm, const struct operation *operation);
bool network_connect_ring(ncclComm_t comm);

// Over sockets, work in progress fails if a neighbour in the ring has died on another host.
void network_notice_dead_neighbours(struct team *team);

// That rank's bus id, as NCCL prints it.
unsigned network_bus_number(const struct team *team, int rank);

#endif
