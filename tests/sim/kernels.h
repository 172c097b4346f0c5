// The seam between the simulated CUDA runtime and the product's kernels, compiled for the CPU.
#ifndef SIM_KERNELS_H
#define SIM_KERNELS_H

#include <stdbool.h>
#include <stddef.h>
#include <vector_types.h>

enum { SIM_MAX_KERNEL_ARGUMENTS = 4 };

struct sim_kernel {
    const char *name;
    int argument_count;
    size_t argument_sizes[SIM_MAX_KERNEL_ARGUMENTS];
    // Runs every thread of the grid. False means that the kernel touched an illegal address.
    bool (*run)(dim3 grid, dim3 block, void **arguments);
};

// NULL if no kernel has this name.
const struct sim_kernel *sim_find_kernel(const char *name);

// The host's view of device memory, or NULL unless the range lies inside one live allocation.
// Both addresses are equal modulo the page size.
void *sim_device_span(const void *device_address, size_t bytes);

#endif
