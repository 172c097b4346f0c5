// Streams, and the work that the runtime itself puts on them.
#include "core/support.h"
#include "cuda/inventory.h"
#include "cuda/runtime.h"

#include <stdlib.h>

cudaError_t runtime_find_stream(const char *function, cudaStream_t handle,
                                struct sim_stream **stream)
{
    *stream = sim_stream_find(handle);
    if (*stream && sim_stream_device(*stream) == sim_current_device())
        return cudaSuccess;
    return runtime_refuse(cudaErrorInvalidResourceHandle, function,
                          "not a stream of the current device");
}

static uint64_t run_work(struct sim_task *task, uint64_t clock_ns)
{
    (void)clock_ns;
    struct runtime_work *work = (struct runtime_work *)task;
    int device = sim_stream_device(work->stream);
    uint64_t start_ns = sim_now_ns();
    sim_strike_device(&work->effects, device);
    if (work->effects.has[SIM_STALL] || sim_device_frozen(device))
        sim_sleep_until(SIM_NEVER);
    if (sim_device_error(device))
        return 0;
    sim_sleep_until(start_ns + work->effects.delay_ns);
    if (!work->perform(work))
        sim_device_fail(device, cudaErrorIllegalAddress);
    uint64_t cost_ns = work->effects.delay_ns + sim_local_cost_ns(work->bytes);
    sim_sleep_until(start_ns + cost_ns);
    return cost_ns;
}

static void release_work(struct sim_task *task)
{
    free(task);
}

cudaError_t runtime_prepare(const char *function, uint64_t bytes, cudaStream_t handle,
                            struct runtime_work *work)
{
    *work = (struct runtime_work){
        .task = {.run = run_work, .release = release_work},
        .effects = sim_faults_for(&(struct sim_call){.function = function, .bytes = bytes}),
        .bytes = bytes,
    };
    int error = work->effects.code[SIM_ERROR];
    if (!error)
        error = sim_inventory()->error;
    if (!error)
        error = sim_device_error(sim_current_device());
    return error ? runtime_result(error) : runtime_find_stream(function, handle, &work->stream);
}

void runtime_submit(struct runtime_work *work)
{
    sim_stream_enqueue(work->stream, &work->task);
}

// Querying, waiting and destroying work from any thread, whatever its current device.
static cudaError_t enter_stream(const char *function, cudaStream_t handle,
                                struct sim_stream **stream)
{
    cudaError_t error = runtime_enter(function);
    if (error)
        return error;
    *stream = sim_stream_find(handle);
    return *stream ? cudaSuccess
                   : runtime_refuse(cudaErrorInvalidResourceHandle, function, "not a live stream");
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned int flags)
{
    cudaError_t error = runtime_enter_device(__func__, 0);
    if (error)
        return error;
    if (!pStream || flags > cudaStreamNonBlocking)
        return runtime_result(cudaErrorInvalidValue);
    *pStream = (cudaStream_t)sim_stream_create(sim_current_device());
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    struct sim_stream *found = NULL;
    cudaError_t error = enter_stream(__func__, stream, &found);
    if (error || !stream)
        return runtime_result(error ? error : cudaErrorInvalidResourceHandle);
    int device = sim_stream_device(found);
    sim_stream_destroy(found);
    return runtime_result(sim_device_error(device));
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    struct sim_stream *found = NULL;
    cudaError_t error = enter_stream(__func__, stream, &found);
    if (error)
        return error;
    // In this order, a stream that emptied because its device failed never looks successful.
    bool idle = sim_stream_idle(found);
    error = runtime_result(sim_device_error(sim_stream_device(found)));
    return error || idle ? error : cudaErrorNotReady;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    struct sim_stream *found = NULL;
    cudaError_t error = enter_stream(__func__, stream, &found);
    if (error)
        return error;
    sim_stream_drain(found);
    return runtime_result(sim_device_error(sim_stream_device(found)));
}
