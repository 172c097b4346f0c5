// Events, which read the modelled clock of a stream.
#ifndef SIM_EVENT_H
#define SIM_EVENT_H

#include "core/stream.h"

struct sim_event;

struct sim_reading {
    int device;
    uint64_t record; // 0 if never recorded
    uint64_t stream_serial;
    bool pending;  // always, on a frozen device
    bool captured; // it was last recorded in a capture, and so has no time
    uint64_t clock_ns;
};

struct sim_event *sim_event_create(int device);
// Both are false unless the handle is a live event.
bool sim_event_read(const void *handle, struct sim_reading *reading);
bool sim_event_destroy(const void *handle);
// The event must be live.
void sim_event_record(struct sim_event *event, struct sim_stream *stream);
// Holds up the stream, which must not be capturing, until the latest recording so far is reached.
void sim_event_await(struct sim_event *event, struct sim_stream *stream);

#endif
