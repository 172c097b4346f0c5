// Which algorithm and protocol NCCL would choose. They show in the log, and change no result.
#ifndef SIM_TUNING_H
#define SIM_TUNING_H

#include "nccl/library.h"

enum algorithm { TREE, RING, COLLNET_DIRECT, COLLNET_CHAIN, NVLS, NVLS_TREE, PAT, ALGORITHMS };
enum protocol { LL, LL128, SIMPLE, PROTOCOLS };

struct tuning {
    unsigned algorithms, protocols; // that the variables allow
};

struct choice {
    enum algorithm algorithm;
    enum protocol protocol;
};

// Reads NCCL_ALGO and NCCL_PROTO, and logs the table of what is left.
void tuning_start(ncclComm_t comm);

// Whether that kind of operation has an algorithm, and is not made of sends and receives.
bool tuning_applies(enum operation_kind kind);

// Logs the choice, or fails as NCCL does if none is left.
ncclResult_t tuning_choose(ncclComm_t comm, const struct operation *operation,
                           struct choice *choice);

// Whether DDPSIM_FAULT_UNDER lets faults strike; `choice` is NULL for a call without one.
bool tuning_admits_faults(const struct choice *choice);

#endif
