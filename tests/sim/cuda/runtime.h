// What the entry points of the simulated CUDA runtime share. Each function here that returns an
// error has already recorded it for cudaGetLastError.
#ifndef SIM_RUNTIME_H
#define SIM_RUNTIME_H

#include "core/fault.h"
#include "core/stream.h"

#include <cuda_runtime_api.h>

cudaError_t runtime_result(int code);
// For a mistake of the caller's, whose reason CUDA has no way to return: prints it.
cudaError_t runtime_refuse(cudaError_t code, const char *function, const char *reason);

// Open a call that needs only a driver, or also a working current device.
cudaError_t runtime_enter(const char *function);
cudaError_t runtime_enter_device(const char *function, uint64_t bytes);

// Finds a stream of the current device.
cudaError_t runtime_find_stream(const char *function, cudaStream_t handle,
                                struct sim_stream **stream);

// A kernel, a copy or a fill: the first member of a structure that holds its arguments.
struct runtime_work {
    struct sim_task task;
    struct sim_stream *stream;
    struct sim_effects effects;
    uint64_t bytes;
    // False means an illegal address.
    bool (*perform)(struct runtime_work *work);
};

// Opens a call that queues work, and sets every member but `perform`.
cudaError_t runtime_prepare(const char *function, uint64_t bytes, cudaStream_t handle,
                            struct runtime_work *work);
// The work is the start of a heap block, which the stream frees.
void runtime_submit(struct runtime_work *work);

// Only the simulator has this symbol, so it also tells which library was loaded.
uint64_t sim_device_to_host_bytes(void);

#endif
