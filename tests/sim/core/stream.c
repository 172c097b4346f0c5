#include "core/stream.h"

#include "core/settings.h"
#include "core/support.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

enum { LOCAL_LATENCY_NS = 2000, LOCAL_GB_S = 100, TIMER_SLACK_NS = 1000 };

struct queue {
    struct sim_task *first;
    struct sim_task *last;
};

struct sim_stream {
    struct sim_stream *next;
    int device;
    uint64_t serial;
    pthread_cond_t has_work;
    struct queue work;
    uint64_t queued;
    uint64_t finished;
    bool destroyed;
    _Atomic uint64_t capture;
    atomic_bool capture_spoilt;
    struct queue captured;
};

static struct {
    atomic_int error;
    atomic_bool frozen;
    uint64_t unfinished;
    struct sim_stream *default_stream;
} devices[SIM_MAX_DEVICES];

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static struct sim_stream *streams;
static uint64_t streams_created;
static _Atomic uint64_t captures_begun;
static _Thread_local int current_device;

static void await(pthread_cond_t *condition)
{
    sim_require(pthread_cond_wait(condition, &mutex), "pthread_cond_wait");
}

static void announce(pthread_cond_t *condition)
{
    sim_require(pthread_cond_broadcast(condition), "pthread_cond_broadcast");
}

int sim_current_device(void)
{
    return current_device;
}

void sim_set_current_device(int device)
{
    current_device = device;
}

void sim_device_fail(int device, int code)
{
    sim_lock(&mutex);
    if (!devices[device].error)
        devices[device].error = code;
    announce(&progress);
    sim_unlock(&mutex);
}

int sim_device_error(int device)
{
    return devices[device].error;
}

void sim_device_freeze(int device)
{
    devices[device].frozen = true;
}

bool sim_device_frozen(int device)
{
    return devices[device].frozen;
}

void sim_device_drain(int device)
{
    sim_lock(&mutex);
    while ((devices[device].unfinished || devices[device].frozen) && !devices[device].error)
        await(&progress);
    sim_unlock(&mutex);
}

// NULL once the stream is destroyed and empty.
static struct sim_task *next_task(struct sim_stream *stream)
{
    sim_lock(&mutex);
    while (!stream->work.first && !stream->destroyed)
        await(&stream->has_work);
    struct sim_task *task = stream->work.first;
    if (task)
        stream->work.first = task->next;
    sim_unlock(&mutex);
    return task;
}

static void finish_task(struct sim_stream *stream)
{
    sim_lock(&mutex);
    stream->finished++;
    devices[stream->device].unfinished--;
    announce(&progress);
    sim_unlock(&mutex);
}

static void *serve(void *argument)
{
    struct sim_stream *stream = argument;
    // The default slack of 50 us is several times the modelled latency.
    sim_require(prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NS, 0, 0, 0), "prctl");
    uint64_t clock_ns = 0;
    for (struct sim_task *task = next_task(stream); task; task = next_task(stream)) {
        if (sim_device_frozen(stream->device))
            sim_sleep_until(SIM_NEVER);
        if (!sim_device_error(stream->device))
            clock_ns += task->run(task, clock_ns);
        task->release(task);
        finish_task(stream);
    }
    sim_require(pthread_cond_destroy(&stream->has_work), "pthread_cond_destroy");
    free(stream);
    return NULL;
}

static void start_worker(struct sim_stream *stream)
{
    sigset_t blocked;
    sigset_t previous;
    sim_require(sigfillset(&blocked), "sigfillset");
    // A crash in a kernel must still reach a sanitizer's handler.
    sim_require(sigdelset(&blocked, SIGSEGV), "sigdelset");
    sim_require(sigdelset(&blocked, SIGBUS), "sigdelset");
    sim_require(pthread_sigmask(SIG_SETMASK, &blocked, &previous), "pthread_sigmask");
    pthread_t worker;
    sim_require(pthread_create(&worker, NULL, serve, stream), "pthread_create");
    sim_require(pthread_detach(worker), "pthread_detach");
    sim_require(pthread_sigmask(SIG_SETMASK, &previous, NULL), "pthread_sigmask");
}

static struct sim_stream *create_locked(int device)
{
    struct sim_stream *stream = sim_allocate(sizeof *stream);
    stream->device = device;
    stream->serial = ++streams_created;
    sim_require(pthread_cond_init(&stream->has_work, NULL), "pthread_cond_init");
    stream->next = streams;
    streams = stream;
    start_worker(stream);
    return stream;
}

struct sim_stream *sim_stream_create(int device)
{
    sim_lock(&mutex);
    struct sim_stream *stream = create_locked(device);
    sim_unlock(&mutex);
    return stream;
}

static struct sim_stream **link_to(const void *handle)
{
    struct sim_stream **link = &streams;
    while (*link && *link != handle)
        link = &(*link)->next;
    return link;
}

void sim_stream_destroy(struct sim_stream *stream)
{
    sim_lock(&mutex);
    *link_to(stream) = stream->next;
    stream->destroyed = true;
    announce(&stream->has_work);
    sim_unlock(&mutex);
}

struct sim_stream *sim_stream_find(const void *handle)
{
    sim_lock(&mutex);
    if (!handle && !devices[current_device].default_stream)
        devices[current_device].default_stream = create_locked(current_device);
    struct sim_stream *stream = handle ? *link_to(handle) : devices[current_device].default_stream;
    sim_unlock(&mutex);
    return stream;
}

int sim_stream_device(const struct sim_stream *stream)
{
    return stream->device;
}

uint64_t sim_stream_serial(const struct sim_stream *stream)
{
    return stream->serial;
}

static void append(struct queue *queue, struct sim_task *task)
{
    task->next = NULL;
    if (queue->first)
        queue->last->next = task;
    else
        queue->first = task;
    queue->last = task;
}

void sim_stream_enqueue(struct sim_stream *stream, struct sim_task *task)
{
    sim_lock(&mutex);
    if (stream->capture) {
        append(&stream->captured, task);
    } else {
        append(&stream->work, task);
        stream->queued++;
        devices[stream->device].unfinished++;
        announce(&stream->has_work);
    }
    sim_unlock(&mutex);
}

bool sim_stream_idle(struct sim_stream *stream)
{
    sim_lock(&mutex);
    bool idle = stream->finished == stream->queued && !devices[stream->device].frozen;
    sim_unlock(&mutex);
    return idle;
}

void sim_stream_drain(struct sim_stream *stream)
{
    sim_lock(&mutex);
    uint64_t target = stream->queued;
    int device = stream->device;
    while ((stream->finished < target || devices[device].frozen) && !devices[device].error)
        await(&progress);
    sim_unlock(&mutex);
}

void sim_capture_begin(struct sim_stream *stream)
{
    stream->capture_spoilt = false;
    stream->capture = ++captures_begun;
}

uint64_t sim_capture_of(const struct sim_stream *stream)
{
    return stream->capture;
}

void sim_capture_spoil(struct sim_stream *stream)
{
    stream->capture_spoilt = true;
}

bool sim_capture_spoilt(const struct sim_stream *stream)
{
    return stream->capture && stream->capture_spoilt;
}

struct sim_task *sim_capture_end(struct sim_stream *stream)
{
    sim_lock(&mutex);
    struct sim_task *tasks = stream->captured.first;
    stream->captured.first = NULL;
    stream->capture = 0;
    sim_unlock(&mutex);
    return tasks;
}

uint64_t sim_local_cost_ns(uint64_t bytes)
{
    return LOCAL_LATENCY_NS + bytes / LOCAL_GB_S;
}
