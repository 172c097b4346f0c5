// Capturing a stream's work into a graph, and launching that.
#include "core/support.h"
#include "cuda/runtime.h"

#include <stdlib.h>

// What a graph shares with the executables that are made from it.
struct recording {
    atomic_int references;
    int device;
    struct sim_task *tasks;
};

struct handle {
    struct handle *next;
    bool is_executable;
    struct recording *recording;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct handle *handles;
static _Thread_local struct sim_stream *capturing_stream;
static _Thread_local enum cudaStreamCaptureMode thread_mode;

static void release_recording(struct recording *recording)
{
    if (atomic_fetch_sub(&recording->references, 1) > 1)
        return;
    while (recording->tasks) {
        struct sim_task *task = recording->tasks;
        recording->tasks = task->next;
        task->release(task);
    }
    free(recording);
}

// Takes over one reference.
static void *enrol(struct recording *recording, bool is_executable)
{
    struct handle *handle = sim_allocate(sizeof *handle);
    sim_lock(&mutex);
    *handle = (struct handle){handles, is_executable, recording};
    handles = handle;
    sim_unlock(&mutex);
    return handle;
}

enum afterwards { KEEP_HANDLE, DESTROY_HANDLE };

// The caller gets one reference. NULL unless the handle is live and of that kind.
static struct recording *acquire(const void *address, bool is_executable,
                                 enum afterwards afterwards)
{
    sim_lock(&mutex);
    struct handle **link = &handles;
    while (*link && (*link != address || (*link)->is_executable != is_executable))
        link = &(*link)->next;
    struct handle *handle = *link;
    struct recording *recording = handle ? handle->recording : NULL;
    if (handle && afterwards == DESTROY_HANDLE) {
        *link = handle->next;
        free(handle);
    } else if (handle) {
        recording->references++;
    }
    sim_unlock(&mutex);
    return recording;
}

static cudaError_t refuse_handle(const char *function)
{
    return runtime_refuse(cudaErrorInvalidValue, function, "not a live graph of this kind");
}

cudaError_t runtime_forbid_in_capture(const char *function, struct sim_stream *stream)
{
    struct sim_stream *own = thread_mode == cudaStreamCaptureModeRelaxed ? NULL : capturing_stream;
    struct sim_stream *spoilt = stream && sim_capture_of(stream) ? stream : own;
    if (!spoilt)
        return cudaSuccess;
    sim_capture_spoil(spoilt);
    return runtime_refuse(cudaErrorStreamCaptureUnsupported, function,
                          "not allowed during a capture, which is now invalid");
}

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode)
{
    cudaError_t error = runtime_enter(__func__);
    if (error || !mode)
        return runtime_result(error ? error : cudaErrorInvalidValue);
    enum cudaStreamCaptureMode before = thread_mode;
    thread_mode = *mode;
    *mode = before;
    return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    struct sim_stream *found = sim_stream_find(stream);
    cudaError_t error = runtime_enter_device(__func__, 0);
    if (!error)
        error = runtime_check_stream(__func__, found);
    if (error)
        return error;
    if (!stream)
        return runtime_refuse(cudaErrorStreamCaptureUnsupported, __func__,
                              "the default stream cannot be captured");
    if (mode != cudaStreamCaptureModeThreadLocal)
        return runtime_refuse(cudaErrorNotSupported, __func__,
                              "only the thread-local mode is simulated");
    if (capturing_stream || sim_capture_of(found))
        return runtime_refuse(cudaErrorIllegalState, __func__,
                              "the stream or the thread is already capturing");
    sim_capture_begin(found);
    capturing_stream = found;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph)
{
    cudaError_t error = runtime_enter_device(__func__, 0);
    if (error || !pGraph)
        return runtime_result(error ? error : cudaErrorInvalidValue);
    *pGraph = NULL;
    struct sim_stream *found = sim_stream_find(stream);
    if (!found || !sim_capture_of(found))
        return runtime_refuse(cudaErrorIllegalState, __func__, "the stream is not capturing");
    if (found != capturing_stream)
        return runtime_refuse(cudaErrorStreamCaptureWrongThread, __func__,
                              "another thread began this capture");
    bool spoilt = sim_capture_spoilt(found);
    struct recording *recording = sim_allocate(sizeof *recording);
    *recording = (struct recording){1, sim_stream_device(found), sim_capture_end(found)};
    capturing_stream = NULL;
    if (spoilt) {
        release_recording(recording);
        return runtime_result(cudaErrorStreamCaptureInvalidated);
    }
    *pGraph = enrol(recording, false);
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                          unsigned long long flags)
{
    cudaError_t error = runtime_enter_device(__func__, 0);
    if (error || !pGraphExec)
        return runtime_result(error ? error : cudaErrorInvalidValue);
    if (flags)
        return runtime_refuse(cudaErrorNotSupported, __func__, "no flag is simulated");
    struct recording *recording = acquire(graph, false, KEEP_HANDLE);
    if (!recording)
        return refuse_handle(__func__);
    *pGraphExec = enrol(recording, true);
    return cudaSuccess;
}

static bool perform_nothing(struct sim_work *work)
{
    (void)work;
    return true;
}

// The launch itself takes a kernel's time, and meets the faults that name it.
static void launch_recording(const struct recording *recording, const struct sim_work *launch)
{
    struct sim_work *opening = sim_allocate(sizeof *opening);
    *opening = *launch;
    opening->perform = perform_nothing;
    sim_work_submit(opening, sizeof *opening);
    for (const struct sim_task *task = recording->tasks; task; task = task->next)
        task->replay(task, launch->stream);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream)
{
    struct sim_work launch;
    cudaError_t error = runtime_prepare(__func__, 0, stream, &launch);
    if (!error)
        error = runtime_forbid_in_capture(__func__, launch.stream);
    if (error)
        return error;
    struct recording *recording = acquire(graphExec, true, KEEP_HANDLE);
    if (!recording)
        return refuse_handle(__func__);
    if (recording->device == sim_current_device())
        launch_recording(recording, &launch);
    else
        error = runtime_refuse(cudaErrorInvalidValue, __func__, "the graph is another device's");
    release_recording(recording);
    return error;
}

// Launches that are under way run on copies, and so still finish.
static cudaError_t destroy(const char *function, const void *handle, bool is_executable)
{
    cudaError_t error = runtime_enter(function);
    if (error)
        return error;
    struct recording *recording = acquire(handle, is_executable, DESTROY_HANDLE);
    if (!recording)
        return refuse_handle(function);
    int device = recording->device;
    release_recording(recording);
    return runtime_result(sim_device_error(device));
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    return destroy(__func__, graph, false);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec)
{
    return destroy(__func__, graphExec, true);
}
