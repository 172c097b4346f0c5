// Versions, and finding, describing and choosing devices.
#include "core/support.h"
#include "cuda/inventory.h"
#include "cuda/runtime.h"
#include "driver/context.h"

#include <limits.h>
#include <string.h>

enum { MULTIPROCESSORS = 4, WARP_SIZE = 32, BLOCK_THREADS = 1024, CLOCK_KHZ = 1000000 };

static int driver_version(void)
{
    const struct sim_settings *settings = sim_settings();
    switch (settings->init_error) {
    case cudaSuccess:
        return settings->gpus > 0 ? CUDART_VERSION : 0;
    case cudaErrorStubLibrary:
        return 0;
    case cudaErrorInsufficientDriver:
        return (CUDART_VERSION / 1000 - 1) * 1000;
    default:
        return CUDART_VERSION;
    }
}

static cudaError_t answer(int error, int *result, int value)
{
    if (error || !result)
        return runtime_result(error ? error : cudaErrorInvalidValue);
    *result = value;
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *driverVersion)
{
    return answer(sim_strike_host_call(__func__, 0), driverVersion, driver_version());
}

cudaError_t cudaRuntimeGetVersion(int *runtimeVersion)
{
    return answer(sim_strike_host_call(__func__, 0), runtimeVersion, CUDART_VERSION);
}

cudaError_t cudaGetDeviceCount(int *count)
{
    return answer(runtime_enter(__func__), count, sim_inventory()->count);
}

cudaError_t cudaGetDevice(int *device)
{
    return answer(runtime_enter(__func__), device, sim_current_device());
}

cudaError_t cudaSetDevice(int device)
{
    cudaError_t error = runtime_enter_for(__func__, device);
    if (error)
        return error;
    sim_set_current_device(device);
    sim_bind_context(device);
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device)
{
    // Not __func__, since CUDA 12's header renames the function.
    cudaError_t error = runtime_enter_for("cudaGetDeviceProperties", device);
    if (error || !prop)
        return runtime_result(error ? error : cudaErrorInvalidValue);
    const struct sim_gpu *gpu = &sim_inventory()->gpus[device];
    *prop = (struct cudaDeviceProp){
        .totalGlobalMem = sim_settings()->memory_bytes,
        .major = sim_settings()->capability / 10,
        .minor = sim_settings()->capability % 10,
        .multiProcessorCount = MULTIPROCESSORS,
        .warpSize = WARP_SIZE,
        .maxThreadsPerBlock = BLOCK_THREADS,
        .maxThreadsPerMultiProcessor = 2 * BLOCK_THREADS,
        .maxThreadsDim = {BLOCK_THREADS, BLOCK_THREADS, 64},
        .maxGridSize = {INT_MAX, UINT16_MAX, UINT16_MAX},
        .pciBusID = gpu->pci_bus,
        .ECCEnabled = 1,
        .unifiedAddressing = 1,
    };
    const char *name = sim_settings()->device_name;
    sim_format(prop->name, sizeof prop->name, "%s%s", *name ? name : "simulated GPU",
               gpu->is_mig_slice ? " MIG" : "");
    memcpy(prop->uuid.bytes, gpu->uuid, sizeof prop->uuid.bytes);
    return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char *pciBusId, int len, int device)
{
    cudaError_t error = runtime_enter_for(__func__, device);
    if (error)
        return error;
    const struct sim_gpu *gpu = &sim_inventory()->gpus[device];
    if (!pciBusId || len < (int)sizeof gpu->bus_id)
        return runtime_refuse(cudaErrorInvalidValue, __func__, "the buffer is too small");
    memcpy(pciBusId, gpu->bus_id, sizeof gpu->bus_id);
    return cudaSuccess;
}

cudaError_t cudaDeviceGetByPCIBusId(int *device, const char *pciBusId)
{
    cudaError_t error = runtime_enter(__func__);
    for (int i = 0; pciBusId && i < sim_inventory()->count; i++)
        if (strcasecmp(sim_inventory()->gpus[i].bus_id, pciBusId) == 0)
            return answer(error, device, i);
    return runtime_result(error ? error : cudaErrorInvalidDevice);
}

cudaError_t cudaDeviceCanAccessPeer(int *canAccessPeer, int device, int peerDevice)
{
    cudaError_t error = runtime_enter_for(__func__, device);
    if (!error && (peerDevice < 0 || peerDevice >= sim_inventory()->count))
        error = cudaErrorInvalidDevice;
    return answer(error, canAccessPeer, device != peerDevice);
}

cudaError_t cudaDeviceEnablePeerAccess(int peerDevice, unsigned int flags)
{
    (void)peerDevice, (void)flags;
    return runtime_refuse(cudaErrorNotSupported, __func__,
                          "devices reach each other only between processes");
}

cudaError_t cudaDeviceSetLimit(enum cudaLimit limit, size_t value)
{
    (void)limit, (void)value;
    return runtime_refuse(cudaErrorUnsupportedLimit, __func__, "no limit is simulated");
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attr, int device)
{
    cudaError_t error = runtime_enter_for(__func__, device);
    if (error)
        return error;
    const struct {
        enum cudaDeviceAttr attribute;
        int value;
    } attributes[] = {
        {cudaDevAttrComputeCapabilityMajor, sim_settings()->capability / 10},
        {cudaDevAttrComputeCapabilityMinor, sim_settings()->capability % 10},
        {cudaDevAttrComputeMode, cudaComputeModeDefault},
        {cudaDevAttrMultiProcessorCount, MULTIPROCESSORS},
        {cudaDevAttrWarpSize, WARP_SIZE},
        {cudaDevAttrMaxThreadsPerBlock, BLOCK_THREADS},
        {cudaDevAttrMaxThreadsPerMultiProcessor, 2 * BLOCK_THREADS},
        {cudaDevAttrMaxGridDimX, INT_MAX},
        {cudaDevAttrMaxGridDimY, UINT16_MAX},
        {cudaDevAttrMaxGridDimZ, UINT16_MAX},
        {cudaDevAttrClockRate, CLOCK_KHZ},
        {cudaDevAttrMemoryClockRate, CLOCK_KHZ},
        {cudaDevAttrEccEnabled, 1},
        {cudaDevAttrUnifiedAddressing, 1},
        {cudaDevAttrGPUDirectRDMASupported, 1},
        {cudaDevAttrPciDomainId, 0},
        {cudaDevAttrPciBusId, sim_inventory()->gpus[device].pci_bus},
        {cudaDevAttrPciDeviceId, 0},
    };
    for (size_t i = 0; i < SIM_LENGTH(attributes); i++)
        if (attributes[i].attribute == attr)
            return answer(cudaSuccess, value, attributes[i].value);
    return runtime_refuse(cudaErrorInvalidValue, __func__, "this attribute is not simulated");
}
