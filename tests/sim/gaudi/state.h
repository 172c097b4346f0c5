// What the entry points of the simulated Synapse and HCCL share.
#ifndef SIM_GAUDI_STATE_H
#define SIM_GAUDI_STATE_H

#include "core/support.h"
#include "engine/team.h"
#include "gaudi/api.h"

// The one device of a process, both as Synapse numbers it and in the core.
enum { OWN_DEVICE = 0 };

// These keep the text for the thread's last error message, and return the code.
synStatus synapse_fail(int code, const char *function, const char *reason);
hcclResult_t hccl_fail(int code, const char *function, const char *reason);

// Why this process may not call the library at all, as a status; synSuccess if it may.
synStatus synapse_usable(const char *function);
// Opens a call: checks that, and plays the faults of a function that queues nothing.
synStatus synapse_enter(const char *function);
// The same for a call that needs the acquired device, whether or not that has failed since.
synStatus synapse_enter_device(const char *function, uint32_t device);
synStatus synapse_injected(const char *function, int code);
synStatus synapse_device_status(const char *function);
// Synapse has no default stream.
synStatus synapse_find_stream(const char *function, const void *handle, struct sim_stream **stream);

// NULL unless a device is acquired.
const char *device_bus_id(void);
// Counts streams, events, buffers and communicators, none of which may outlive the device.
void device_count_objects(int change);

// The same for HCCL, all of which needs a working device.
hcclResult_t hccl_usable(const char *function);
hcclResult_t hccl_enter(const char *function);
hcclResult_t hccl_injected(const char *function, int code);
hcclResult_t hccl_team_status(const struct team *team);

// NULL unless the handle is a live communicator. As in HCCL, one thread at a time may use it.
struct team *communicator_team(const void *comm);

#endif
