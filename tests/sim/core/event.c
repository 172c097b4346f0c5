#include "core/event.h"

#include "core/support.h"

#include <stdlib.h>

// One recording of an event, which may meanwhile be destroyed or recorded anew.
struct mark {
    int references;
    bool is_reached;
    bool is_over; // reached, or discarded by a failed device
    uint64_t clock_ns;
};

struct sim_event {
    struct sim_event *next;
    struct sim_reading reading;
    struct mark *latest;
};

struct mark_task {
    struct sim_task task;
    struct mark *mark;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t mark_is_over = PTHREAD_COND_INITIALIZER;
static struct sim_event *events;
static uint64_t records_made;

static void drop(struct mark *mark)
{
    if (mark && --mark->references == 0)
        free(mark);
}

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
        reading->clock_ns = event->latest ? event->latest->clock_ns : 0;
        reading->pending = (event->latest && !event->latest->is_reached) || reading->captured ||
                           sim_device_frozen(reading->device);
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
    if (found) {
        *link = event->next;
        drop(event->latest);
    }
    sim_unlock(&mutex);
    free(event);
    return found;
}

static uint64_t run_record(struct sim_task *task, uint64_t clock_ns)
{
    struct mark *mark = ((struct mark_task *)task)->mark;
    sim_lock(&mutex);
    mark->is_reached = true;
    mark->clock_ns = clock_ns;
    sim_unlock(&mutex);
    return 0;
}

static void release_mark_task(struct sim_task *task)
{
    struct mark *mark = ((struct mark_task *)task)->mark;
    sim_lock(&mutex);
    if (task->run == run_record) {
        mark->is_over = true;
        sim_require(pthread_cond_broadcast(&mark_is_over), "pthread_cond_broadcast");
    }
    drop(mark);
    sim_unlock(&mutex);
    free(task);
}

// Takes over one reference.
static void enqueue(struct sim_stream *stream, uint64_t (*run)(struct sim_task *, uint64_t),
                    struct mark *mark)
{
    struct mark_task *task = sim_allocate(sizeof *task);
    *task = (struct mark_task){{.run = run, .release = release_mark_task}, mark};
    sim_stream_enqueue(stream, &task->task);
}

void sim_event_record(struct sim_event *event, struct sim_stream *stream)
{
    struct mark *mark = sim_capture_of(stream) ? NULL : sim_allocate(sizeof *mark);
    if (mark)
        mark->references = 2; // the event and the task
    sim_lock(&mutex);
    event->reading.record = ++records_made;
    event->reading.stream_serial = sim_stream_serial(stream);
    event->reading.captured = !mark;
    drop(event->latest);
    event->latest = mark;
    sim_unlock(&mutex);
    if (mark)
        enqueue(stream, run_record, mark);
}

// The stream's clock catches up with the event's.
static uint64_t run_wait(struct sim_task *task, uint64_t clock_ns)
{
    const struct mark *mark = ((struct mark_task *)task)->mark;
    sim_lock(&mutex);
    while (!mark->is_over)
        sim_require(pthread_cond_wait(&mark_is_over, &mutex), "pthread_cond_wait");
    uint64_t later_ns = sim_max(mark->clock_ns, clock_ns);
    sim_unlock(&mutex);
    return later_ns - clock_ns;
}

void sim_event_await(struct sim_event *event, struct sim_stream *stream)
{
    sim_lock(&mutex);
    struct mark *mark = event->latest;
    if (mark)
        mark->references++;
    sim_unlock(&mutex);
    if (mark)
        enqueue(stream, run_wait, mark);
}
