// NCCL warns unless it finds these three. A build of it for CUDA 11.2 then asks for nothing more.
#include <cuda.h>
#include <stddef.h>

#undef cuGetProcAddress

CUresult cuInit(unsigned int Flags)
{
    return Flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    if (!driverVersion)
        return CUDA_ERROR_INVALID_VALUE;
    *driverVersion = CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags)
{
    (void)symbol, (void)cudaVersion, (void)flags;
    *pfn = NULL;
    return CUDA_ERROR_NOT_FOUND;
}
