// What DDPSIM_NVML makes of each GPU.
#ifndef SIM_NVML_STATE_H
#define SIM_NVML_STATE_H

#include <stdint.h>

enum { FABRIC_COMPLETED = 3 };

enum property {
    PROPERTY_LANES,
    PROPERTY_MOST_LANES,
    PROPERTY_POWER_STATE,
    PROPERTY_NVLINKS,
    PROPERTY_NVSWITCH,
    PROPERTY_FABRIC_STATE,
    PROPERTY_CLUSTER,
    PROPERTY_ECC,
    PROPERTY_REMAP_PENDING,
    PROPERTY_REMAP_FAILED,
    PROPERTY_CLOCKS,
    PROPERTY_PROCESSES,
    PROPERTY_ERROR,
    PROPERTY_DRIVER,
    PROPERTY_FENCED,
    PROPERTY_INIT_ERROR,
    PROPERTY_COUNT,
};

// `sample` is how often that GPU's clock reasons have been asked for.
uint64_t gpu_property(int gpu, unsigned sample, enum property property);

#endif
