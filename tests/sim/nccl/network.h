// Which network and transports NCCL would choose. They show only in the log, and change no rate.
#ifndef SIM_NETWORK_H
#define SIM_NETWORK_H

#include "engine/operation.h"

// The name of the network, or NULL if the one that NCCL_NET demands is not there.
const char *network_name(void);

// Logs the connections that the operation is the first to use. `made` has a byte for each rank.
void network_connect(const struct team *team, const struct operation *operation,
                     unsigned char *made);

#endif
