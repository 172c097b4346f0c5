// Memory, streams, events and kernels.
#include "cuda/launch.h"
#include "cuda/runtime.h"
#include "kernels.h"
#include "tests/harness.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>

static const dim3 one = {1, 1, 1};
static const char store_stub;
// Kernels wait while it is 0.
static atomic_uint gate;

static bool run_store(dim3 grid, dim3 block, void **arguments)
{
    while (gate == 0)
        sim_futex_wait(&gate, 0, SIM_NEVER);
    int *target = sim_device_span(*(void **)arguments[0], sizeof *target);
    if (target)
        *target = *(int *)arguments[1] * (int)(grid.x * block.x);
    return target != NULL;
}

const struct sim_kernel *sim_find_kernel(const char *name)
{
    static const struct sim_kernel store = {"store", 2, {sizeof(void *), sizeof(int)}, run_store};
    return strcmp(name, store.name) == 0 ? &store : NULL;
}

static void **open_module(void)
{
    open_device();
    void **module = __cudaRegisterFatBinary(NULL);
    __cudaRegisterFunction(module, &store_stub, NULL, "store", -1, NULL, NULL, NULL, NULL, NULL);
    __cudaRegisterFatBinaryEnd(module);
    return module;
}

static cudaError_t store(int *target, int value, dim3 grid, dim3 block)
{
    return cudaLaunchKernel(&store_stub, grid, block, (void *[]){&target, &value}, 0, stream);
}

static void host_reads_device_memory(void)
{
    open_device();
    EQUAL(*(volatile char *)device_alloc(1), 0);
}

static void memory_is_bounded_and_lazy(void)
{
    open_device();
    char *memory = device_alloc(1000 * SIM_MIB);
    unsigned char resident = 1;
    OK(mincore(sim_device_span(memory + 500 * SIM_MIB, 1), 1, &resident));
    EQUAL(resident & 1, 0);
    size_t available = 0;
    size_t total = 0;
    OK(cudaMemGetInfo(&available, &total));
    EQUAL(available, 24 * SIM_MIB);
    EQUAL(total, 1024 * SIM_MIB);
    void *more = NULL;
    EQUAL(cudaMalloc(&more, available + 1), cudaErrorMemoryAllocation);
    EQUAL(cudaGetLastError(), cudaErrorMemoryAllocation);
    OK(cudaGetLastError());
    EQUAL(cudaFree(memory + 1), cudaErrorInvalidValue);
    OK(cudaFree(memory));
    EQUAL(cudaFree(memory), cudaErrorInvalidValue);
    CHECK(!sim_device_span(memory, 1));
    OK(cudaMalloc(&more, total));
}

static void copies_are_checked(void)
{
    open_device();
    char *device = device_alloc(2 * SIM_MIB);
    void *host = NULL;
    OK(cudaMallocHost(&host, 2 * SIM_MIB));
    OK(cudaMemcpyAsync(device, host, 2 * SIM_MIB, cudaMemcpyHostToDevice, stream));
    OK(cudaMemcpyAsync(host, device, SIM_MIB, cudaMemcpyDeviceToHost, stream));
    CHECK(cudaMemcpyAsync(host, device, SIM_MIB + 1, cudaMemcpyDeviceToHost, stream));
    CHECK(cudaMemcpyAsync(host, device, SIM_MIB + 1, cudaMemcpyDefault, stream));
    CHECK(cudaMemcpyAsync(host, device, 1, cudaMemcpyHostToDevice, stream));
    CHECK(cudaMemcpyAsync(device + 1, host, 2 * SIM_MIB, cudaMemcpyHostToDevice, stream));
    CHECK(cudaMemsetAsync(device + 1, 0, 2 * SIM_MIB, stream));
    CHECK(cudaMemsetAsync(host, 0, 1, stream));
    OK(cudaStreamSynchronize(stream));
    EQUAL(sim_device_to_host_bytes(), SIM_MIB);
    CHECK(cudaFree(host));
    OK(cudaFreeHost(host));
}

static void streams_are_asynchronous(void)
{
    open_module();
    int *device = device_alloc(sizeof *device);
    int *host = NULL;
    OK(cudaMallocHost((void **)&host, sizeof *host));
    cudaEvent_t start = mark();
    OK(store(device, 7, (dim3){2, 1, 1}, (dim3){3, 1, 1}));
    OK(cudaMemcpyAsync(host, device, sizeof *host, cudaMemcpyDeviceToHost, stream));
    cudaEvent_t end = mark();
    float milliseconds = 0;
    EQUAL(cudaStreamQuery(stream), cudaErrorNotReady);
    EQUAL(cudaEventQuery(end), cudaErrorNotReady);
    EQUAL(cudaEventElapsedTime(&milliseconds, start, end), cudaErrorNotReady);
    EQUAL(*host, 0);
    OK(cudaGetLastError());
    sim_futex_advance(&gate);
    EQUAL(microseconds_since(start), 4);
    OK(cudaEventQuery(end));
    EQUAL(*host, 42);
    OK(cudaStreamDestroy(stream));
    EQUAL(cudaStreamQuery(stream), cudaErrorInvalidResourceHandle);
}

static void launches_as_nvcc_does(void)
{
    void **module = open_module();
    int *device = device_alloc(sizeof *device);
    int value = 5;
    dim3 grid;
    dim3 block;
    size_t shared_bytes = 0;
    cudaStream_t chosen = NULL;
    const void *kernel = NULL;
    OK(__cudaPushCallConfiguration((dim3){2, 1, 1}, one, 0, stream));
    OK(__cudaPopCallConfiguration(&grid, &block, &shared_bytes, &chosen));
    OK(__cudaGetKernel(&kernel, &store_stub));
    OK(__cudaLaunchKernel(kernel, grid, block, (void *[]){&device, &value}, shared_bytes, chosen));
    value = 0;
    sim_futex_advance(&gate);
    download(&value, device, sizeof value);
    EQUAL(value, 10);
    __cudaUnregisterFatBinary(module);
    EQUAL(store(device, 1, one, one), cudaErrorInvalidDeviceFunction);
}

static void a_captured_kernel_keeps_its_arguments(void)
{
    open_module();
    sim_futex_advance(&gate);
    int value = 0;
    int *device = device_copy_of(&value, sizeof value);
    cudaGraph_t graph = NULL;
    cudaGraphExec_t executable = NULL;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    OK(store(device, 7, one, one));
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    for (int launch = 0; launch < 2; launch++) {
        download(&value, device, sizeof value);
        EQUAL(value, 0);
        OK(cudaGraphLaunch(executable, stream));
        download(&value, device, sizeof value);
        EQUAL(value, 7);
        OK(cudaMemsetAsync(device, 0, sizeof value, stream));
    }
}

static void bad_launches_are_refused(void)
{
    open_module();
    EQUAL(store(NULL, 0, (dim3){0, 1, 1}, one), cudaErrorInvalidConfiguration);
    EQUAL(store(NULL, 0, (dim3){1, 65536, 1}, one), cudaErrorInvalidConfiguration);
    EQUAL(store(NULL, 0, one, (dim3){64, 32, 1}), cudaErrorInvalidConfiguration);
    OK(cudaSetDevice(1));
    EQUAL(store(NULL, 0, one, one), cudaErrorInvalidResourceHandle);
}

static void an_illegal_address_sticks(void)
{
    open_module();
    int *device = device_alloc(sizeof *device);
    OK(store(device + 1, 0, one, one));
    cudaEvent_t after = mark();
    sim_futex_advance(&gate);
    EQUAL(cudaStreamSynchronize(stream), cudaErrorIllegalAddress);
    EQUAL(cudaEventQuery(after), cudaErrorIllegalAddress);
    EQUAL(cudaGetLastError(), cudaErrorIllegalAddress);
    EQUAL(cudaGetLastError(), cudaErrorIllegalAddress);
    EQUAL(cudaFree(device), cudaErrorIllegalAddress);
}

static void events_need_one_clock(void)
{
    open_device();
    cudaEvent_t first = mark();
    cudaEvent_t second = NULL;
    float milliseconds = 0;
    OK(cudaEventCreate(&second));
    EQUAL(cudaEventElapsedTime(&milliseconds, first, second), cudaErrorInvalidResourceHandle);
    OK(cudaEventRecord(second, NULL));
    EQUAL(cudaEventElapsedTime(&milliseconds, first, second), cudaErrorInvalidResourceHandle);
}

static void count_call(void *calls)
{
    atomic_fetch_add((atomic_int *)calls, 1);
}

// NCCL records its one event anew at once, and the wait must keep to the earlier recording.
static void a_stream_waits_for_an_event(void)
{
    open_module();
    cudaStream_t first = stream;
    OK(store(device_alloc(sizeof(int)), 1, one, one));
    cudaEvent_t event = mark();
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    cudaEvent_t start = mark();
    atomic_int calls = 0;
    OK(cudaStreamWaitEvent(stream, event, 0));
    OK(cudaLaunchHostFunc(stream, count_call, &calls));
    OK(cudaEventRecord(event, NULL));
    OK(cudaEventDestroy(event));
    expect_stuck();
    EQUAL(calls, 0);
    sim_futex_advance(&gate);
    EQUAL(microseconds_since(start), 4); // the other stream's kernel, and then the host function
    EQUAL(calls, 1);
    OK(cudaStreamSynchronize(first));
}

static void processes_share_device_memory(void)
{
    open_device();
    int value = 7;
    int *memory = rank == 0 ? device_copy_of(&value, sizeof value) : NULL;
    cudaIpcMemHandle_t handle = {0};
    OK(cudaStreamSynchronize(stream));
    if (rank == 0)
        OK(cudaIpcGetMemHandle(&handle, memory));
    share_bytes_of(0, &handle, sizeof handle);
    void *opened = NULL;
    EQUAL(cudaIpcOpenMemHandle(&opened, handle, cudaIpcMemLazyEnablePeerAccess),
          rank == 0 ? cudaErrorInvalidValue : cudaSuccess);
    if (rank == 1) {
        OK(cudaMemcpy(&value, opened, sizeof value, cudaMemcpyDeviceToHost));
        value *= 6;
        OK(cudaMemcpy(opened, &value, sizeof value, cudaMemcpyHostToDevice));
        EQUAL(cudaFree(opened), cudaErrorInvalidValue);
        OK(cudaIpcCloseMemHandle(opened));
    }
    meet_ranks();
    if (rank == 0) {
        download(&value, memory, sizeof value);
        OK(cudaFree(memory));
    }
    EQUAL(value, 42);
    meet_ranks();
    if (rank == 1)
        EQUAL(cudaIpcOpenMemHandle(&opened, handle, cudaIpcMemLazyEnablePeerAccess),
              cudaErrorMapBufferObjectFailed);
}

static enum cudaMemoryType type_of(const void *address)
{
    struct cudaPointerAttributes attributes;
    OK(cudaPointerGetAttributes(&attributes, address));
    return attributes.type;
}

static void registered_memory_is_pinned(void)
{
    static char halves[2][64];
    void *mapped = NULL;
    open_device();
    EQUAL(type_of(device_alloc(1)), cudaMemoryTypeDevice);
    OK(cudaHostRegister(halves[0], sizeof halves[0], cudaHostRegisterMapped));
    EQUAL(cudaHostRegister(&halves[0][1], 1, 0), cudaErrorHostMemoryAlreadyRegistered);
    EQUAL(type_of(halves[0]), cudaMemoryTypeHost);
    EQUAL(type_of(halves[1]), cudaMemoryTypeUnregistered);
    OK(cudaHostGetDevicePointer(&mapped, halves[0], 0));
    CHECK(mapped == halves[0]);
    EQUAL(cudaFreeHost(halves[0]), cudaErrorInvalidValue);
    OK(cudaHostUnregister(halves[0]));
    EQUAL(cudaHostGetDevicePointer(&mapped, halves[0], 0), cudaErrorInvalidValue);
    EQUAL(cudaHostUnregister(halves[0]), cudaErrorHostMemoryNotRegistered);
}

static void a_relaxed_thread_may_allocate_in_a_capture(void)
{
    open_device();
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    void *memory = NULL;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    OK(cudaThreadExchangeStreamCaptureMode(&mode));
    OK(cudaMalloc(&memory, 1));
    OK(cudaThreadExchangeStreamCaptureMode(&mode));
    EQUAL(cudaMalloc(&memory, 1), cudaErrorStreamCaptureUnsupported);
}

static const struct scenario scenarios[] = {
    {"the host cannot read device memory", host_reads_device_memory, .signal = SIGSEGV},
    {"memory is bounded and lazy", .run = memory_is_bounded_and_lazy},
    {"copies are checked", .run = copies_are_checked},
    {"streams are asynchronous", .run = streams_are_asynchronous},
    {"launches as nvcc does", .run = launches_as_nvcc_does},
    {"a captured kernel keeps its arguments", .run = a_captured_kernel_keeps_its_arguments},
    {"bad launches are refused", bad_launches_are_refused, .environment = "DDPSIM_GPUS=2"},
    {"an illegal address sticks", .run = an_illegal_address_sticks},
    {"events need one clock", .run = events_need_one_clock},
    {"a stream waits for an event", .run = a_stream_waits_for_an_event},
    {"processes share device memory", processes_share_device_memory, .ranks = 2},
    {"registered memory is pinned", .run = registered_memory_is_pinned},
    {"a relaxed thread may allocate", .run = a_relaxed_thread_may_allocate_in_a_capture},
};
const struct suite runtime_suite = {"runtime", scenarios, SIM_LENGTH(scenarios)};
