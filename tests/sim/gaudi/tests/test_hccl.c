// The ways in which HCCL differs from NCCL. The numbers are written out, as its header has them.
#include "gaudi/tests/harness.h"

#include <string.h>

static void min_comes_before_max(void)
{
    void *comm = open_world();
    int32_t *buffer = device_buffer(12), values[3] = {rank + 5, rank + 5, rank + 5};
    upload(buffer, values, sizeof values);
    OK(hcclAllReduce(buffer, buffer, 1, hcclInt32, 0, comm, stream));
    OK(hcclAllReduce(buffer + 1, buffer + 1, 1, hcclInt32, 2, comm, stream));
    OK(hcclAllReduce(buffer + 2, buffer + 2, 1, hcclInt32, 3, comm, stream));
    download(values, buffer, sizeof values);
    OK(memcmp(values, (int32_t[]){18, 5, 7}, sizeof values));
}

static void only_sum_min_and_max(void)
{
    void *comm = open_world(), *buffer = device_buffer(8);
    for (int op = 0; op <= 6; op++) {
        int wanted = op == 0 || op == 2 || op == 3 ? 0 : 7;
        EQUAL(hcclAllReduce(buffer, buffer, 1, hcclFloat32, op, comm, stream), wanted);
        EQUAL(hcclReduceScatter(buffer, buffer, 1, hcclFloat32, op, comm, stream), wanted);
        EQUAL(hcclReduce(buffer, buffer, 1, hcclFloat32, op, 0, comm, stream), wanted);
    }
}

static void five_types_even_for_movement(void)
{
    void *comm = open_world(), *in = device_buffer(8), *out = device_buffer(8);
    for (int type = 0; type < 12; type++) {
        int wanted = type == 2 || type == 3 || type == 6 || type == 7 || type == 9 ? 0 : 7;
        EQUAL(hcclAllReduce(in, out, 1, type, hcclSum, comm, stream), wanted);
        EQUAL(hcclBroadcast(in, out, 1, type, 0, comm, stream), wanted);
        EQUAL(hcclAllGather(in, out, 1, type, comm, stream), wanted);
        EQUAL(hcclAlltoAll(in, out, 1, type, comm, stream), wanted);
        OK(hcclGroupStart());
        EQUAL(hcclSend(in, 1, type, 0, comm, stream), wanted);
        EQUAL(hcclRecv(out, 1, type, 0, comm, stream), wanted);
        EQUAL(hcclGroupEnd(), wanted);
    }
}

static void alltoall_counts_the_whole_buffer(void)
{
    void *comm = open_world(), *in = device_buffer(16), *out = device_buffer(16);
    int32_t values[4] = {10 * rank, 10 * rank + 1, 10 * rank + 2, 10 * rank + 3};
    upload(in, values, sizeof values);
    EQUAL(hcclAlltoAll(in, out, 3, hcclInt32, comm, stream), 7);
    EQUAL(hcclAlltoAll(in, in, 4, hcclInt32, comm, stream), 7);
    OK(hcclAlltoAll(in, out, 4, hcclInt32, comm, stream));
    download(values, out, sizeof values);
    int at = 2 * rank;
    OK(memcmp(values, (int32_t[]){at, at + 1, 10 + at, 11 + at}, sizeof values));
}

static void the_barrier_never_works(void)
{
    void *comm = open_world();
    EQUAL(hcclBarrier(comm, stream), 2);
}

static void arguments_are_checked(void)
{
    void *comm = open_world(), *host = mapped_buffer(64);
    int32_t *buffer = device_buffer(64);
    EQUAL(hcclAllReduce(buffer, buffer, 1, hcclInt32, hcclSum, comm, NULL), 7);
    CHECK(strstr(hcclGetLastErrorMessage(), "stream"));
    EQUAL(hcclAllReduce(buffer, buffer, 1, hcclInt32, hcclSum, NULL, stream), 7);
    EQUAL(hcclAllReduce(buffer, buffer, 0, hcclInt32, hcclSum, comm, stream), 7);
    EQUAL(hcclAllReduce(host, buffer, 1, hcclInt32, hcclSum, comm, stream), 7);
    EQUAL(hcclAllReduce(buffer, host, 1, hcclInt32, hcclSum, comm, stream), 7);
    EQUAL(hcclAllReduce(buffer, buffer, 17, hcclInt32, hcclSum, comm, stream), 7);
    EQUAL(hcclBroadcast(NULL, buffer, 1, hcclInt32, 0, comm, stream), 7);
    EQUAL(hcclBroadcast(host, buffer, 1, hcclInt32, 0, comm, stream), 7);
    EQUAL(hcclAllGather(buffer + !rank, buffer, 1, hcclInt32, comm, stream), 7);
    OK(hcclAllGather(buffer + rank, buffer, 1, hcclInt32, comm, stream));
    CHECK(!hcclGetLastErrorMessage());
    OK(hcclReduce(buffer, rank == 0 ? buffer : NULL, 1, hcclInt32, hcclSum, 0, comm, stream));
    OK(hcclCommDestroy(comm));
    EQUAL(hcclCommDestroy(comm), 7);
}

static void the_whole_id_is_needed(void)
{
    void *comm;
    hcclUniqueId id = {{0}, 0};
    EQUAL(hcclCommInitRank(&comm, 1, id, 0), hcclNoDeviceFound);
    open_gaudi();
    id = shared_id();
    const size_t shared_bytes[] = {128, 1024, 1032};
    for (size_t i = 0; i < SIM_LENGTH(shared_bytes); i++) {
        hcclUniqueId copy = {{0}, 0};
        memcpy(&copy, &id, shared_bytes[i]);
        EQUAL(hcclCommInitRank(&comm, 1, copy, 0), shared_bytes[i] == 1032 ? 0 : 7);
    }
}

static void a_group_has_a_limit(void)
{
    void *comm = open_world();
    int32_t *buffer = device_buffer(4 * 1024);
    for (int is_over = 0; is_over < 2; is_over++) {
        OK(hcclGroupStart());
        for (int at = 0; at < 1024; at += 2) {
            OK(hcclSend(buffer + at, 1, hcclInt32, 0, comm, stream));
            OK(hcclRecv(buffer + at + 1, 1, hcclInt32, 0, comm, stream));
        }
        if (is_over)
            EQUAL(hcclSend(buffer, 1, hcclInt32, 0, comm, stream), 8);
        EQUAL(hcclGroupEnd(), is_over ? 8 : 0);
    }
    EQUAL(hcclSend(buffer, 1, hcclInt32, 0, comm, stream), 8); // without its receive
    OK(synStreamSynchronize(stream));
}

static atomic_bool has_aborted;

static void *abort_communicator(void *comm)
{
    OK(hcclCommAbort(comm));
    has_aborted = true;
    return NULL;
}

// The first rank's abort returns only once the second has joined its allreduce.
static void abort_waits(void)
{
    void *comm = open_world(), *buffer = device_buffer(4);
    if (rank == 1)
        meet_ranks();
    OK(hcclAllReduce(buffer, buffer, 1, hcclInt32, hcclSum, comm, stream));
    pthread_t thread;
    OK(pthread_create(&thread, NULL, abort_communicator, comm));
    if (rank == 0) {
        pause_ms(100);
        CHECK(!has_aborted);
        meet_ranks();
    }
    OK(pthread_join(thread, NULL));
}

static void errors_in_the_background(void)
{
    void *comm = open_world(), *buffer = device_buffer(8);
    size_t count = scenario->fault ? 1 : 1 + (size_t)rank;
    OK(hcclAllReduce(buffer, buffer, count, hcclInt32, hcclSum, comm, stream));
    hcclResult_t state = hcclSuccess;
    for (; state == hcclSuccess; pause_ms(1))
        OK(hcclCommGetAsyncError(comm, &state));
    EQUAL(state, scenario->expected[0]);
    CHECK(hcclCommGetAsyncErrorMessage(comm));
    EQUAL(synStreamQuery(stream), synBusy);
}

static const struct scenario scenarios[] = {
    {"min comes before max", min_comes_before_max, .ranks = 3},
    {"only sum, min and max", only_sum_min_and_max, .ranks = 1},
    {"five types, even for movement", five_types_even_for_movement, .ranks = 1},
    {"alltoall counts the whole buffer", alltoall_counts_the_whole_buffer, .ranks = 2},
    {"the barrier never works", the_barrier_never_works, .ranks = 2},
    {"arguments are checked", arguments_are_checked, .ranks = 2},
    {"the whole id is needed", the_whole_id_is_needed, .ranks = 1},
    {"a group has a limit", a_group_has_a_limit, .ranks = 1},
    {"abort waits", abort_waits, .ranks = 2},
    {"ranks that disagree", errors_in_the_background, .ranks = 2, .expected = {8}},
    {"an injected error keeps its code", errors_in_the_background, .fault = "async-error:code=5",
     .expected = {5}},
};

const struct suite hccl_suite = {"hccl", scenarios, SIM_LENGTH(scenarios)};
