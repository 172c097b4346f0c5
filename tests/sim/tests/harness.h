// Helps scenarios to use CUDA and NCCL.
#ifndef SIM_HARNESS_H
#define SIM_HARNESS_H

#include "tests/scenario.h"

#include <cuda_runtime_api.h>
#include <nccl.h>

extern const struct suite arithmetic_suite, collectives_suite, devices_suite, faults_suite,
    graphs_suite, log_suite, nccl_suite, runtime_suite, timing_suite;

extern cudaStream_t stream;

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

void expect_stuck(void);
void expect_async_error(ncclComm_t comm, int code);

cudaEvent_t mark(void);
// Waits for `stream`, and gives the modelled time since the mark.
long microseconds_since(cudaEvent_t start);

#endif
