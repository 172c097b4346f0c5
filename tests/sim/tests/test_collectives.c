// Every collective: its result, its placement rules, its faults and its cost.
#include "tests/harness.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define FP8 ((ncclDataType_t)10)

enum kind { ALLREDUCE, ALLGATHER, SCATTERED_SUM, BROADCAST, REDUCE, ALLTOALL, GATHER, SCATTER };
enum { KINDS = SCATTER + 1, UNWRITTEN = 0x77777777 };

// Headers before 2.28 lack these.
ncclResult_t ncclAlltoAll(const void *, void *, size_t, ncclDataType_t, ncclComm_t, cudaStream_t);
ncclResult_t ncclGather(const void *, void *, size_t, ncclDataType_t, int, ncclComm_t,
                        cudaStream_t);
ncclResult_t ncclScatter(const void *, void *, size_t, ncclDataType_t, int, ncclComm_t,
                         cudaStream_t);

static ncclComm_t comm;

struct call {
    enum kind kind;
    size_t count;
    int root;
    ncclDataType_t type;
    uint32_t *input;
    uint32_t *output;
};

static ncclResult_t issue(struct call c)
{
    switch (c.kind) {
    case ALLREDUCE:
        return ncclAllReduce(c.input, c.output, c.count, c.type, ncclSum, comm, stream);
    case ALLGATHER:
        return ncclAllGather(c.input, c.output, c.count, c.type, comm, stream);
    case SCATTERED_SUM:
        return ncclReduceScatter(c.input, c.output, c.count, c.type, ncclSum, comm, stream);
    case BROADCAST:
        return ncclBroadcast(c.input, c.output, c.count, c.type, c.root, comm, stream);
    case REDUCE:
        return ncclReduce(c.input, c.output, c.count, c.type, ncclSum, c.root, comm, stream);
    case ALLTOALL:
        return ncclAlltoAll(c.input, c.output, c.count, c.type, comm, stream);
    case GATHER:
        return ncclGather(c.input, c.output, c.count, c.type, c.root, comm, stream);
    default:
        return ncclScatter(c.input, c.output, c.count, c.type, c.root, comm, stream);
    }
}

static size_t inputs_of(struct call c)
{
    if ((c.kind == BROADCAST || c.kind == SCATTER) && rank != c.root)
        return 0;
    bool array = c.kind == SCATTERED_SUM || c.kind == ALLTOALL || c.kind == SCATTER;
    return c.count * (array ? (size_t)rank_count() : 1);
}

static size_t outputs_of(struct call c)
{
    if ((c.kind == REDUCE || c.kind == GATHER) && rank != c.root)
        return 0;
    bool array = c.kind == ALLGATHER || c.kind == ALLTOALL || c.kind == GATHER;
    return c.count * (array ? (size_t)rank_count() : 1);
}

static uint32_t input_at(int owner, size_t index)
{
    return (uint32_t)(index + 1) * 2654435761U * (uint32_t)(2 * owner + 1);
}

static uint32_t sum_at(size_t index)
{
    uint32_t sum = 0;
    for (int owner = 0; owner < rank_count(); owner++)
        sum += input_at(owner, index);
    return sum;
}

static uint32_t output_at(struct call c, size_t index)
{
    size_t own = (size_t)rank * c.count;
    switch (c.kind) {
    case ALLREDUCE:
    case REDUCE:
        return sum_at(index);
    case SCATTERED_SUM:
        return sum_at(own + index);
    case BROADCAST:
        return input_at(c.root, index);
    case SCATTER:
        return input_at(c.root, own + index);
    case ALLTOALL:
        return input_at((int)(index / c.count), own + index % c.count);
    default:
        return input_at((int)(index / c.count), index % c.count);
    }
}

// A buffer that the rank does not use is NULL. One unwritten element follows each.
static struct call prepare(enum kind kind, size_t count, int root, bool in_place)
{
    struct call c = {kind, count, root, ncclUint32};
    size_t inputs = inputs_of(c), outputs = outputs_of(c), own = (size_t)rank * count;
    size_t room = sim_max(inputs, outputs) + 1;
    uint32_t *memory = device_alloc(2 * room * sizeof *memory);
    OK(cudaMemsetAsync(memory, UNWRITTEN & 0xff, 2 * room * sizeof *memory, stream));
    if (inputs)
        c.input = memory + (!in_place ? room : inputs < outputs ? own : 0);
    if (outputs)
        c.output = memory + (in_place && outputs < inputs ? own : 0);
    uint32_t *data = sim_allocate(inputs * sizeof *data);
    for (size_t i = 0; i < inputs; i++)
        data[i] = input_at(rank, i);
    OK(cudaMemcpyAsync(c.input, data, inputs * sizeof *data, cudaMemcpyHostToDevice, stream));
    free(data);
    return c;
}

static size_t wrong_outputs(struct call c)
{
    size_t outputs = outputs_of(c), wrong = 0;
    uint32_t *data = sim_allocate(outputs * sizeof *data);
    download(data, c.output, outputs * sizeof *data);
    for (size_t i = 0; i < outputs; i++)
        wrong += data[i] != output_at(c, i);
    free(data);
    return wrong;
}

static uint32_t element(const uint32_t *address)
{
    uint32_t value = 0;
    download(&value, address, sizeof value);
    return value;
}

// All are queued before any is checked, so that fast ranks run ahead. expected: the count.
static void give_the_right_result(void)
{
    comm = open_world();
    struct call calls[2 * KINDS];
    for (int i = 0; i < 2 * KINDS; i++) {
        enum kind kind = (enum kind)(i / 2);
        calls[i] = prepare(kind, (size_t)scenario->expected[0], i % rank_count(),
                           i % 2 && kind != ALLTOALL);
    }
    for (int i = 0; i < 2 * KINDS; i++)
        OK(issue(calls[i]));
    for (int i = 0; i < 2 * KINDS; i++)
        EQUAL(wrong_outputs(calls[i]), 0);
    OK(ncclCommDestroy(comm));
}

static void refuse_bad_buffers(void)
{
    enum { COUNT = 4 };
    comm = open_world();
    uint32_t *memory = device_alloc(64 * sizeof *memory);
    uint32_t *last_share = memory + 64 - COUNT;
    uint32_t *others_share = memory + (1 - rank) * COUNT;
    const struct call refused[] = {
        {ALLGATHER, COUNT, 0, ncclUint32, others_share, memory},
        {ALLGATHER, COUNT, 0, ncclUint32, memory, last_share},
        {SCATTERED_SUM, COUNT, 0, ncclUint32, memory, others_share},
        {SCATTERED_SUM, COUNT, 0, ncclUint32, last_share, memory},
        {BROADCAST, COUNT, rank, ncclUint32, memory, memory + 1},
        {BROADCAST, COUNT, rank, ncclUint32, NULL, memory},
        {BROADCAST, COUNT, 2, ncclUint32, memory, memory},
        {REDUCE, COUNT, rank, ncclUint32, memory, NULL},
        {REDUCE, COUNT, -1, ncclUint32, memory, memory},
        {ALLTOALL, COUNT, 0, ncclUint32, memory, memory},
        {ALLTOALL, COUNT, 0, ncclUint32, memory, memory + COUNT},
        {GATHER, COUNT, rank, ncclUint32, others_share, memory},
        {GATHER, COUNT, rank, ncclUint32, memory, last_share},
        {SCATTER, COUNT, rank, ncclUint32, memory, others_share},
        {SCATTER, COUNT, 1 - rank, ncclUint32, memory, NULL},
    };
    for (size_t i = 0; i < SIM_LENGTH(refused); i++)
        EQUAL(issue(refused[i]), ncclInvalidArgument);
    for (enum kind kind = 0; kind <= SCATTER; kind++)
        OK(issue((struct call){kind, .type = ncclUint32}));
    OK(ncclCommDestroy(comm));
}

static void refuse_a_race_in_a_group(void)
{
    comm = open_world();
    void *buffer = device_alloc(4);
    for (int peer = 0; peer < 2; peer++) {
        OK(ncclGroupStart());
        OK(ncclSend(buffer, 1, ncclInt32, peer, comm, stream));
        OK(ncclRecv(buffer, 1, ncclInt32, peer, comm, stream));
        EQUAL(ncclGroupEnd(), peer == rank ? ncclSuccess : ncclInvalidUsage);
    }
    OK(ncclCommDestroy(comm));
}

// expected: rank 1's kind and root, where rank 0 broadcasts from itself.
static void refuse_to_differ(void)
{
    comm = open_world();
    OK(issue(rank ? prepare((enum kind)scenario->expected[0], 4, scenario->expected[1], false)
                  : prepare(BROADCAST, 4, 0, false)));
    expect_async_error(comm, ncclInvalidUsage);
    CHECK(strstr(ncclGetLastError(comm), "mismatched calls"));
    expect_stuck();
}

static void move_fp8_anywhere(void)
{
    comm = open_world();
    for (enum kind kind = 0; kind <= SCATTER; kind++) {
        struct call c = prepare(kind, 4, 0, false);
        c.type = FP8;
        bool reduces = kind == ALLREDUCE || kind == SCATTERED_SUM || kind == REDUCE;
        EQUAL(issue(c), reduces ? ncclInvalidArgument : ncclSuccess);
    }
    OK(ncclCommDestroy(comm));
}

// expected: the kind.
static void calls_one(void)
{
    comm = open_world();
    OK(issue(prepare((enum kind)scenario->expected[0], 4, 0, false)));
    OK(ncclCommDestroy(comm));
}

enum damage { OWN_OUTPUT, ANY_OUTPUT, OWN_INPUT, AFTER_OUTPUT };

static bool on_any_rank(bool own)
{
    bool any = false;
    for (int each = 0; each < rank_count(); each++) {
        bool theirs = own;
        share_bytes_of(each, &theirs, sizeof theirs);
        any = any || theirs;
    }
    return any;
}

// Rank 1 is the root, and at fault. expected: where the damage shows.
static void are_all_struck(void)
{
    comm = open_world();
    enum damage damage = (enum damage)scenario->expected[0];
    for (enum kind kind = 0; kind <= SCATTER; kind++) {
        struct call c = prepare(kind, 6, 1, false);
        OK(issue(c));
        bool wrong = wrong_outputs(c) > 0;
        if (damage == ANY_OUTPUT)
            CHECK(on_any_rank(wrong));
        else
            EQUAL(wrong, damage == OWN_OUTPUT && rank == 1);
        size_t middle = inputs_of(c) / 2;
        if (c.input)
            EQUAL(element(c.input + middle) != input_at(rank, middle),
                  damage == OWN_INPUT && rank == 1);
        if (c.output)
            EQUAL(element(c.output + outputs_of(c)) != UNWRITTEN,
                  damage == AFTER_OUTPUT && rank == 1);
    }
    OK(ncclCommDestroy(comm));
}

// expected: the one kind that is struck.
static void are_told_apart(void)
{
    comm = open_world();
    for (enum kind kind = 0; kind <= SCATTER; kind++) {
        struct call c = prepare(kind, 6, 0, false);
        OK(issue(c));
        EQUAL(wrong_outputs(c), rank == 0 && (int)kind == scenario->expected[0]);
    }
    OK(ncclCommDestroy(comm));
}

// Each has 400,000 bytes on four ranks, at one byte in a nanosecond.
static void cost_by_their_bus_factor(void)
{
    const long microseconds[KINDS] = {610, 310, 310, 410, 410, 310, 310, 310};
    comm = open_world();
    for (enum kind kind = 0; kind <= SCATTER; kind++) {
        bool has_shares = microseconds[kind] == 310;
        struct call c = prepare(kind, has_shares ? 25000 : 100000, 2, false);
        cudaEvent_t start = mark();
        OK(issue(c));
        EQUAL(microseconds_since(start), microseconds[kind]);
    }
}

#define STRUCK(kind, damage) \
    .run = are_all_struck, .ranks = 3, .fault = kind ":rank=1", .expected = {damage}
#define ONLY(name, kind) \
    .run = are_told_apart, .ranks = 2, .fault = "flip:rank=0,in=" name, .expected = {kind}
#define TOO_OLD .environment = "DDPSIM_NCCL_VERSION=22802", .signal = SIGABRT

static const struct scenario scenarios[] = {
    {"alone", give_the_right_result, .ranks = 1, .expected = {140001}},
    {"one element", give_the_right_result, .ranks = 7, .expected = {1}},
    {"small", give_the_right_result, .ranks = 4, .expected = {37}},
    {"in chunks", give_the_right_result, .ranks = 3, .expected = {140001}},
    {"on 40 ranks", give_the_right_result, .ranks = 40, .ranks_per_host = 8, .expected = {1501}},
    {"bad buffers", refuse_bad_buffers, .ranks = 2},
    {"a race in a group", refuse_a_race_in_a_group, .ranks = 2},
    {"mismatched roots", refuse_to_differ, .ranks = 2, .expected = {BROADCAST, 1}},
    {"mismatched kinds", refuse_to_differ, .ranks = 2, .expected = {SCATTER, 0}},
    {NULL, move_fp8_anywhere, .ranks = 2, .environment = "DDPSIM_CAPABILITY=80"},
    {"no alltoall in an old NCCL", calls_one, TOO_OLD, .expected = {ALLTOALL}},
    {"no gather in an old NCCL", calls_one, TOO_OLD, .expected = {GATHER}},
    {"no scatter in an old NCCL", calls_one, TOO_OLD, .expected = {SCATTER}},
    {NULL, calls_one, .environment = "DDPSIM_NCCL_VERSION=22803", .expected = {ALLTOALL}},
    {STRUCK("flip", OWN_OUTPUT)},
    {STRUCK("stale", OWN_OUTPUT)},
    {STRUCK("short", OWN_OUTPUT)},
    {STRUCK("swap", OWN_OUTPUT)},
    {STRUCK("nan", OWN_OUTPUT)},
    {STRUCK("no-wait", OWN_OUTPUT)},
    {STRUCK("overrun", AFTER_OUTPUT)},
    {STRUCK("clobber", OWN_INPUT)},
    {STRUCK("send-flip", ANY_OUTPUT)},
    {STRUCK("drop", ANY_OUTPUT)},
    {STRUCK("duplicate", ANY_OUTPUT)},
    {ONLY("ncclAllGather", ALLGATHER)},
    {ONLY("ncclReduceScatter", SCATTERED_SUM)},
    {ONLY("ncclBroadcast", BROADCAST)},
    {ONLY("ncclReduce", REDUCE)},
    {ONLY("ncclAlltoAll", ALLTOALL)},
    {ONLY("ncclGather", GATHER)},
    {ONLY("ncclScatter", SCATTER)},
    {"costs", cost_by_their_bus_factor, .ranks = 4},
};
const struct suite collectives_suite = {"collectives", scenarios, SIM_LENGTH(scenarios)};
