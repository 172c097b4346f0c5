// What code compiled by nvcc calls. The toolkit declares these for C++ only.
#ifndef SIM_LAUNCH_H
#define SIM_LAUNCH_H

#include <cuda_runtime_api.h>

void **__cudaRegisterFatBinary(void *image);
void __cudaRegisterFatBinaryEnd(void **module);
void __cudaUnregisterFatBinary(void **module);
char __cudaInitModule(void **module);
void __cudaRegisterFunction(void **module, const char *host_function, char *device_function,
                            const char *name, int thread_limit, uint3 *thread, uint3 *block,
                            dim3 *block_size, dim3 *grid_size, int *warp_size);
void __cudaRegisterVar(void **module, char *host_variable, char *device_address, const char *name,
                       int is_extern, size_t bytes, int is_constant, int is_global);
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream);
cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                       cudaStream_t *stream);
// A kernel handle is a pointer: CUDA 13's cudaKernel_t.
cudaError_t __cudaGetKernel(const void **kernel, const void *host_function);
cudaError_t __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared_bytes, cudaStream_t stream);

#endif
