// Faults that corrupt, fail or stop an operation. Rank 1 is the one at fault.
#include "tests/harness.h"

#include <signal.h>
#include <string.h>

enum { COUNT = 3, UNWRITTEN = 9, BIT_30 = 1 << 30 };

struct buffers {
    int *input;
    int *output;
};

// Rank 0 holds 1 2 3 and rank 1 holds 10 20 30. One more element follows the output.
static struct buffers make_buffers(void)
{
    int scale = rank ? 10 : 1;
    const int input[COUNT] = {scale, 2 * scale, 3 * scale};
    const int output[COUNT + 1] = {UNWRITTEN, UNWRITTEN, UNWRITTEN, 0};
    struct buffers buffers = {device_copy_of(input, sizeof input),
                              device_copy_of(output, sizeof output)};
    OK(cudaStreamSynchronize(stream));
    return buffers;
}

static void expect_values(const int *buffer, const int *expected, size_t count)
{
    int values[COUNT + 1];
    download(values, buffer, count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        EQUAL(values[i], expected[i]);
}

static ncclResult_t sum(ncclComm_t comm, struct buffers buffers)
{
    return ncclAllReduce(buffers.input, buffers.output, COUNT, ncclInt32, ncclSum, comm, stream);
}

static const int true_sum[COUNT + 1] = {11, 22, 33, 0};

// Here and below, `expected` is the output and the element after it.
static void receives_wrongly(void)
{
    ncclComm_t comm = open_world();
    struct buffers buffers = make_buffers();
    OK(sum(comm, buffers));
    expect_values(buffers.output, rank ? scenario->expected : true_sum, COUNT + 1);
}

static void contributes_wrongly(void)
{
    ncclComm_t comm = open_world();
    struct buffers buffers = make_buffers();
    OK(sum(comm, buffers));
    expect_values(buffers.output, scenario->expected, COUNT + 1);
    if (rank == 1)
        expect_values(buffers.input, (int[]){10, 20, 30}, COUNT);
}

static void sends_to_rank_0(void)
{
    ncclComm_t comm = open_world();
    struct buffers buffers = make_buffers();
    OK(rank ? ncclSend(buffers.input, COUNT, ncclInt32, 0, comm, stream)
            : ncclRecv(buffers.output, COUNT, ncclInt32, 1, comm, stream));
    if (rank == 0)
        expect_values(buffers.output, scenario->expected, COUNT + 1);
    OK(ncclCommDestroy(comm));
}

static void damages_its_input(void)
{
    ncclComm_t comm = open_world();
    struct buffers buffers = make_buffers();
    OK(sum(comm, buffers));
    expect_values(buffers.output, true_sum, COUNT);
    expect_values(buffers.input, rank ? (int[]){10, 21, 30} : (int[]){1, 2, 3}, COUNT);
}

// expected: whether each of four allocations, of 1 to 4 bytes, fails.
static void selects_calls(void)
{
    for (size_t call = 0; call < SIM_LENGTH(scenario->expected); call++) {
        void *memory = NULL;
        EQUAL(cudaMalloc(&memory, call + 1), 2 * scenario->expected[call]);
    }
}

static void returns_an_error(void)
{
    ncclComm_t comm = open_world();
    EQUAL(sum(comm, make_buffers()), rank ? ncclSystemError : ncclSuccess);
    EQUAL(strstr(ncclGetLastError(comm), "ncclAllReduce") != NULL, rank);
}

// expected: rank 1's asynchronous error, and whether its device is frozen.
static void never_finishes(void)
{
    ncclComm_t comm = open_world();
    struct buffers buffers = make_buffers();
    cudaStream_t other = NULL;
    OK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    OK(sum(comm, buffers));
    if (rank == 1 && scenario->expected[0])
        expect_async_error(comm, scenario->expected[0]);
    bool frozen = rank == 1 && scenario->expected[1];
    while (frozen && cudaStreamQuery(other) == cudaSuccess)
        pause_ms(1);
    OK(cudaMemsetAsync(buffers.input, 0, 1, other));
    expect_stuck();
    if (frozen) {
        EQUAL(cudaStreamQuery(other), cudaErrorNotReady);
        return;
    }
    OK(cudaStreamSynchronize(other));
    OK(ncclCommAbort(comm));
    OK(cudaStreamSynchronize(stream));
}

static void loses_its_device(void)
{
    ncclComm_t comm = open_world();
    struct buffers buffers = make_buffers();
    OK(sum(comm, buffers));
    if (rank == 1) {
        EQUAL(cudaStreamSynchronize(stream), cudaErrorECCUncorrectable);
        EQUAL(sum(comm, buffers), ncclUnhandledCudaError);
    }
    meet_ranks();
    pause_ms(60);
    EQUAL(cudaStreamQuery(stream), rank ? cudaErrorECCUncorrectable : cudaErrorNotReady);
}

static void leaves_early(void)
{
    ncclComm_t comm = open_world();
    struct buffers buffers = make_buffers();
    if (rank == 0)
        meet_ranks();
    OK(sum(comm, buffers));
    expect_values(buffers.output, rank ? scenario->expected : true_sum, COUNT + 1);
    if (rank == 1)
        meet_ranks();
    OK(sum(comm, buffers));
    expect_values(buffers.output, true_sum, COUNT + 1);
    OK(ncclCommDestroy(comm));
}

// Hosts hold ranks 0 1 and 2 3. expected: the peer that rank 1 reaches, and one that it does not.
static void has_a_dead_nic(void)
{
    ncclComm_t comm = open_world();
    void *buffer = device_alloc(1);
    for (int i = 0; i < 2; i++) {
        int peer = scenario->expected[i];
        if (rank == 1)
            OK(ncclRecv(buffer, 1, ncclInt8, peer, comm, stream));
        else if (rank == peer)
            OK(ncclSend(buffer, 1, ncclInt8, 1, comm, stream));
        if (i == 0)
            OK(cudaStreamSynchronize(stream));
    }
    pause_ms(60);
    bool stuck = rank == 1 || rank == scenario->expected[1];
    EQUAL(cudaStreamQuery(stream), stuck ? cudaErrorNotReady : cudaSuccess);
}

#define PAIR(function, text) .run = (function), .ranks = 2, .fault = (text)
#define TWO_HOSTS(function, text) \
    .run = (function), .ranks = 4, .ranks_per_host = 2, .fault = (text)
#define MALLOC(text) .run = selects_calls, .fault = "error:in=cudaMalloc,code=2," text
#define MALFORMED(text)                                        \
    {                                                          \
        .run = open_device, .fault = (text), .signal = SIGABRT \
    }

static const struct scenario scenarios[] = {
    {PAIR(receives_wrongly, "flip:rank=1"), .expected = {11, 23, 33}},
    {PAIR(receives_wrongly, "stale:rank=1"), .expected = {9, 9, 9}},
    {PAIR(receives_wrongly, "short:rank=1"), .expected = {11, 22, 9}},
    {PAIR(receives_wrongly, "swap:rank=1"), .expected = {33, 22, 11}},
    {PAIR(receives_wrongly, "nan:rank=1"), .expected = {11, -1, 33}},
    {PAIR(receives_wrongly, "overrun:rank=1"), .expected = {11, 22, 33, -1}},
    {PAIR(receives_wrongly, "flip:rank=1;short:rank=1"), .expected = {11, 23, 9}},
    {PAIR(receives_wrongly, "flip:in=ncclRecv"), .expected = {11, 22, 33}},
    {PAIR(contributes_wrongly, "send-flip:rank=1"), .expected = {11, 22 + BIT_30, 33}},
    {PAIR(contributes_wrongly, "drop:rank=1"), .expected = {1, 2, 3}},
    {PAIR(contributes_wrongly, "duplicate:rank=1"), .expected = {21, 42, 63}},
    {PAIR(sends_to_rank_0, "flip"), .expected = {10, 21, 30}},
    {PAIR(sends_to_rank_0, "send-flip"), .expected = {10, 20 + BIT_30, 30}},
    {PAIR(sends_to_rank_0, "drop"), .expected = {0, 0, 0}},
    {PAIR(sends_to_rank_0, "duplicate"), .expected = {20, 40, 60}},
    {PAIR(damages_its_input, "clobber:rank=1")},
    {PAIR(returns_an_error, "error:rank=1,in=ncclAllReduce,code=2")},
    {PAIR(never_finishes, "stall:rank=1")},
    {PAIR(never_finishes, "async-error:rank=1,code=6"), .expected = {6}},
    {PAIR(never_finishes, "freeze:rank=1"), .expected = {0, true}},
    {PAIR(never_finishes, "dead-nic:rank=1,from=1"), .ranks_per_host = 1},
    {PAIR(loses_its_device, "device-error:rank=1,code=214")},
    {PAIR(leaves_early, "no-wait:rank=1,call=1"), .expected = {9, 9, 9}},
    {TWO_HOSTS(has_a_dead_nic, "dead-nic:rank=1"), .expected = {0, 3}},
    {TWO_HOSTS(has_a_dead_nic, "dead-nic:rank=1,peer=3"), .expected = {2, 3}},
    {TWO_HOSTS(has_a_dead_nic, "dead-nic:rank=1,from=2"), .expected = {2, 3}},
    {MALLOC("call=2"), .expected = {0, 1, 0, 0}},
    {MALLOC("from=3"), .expected = {0, 0, 1, 1}},
    {MALLOC("every=2"), .expected = {0, 1, 0, 1}},
    {MALLOC("min_bytes=2,max_bytes=3"), .expected = {0, 1, 1, 0}},
    {MALLOC("min_bytes=2,call=2"), .expected = {0, 0, 1, 0}},
    {MALLOC("rank=1"), .expected = {0, 0, 0, 0}},
    MALFORMED("flop"),
    MALFORMED("flip:rank"),
    MALFORMED("flip:rank=-1"),
    MALFORMED("flip:call=0"),
    MALFORMED("flip:us=3"),
    MALFORMED("flip:in=ncclSend"),
    MALFORMED("stall:in=ncclAllreduce"),
    MALFORMED("error:in=cudaMalloc"),
    MALFORMED("slow:factor=2"),
    MALFORMED("share-nic:rank=0"),
};
const struct suite faults_suite = {"faults", scenarios, SIM_LENGTH(scenarios)};
