// What the entry points share.
#ifndef SIM_NVML_GPU_H
#define SIM_NVML_GPU_H

#include "core/settings.h"
#include "nvml/state.h"

#include <stdatomic.h>

enum {
    SUCCESS = 0,
    UNINITIALIZED = 1,
    INVALID_ARGUMENT = 2,
    NOT_SUPPORTED = 3,
    NOT_FOUND = 6,
    INSUFFICIENT_SIZE = 7,
    DRIVER_NOT_LOADED = 9,
    TIMEOUT = 10,
    GPU_IS_LOST = 15,
    ARGUMENT_VERSION_MISMATCH = 25,
};
enum { NVLINKS_BUILT_IN = 18 };

struct gpu {
    atomic_uint samples;
};

extern struct gpu gpus[SIM_MAX_DEVICES];
extern atomic_int users;

static inline uint64_t get(const struct gpu *gpu, enum property property)
{
    return gpu_property((int)(gpu - gpus), atomic_load(&gpu->samples), property);
}

static inline int enter(const struct gpu *gpu)
{
    return atomic_load(&users) > 0 ? (int)get(gpu, PROPERTY_ERROR) : UNINITIALIZED;
}

#endif
