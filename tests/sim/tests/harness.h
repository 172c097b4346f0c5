// The simulator reads its settings once, so every scenario runs in fresh processes, one per rank.
#ifndef SIM_HARNESS_H
#define SIM_HARNESS_H

#include "core/support.h"

#include <cuda_runtime_api.h>
#include <nccl.h>
#include <stdbool.h>

struct scenario {
    const char *name;
    void (*run)(void);
    int ranks;               // 0 means 1
    int ranks_per_host;      // 0 means all on one
    const char *environment; // NAME=VALUE, separated by spaces
    const char *fault;
    int expected[4]; // for `run` to interpret
    int signal;      // the one that must end the processes
};

struct suite {
    const char *name;
    const struct scenario *scenarios;
    size_t count;
};

extern const struct suite arithmetic_suite, devices_suite, faults_suite, nccl_suite, runtime_suite,
    timing_suite;

int run_suite(const struct suite *suite);

// The rest is for use inside a scenario.
extern const struct scenario *scenario;
extern int rank;
extern cudaStream_t stream;

_Noreturn void fail_check(const char *file, int line, const char *text);
void check_equal(const char *file, int line, const char *text, long long actual, long long wanted);

#define CHECK(condition) ((condition) ? (void)0 : fail_check(__FILE__, __LINE__, #condition))
#define EQUAL(actual, wanted) \
    check_equal(__FILE__, __LINE__, #actual, (long long)(actual), (long long)(wanted))
#define OK(call) EQUAL(call, 0)

// A barrier that does not use the simulator.
void meet_ranks(void);
// Every rank calls this, and gets the id that `maker` made.
ncclUniqueId share_id(int maker);
// Selects the rank's device and creates `stream`.
void open_device(void);
// The same, then joins all ranks.
ncclComm_t open_world(void);

void *device_alloc(size_t bytes);
void *device_copy_of(const void *data, size_t bytes);
// Waits for `stream`.
void download(void *target, const void *source, size_t bytes);

void pause_ms(unsigned milliseconds);
void expect_stuck(void);
void expect_async_error(ncclComm_t comm, int code);

cudaEvent_t mark(void);
// Waits for `stream`, and gives the modelled time since the mark.
long microseconds_since(cudaEvent_t start);

#endif
