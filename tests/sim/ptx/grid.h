// Runs a kernel's grid on the calling thread, whose time the warps share.
#ifndef SIM_PTX_GRID_H
#define SIM_PTX_GRID_H

#include "ptx/code.h"

// A fault fails the device, and that ends the grid.
void ptx_run_grid(const struct ptx_function *kernel, dim3 blocks, dim3 threads, void **arguments,
                  int device);

#endif
