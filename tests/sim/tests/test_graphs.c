// CUDA graphs, and NCCL calls in them.
#include "tests/harness.h"

#include <string.h>

static void begin(void)
{
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
}

static cudaGraphExec_t finish(void)
{
    cudaGraph_t graph = NULL;
    cudaGraphExec_t executable = NULL;
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    OK(cudaGraphDestroy(graph));
    return executable;
}

static int value_at(const int *address)
{
    int value = 0;
    download(&value, address, sizeof value);
    return value;
}

static ncclResult_t sum(ncclComm_t comm, const int *input, int *output)
{
    return ncclAllReduce(input, output, 1, ncclInt32, ncclSum, comm, stream);
}

// The graph uploads a value, sums it, and swaps it with the other rank.
// expected: the launch whose sum has a flipped bit.
static void runs_at_every_launch(void)
{
    ncclComm_t comm = open_world();
    int *device = device_copy_of((int[]){0, 0, 0}, 3 * sizeof(int));
    int *host = NULL;
    OK(cudaMallocHost((void **)&host, sizeof *host));
    *host = 1;
    begin();
    OK(cudaMemcpyAsync(device, host, sizeof *host, cudaMemcpyHostToDevice, stream));
    OK(sum(comm, device, device + 1));
    OK(ncclGroupStart());
    OK(ncclSend(device, 1, ncclInt32, 1 - rank, comm, stream));
    OK(ncclRecv(device + 2, 1, ncclInt32, 1 - rank, comm, stream));
    OK(ncclGroupEnd());
    cudaGraphExec_t graph = finish();
    for (int i = 0; i < 3; i++)
        EQUAL(value_at(device + i), 0);

    for (int launch = 1; launch <= 3; launch++) {
        *host = 10 * launch * (rank + 1);
        OK(cudaGraphLaunch(graph, stream));
        EQUAL(value_at(device + 1), 30 * launch + (launch == scenario->expected[0]));
        EQUAL(value_at(device + 2), 10 * launch * (2 - rank));
    }
    EQUAL(ncclCommDestroy(comm), ncclInvalidUsage);
    CHECK(strstr(ncclGetLastError(comm), "live graph"));
    OK(cudaGraphLaunch(graph, stream));
    OK(cudaGraphExecDestroy(graph));
    EQUAL(cudaGraphLaunch(graph, stream), cudaErrorInvalidValue);
    OK(ncclCommDestroy(comm));
}

static void saves_the_cost_of_launching(void)
{
    enum { CALLS = 20 };
    ncclComm_t comm = open_world();
    int *buffer = device_alloc(sizeof *buffer);
    cudaEvent_t start = mark();
    for (int call = 0; call < CALLS; call++)
        OK(sum(comm, buffer, buffer));
    EQUAL(microseconds_since(start), CALLS * 10);
    begin();
    for (int call = 0; call < CALLS; call++)
        OK(sum(comm, buffer, buffer));
    cudaGraphExec_t graph = finish();
    start = mark();
    OK(cudaGraphLaunch(graph, stream));
    EQUAL(microseconds_since(start), 2 + CALLS * 5);
}

enum { QUERY, SYNCHRONISE, ALLOCATE, FREE, PAGEABLE_COPY, MISTAKES };

static cudaError_t make_mistake(int mistake, void *buffer)
{
    char host = 0;
    switch (mistake) {
    case QUERY:
        return cudaStreamQuery(stream);
    case SYNCHRONISE:
        return cudaStreamSynchronize(stream);
    case ALLOCATE:
        return cudaMalloc(&buffer, 1);
    case FREE:
        return cudaFree(buffer);
    default:
        return cudaMemcpyAsync(buffer, &host, 1, cudaMemcpyHostToDevice, stream);
    }
}

static void a_mistake_invalidates_the_capture(void)
{
    ncclComm_t comm = open_world();
    int *buffer = device_alloc(sizeof *buffer);
    for (int mistake = 0; mistake < MISTAKES; mistake++) {
        begin();
        OK(sum(comm, buffer, buffer));
        EQUAL(make_mistake(mistake, buffer), cudaErrorStreamCaptureUnsupported);
        EQUAL(cudaMemsetAsync(buffer, 0, 1, stream), cudaErrorStreamCaptureInvalidated);
        EQUAL(sum(comm, buffer, buffer), ncclUnhandledCudaError);
        cudaGraph_t graph = NULL;
        EQUAL(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
        CHECK(!graph);
        OK(cudaStreamQuery(stream));
    }
    OK(ncclCommDestroy(comm));
}

static void *meddle(void *other_stream)
{
    cudaGraph_t graph = NULL;
    OK(cudaStreamQuery(other_stream));
    EQUAL(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureWrongThread);
    return NULL;
}

static void a_capture_is_one_threads(void)
{
    open_device();
    cudaStream_t other = NULL;
    cudaGraph_t graph = NULL;
    OK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    EQUAL(cudaStreamEndCapture(stream, &graph), cudaErrorIllegalState);
    EQUAL(cudaStreamBeginCapture(NULL, cudaStreamCaptureModeThreadLocal),
          cudaErrorStreamCaptureUnsupported);
    begin();
    EQUAL(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), cudaErrorIllegalState);
    cudaEvent_t inside = mark();
    pthread_t thread;
    OK(pthread_create(&thread, NULL, meddle, other));
    OK(pthread_join(thread, NULL));
    OK(cudaGraphExecDestroy(finish()));
    EQUAL(cudaEventQuery(inside), cudaErrorCapturedEvent);
}

// Rank 0 captures two calls. expected: how many rank 1 captures; it still makes two in all.
static void ranks_capture_differently(void)
{
    ncclComm_t comm = open_world();
    int *buffer = device_alloc(sizeof *buffer);
    int captured = rank ? scenario->expected[0] : 2;
    begin();
    for (int call = 0; call < captured; call++)
        OK(sum(comm, buffer, buffer));
    cudaGraphExec_t graph = finish();
    meet_ranks();
    OK(captured ? (int)cudaGraphLaunch(graph, stream) : (int)sum(comm, buffer, buffer));
    if (captured == 1)
        OK(cudaGraphLaunch(graph, stream));
    expect_async_error(comm, ncclInvalidUsage);
}

// expected: whether the graph holds an NCCL call, or else a fill.
static void a_freed_buffer_is_illegal(void)
{
    ncclComm_t comm = open_world();
    int *buffer = device_alloc(sizeof *buffer);
    begin();
    OK(scenario->expected[0] ? (int)sum(comm, buffer, buffer)
                             : (int)cudaMemsetAsync(buffer, 0, 1, stream));
    cudaGraphExec_t graph = finish();
    OK(cudaFree(buffer));
    OK(cudaGraphLaunch(graph, stream));
    EQUAL(cudaStreamSynchronize(stream), cudaErrorIllegalAddress);
}

static void errors_act_at_the_call(void)
{
    ncclComm_t comm = open_world();
    int *buffer = device_alloc(sizeof *buffer);
    begin();
    OK(sum(comm, buffer, buffer));
    cudaGraphExec_t graph = finish();
    OK(cudaGraphLaunch(graph, stream));
    EQUAL(cudaGraphLaunch(graph, stream), cudaErrorUnknown);
    begin();
    EQUAL(sum(comm, buffer, buffer), ncclSystemError);
}

static const struct scenario scenarios[] = {
    {"runs at every launch", runs_at_every_launch, .ranks = 2},
    {NULL, runs_at_every_launch, .ranks = 2, .fault = "flip:in=ncclAllReduce,call=2",
     .expected = {2}},
    {"saves the cost of launching", saves_the_cost_of_launching, .ranks = 2},
    {"a mistake invalidates the capture", .run = a_mistake_invalidates_the_capture},
    {"a capture is one thread's", .run = a_capture_is_one_threads},
    {"one rank does not capture", ranks_capture_differently, .ranks = 2, .expected = {0}},
    {"one rank captures less", ranks_capture_differently, .ranks = 2, .expected = {1}},
    {"a freed buffer in a fill", a_freed_buffer_is_illegal, .expected = {false}},
    {"a freed buffer in a collective", a_freed_buffer_is_illegal, .expected = {true}},
    {NULL, errors_act_at_the_call,
     .fault = "error:in=ncclAllReduce,call=2,code=2;error:in=cudaGraphLaunch,call=2,code=999"},
};
const struct suite graphs_suite = {"graphs", scenarios, SIM_LENGTH(scenarios)};
