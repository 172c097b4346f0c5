// What the entry points of the simulated CUDA runtime share. Each function here that returns an
// error has already recorded it for cudaGetLastError.
#ifndef SIM_RUNTIME_H
#define SIM_RUNTIME_H

#include "core/work.h"

#include <cuda_runtime_api.h>

cudaError_t runtime_result(int code);
// For a mistake of the caller's, whose reason CUDA has no way to return: prints it.
cudaError_t runtime_refuse(cudaError_t code, const char *function, const char *reason);

// Open a call that needs only a driver, or also a device that exists, or a working current device.
cudaError_t runtime_enter(const char *function);
cudaError_t runtime_enter_for(const char *function, int device);
cudaError_t runtime_enter_device(const char *function, uint64_t bytes);

// Whether work may be put on what sim_stream_find returned.
cudaError_t runtime_check_stream(const char *function, const struct sim_stream *stream);
// Fails, and spoils the capture, if this thread or the stream is capturing. The stream may be NULL.
cudaError_t runtime_forbid_in_capture(const char *function, struct sim_stream *stream);

// Opens a call that queues work.
cudaError_t runtime_prepare(const char *function, uint64_t bytes, cudaStream_t handle,
                            struct sim_work *work);

// Only the simulator has this symbol, so it also tells which library was loaded.
uint64_t sim_device_to_host_bytes(void);

#endif
