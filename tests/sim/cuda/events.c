// Events.
#include "core/event.h"
#include "cuda/runtime.h"

static cudaError_t read_event(const char *function, cudaEvent_t event, struct sim_reading *reading)
{
    if (!sim_event_read(event, reading))
        return runtime_refuse(cudaErrorInvalidResourceHandle, function, "not a live event");
    return runtime_result(sim_device_error(reading->device));
}

static cudaError_t read_outcome(const char *function, cudaEvent_t event,
                                struct sim_reading *reading)
{
    cudaError_t error = read_event(function, event, reading);
    if (!error && reading->captured)
        return runtime_refuse(cudaErrorCapturedEvent, function,
                              "the event was last recorded in a capture");
    return error ? error : runtime_forbid_in_capture(function, NULL);
}

static cudaError_t create(const char *function, cudaEvent_t *event)
{
    cudaError_t error = runtime_enter_device(function, 0);
    if (error || !event)
        return runtime_result(error ? error : cudaErrorInvalidValue);
    *event = (cudaEvent_t)sim_event_create(sim_current_device());
    return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    return create(__func__, event);
}

// Every event keeps time, even one that need not.
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned int flags)
{
    if (flags & ~(unsigned)cudaEventDisableTiming)
        return runtime_refuse(cudaErrorNotSupported, __func__, "this flag is not simulated");
    return create(__func__, event);
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    struct sim_reading reading = {0};
    cudaError_t error = runtime_enter(__func__);
    if (error)
        return error;
    error = read_event(__func__, event, &reading);
    sim_event_destroy(event);
    return error;
}

static cudaError_t enter_with(const char *function, cudaEvent_t event,
                              const struct sim_stream *stream, struct sim_reading *reading)
{
    cudaError_t error = runtime_enter_device(function, 0);
    if (!error)
        error = runtime_check_stream(function, stream);
    return error ? error : read_event(function, event, reading);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    struct sim_stream *found = sim_stream_find(stream);
    struct sim_reading reading = {0};
    cudaError_t error = enter_with(__func__, event, found, &reading);
    if (error)
        return error;
    if (reading.device != sim_stream_device(found))
        return runtime_refuse(cudaErrorInvalidResourceHandle, __func__,
                              "the event belongs to another device");
    sim_event_record((struct sim_event *)event, found);
    return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned int flags)
{
    struct sim_stream *found = sim_stream_find(stream);
    struct sim_reading reading = {0};
    cudaError_t error = enter_with(__func__, event, found, &reading);
    if (error || flags)
        return runtime_result(error ? error : cudaErrorInvalidValue);
    if (reading.captured || sim_capture_of(found))
        return runtime_refuse(cudaErrorNotSupported, __func__,
                              "a capture across streams is not simulated");
    sim_event_await((struct sim_event *)event, found);
    return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    struct sim_reading reading = {0};
    cudaError_t error = runtime_enter(__func__);
    if (!error)
        error = read_outcome(__func__, event, &reading);
    return !error && reading.pending ? cudaErrorNotReady : error;
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end)
{
    struct sim_reading first = {0};
    struct sim_reading second = {0};
    cudaError_t error = runtime_enter("cudaEventElapsedTime");
    if (!error)
        error = read_outcome(__func__, start, &first);
    if (!error)
        error = read_outcome(__func__, end, &second);
    if (error || !ms)
        return runtime_result(error ? error : cudaErrorInvalidValue);
    if (!first.record || first.stream_serial != second.stream_serial)
        return runtime_refuse(cudaErrorInvalidResourceHandle, __func__,
                              "both events must be recorded, and on one stream");
    if (first.pending || second.pending)
        return cudaErrorNotReady;
    *ms = (float)((double)(int64_t)(second.clock_ns - first.clock_ns) / 1e6);
    return cudaSuccess;
}
