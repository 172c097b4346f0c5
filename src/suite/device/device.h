// The measuring that copy and compute share. Every device does the same work, with no other.
#pragma once

#include "suite/device/judge/judge.h"
#include "suite/device/judge/plan.h"
#include "suite/test.h"

struct device_run {
    struct session *session;
    const struct device_work *work;
    struct device_identity device;
    struct memory *memory; // the back end's; for work with a library, a second on its device
    bool is_retest;
    struct device_plan *plan;
    uint64_t seed, call; // the data of a round, and the number of its first call
    void *pinned;
    unsigned char *buffer; // on the device: the end of the arena
    struct device_report report;
    struct device_scan scan; // on the recorders
};

// A round has one leg or more, which are each prepared and timed, and one check. The functions are
// local, put their work on the stream, and return false with the back end's error set.
struct device_work {
    struct device_subject subject; // each leg alone; then, if there are more, each leg together
    const char *name;
    enum dtype dtype;
    int legs;
    const struct device_sizes *sizes;
    bool warms_soak; // it also runs beside a collective

    uint64_t (*device_bytes)(uint64_t size, int calls);
    uint64_t (*pinned_bytes)(uint64_t size, int calls);
    // Success with an obstacle means that this device cannot do the work. May be NULL.
    bool (*open)(struct memory *memory, struct obstacle *obstacle);
    bool (*load)(struct device_run *run); // the data that all rounds share. May be NULL.
    bool (*prepare)(struct device_run *run, int leg); // may be NULL
    // Puts what is to be timed between this mark and the next.
    bool (*call)(struct device_run *run, int leg, int call, int mark);
    bool (*check)(struct device_run *run); // adds to the tally what call() has not. May be NULL.
    // Turns the tally's `first` into the leg and the element that were wrong.
    struct device_mismatch (*explain)(struct device_run *run, uint64_t first);
    void (*put_size)(struct result_key *key, uint64_t size);
};

// One cycle. `obstacle` is why the back end lacks this test, or NULL.
void device_test(struct session *session, const struct device_work *work, const char *obstacle);

// Local. Waits for the stream, and clears the tally.
struct fetched device_fetch(struct device_run *run, const void *element, unsigned bytes);
void device_wait(struct device_run *run);

// How the ranks of a node time their calls.
enum schedule { AT_WILL, IN_TURN, TOGETHER };
// Local. The most ranks on any node.
int device_turns(const struct job *job);

// One round on all ranks. For each leg it gives the mean and the least seconds of a call.
struct leg_time {
    double mean, least;
};
void device_round(struct device_run *run, enum schedule schedule, struct leg_time *times);

// Keeps the device at work under verified allreduces.
void device_work_beside_collective(struct device_run *run, double seconds);

// Local. Pinned memory near the device, as far as this thread's CPUs allow. NULL if there is none.
void *device_pin(struct device_run *run, uint64_t bytes);
