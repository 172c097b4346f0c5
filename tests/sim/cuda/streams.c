// Streams.
#include "core/support.h"
#include "cuda/inventory.h"
#include "cuda/runtime.h"

struct host_call {
    struct sim_work work;
    cudaHostFn_t function;
    void *argument;
};

cudaError_t runtime_check_stream(const char *function, const struct sim_stream *stream)
{
    if (!stream || sim_stream_device(stream) != sim_current_device())
        return runtime_refuse(cudaErrorInvalidResourceHandle, function,
                              "not a stream of the current device");
    return runtime_result(sim_capture_spoilt(stream) ? cudaErrorStreamCaptureInvalidated : 0);
}

cudaError_t runtime_prepare(const char *function, uint64_t bytes, cudaStream_t handle,
                            struct sim_work *work)
{
    *work = sim_work_for(function, bytes, sim_stream_find(handle));
    int error = work->effects.code[SIM_ERROR];
    if (!error)
        error = sim_inventory()->error;
    if (!error)
        error = sim_device_error(sim_current_device());
    return error ? runtime_result(error) : runtime_check_stream(function, work->stream);
}

// Querying, waiting and destroying work from any thread, whatever its current device.
static cudaError_t enter_stream(const char *function, cudaStream_t handle,
                                struct sim_stream **stream)
{
    cudaError_t error = runtime_enter(function);
    if (error)
        return error;
    *stream = sim_stream_find(handle);
    return *stream ? runtime_forbid_in_capture(function, *stream)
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

static bool perform_host_call(struct sim_work *work)
{
    struct host_call *call = (struct host_call *)work;
    call->function(call->argument);
    return true;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t fn, void *userData)
{
    struct sim_work work;
    cudaError_t error = runtime_prepare(__func__, 0, stream, &work);
    if (error || !fn)
        return runtime_result(error ? error : cudaErrorInvalidValue);
    struct host_call *call = sim_allocate(sizeof *call);
    *call = (struct host_call){work, fn, userData};
    call->work.perform = perform_host_call;
    sim_work_submit(&call->work, sizeof *call);
    return cudaSuccess;
}
