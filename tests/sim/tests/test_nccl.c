// Communicators, moving data, and the refusal of mistakes.
#include "tests/harness.h"

#include <stdlib.h>
#include <string.h>

#define FP8 ((ncclDataType_t)10)

static uint32_t *numbered(size_t count, int owner)
{
    uint32_t *data = sim_allocate(count * sizeof *data);
    for (size_t i = 0; i < count; i++)
        data[i] = (uint32_t)i * (uint32_t)owner;
    uint32_t *buffer = device_copy_of(data, count * sizeof *data);
    free(data);
    return buffer;
}

static void expect_numbered(const uint32_t *buffer, size_t count, int owner)
{
    uint32_t *data = sim_allocate(count * sizeof *data);
    download(data, buffer, count * sizeof *data);
    for (size_t i = 0; i < count; i++)
        EQUAL(data[i], (uint32_t)i * (uint32_t)owner);
    free(data);
}

// expected: the count.
static void allreduce_sums(void)
{
    ncclComm_t comm = open_world();
    size_t count = (size_t)scenario->expected[0];
    int total = scenario->ranks * (scenario->ranks + 1) / 2;
    uint32_t *input = numbered(count, rank + 1);
    uint32_t *output = device_alloc(count * sizeof *output);
    OK(ncclAllReduce(input, output, count, ncclUint32, ncclSum, comm, stream));
    OK(ncclAllReduce(input, input, count, ncclUint32, ncclSum, comm, stream));
    expect_numbered(output, count, total);
    expect_numbered(input, count, total);
    OK(ncclCommDestroy(comm));
    EQUAL(ncclCommDestroy(comm), ncclInvalidArgument);
}

static void grouped_exchange_with_all(void)
{
    enum { COUNT = 300001 };
    ncclComm_t comm = open_world();
    uint32_t *input = numbered(COUNT, rank + 1);
    uint32_t *output = device_alloc((size_t)scenario->ranks * COUNT * sizeof *output);
    OK(ncclGroupStart());
    for (int peer = 0; peer < scenario->ranks; peer++) {
        OK(ncclSend(NULL, 0, ncclUint32, peer, comm, stream));
        OK(ncclSend(input, COUNT, ncclUint32, peer, comm, stream));
        OK(ncclRecv(NULL, 0, ncclUint32, peer, comm, stream));
        OK(ncclRecv(output + peer * COUNT, COUNT, ncclUint32, peer, comm, stream));
    }
    OK(ncclGroupEnd());
    for (int peer = 0; peer < scenario->ranks; peer++)
        expect_numbered(output + peer * COUNT, COUNT, peer + 1);
    OK(ncclCommDestroy(comm));
}

static void pairs_beside_the_world(void)
{
    enum { COUNT = 1000 };
    ncclComm_t world = open_world();
    ncclUniqueId ids[2];
    ids[0] = share_id(0);
    ids[1] = share_id(2);
    ncclComm_t pair = NULL;
    OK(ncclCommInitRank(&pair, 2, ids[rank / 2], rank % 2));
    uint32_t *buffer = numbered(COUNT, rank + 1);
    OK(rank % 2 ? ncclRecv(buffer, COUNT, ncclUint32, 0, pair, stream)
                : ncclSend(buffer, COUNT, ncclUint32, 1, pair, stream));
    OK(ncclAllReduce(buffer, buffer, COUNT, ncclUint32, ncclSum, world, stream));
    expect_numbered(buffer, COUNT, 1 + 1 + 3 + 3);
    OK(ncclCommDestroy(pair));
    EQUAL(ncclCommInitRank(&pair, 2, ids[rank / 2], rank % 2), ncclInvalidUsage);
}

static void expect_refused_team(int size, int own_rank, const char *reason)
{
    open_device();
    ncclComm_t comm = NULL;
    EQUAL(ncclCommInitRank(&comm, size, share_id(0), own_rank), ncclInvalidUsage);
    CHECK(!comm && strstr(ncclGetLastError(NULL), reason));
}

static void duplicate_gpu(void)
{
    expect_refused_team(2, rank, scenario->expected[0] ? "the same GPU" : "Duplicate GPU");
}

static void duplicate_rank(void)
{
    expect_refused_team(2, 0, "same rank");
}

static void unequal_sizes(void)
{
    expect_refused_team(2 + rank, rank, "size");
}

static void unequal_versions(void)
{
    OK(setenv("DDPSIM_NCCL_VERSION", rank ? "22703" : "22809", 1));
    expect_refused_team(2, rank, "version");
}

enum mistake { COUNTS, TYPES, OPS, KINDS, BOTH_SEND, TRANSFER_COUNTS };

static void mismatched_calls(void)
{
    ncclComm_t comm = open_world();
    void *buffer = device_alloc(64);
    enum mistake mistake = (enum mistake)scenario->expected[0];
    if (mistake == BOTH_SEND || (mistake >= KINDS && rank == 0))
        OK(ncclSend(buffer, 1, ncclInt32, 1 - rank, comm, stream));
    else if (mistake == TRANSFER_COUNTS)
        OK(ncclRecv(buffer, 2, ncclInt32, 0, comm, stream));
    else
        OK(ncclAllReduce(buffer, buffer, mistake == COUNTS && rank ? 2 : 1,
                         mistake == TYPES && rank ? ncclUint32 : ncclInt32,
                         mistake == OPS && rank ? ncclMax : ncclSum, comm, stream));
    expect_async_error(comm, ncclInvalidUsage);
    CHECK(strstr(ncclGetLastError(comm), "mismatched calls"));
    expect_stuck();
    EQUAL(ncclCommDestroy(comm), ncclInvalidUsage);
    OK(ncclCommAbort(comm));
    OK(cudaStreamSynchronize(stream));
}

static void bad_arguments(void)
{
    ncclComm_t comm = open_world();
    char host[64];
    char *device = device_alloc(64);
    const struct {
        void *input;
        void *output;
        size_t count;
    } calls[] = {{host, device, 1},       {device, host, 1},           {device, device, 17},
                 {device, device + 4, 2}, {device + 1, device + 1, 1}, {device, device, SIZE_MAX}};
    for (size_t i = 0; i < SIM_LENGTH(calls); i++)
        EQUAL(ncclAllReduce(calls[i].input, calls[i].output, calls[i].count, ncclInt32, ncclSum,
                            comm, stream),
              ncclInvalidArgument);
    EQUAL(ncclSend(device, 1, ncclInt32, 1, comm, stream), ncclInvalidArgument);
    EQUAL(ncclSend(device, 1, ncclInt32, 0, comm, stream), ncclInvalidUsage);
    EQUAL(ncclGroupEnd(), ncclInvalidUsage);
    OK(ncclGroupStart());
    EQUAL(ncclRecv(host, 1, ncclInt32, 0, comm, stream), ncclInvalidArgument);
    EQUAL(ncclGroupEnd(), ncclInvalidArgument);

    OK(cudaSetDevice(1));
    void *foreign = device_alloc(64);
    EQUAL(ncclAllReduce(device, device, 1, ncclInt32, ncclSum, comm, stream), ncclInvalidUsage);
    OK(cudaSetDevice(0));
    EQUAL(ncclAllReduce(foreign, device, 1, ncclInt32, ncclSum, comm, stream), ncclInvalidArgument);
    OK(ncclAllReduce(device, device + 8, 2, ncclInt32, ncclSum, comm, stream));
    OK(ncclCommDestroy(comm));
}

// expected: the results of reducing fp8, and of moving it.
static void fp8_support(void)
{
    ncclComm_t comm = open_world();
    void *buffer = device_alloc(1);
    EQUAL(ncclAllReduce(buffer, buffer, 1, FP8, ncclSum, comm, stream), scenario->expected[0]);
    EQUAL(rank ? ncclRecv(buffer, 1, FP8, 0, comm, stream)
               : ncclSend(buffer, 1, FP8, 1, comm, stream),
          scenario->expected[1]);
    OK(ncclCommDestroy(comm));
}

static const struct scenario scenarios[] = {
    {"allreduce alone", allreduce_sums, .ranks = 1, .expected = {200003}},
    {"allreduce of one element", allreduce_sums, .ranks = 3, .expected = {1}},
    {"allreduce in chunks", allreduce_sums, .ranks = 5, .expected = {400009}},
    {"allreduce on 72 ranks", allreduce_sums, .ranks = 72, .ranks_per_host = 8,
     .expected = {70001}},
    {"grouped exchange with all", grouped_exchange_with_all, .ranks = 4},
    {"pairs beside the world", pairs_beside_the_world, .ranks = 4},
    {NULL, duplicate_gpu, .ranks = 2,
     .environment = "CUDA_VISIBLE_DEVICES=1 DDPSIM_NCCL_VERSION=23004"},
    {NULL, duplicate_gpu, .ranks = 2, .expected = {true},
     .environment = "CUDA_VISIBLE_DEVICES=1 DDPSIM_NCCL_VERSION=23007"},
    {"duplicate rank", duplicate_rank, .ranks = 2},
    {"unequal sizes", unequal_sizes, .ranks = 2},
    {"unequal versions", unequal_versions, .ranks = 2},
    {"mismatched counts", mismatched_calls, .ranks = 2, .expected = {COUNTS}},
    {"mismatched types", mismatched_calls, .ranks = 2, .expected = {TYPES}},
    {"mismatched operations", mismatched_calls, .ranks = 2, .expected = {OPS}},
    {"send against allreduce", mismatched_calls, .ranks = 2, .expected = {KINDS}},
    {"send against send", mismatched_calls, .ranks = 2, .expected = {BOTH_SEND}},
    {"mismatched transfer", mismatched_calls, .ranks = 2, .expected = {TRANSFER_COUNTS}},
    {"bad arguments", bad_arguments, .environment = "DDPSIM_GPUS=2"},
    {NULL, fp8_support, .ranks = 2, .environment = "DDPSIM_NCCL_VERSION=22304", .expected = {4, 4}},
    {NULL, fp8_support, .ranks = 2, .environment = "DDPSIM_CAPABILITY=80", .expected = {4, 0}},
};
const struct suite nccl_suite = {"nccl", scenarios, SIM_LENGTH(scenarios)};
