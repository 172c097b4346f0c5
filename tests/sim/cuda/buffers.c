// Allocating, copying and filling.
#include "core/memory.h"
#include "core/settings.h"
#include "core/support.h"
#include "cuda/runtime.h"

#include <inttypes.h>
#include <string.h>

struct copy {
    struct sim_work work;
    const void *source;
    bool is_download;
    unsigned char snapshot[]; // of a pageable source, which the caller may reuse at once
};

struct fill {
    struct sim_work work;
    void *target;
    int value;
};

static _Atomic uint64_t device_to_host_bytes;

uint64_t sim_device_to_host_bytes(void)
{
    return device_to_host_bytes;
}

__attribute__((destructor)) static void print_copies(void)
{
    if (device_to_host_bytes > 0 && sim_settings()->print_copies)
        sim_log("rank %d copied %" PRIu64 " bytes from device to host", sim_settings()->world_rank,
                sim_device_to_host_bytes());
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total)
{
    cudaError_t error = runtime_enter_device(__func__, 0);
    if (error || !free || !total)
        return runtime_result(error ? error : cudaErrorInvalidValue);
    *free = sim_memory_available(sim_current_device());
    *total = sim_settings()->memory_bytes;
    return cudaSuccess;
}

static cudaError_t allocate(const char *function, int owner, void **address, size_t bytes)
{
    cudaError_t error = runtime_enter_device(function, bytes);
    if (!error)
        error = runtime_forbid_in_capture(function, NULL);
    if (error || !address)
        return runtime_result(error ? error : cudaErrorInvalidValue);
    *address = bytes > 0 ? sim_memory_allocate(owner, bytes) : NULL;
    return runtime_result(*address || bytes == 0 ? cudaSuccess : cudaErrorMemoryAllocation);
}

// Waits for the device as CUDA does, and so hangs behind work that is stuck.
static cudaError_t release(const char *function, bool pinned, void *address)
{
    cudaError_t error = runtime_enter_device(function, 0);
    if (!error)
        error = runtime_forbid_in_capture(function, NULL);
    if (error || !address)
        return error;
    int owner = sim_memory_owner(address);
    if (pinned ? owner != SIM_PINNED : owner < 0)
        return runtime_refuse(cudaErrorInvalidValue, function, "not memory of this kind");
    int device = pinned ? sim_current_device() : owner;
    sim_device_drain(device);
    error = runtime_result(sim_device_error(device));
    if (!error && !sim_memory_free(address))
        return runtime_refuse(cudaErrorInvalidValue, function, "not the start of an allocation");
    return error;
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    return allocate(__func__, sim_current_device(), devPtr, size);
}

cudaError_t cudaMallocHost(void **ptr, size_t size)
{
    return allocate(__func__, SIM_PINNED, ptr, size);
}

// All pinned memory is mapped and portable.
cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned int flags)
{
    (void)flags;
    return allocate(__func__, SIM_PINNED, pHost, size);
}

cudaError_t cudaFree(void *devPtr)
{
    return release(__func__, false, devPtr);
}

cudaError_t cudaFreeHost(void *ptr)
{
    return release(__func__, true, ptr);
}

// cudaFree waits for queued work, but not for a graph that may be launched again.
static bool was_freed(const struct sim_work *work, const void *view)
{
    return work->in_graph && !sim_memory_view_lives(view, work->bytes);
}

static bool perform_copy(struct sim_work *work)
{
    struct copy *copy = (struct copy *)work;
    if (was_freed(work, work->output) || was_freed(work, copy->source))
        return false;
    memmove(work->output, copy->source, work->bytes);
    if (copy->is_download)
        device_to_host_bytes += work->bytes;
    return true;
}

static enum cudaMemcpyKind direction(int source_owner, int target_owner)
{
    if (source_owner >= 0)
        return target_owner >= 0 ? cudaMemcpyDeviceToDevice : cudaMemcpyDeviceToHost;
    return target_owner >= 0 ? cudaMemcpyHostToDevice : cudaMemcpyHostToHost;
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    struct sim_work work;
    cudaError_t error = runtime_prepare(__func__, count, stream, &work);
    if (error || count == 0)
        return error;
    int source_owner = sim_memory_owner(src);
    int target_owner = sim_memory_owner(dst);
    bool pageable_source = source_owner == SIM_UNKNOWN_MEMORY;
    bool pageable_target = target_owner == SIM_UNKNOWN_MEMORY;
    const void *source = pageable_source ? src : sim_memory_view(source_owner, src, count);
    void *target = pageable_target ? dst : sim_memory_view(target_owner, dst, count);
    enum cudaMemcpyKind actual = direction(source_owner, target_owner);
    if (!source || !target)
        return runtime_refuse(cudaErrorInvalidValue, __func__, "a range leaves its allocation");
    if (kind != cudaMemcpyDefault && kind != actual)
        return runtime_refuse(cudaErrorInvalidValue, __func__,
                              "the pointers contradict the direction");
    if (actual == cudaMemcpyDeviceToHost && count > SIM_MIB)
        return runtime_refuse(cudaErrorInvalidValue, __func__,
                              "more than 1 MiB from device to host; check data on the device");
    if ((pageable_source || pageable_target) && sim_capture_of(work.stream))
        return runtime_forbid_in_capture("cudaMemcpyAsync with pageable memory", work.stream);

    size_t size = sizeof(struct copy) + (pageable_source ? count : 0);
    struct copy *copy = sim_allocate(size);
    copy->work = work;
    copy->work.perform = perform_copy;
    copy->work.output = target;
    if (actual != cudaMemcpyHostToHost &&
        (source_owner == SIM_PINNED || target_owner == SIM_PINNED))
        sim_work_over_pcie(&copy->work);
    copy->is_download = actual == cudaMemcpyDeviceToHost;
    copy->source = pageable_source ? memcpy(copy->snapshot, source, count) : source;
    sim_work_submit(&copy->work, size);
    if (!pageable_target)
        return cudaSuccess;
    // As in CUDA, only a copy to pinned or device memory is asynchronous.
    sim_stream_drain(work.stream);
    return runtime_result(sim_device_error(sim_current_device()));
}

cudaError_t cudaMemcpy(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind)
{
    cudaError_t error = cudaMemcpyAsync(dst, src, count, kind, NULL);
    return error ? error : cudaStreamSynchronize(NULL);
}

static bool perform_fill(struct sim_work *work)
{
    struct fill *fill = (struct fill *)work;
    if (was_freed(work, fill->target))
        return false;
    sim_memory_fill(fill->target, fill->value, work->bytes);
    return true;
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream)
{
    struct sim_work work;
    cudaError_t error = runtime_prepare(__func__, count, stream, &work);
    if (error || count == 0)
        return error;
    void *target = sim_memory_view(sim_current_device(), devPtr, count);
    if (!target)
        return runtime_refuse(cudaErrorInvalidValue, __func__,
                              "the range is not inside one allocation of the current device");
    struct fill *fill = sim_allocate(sizeof *fill);
    *fill = (struct fill){.work = work, .target = target, .value = value};
    fill->work.perform = perform_fill;
    sim_work_submit(&fill->work, sizeof *fill);
    return cudaSuccess;
}
