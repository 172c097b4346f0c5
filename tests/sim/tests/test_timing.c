// The modelled clock, and the faults that bend it. Expected times are in microseconds.
#include "tests/harness.h"

enum { MEGABYTE = 1000000 };

static void allreduce_takes(void)
{
    ncclComm_t comm = open_world();
    void *buffer = device_alloc(MEGABYTE);
    cudaEvent_t start = mark();
    uint64_t start_ns = sim_now_ns();
    OK(ncclAllReduce(buffer, buffer, MEGABYTE, ncclUint8, ncclSum, comm, stream));
    EQUAL(microseconds_since(start), scenario->expected[0]);
    CHECK(sim_now_ns() - start_ns >= UINT64_C(1000) * (uint64_t)scenario->expected[0]);
}

// The lower rank sends.
static long time_transfer(ncclComm_t comm, void *buffer, int peer)
{
    cudaEvent_t start = mark();
    OK(rank < peer ? ncclSend(buffer, MEGABYTE, ncclUint8, peer, comm, stream)
                   : ncclRecv(buffer, MEGABYTE, ncclUint8, peer, comm, stream));
    return microseconds_since(start);
}

// expected: rank 0's time with ranks 1, 2 and 3, which those see too.
static void transfers_take(void)
{
    ncclComm_t comm = open_world();
    void *buffer = device_alloc(MEGABYTE);
    for (int peer = 1; peer < scenario->ranks; peer++)
        if (rank == 0 || rank == peer)
            EQUAL(time_transfer(comm, buffer, peer - rank), scenario->expected[peer - 1]);
}

// The two rails have no communicator in common. expected: the times alone and together.
static void rails_take(void)
{
    open_device();
    ncclUniqueId ids[2];
    ids[0] = share_id(0);
    ids[1] = share_id(1);
    ncclComm_t rail = NULL;
    OK(ncclCommInitRank(&rail, 2, ids[rank % 2], rank / 2));
    void *buffer = device_alloc(MEGABYTE);
    for (int turn = 0; turn < 3; turn++) {
        bool together = turn == 2;
        meet_ranks();
        if (!together && turn != rank % 2)
            continue;
        pause_ms(rank % 2 ? 5 : 0);
        cudaEvent_t start = mark();
        OK(rank < 2 ? ncclSend(buffer, MEGABYTE, ncclUint8, 1, rail, stream)
                    : ncclRecv(buffer, MEGABYTE, ncclUint8, 0, rail, stream));
        EQUAL(microseconds_since(start), scenario->expected[together]);
    }
}

static void comes_and_goes(void)
{
    ncclComm_t comm = open_world();
    void *buffer = device_alloc(MEGABYTE);
    int slow = 0;
    enum { CALLS = 60 };
    for (int call = 0; call < CALLS; call++)
        slow += time_transfer(comm, buffer, 1 - rank) == 2010;
    CHECK(slow > 0 && slow < CALLS);
}

#define ONE_HOST(function) .run = (function), .ranks = 4
#define TWO_HOSTS(function) .run = (function), .ranks = 4, .ranks_per_host = 2
#define SLOW_NETWORK .environment = "DDPSIM_INTER_GB_S=0.005"

static const struct scenario scenarios[] = {
    {"allreduce in a host", ONE_HOST(allreduce_takes), .expected = {1510}},
    {"allreduce between hosts", TWO_HOSTS(allreduce_takes), .expected = {6010}},
    {ONE_HOST(allreduce_takes), .environment = "DDPSIM_LATENCY_US=500 DDPSIM_INTRA_GB_S=3",
     .expected = {1000}},
    {ONE_HOST(allreduce_takes), .fault = "delay:rank=2,us=30000", .expected = {31510}},
    {ONE_HOST(allreduce_takes), .fault = "slow:rank=2,factor=0.25", .expected = {6010}},
    {ONE_HOST(allreduce_takes), .fault = "slow:rank=2,scope=inter", .expected = {1510}},
    {TWO_HOSTS(allreduce_takes), SLOW_NETWORK, .fault = "share-nic:rank=0,peer=1",
     .expected = {600010}},
    {"transfers", TWO_HOSTS(transfers_take), .expected = {1010, 4010, 4010}},
    {TWO_HOSTS(transfers_take), .fault = "slow:rank=0", .expected = {2010, 8010, 8010}},
    {TWO_HOSTS(transfers_take), .fault = "slow:rank=0,scope=intra", .expected = {2010, 4010, 4010}},
    {TWO_HOSTS(transfers_take), .fault = "slow:rank=3,peer=0", .expected = {1010, 4010, 8010}},
    {TWO_HOSTS(transfers_take), .fault = "delay:rank=2,us=90", .expected = {1010, 4100, 4010}},
    {TWO_HOSTS(rails_take), SLOW_NETWORK, .expected = {200010, 200010}},
    {TWO_HOSTS(rails_take), SLOW_NETWORK, .fault = "share-nic:rank=3,peer=2",
     .expected = {200010, 400010}},
    {.run = comes_and_goes, .ranks = 2, .fault = "slow:rank=0,period_ms=10"},
};
const struct suite timing_suite = {"timing", scenarios, SIM_LENGTH(scenarios)};
