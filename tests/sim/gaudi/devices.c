// The modules of a host. A process takes one at most, and each serves one process.
#include "gaudi/state.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static atomic_int lease = -1;
static char bus_id[BUS_ID_SIZE];
static atomic_int live_objects;

const char *device_bus_id(void)
{
    return lease >= 0 ? bus_id : NULL;
}

void device_count_objects(int change)
{
    live_objects += change;
}

// Each job gets Gaudis of its own, so that two can run on one machine at once.
static uint64_t job_key(void)
{
    const char *name = getenv("PMIX_NAMESPACE");
    name = name ? name : getenv("SLURM_JOB_ID");
    return name ? sim_hash(0, name) : (uint64_t)getppid();
}

// An abstract socket's name has one holder, and is free again however that ends. Nothing listens
// or connects. Returns -1 if another process has the module.
static int take_lease(uint32_t module)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    sim_format(address.sun_path + 1, sizeof address.sun_path - 1,
               "ddpsim-gaudi-%016" PRIx64 "-%" PRIu32,
               sim_hash(job_key(), sim_settings()->hostname), module);
    int file = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    sim_require(file < 0 ? -1 : 0, "socket");
    if (bind(file, (const struct sockaddr *)&address, sizeof address) == 0)
        return file;
    sim_require(errno == EADDRINUSE ? 0 : -1, "bind");
    sim_require(close(file), "close");
    return -1;
}

synStatus synDeviceGetCount(uint32_t *count)
{
    synStatus status = synapse_enter(__func__);
    if (status || !count)
        return status ? status : synInvalidArgument;
    *count = (uint32_t)sim_settings()->gaudis;
    return synSuccess;
}

// Like Synapse, this takes no notice of HABANA_VISIBLE_MODULES, and promises no order.
synStatus synDeviceGetModuleIDs(uint32_t *modules, uint32_t *count)
{
    uint32_t present = (uint32_t)sim_settings()->gaudis;
    synStatus status = synapse_enter(__func__);
    if (status)
        return status;
    if (!modules || !count || *count == 0 || *count < present)
        return synapse_fail(synInvalidArgument, __func__, "the array is too small");
    for (*count = 0; *count < present; ++*count)
        modules[*count] = present - 1 - *count;
    return synSuccess;
}

synStatus synDeviceAcquireByModuleId(uint32_t *device, uint32_t module)
{
    synStatus status = synapse_enter(__func__);
    if (status || !device)
        return status ? status : synInvalidArgument;
    if (device_bus_id())
        return synapse_fail(synDeviceAlreadyAcquired, __func__, "the process has a device");
    *device = UINT32_MAX;
    if (module >= (uint32_t)sim_settings()->gaudis)
        return synapse_fail(synNoDeviceFound, __func__, "there is no such module");
    // As on a real board, the order of the modules is not that of the bus.
    sim_format(bus_id, sizeof bus_id, "0000:%02x:00.0", 0x19 + 0x1a * ((5 * module + 3) % 8));
    lease = take_lease(module);
    if (lease < 0)
        return synapse_fail(synNoDeviceFound, __func__, "another process has the module");
    *device = OWN_DEVICE;
    return synSuccess;
}

synStatus synDeviceRelease(uint32_t device)
{
    synStatus status = synapse_enter_device(__func__, device);
    if (status)
        return status;
    if (live_objects > 0)
        return synapse_fail(synFail, __func__, "a stream, event, buffer or communicator is left");
    sim_require(close(atomic_exchange(&lease, -1)), "close");
    return synSuccess;
}

static synStatus describe(const char *function, char *text, int size, uint32_t device,
                          const char *value)
{
    synStatus status = synapse_enter_device(function, device);
    if (status || !text || size <= 0)
        return status ? status : synInvalidArgument;
    sim_format(text, (size_t)size, "%s", value);
    return synSuccess;
}

synStatus synDeviceGetName(char *name, int size, uint32_t device)
{
    return describe(__func__, name, size, device, "GAUDI2 (simulated)");
}

synStatus synDeviceGetPCIBusId(char *text, int size, uint32_t device)
{
    return describe(__func__, text, size, device, bus_id);
}
