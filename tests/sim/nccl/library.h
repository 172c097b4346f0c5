// What the entry points of the simulated NCCL share.
#ifndef SIM_LIBRARY_H
#define SIM_LIBRARY_H

#include "core/support.h"
#include "engine/operation.h"

#include <nccl.h>

// The same source is compiled as RCCL.
#ifndef SIM_IS_RCCL
#define SIM_IS_RCCL 0
#endif

int library_version(void);

static inline bool library_is_since(int minor, int patch)
{
    return library_version() >= 20000 + 100 * minor + patch;
}

// An older library has no such symbol, so no caller can get as far as an error code.
void library_require(const char *function, int minor, int patch);

// Keeps the text for ncclGetLastError, and returns the code.
ncclResult_t library_fail(int code, const char *format, ...) SIM_PRINTF(2);
ncclResult_t library_injected(const char *function, int code);
// Plays the faults of a function that queues nothing.
ncclResult_t library_enter(const char *function);
ncclResult_t library_device_status(const char *function, int device);
ncclResult_t library_team_status(const struct team *team);

#endif
