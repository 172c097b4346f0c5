// Starting and stopping, and errors.
#include "gaudi/state.h"

#include <unistd.h>

enum { MESSAGE_SIZE = 512 };

// The process that called synInitialize; 0 before that, and after synDestroy.
static _Atomic pid_t initialiser;
// Each call clears the message of its own library.
static _Thread_local char synapse_message[MESSAGE_SIZE], hccl_message[MESSAGE_SIZE];

synStatus synapse_fail(int code, const char *function, const char *reason)
{
    sim_format(synapse_message, sizeof synapse_message, "%s in %s", reason, function);
    return (synStatus)code;
}

hcclResult_t hccl_fail(int code, const char *function, const char *reason)
{
    sim_format(hccl_message, sizeof hccl_message, "%s in %s", reason, function);
    return (hcclResult_t)code;
}

const char *synGetLastErrorMessage(void)
{
    return *synapse_message ? synapse_message : NULL;
}

const char *hcclGetLastErrorMessage(void)
{
    return *hccl_message ? hccl_message : NULL;
}

synStatus synapse_injected(const char *function, int code)
{
    return code ? synapse_fail(code, function, "simulated error") : synSuccess;
}

hcclResult_t hccl_injected(const char *function, int code)
{
    return code ? hccl_fail(code, function, "simulated error") : hcclSuccess;
}

synStatus synapse_usable(const char *function)
{
    *synapse_message = '\0';
    if (!initialiser)
        return synapse_fail(synUninitialized, function, "synInitialize must come first");
    if (initialiser != getpid())
        return synapse_fail(synFail, function, "the process was forked after synInitialize");
    return synSuccess;
}

synStatus synapse_enter(const char *function)
{
    synStatus status = synapse_usable(function);
    return status ? status : synapse_injected(function, sim_strike_host_call(function, 0));
}

synStatus synapse_enter_device(const char *function, uint32_t device)
{
    synStatus status = synapse_usable(function);
    if (!status && (!device_bus_id() || device != OWN_DEVICE))
        status = synapse_fail(synFail, function, "the device is not acquired");
    return status ? status : synapse_enter(function);
}

// A code that Synapse does not have, such as the core's for a stray access, becomes a reset.
synStatus synapse_device_status(const char *function)
{
    int code = sim_device_error(OWN_DEVICE);
    if (!code)
        return synSuccess;
    return synapse_fail(code < synStatusLimit ? code : synDeviceReset, function,
                        "the device has failed");
}

hcclResult_t hccl_usable(const char *function)
{
    *hccl_message = '\0';
    if (initialiser && initialiser != getpid())
        return hccl_fail(hcclInvalidUsage, function, "the process was forked after synInitialize");
    if (!device_bus_id())
        return hccl_fail(hcclNoDeviceFound, function, "no device is acquired");
    if (sim_device_error(OWN_DEVICE))
        return hccl_fail(hcclUnhandledSynapseError, function, "the device has failed");
    return hcclSuccess;
}

hcclResult_t hccl_enter(const char *function)
{
    hcclResult_t result = hccl_usable(function);
    return result ? result : hccl_injected(function, sim_strike_host_call(function, 0));
}

synStatus synInitialize(void)
{
    if (initialiser)
        return synapse_usable(__func__);
    synStatus status = synapse_injected(__func__, sim_strike_host_call(__func__, 0));
    if (!status)
        initialiser = getpid();
    return status;
}

synStatus synDestroy(void)
{
    synStatus status = synapse_enter(__func__);
    if (!status && device_bus_id())
        status = synapse_fail(synFail, __func__, "a device is still acquired");
    if (!status)
        initialiser = 0;
    return status;
}

synStatus synDriverGetVersion(char *version, int size)
{
    if (!version || size <= 0)
        return synInvalidArgument;
    // The last part is a commit's hash in a real release.
    sim_format(version, (size_t)size, "1.21.0.simulated");
    return synapse_injected(__func__, sim_strike_host_call(__func__, 0));
}

synStatus synStatusGetBriefDescription(synStatus status, char *text, size_t size)
{
    static const char *const texts[synStatusLimit] = {
        [synSuccess] = "success",
        [synInvalidArgument] = "invalid argument",
        [synOutOfHostMemory] = "out of host memory",
        [synOutOfDeviceMemory] = "out of device memory",
        [synObjectNotInitialized] = "object not initialised",
        [synNoDeviceFound] = "device not found",
        [synDeviceReset] = "device reset",
        [synDeviceAlreadyAcquired] = "device already acquired",
        [synBusy] = "busy",
        [synUninitialized] = "not initialised",
        [synMappingNotFound] = "mapping not found",
    };
    *synapse_message = '\0';
    if (!text || size == 0 || (unsigned)status >= synStatusLimit)
        return synInvalidArgument;
    sim_format(text, size, "%s", texts[status] ? texts[status] : "failure");
    return synSuccess;
}

const char *hcclGetErrorString(hcclResult_t result)
{
    static const char *const texts[] = {
        [hcclSuccess] = "success",
        [hcclNoDeviceFound] = "no device",
        [hcclUnsupported] = "unsupported",
        [hcclUnhandledSynapseError] = "Synapse failed",
        [hcclInvalidArgument] = "invalid argument",
        [hcclInvalidUsage] = "invalid usage",
    };
    return (size_t)result < SIM_LENGTH(texts) && texts[result] ? texts[result] : "unknown error";
}
