// The entry points of the simulated Synapse and HCCL. They share no declaration with the product,
// so that a wrong number there is not repeated here.
#ifndef SIM_GAUDI_API_H
#define SIM_GAUDI_API_H

#include <stddef.h>
#include <stdint.h>

typedef enum {
    synSuccess = 0,
    synInvalidArgument = 1,
    synOutOfHostMemory = 3,
    synOutOfDeviceMemory = 4,
    synObjectNotInitialized = 6,
    synNoDeviceFound = 8,
    synDeviceReset = 17,
    synDeviceAlreadyAcquired = 20,
    synBusy = 22,
    synFail = 26,
    synUninitialized = 28,
    synMappingNotFound = 34,
    synStatusLimit = 48,
} synStatus;

typedef enum { HOST_TO_DRAM, DRAM_TO_HOST, DRAM_TO_DRAM } synDmaDir;
enum { EVENT_COLLECT_TIME = 1 };

synStatus synInitialize(void);
synStatus synDestroy(void);
synStatus synDriverGetVersion(char *version, int size);
synStatus synStatusGetBriefDescription(synStatus status, char *text, size_t size);
const char *synGetLastErrorMessage(void);

synStatus synDeviceGetCount(uint32_t *count);
synStatus synDeviceGetModuleIDs(uint32_t *modules, uint32_t *count);
synStatus synDeviceAcquireByModuleId(uint32_t *device, uint32_t module);
synStatus synDeviceRelease(uint32_t device);
synStatus synDeviceGetName(char *name, int size, uint32_t device);
synStatus synDeviceGetPCIBusId(char *bus_id, int size, uint32_t device);

synStatus synDeviceGetMemoryInfo(uint32_t device, uint64_t *unused, uint64_t *total);
synStatus synDeviceMalloc(uint32_t device, uint64_t bytes, uint64_t hint, uint32_t flags,
                          uint64_t *address);
synStatus synDeviceFree(uint32_t device, uint64_t address, uint32_t flags);
synStatus synHostMalloc(uint32_t device, uint64_t bytes, uint32_t flags, void **buffer);
synStatus synHostFree(uint32_t device, const void *buffer, uint32_t flags);
synStatus synMemCopyAsync(void *stream, uint64_t from, uint64_t bytes, uint64_t to,
                          synDmaDir direction);
synStatus synMemCopyAsyncMultiple(void *stream, const uint64_t *from, const uint64_t *bytes,
                                  const uint64_t *to, synDmaDir direction, uint64_t copies);

synStatus synStreamCreateGeneric(void **stream, uint32_t device, uint32_t flags);
synStatus synStreamDestroy(void *stream);
synStatus synStreamQuery(void *stream);
synStatus synStreamSynchronize(void *stream);
synStatus synEventCreate(void **event, uint32_t device, uint32_t flags);
synStatus synEventDestroy(void *event);
synStatus synEventRecord(void *event, void *stream);
synStatus synEventQuery(void *event);
synStatus synEventElapsedTime(uint64_t *nanoseconds, void *from, void *to);

typedef enum {
    hcclSuccess = 0,
    hcclNoDeviceFound = 1,
    hcclUnsupported = 2,
    hcclUnhandledSynapseError = 4,
    hcclInvalidArgument = 7,
    hcclInvalidUsage = 8,
} hcclResult_t;

typedef enum {
    hcclInt32 = 2,
    hcclUint32 = 3,
    hcclFloat16 = 6,
    hcclFloat32 = 7,
    hcclBfloat16 = 9,
} hcclDataType_t;

typedef enum { hcclSum, hcclProd, hcclMin, hcclMax, hcclAvg, hcclOpNone } hcclRedOp_t;

typedef struct {
    uint8_t internal[1024];
    size_t length;
} hcclUniqueId;

const char *hcclGetErrorString(hcclResult_t result);
const char *hcclGetLastErrorMessage(void);

hcclResult_t hcclGetUniqueId(hcclUniqueId *id);
hcclResult_t hcclCommInitRank(void **comm, int ranks, hcclUniqueId id, int rank);
hcclResult_t hcclCommDestroy(void *comm);
hcclResult_t hcclCommAbort(void *comm);
hcclResult_t hcclCommGetAsyncError(void *comm, hcclResult_t *state);
const char *hcclCommGetAsyncErrorMessage(void *comm);

hcclResult_t hcclAllReduce(const void *send, void *receive, size_t count, hcclDataType_t type,
                           hcclRedOp_t op, void *comm, void *stream);
hcclResult_t hcclReduceScatter(const void *send, void *receive, size_t count, hcclDataType_t type,
                               hcclRedOp_t op, void *comm, void *stream);
hcclResult_t hcclReduce(const void *send, void *receive, size_t count, hcclDataType_t type,
                        hcclRedOp_t op, int root, void *comm, void *stream);
hcclResult_t hcclBroadcast(const void *send, void *receive, size_t count, hcclDataType_t type,
                           int root, void *comm, void *stream);
hcclResult_t hcclAllGather(const void *send, void *receive, size_t count, hcclDataType_t type,
                           void *comm, void *stream);
hcclResult_t hcclAlltoAll(const void *send, void *receive, size_t count, hcclDataType_t type,
                          void *comm, void *stream);
hcclResult_t hcclSend(const void *send, size_t count, hcclDataType_t type, int peer, void *comm,
                      void *stream);
hcclResult_t hcclRecv(void *receive, size_t count, hcclDataType_t type, int peer, void *comm,
                      void *stream);
hcclResult_t hcclBarrier(void *comm, void *stream);
hcclResult_t hcclGroupStart(void);
hcclResult_t hcclGroupEnd(void);

// Synapse takes addresses as numbers, and HCCL as pointers.
static inline void *pointer_to(uint64_t address)
{
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

#endif
