// The one call of NCCL's whose result has another layout in CUDA 11.
#include <cuda_runtime_api.h>
#include <stddef.h>
#include <string.h>

// NCCL reads only the compute capability, which has not moved.
enum { MINOR_AT = 364 };
_Static_assert(offsetof(struct cudaDeviceProp, minor) == MINOR_AT, "the layout has changed again");

__asm__(".symver get_old_properties, cudaGetDeviceProperties@libcudart.so.11.0");

cudaError_t get_old_properties(void *old, int device)
{
    struct cudaDeviceProp properties;
    cudaError_t error = cudaGetDeviceProperties(&properties, device);
    if (!error)
        memcpy(old, &properties, MINOR_AT + sizeof properties.minor);
    return error;
}
