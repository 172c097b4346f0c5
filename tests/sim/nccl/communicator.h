// What a simulated communicator knows beyond its team. One thread at a time calls NCCL with it.
#ifndef SIM_COMMUNICATOR_H
#define SIM_COMMUNICATOR_H

#include "nccl/tuning.h"

struct ncclComm {
    struct ncclComm *next;
    struct team *team;
    int nodes, local_ranks;
    bool has_nvls, has_multi_node_nvlink;
    struct tuning tuning;
    unsigned connected_algorithms;
    void *registered, *window;   // the start of that buffer; one of each at most
    unsigned char connections[]; // by rank
};

// The team of a live communicator, which the caller must release; otherwise NULL.
struct team *communicator_acquire(ncclComm_t comm);

// With no communicator starting or ending meanwhile.
void communicator_visit_all(void (*visit)(const struct team *team, void *context), void *context);

#endif
