// Devices at work: their streams, each a thread with a queue, and what can stop them.
#ifndef SIM_STREAM_H
#define SIM_STREAM_H

#include <stdbool.h>
#include <stdint.h>

// The device error for a stray access; the number is CUDA's.
enum { SIM_ILLEGAL_ADDRESS = 700 };

struct sim_stream;

// The first member of a larger structure that describes the work.
struct sim_task {
    // Is given the stream's modelled clock, and returns the modelled time that it took.
    uint64_t (*run)(struct sim_task *task, uint64_t clock_ns);
    // Called last, also where a failed device never ran the task.
    void (*release)(struct sim_task *task);
    // Queues a fresh copy of a captured task, which itself never runs.
    void (*replay)(const struct sim_task *task, struct sim_stream *stream);
    struct sim_task *next;
};

// Each thread has its own.
int sim_current_device(void);
void sim_set_current_device(int device);

// The first error sticks, and the device then discards its work.
void sim_device_fail(int device, int code);
int sim_device_error(int device);
void sim_device_freeze(int device);
bool sim_device_frozen(int device);
// Waits until no stream of the device has work, or the device fails.
void sim_device_drain(int device);

struct sim_stream *sim_stream_create(int device);
// Returns at once. Work that is already queued still runs.
void sim_stream_destroy(struct sim_stream *stream);
// NULL unless the handle is a live stream. A null handle is the current device's default stream.
struct sim_stream *sim_stream_find(const void *handle);
int sim_stream_device(const struct sim_stream *stream);
// Never reused, unlike the address.
uint64_t sim_stream_serial(const struct sim_stream *stream);
void sim_stream_enqueue(struct sim_stream *stream, struct sim_task *task);
bool sim_stream_idle(struct sim_stream *stream);
// Waits until the work queued so far is done, or the device fails.
void sim_stream_drain(struct sim_stream *stream);

// While a stream captures, it keeps the tasks that it is given instead of running them.
void sim_capture_begin(struct sim_stream *stream);
// A number that no other capture has, or 0 if the stream is not capturing.
uint64_t sim_capture_of(const struct sim_stream *stream);
void sim_capture_spoil(struct sim_stream *stream);
bool sim_capture_spoilt(const struct sim_stream *stream);
// Hands over the list of tasks.
struct sim_task *sim_capture_end(struct sim_stream *stream);

// The modelled time of a kernel, a copy or a fill.
uint64_t sim_local_cost_ns(uint64_t bytes);

// Half of any latency is the cost of launching the call, which a graph saves.
static inline uint64_t sim_launch_share_ns(uint64_t latency_ns)
{
    return latency_ns / 2;
}

#endif
