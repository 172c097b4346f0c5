// The entry points in which HIP is more than CUDA under another name.
#include "amd/inventory.h"
#include "core/support.h"
#include "cuda/runtime.h"

#include <string.h>

const char *hipGetErrorString(hipError_t hipError)
{
    switch (hipError) {
    case hipErrorInvalidValue:
        return "invalid argument";
    case hipErrorOutOfMemory:
        return "out of memory";
    case hipErrorNoDevice:
        return "no ROCm-capable device is detected";
    case hipErrorNoBinaryForGpu:
        return "no kernel image fits the device";
    case hipErrorIllegalAddress:
        return "illegal memory access";
    default:
        return "unknown error";
    }
}

static hipError_t answer(const char *function, int *result, int value)
{
    hipError_t error = runtime_enter(function);
    if (!error)
        *result = value;
    return error;
}

hipError_t hipRuntimeGetVersion(int *runtimeVersion)
{
    return answer(__func__, runtimeVersion, HIP_VERSION);
}

hipError_t hipGetDeviceCount(int *count)
{
    return answer(__func__, count, sim_inventory()->count);
}

hipError_t hipGetDevice(int *deviceId)
{
    return answer(__func__, deviceId, sim_current_device());
}

hipError_t hipSetDevice(int deviceId)
{
    hipError_t error = runtime_enter_for(__func__, deviceId);
    if (!error)
        sim_set_current_device(deviceId);
    return error;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *prop, int deviceId)
{
    // Not __func__, since HIP 6's header renames the function.
    hipError_t error = runtime_enter_for("hipGetDeviceProperties", deviceId);
    if (error)
        return error;
    *prop = (hipDeviceProp_t){
        .totalGlobalMem = sim_settings()->memory_bytes, .warpSize = 64, .isLargeBar = 1};
    const char *name = sim_settings()->device_name;
    sim_format(prop->name, sizeof prop->name, "%s", *name ? name : "simulated AMD GPU");
    char architecture[ARCHITECTURE_SIZE];
    amd_architecture(sim_inventory()->gpus[deviceId].physical_index, architecture);
    sim_format(prop->gcnArchName, sizeof prop->gcnArchName, "%s:sramecc+:xnack-", architecture);
    return hipSuccess;
}

hipError_t hipDeviceGetPCIBusId(char *pciBusId, int len, int device)
{
    hipError_t error = runtime_enter_for(__func__, device);
    if (!error)
        sim_format(pciBusId, (size_t)len, "%s", sim_inventory()->gpus[device].bus_id);
    return error;
}

hipError_t hipDeviceGetUuid(hipUUID *uuid, hipDevice_t device)
{
    hipError_t error = runtime_enter_for(__func__, device);
    if (!error)
        memcpy(uuid->bytes, sim_inventory()->gpus[device].uuid, sizeof uuid->bytes);
    return error;
}

hipError_t hipStreamCreateWithPriority(hipStream_t *stream, unsigned int flags, int priority)
{
    (void)priority;
    return hipStreamCreateWithFlags(stream, flags);
}
