// The communication calls: each is checked, then handed to the engine.
#include "core/settings.h"
#include "engine/group.h"
#include "engine/request.h"
#include "nccl/log.h"
#include "nccl/network.h"

#include <stdlib.h>

// Written out, since older headers hide some of these types from C.
enum {
    AVG_AND_BFLOAT16_SINCE = 21000,
    FP8_SINCE = SIM_IS_RCCL ? 22005 : 22400,
    FP8_CAPABILITY = 90
};

_Static_assert((int)TYPE_FLOAT64 == (int)ncclFloat64 && (int)REDUCE_AVG == (int)ncclAvg,
               "the engine numbers types and operations as NCCL does");

// nccl.h leaves out the `void`, so in C it gives these no prototype.
ncclResult_t ncclGroupStart(void);
ncclResult_t ncclGroupEnd(void);

static bool is_fp8(enum element_type type)
{
    return type == TYPE_E4M3 || type == TYPE_E5M2;
}

static const char *lacking_support(const struct team *team, const struct request *request)
{
    bool has_avg = library_version() >= AVG_AND_BFLOAT16_SINCE;
    if ((request->type == TYPE_BFLOAT16 && !has_avg) ||
        (is_fp8(request->type) && library_version() < FP8_SINCE))
        return "invalid type";
    if (request->op == REDUCE_AVG && !has_avg)
        return "invalid reduction operation";
    if (SIM_IS_RCCL && is_fp8(request->type) && layout_of(request->kind)->reduces)
        return "AMD's formats of fp8 are not simulated";
    bool is_refused = layout_of(request->kind)->reduces ||
                      (tuning_applies(request->kind) && !library_is_since(28, 3));
    if (is_refused && is_fp8(request->type) && team->least_capability < FP8_CAPABILITY)
        return "fp8 needs compute capability 9.0 on every rank";
    if (team->size == 1 && request->op == REDUCE_AVG && is_fp8(request->type))
        return "one rank has no kernel for an fp8 average";
    return NULL;
}

// From 2.19.1 to 2.29.3, the blocks of one rank's float average take equal shares, rounded down
// before they are aligned.
static uint64_t bytes_lost_by_one_rank(const struct team *team, const struct operation *operation)
{
    enum { MOST_BLOCKS = 32, BLOCK_BYTES = 16 << 10, PACK_BYTES = 16 };
    uint64_t bytes = share_bytes(operation), size = element_size(operation->type);
    if (team->size > 1 || operation->op != REDUCE_AVG || operation->type < TYPE_FLOAT16 ||
        bytes == 0 || !library_is_since(19, 1) || (library_is_since(29, 7) && !SIM_IS_RCCL))
        return 0;
    uint64_t blocks = sim_min(MOST_BLOCKS, (bytes + BLOCK_BYTES - 1) / BLOCK_BYTES);
    uint64_t share = (operation->count / blocks * size + PACK_BYTES - 1) / PACK_BYTES * PACK_BYTES;
    return bytes - sim_min(bytes, blocks * share);
}

struct idle_time {
    struct sim_task task;
    uint64_t ns;
};

static uint64_t run_idle_time(struct sim_task *task, uint64_t clock_ns)
{
    (void)clock_ns;
    return ((struct idle_time *)task)->ns;
}

static void release_idle_time(struct sim_task *task)
{
    free(task);
}

// It holds up the caller, and the events on the stream see it.
static void connect_lazily(ncclComm_t comm, const struct operation *operation,
                           const struct choice *choice, struct sim_stream *stream)
{
    bool is_new = network_connect(comm, operation);
    if (choice) {
        is_new =
            !(comm->connected_algorithms >> choice->algorithm & 1) && network_connects_lazily();
        comm->connected_algorithms |= 1U << choice->algorithm;
    }
    const char *text = is_new ? getenv("DDPSIM_CONNECT_MS") : NULL;
    if (!text || sim_capture_of(stream))
        return;
    struct idle_time *idle = sim_allocate(sizeof *idle);
    *idle =
        (struct idle_time){{run_idle_time, release_idle_time},
                           1000000 * sim_parse_integer("DDPSIM_CONNECT_MS", text, 0, INT32_MAX)};
    sim_sleep_until(sim_now_ns() + idle->ns);
    sim_stream_enqueue(stream, &idle->task);
}

static ncclResult_t misuse(const char *function, const char *objection)
{
    return objection ? library_fail(ncclInvalidUsage, "%s: %s", function, objection) : ncclSuccess;
}

static ncclResult_t issue_on(struct team *team, const struct request *request, ncclComm_t comm,
                             cudaStream_t handle)
{
    const char *function = request->function;
    if (sim_current_device() != team->device)
        return library_fail(ncclInvalidUsage, "%s: device %d is current, not the communicator's %d",
                            function, sim_current_device(), team->device);
    struct sim_stream *stream = sim_stream_find(handle);
    if (!stream || sim_stream_device(stream) != team->device)
        return library_fail(ncclInvalidArgument, "%s: not a stream of the communicator's device",
                            function);
    if (sim_capture_spoilt(stream))
        return library_fail(ncclUnhandledCudaError, "%s: CUDA failure '%s'", function,
                            cudaGetErrorString(cudaErrorStreamCaptureInvalidated));
    struct operation operation;
    const char *objection = operation_from(team, request, &operation);
    if (!objection)
        objection = lacking_support(team, request);
    if (objection)
        return library_fail(ncclInvalidArgument, "%s: %s", function, objection);

    operation.unwritten_bytes = bytes_lost_by_one_rank(team, &operation);
    struct choice chosen,
        *choice = tuning_applies(operation.kind) && team->size > 1 ? &chosen : NULL;
    ncclResult_t result = choice ? tuning_choose(comm, &operation, choice) : ncclSuccess;
    operation.effects = (struct sim_effects){.intra_factor = 1, .inter_factor = 1};
    if (!result && tuning_admits_faults(choice))
        operation_draw_faults(team, &operation, sim_capture_of(stream) ? SIM_CAPTURED : SIM_DIRECT);
    if (!result)
        result = library_injected(function, operation.effects.code[SIM_ERROR]);
    if (!result)
        result = library_device_status(function, team->device);
    if (!result)
        result = library_team_status(team);
    if (result || (is_collective(&operation) && operation.count == 0))
        return result;
    connect_lazily(comm, &operation, choice, stream);
    return misuse(function, group_submit(team, stream, &operation));
}

static ncclResult_t issue(const char *function, enum operation_kind kind, const void *input,
                          void *output, size_t count, ncclDataType_t type, ncclRedOp_t op, int peer,
                          ncclComm_t comm, cudaStream_t stream)
{
    struct team *team = communicator_acquire(comm);
    if (!team)
        return group_note(
            library_fail(ncclInvalidArgument, "%s: not a live communicator", function));
    struct request request = {
        function, kind, input, output, count, (enum element_type)type, (enum reduction)op, peer};
    ncclResult_t result = issue_on(team, &request, comm, stream);
    team_release(team);
    return group_note(result);
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream)
{
    return issue(__func__, OPERATION_ALLREDUCE, sendbuff, recvbuff, count, datatype, op, 0, comm,
                 stream);
}

ncclResult_t ncclAllGather(const void *sendbuff, void *recvbuff, size_t sendcount,
                           ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream)
{
    return issue(__func__, OPERATION_ALLGATHER, sendbuff, recvbuff, sendcount, datatype, ncclSum, 0,
                 comm, stream);
}

ncclResult_t ncclReduceScatter(const void *sendbuff, void *recvbuff, size_t recvcount,
                               ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                               cudaStream_t stream)
{
    return issue(__func__, OPERATION_REDUCE_SCATTER, sendbuff, recvbuff, recvcount, datatype, op, 0,
                 comm, stream);
}

ncclResult_t ncclBroadcast(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, int root, ncclComm_t comm, cudaStream_t stream)
{
    return issue(__func__, OPERATION_BROADCAST, sendbuff, recvbuff, count, datatype, ncclSum, root,
                 comm, stream);
}

ncclResult_t ncclReduce(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream)
{
    return issue(__func__, OPERATION_REDUCE, sendbuff, recvbuff, count, datatype, op, root, comm,
                 stream);
}

ncclResult_t ncclAlltoAll(const void *sendbuff, void *recvbuff, size_t count,
                          ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream)
{
    if (!SIM_IS_RCCL)
        library_require(__func__, 28, 3);
    return issue(__func__, OPERATION_ALLTOALL, sendbuff, recvbuff, count, datatype, ncclSum, 0,
                 comm, stream);
}

ncclResult_t ncclGather(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype,
                        int root, ncclComm_t comm, cudaStream_t stream)
{
    if (!SIM_IS_RCCL)
        library_require(__func__, 28, 3);
    return issue(__func__, OPERATION_GATHER, sendbuff, recvbuff, count, datatype, ncclSum, root,
                 comm, stream);
}

ncclResult_t ncclScatter(const void *sendbuff, void *recvbuff, size_t count,
                         ncclDataType_t datatype, int root, ncclComm_t comm, cudaStream_t stream)
{
    if (!SIM_IS_RCCL)
        library_require(__func__, 28, 3);
    return issue(__func__, OPERATION_SCATTER, sendbuff, recvbuff, count, datatype, ncclSum, root,
                 comm, stream);
}

ncclResult_t ncclSend(const void *sendbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream)
{
    return issue(__func__, OPERATION_SEND, sendbuff, NULL, count, datatype, ncclSum, peer, comm,
                 stream);
}

ncclResult_t ncclRecv(void *recvbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream)
{
    return issue(__func__, OPERATION_RECEIVE, NULL, recvbuff, count, datatype, ncclSum, peer, comm,
                 stream);
}

ncclResult_t ncclGroupStart(void)
{
    ncclResult_t result = library_enter(__func__);
    if (!result)
        group_open();
    return result;
}

ncclResult_t ncclGroupEnd(void)
{
    ncclResult_t result = group_note(library_enter(__func__));
    const char *objection = NULL;
    ncclResult_t noted = group_close(&objection);
    if (objection)
        return misuse(__func__, objection);
    return noted ? noted : result;
}
