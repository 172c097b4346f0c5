// What the entry points of the simulated NCCL share.
#ifndef SIM_LIBRARY_H
#define SIM_LIBRARY_H

#include "core/support.h"
#include "engine/operation.h"

#include <nccl.h>

int library_version(void);

// Keeps the text for ncclGetLastError, and returns the code.
ncclResult_t library_fail(int code, const char *format, ...) SIM_PRINTF(2);
ncclResult_t library_injected(const char *function, int code);
// Plays the faults of a function that queues nothing.
ncclResult_t library_enter(const char *function);
ncclResult_t library_device_status(const char *function, int device);
ncclResult_t library_team_status(const struct team *team);

// The team of a live communicator, which the caller must release; otherwise NULL.
struct team *communicator_acquire(ncclComm_t comm);
// As in NCCL, peers connect when they are first used.
void communicator_connect(ncclComm_t comm, const struct operation *operation);

#endif
