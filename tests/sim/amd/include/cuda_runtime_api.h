// Gives HIP's names to the source of the simulated CUDA.
#pragma once

#include <hip/hip_runtime_api.h>
#include <hip/hip_vector_types.h>

#include "hip_names.h"

#undef cudaHostAlloc
#define cudaHostAlloc hipHostMalloc
#undef cudaFreeHost
#define cudaFreeHost hipHostFree
