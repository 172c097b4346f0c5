// Events, which read the modelled clock of a stream.
#include "core/support.h"
#include "cuda/runtime.h"

#include <stdlib.h>

struct reading {
    int device;
    uint64_t record; // 0 if never recorded
    uint64_t stream_serial;
    bool pending;
    uint64_t clock_ns;
};

struct CUevent_st {
    struct CUevent_st *next;
    struct reading reading;
};

// Its event may be destroyed or recorded anew meanwhile, so it is found by a unique number.
struct record_task {
    struct sim_task task;
    uint64_t record;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct CUevent_st *events;
static uint64_t records_made;

static cudaEvent_t *link_to(cudaEvent_t event)
{
    cudaEvent_t *link = &events;
    while (*link && *link != event)
        link = &(*link)->next;
    return link;
}

static cudaError_t read_event(const char *function, cudaEvent_t event, struct reading *reading)
{
    sim_lock(&mutex);
    cudaEvent_t found = *link_to(event);
    if (found)
        *reading = found->reading;
    sim_unlock(&mutex);
    if (!found)
        return runtime_refuse(cudaErrorInvalidResourceHandle, function, "not a live event");
    reading->pending = reading->pending || sim_device_frozen(reading->device);
    return runtime_result(sim_device_error(reading->device));
}

static uint64_t run_record(struct sim_task *task, uint64_t clock_ns)
{
    sim_lock(&mutex);
    for (cudaEvent_t event = events; event; event = event->next) {
        if (event->reading.record == ((struct record_task *)task)->record) {
            event->reading.pending = false;
            event->reading.clock_ns = clock_ns;
            break;
        }
    }
    sim_unlock(&mutex);
    return 0;
}

static void release_record(struct sim_task *task)
{
    free(task);
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    cudaError_t error = runtime_enter_device(__func__, 0);
    if (error || !event)
        return runtime_result(error ? error : cudaErrorInvalidValue);
    cudaEvent_t created = sim_allocate(sizeof *created);
    created->reading.device = sim_current_device();
    sim_lock(&mutex);
    created->next = events;
    events = created;
    sim_unlock(&mutex);
    *event = created;
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    cudaError_t error = runtime_enter(__func__);
    if (error)
        return error;
    sim_lock(&mutex);
    cudaEvent_t *link = link_to(event);
    cudaEvent_t found = *link;
    if (found)
        *link = found->next;
    sim_unlock(&mutex);
    if (!found)
        return runtime_refuse(cudaErrorInvalidResourceHandle, __func__, "not a live event");
    int device = found->reading.device;
    free(found);
    return runtime_result(sim_device_error(device));
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    struct sim_stream *found = NULL;
    struct reading reading = {0};
    cudaError_t error = runtime_enter_device(__func__, 0);
    if (!error)
        error = runtime_find_stream(__func__, stream, &found);
    if (!error)
        error = read_event(__func__, event, &reading);
    if (error)
        return error;
    if (reading.device != sim_stream_device(found))
        return runtime_refuse(cudaErrorInvalidResourceHandle, __func__,
                              "the event belongs to another device");

    struct record_task *task = sim_allocate(sizeof *task);
    task->task = (struct sim_task){.run = run_record, .release = release_record};
    sim_lock(&mutex);
    task->record = ++records_made;
    event->reading.record = task->record;
    event->reading.stream_serial = sim_stream_serial(found);
    event->reading.pending = true;
    sim_unlock(&mutex);
    sim_stream_enqueue(found, &task->task);
    return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    struct reading reading = {0};
    cudaError_t error = runtime_enter(__func__);
    if (!error)
        error = read_event(__func__, event, &reading);
    return !error && reading.pending ? cudaErrorNotReady : error;
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end)
{
    struct reading first = {0};
    struct reading second = {0};
    cudaError_t error = runtime_enter("cudaEventElapsedTime");
    if (!error)
        error = read_event(__func__, start, &first);
    if (!error)
        error = read_event(__func__, end, &second);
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
