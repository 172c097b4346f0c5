#include "core/event.h"

#include "core/support.h"

#include <stdlib.h>

struct sim_event {
    struct sim_event *next;
    struct sim_reading reading;
};

// Its event may be destroyed or recorded anew meanwhile, so it is found by a unique number.
struct record_task {
    struct sim_task task;
    uint64_t record;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct sim_event *events;
static uint64_t records_made;

static struct sim_event **link_to(const void *handle)
{
    struct sim_event **link = &events;
    while (*link && *link != handle)
        link = &(*link)->next;
    return link;
}

struct sim_event *sim_event_create(int device)
{
    struct sim_event *event = sim_allocate(sizeof *event);
    event->reading.device = device;
    sim_lock(&mutex);
    event->next = events;
    events = event;
    sim_unlock(&mutex);
    return event;
}

bool sim_event_read(const void *handle, struct sim_reading *reading)
{
    sim_lock(&mutex);
    const struct sim_event *event = *link_to(handle);
    if (event) {
        *reading = event->reading;
        reading->pending = reading->pending || sim_device_frozen(reading->device);
    }
    sim_unlock(&mutex);
    return event != NULL;
}

bool sim_event_destroy(const void *handle)
{
    sim_lock(&mutex);
    struct sim_event **link = link_to(handle);
    struct sim_event *event = *link;
    bool found = event != NULL;
    if (found)
        *link = event->next;
    sim_unlock(&mutex);
    free(event);
    return found;
}

static uint64_t run_record(struct sim_task *task, uint64_t clock_ns)
{
    sim_lock(&mutex);
    for (struct sim_event *event = events; event; event = event->next) {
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

void sim_event_record(struct sim_event *event, struct sim_stream *stream)
{
    bool captured = sim_capture_of(stream) != 0;
    sim_lock(&mutex);
    uint64_t record = ++records_made;
    event->reading.record = record;
    event->reading.stream_serial = sim_stream_serial(stream);
    event->reading.pending = true;
    event->reading.captured = captured;
    sim_unlock(&mutex);
    if (captured)
        return;
    struct record_task *task = sim_allocate(sizeof *task);
    *task = (struct record_task){{.run = run_record, .release = release_record}, record};
    sim_stream_enqueue(stream, &task->task);
}
