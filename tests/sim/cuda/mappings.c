// Memory that a device reaches but does not own: the host's, and another process's.
#include "core/memory.h"
#include "core/settings.h"
#include "core/support.h"
#include "cuda/runtime.h"

#include <string.h>
#include <unistd.h>

struct ipc_handle {
    struct sim_export export;
    uint64_t host;
    pid_t process;
};

_Static_assert(sizeof(struct ipc_handle) <= sizeof(cudaIpcMemHandle_t), "the handle must fit");

// Waits for the device, whose kernels may be using the memory.
static cudaError_t unmap(const char *function, void *address, enum sim_origin origin,
                         cudaError_t mistake)
{
    cudaError_t error = runtime_enter_device(function, 0);
    if (error)
        return error;
    sim_device_drain(sim_current_device());
    error = runtime_result(sim_device_error(sim_current_device()));
    if (!error && !sim_memory_release(address, origin))
        return runtime_refuse(mistake, function, "not memory of this kind");
    return error;
}

cudaError_t cudaHostRegister(void *ptr, size_t size, unsigned int flags)
{
    (void)flags;
    cudaError_t error = runtime_enter_device(__func__, size);
    if (error || !ptr || size == 0)
        return runtime_result(error ? error : cudaErrorInvalidValue);
    if (sim_memory_owner(ptr) != SIM_UNKNOWN_MEMORY)
        return runtime_result(cudaErrorHostMemoryAlreadyRegistered);
    sim_memory_register(ptr, size);
    return cudaSuccess;
}

cudaError_t cudaHostUnregister(void *ptr)
{
    return unmap(__func__, ptr, SIM_REGISTERED, cudaErrorHostMemoryNotRegistered);
}

cudaError_t cudaHostGetDevicePointer(void **pDevice, void *pHost, unsigned int flags)
{
    cudaError_t error = runtime_enter_device(__func__, 0);
    if (error || !pDevice || flags || sim_memory_owner(pHost) != SIM_PINNED)
        return runtime_result(error ? error : cudaErrorInvalidValue);
    *pDevice = pHost;
    return cudaSuccess;
}

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t *handle, void *devPtr)
{
    struct ipc_handle contents = {.host = sim_hash(0, sim_settings()->hostname),
                                  .process = getpid()};
    cudaError_t error = runtime_enter_device(__func__, 0);
    if (error || !handle)
        return runtime_result(error ? error : cudaErrorInvalidValue);
    if (!sim_memory_export(devPtr, &contents.export))
        return runtime_refuse(cudaErrorInvalidValue, __func__, "not the start of an allocation");
    *handle = (cudaIpcMemHandle_t){0};
    memcpy(handle, &contents, sizeof contents);
    return cudaSuccess;
}

cudaError_t cudaIpcOpenMemHandle(void **devPtr, cudaIpcMemHandle_t handle, unsigned int flags)
{
    struct ipc_handle contents;
    memcpy(&contents, &handle, sizeof contents);
    cudaError_t error = runtime_enter_device(__func__, 0);
    if (error || !devPtr || flags != cudaIpcMemLazyEnablePeerAccess)
        return runtime_result(error ? error : cudaErrorInvalidValue);
    if (contents.host != sim_hash(0, sim_settings()->hostname) || contents.process == getpid())
        return runtime_refuse(cudaErrorInvalidValue, __func__,
                              "not a handle of another process on this host");
    *devPtr = sim_memory_import(sim_current_device(), contents.export);
    return runtime_result(*devPtr ? cudaSuccess : cudaErrorMapBufferObjectFailed);
}

cudaError_t cudaIpcCloseMemHandle(void *devPtr)
{
    return unmap(__func__, devPtr, SIM_IMPORTED, cudaErrorInvalidValue);
}

// Field by field, since CUDA 11's structure is shorter.
cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *ptr)
{
    cudaError_t error = runtime_enter(__func__);
    if (error || !attributes)
        return runtime_result(error ? error : cudaErrorInvalidValue);
    int owner = sim_memory_owner(ptr);
    attributes->type = owner >= 0            ? cudaMemoryTypeDevice
                       : owner == SIM_PINNED ? cudaMemoryTypeHost
                                             : cudaMemoryTypeUnregistered;
    attributes->device = owner == SIM_PINNED ? sim_current_device() : owner;
    attributes->devicePointer = owner == SIM_UNKNOWN_MEMORY ? NULL : (void *)ptr;
    attributes->hostPointer = owner >= 0 ? NULL : (void *)ptr;
    return cudaSuccess;
}
