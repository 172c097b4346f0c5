// Streams and events.
#include "core/event.h"
#include "gaudi/state.h"

synStatus synapse_find_stream(const char *function, const void *handle, struct sim_stream **stream)
{
    *stream = handle ? sim_stream_find(handle) : NULL;
    return *stream ? synSuccess : synapse_fail(synInvalidArgument, function, "not a live stream");
}

static synStatus enter_stream(const char *function, const void *handle, struct sim_stream **stream)
{
    synStatus status = synapse_enter(function);
    return status ? status : synapse_find_stream(function, handle, stream);
}

synStatus synStreamCreateGeneric(void **stream, uint32_t device, uint32_t flags)
{
    synStatus status = synapse_enter_device(__func__, device);
    if (status || !stream || flags)
        return status ? status : synInvalidArgument;
    *stream = sim_stream_create(OWN_DEVICE);
    device_count_objects(1);
    return synSuccess;
}

synStatus synStreamDestroy(void *stream)
{
    struct sim_stream *found = NULL;
    synStatus status = enter_stream(__func__, stream, &found);
    if (status || !sim_stream_idle(found))
        return status ? status : synBusy;
    sim_stream_destroy(found);
    device_count_objects(-1);
    return synSuccess;
}

// Asked last, the device's error also shows where the work ended because it was discarded.
static synStatus progress(const char *function, bool is_done)
{
    synStatus status = synapse_device_status(function);
    return status || is_done ? status : synBusy;
}

synStatus synStreamQuery(void *stream)
{
    struct sim_stream *found = NULL;
    synStatus status = enter_stream(__func__, stream, &found);
    return status ? status : progress(__func__, sim_stream_idle(found));
}

synStatus synStreamSynchronize(void *stream)
{
    struct sim_stream *found = NULL;
    synStatus status = enter_stream(__func__, stream, &found);
    if (status)
        return status;
    sim_stream_drain(found);
    return synapse_device_status(__func__);
}

// The handle of an event that collects time points one byte into it.
static bool collects_time(const void *handle)
{
    return (uintptr_t)handle % 2 == 1;
}

static struct sim_event *event_of(void *handle)
{
    return collects_time(handle) ? (void *)((char *)handle - 1) : handle;
}

static synStatus read_event(const char *function, void *handle, struct sim_reading *reading)
{
    return sim_event_read(event_of(handle), reading)
               ? synSuccess
               : synapse_fail(synInvalidArgument, function, "not a live event");
}

static synStatus enter_event(const char *function, void *handle, struct sim_reading *reading)
{
    synStatus status = synapse_enter(function);
    return status ? status : read_event(function, handle, reading);
}

synStatus synEventCreate(void **event, uint32_t device, uint32_t flags)
{
    synStatus status = synapse_enter_device(__func__, device);
    if (status || !event || flags > EVENT_COLLECT_TIME)
        return status ? status : synInvalidArgument;
    *event = (char *)sim_event_create(OWN_DEVICE) + (flags == EVENT_COLLECT_TIME);
    device_count_objects(1);
    return synSuccess;
}

synStatus synEventDestroy(void *event)
{
    synStatus status = synapse_enter(__func__);
    if (status)
        return status;
    if (!sim_event_destroy(event_of(event)))
        return synapse_fail(synInvalidArgument, __func__, "not a live event");
    device_count_objects(-1);
    return synSuccess;
}

synStatus synEventRecord(void *event, void *stream)
{
    struct sim_reading reading;
    struct sim_stream *found = NULL;
    synStatus status = enter_event(__func__, event, &reading);
    if (!status)
        status = synapse_find_stream(__func__, stream, &found);
    if (!status)
        status = synapse_device_status(__func__);
    if (!status)
        sim_event_record(event_of(event), found);
    return status;
}

synStatus synEventQuery(void *event)
{
    struct sim_reading reading = {0};
    synStatus status = enter_event(__func__, event, &reading);
    return status ? status : progress(__func__, !reading.pending);
}

synStatus synEventElapsedTime(uint64_t *nanoseconds, void *from, void *to)
{
    struct sim_reading start = {0}, end = {0};
    synStatus status = enter_event(__func__, from, &start);
    if (!status)
        status = read_event(__func__, to, &end);
    if (status)
        return status;
    if (!nanoseconds || !collects_time(from) || !collects_time(to))
        return synapse_fail(synInvalidArgument, __func__, "an event does not collect time");
    if (!start.record || !end.record)
        return synapse_fail(synObjectNotInitialized, __func__, "an event was never recorded");
    status = progress(__func__, !start.pending && !end.pending);
    if (!status && (start.stream_serial != end.stream_serial || end.clock_ns < start.clock_ns))
        status = synapse_fail(synInvalidArgument, __func__, "not in this order on one stream");
    if (!status)
        *nanoseconds = end.clock_ns - start.clock_ns;
    return status;
}
