// What the simulated NCCL's source needs of rccl.h, which comes only with RCCL.
#pragma once

#include <cuda_runtime_api.h>
#include <limits.h>

#define SIM_IS_RCCL 1
#define NCCL_VERSION_CODE 22203 // as in ROCm 6.4
#define ncclAlltoAll ncclAllToAll

typedef struct ncclComm *ncclComm_t;
typedef struct {
    char internal[128];
} ncclUniqueId;

typedef enum {
    ncclSuccess,
    ncclUnhandledCudaError,
    ncclSystemError,
    ncclInternalError,
    ncclInvalidArgument,
    ncclInvalidUsage,
    ncclRemoteError,
} ncclResult_t;
typedef enum { ncclSum = 0, ncclAvg = 4 } ncclRedOp_t;
typedef enum { ncclFloat64 = 8, ncclFp8E5M2 = 11 } ncclDataType_t;

typedef struct {
    size_t size;
    unsigned magic, version;
    int blocking, cgaClusterSize, minCTAs, maxCTAs;
} ncclConfig_t;
#define NCCL_CONFIG_UNDEF_INT INT_MIN
#define NCCL_CONFIG_INITIALIZER                                                                 \
    {                                                                                           \
        sizeof(ncclConfig_t), 0xcafebeef, NCCL_VERSION_CODE, INT_MIN, INT_MIN, INT_MIN, INT_MIN \
    }
