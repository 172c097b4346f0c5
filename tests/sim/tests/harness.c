#include "tests/harness.h"

#include <math.h>

cudaStream_t stream;

void set_vendor_environment(void)
{
    set_number("NCCL_HOSTID", rank / ranks_per_host());
    set_number("DDPSIM_GPUS", ranks_per_host());
}

ncclUniqueId share_id(int maker)
{
    ncclUniqueId id;
    if (rank == maker)
        OK(ncclGetUniqueId(&id));
    share_bytes_of(maker, &id, sizeof id);
    return id;
}

void open_device(void)
{
    int count = 0;
    OK(cudaGetDeviceCount(&count));
    OK(cudaSetDevice(rank % ranks_per_host() % count));
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
}

ncclComm_t open_world(void)
{
    open_device();
    ncclComm_t comm = NULL;
    OK(ncclCommInitRank(&comm, rank_count(), share_id(0), rank));
    return comm;
}

void *device_alloc(size_t bytes)
{
    void *memory = NULL;
    OK(cudaMalloc(&memory, bytes));
    return memory;
}

void *device_copy_of(const void *data, size_t bytes)
{
    void *memory = device_alloc(bytes);
    OK(cudaMemcpyAsync(memory, data, bytes, cudaMemcpyHostToDevice, stream));
    return memory;
}

void download(void *target, const void *source, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += SIM_MIB)
        OK(cudaMemcpyAsync((char *)target + done, (const char *)source + done,
                           sim_min(SIM_MIB, bytes - done), cudaMemcpyDeviceToHost, stream));
}

void expect_stuck(void)
{
    meet_ranks();
    pause_ms(60);
    EQUAL(cudaStreamQuery(stream), cudaErrorNotReady);
    meet_ranks();
}

void expect_async_error(ncclComm_t comm, int code)
{
    ncclResult_t state = ncclSuccess;
    while (state == ncclSuccess) {
        pause_ms(1);
        OK(ncclCommGetAsyncError(comm, &state));
    }
    EQUAL(state, code);
}

cudaEvent_t mark(void)
{
    cudaEvent_t event = NULL;
    OK(cudaEventCreate(&event));
    OK(cudaEventRecord(event, stream));
    return event;
}

long microseconds_since(cudaEvent_t start)
{
    cudaEvent_t end = mark();
    OK(cudaStreamSynchronize(stream));
    float milliseconds = 0;
    OK(cudaEventElapsedTime(&milliseconds, start, end));
    OK(cudaEventDestroy(start));
    OK(cudaEventDestroy(end));
    return lround(milliseconds * 1000.0);
}
