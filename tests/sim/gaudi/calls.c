// HCCL's communication calls: each is checked, put in the engine's terms, and handed over.
#include "core/memory.h"
#include "engine/group.h"
#include "engine/request.h"
#include "gaudi/state.h"

enum { MOST_CALLS_IN_A_GROUP = 1024 };

// What HCCL lacks becomes a value that the engine refuses.
static enum element_type type_of(hcclDataType_t type)
{
    switch (type) {
    case hcclInt32:
        return TYPE_INT32;
    case hcclUint32:
        return TYPE_UINT32;
    case hcclFloat16:
        return TYPE_FLOAT16;
    case hcclFloat32:
        return TYPE_FLOAT32;
    case hcclBfloat16:
        return TYPE_BFLOAT16;
    default:
        return TYPE_COUNT;
    }
}

static enum reduction reduction_of(hcclRedOp_t op)
{
    return op == hcclSum   ? REDUCE_SUM
           : op == hcclMin ? REDUCE_MIN
           : op == hcclMax ? REDUCE_MAX
                           : REDUCE_COUNT;
}

// Returns the reason why an argument is invalid, or NULL.
static const char *translate(const struct team *team, struct request request,
                             struct operation *operation)
{
    if (request.count == 0)
        return "a count of 0, which is not known to work";
    if (request.kind == OPERATION_ALLTOALL) {
        if (request.count % (uint64_t)team->size != 0)
            return "the count is of the whole buffer, and must be a multiple of the ranks";
        request.count /= (uint64_t)team->size;
    }
    if (request.kind == OPERATION_BROADCAST && sim_memory_owner(request.input) != OWN_DEVICE)
        return "the send buffer must be on the device, also off the root";
    return operation_from(team, &request, operation);
}

static hcclResult_t submit(struct team *team, struct sim_stream *stream,
                           struct operation *operation)
{
    const char *function = operation->function;
    operation_draw_faults(team, operation, SIM_DIRECT);
    if (operation->effects.code[SIM_ERROR])
        return hccl_injected(function, operation->effects.code[SIM_ERROR]);
    const char *objection = group_calls() >= MOST_CALLS_IN_A_GROUP
                                ? "more than 1024 calls in a group"
                                : group_submit(team, stream, operation);
    return objection ? hccl_fail(hcclInvalidUsage, function, objection) : hcclSuccess;
}

static hcclResult_t issue(const struct request *request, const void *comm, const void *handle)
{
    hcclResult_t result = hccl_usable(request->function);
    if (result)
        return group_note(result);
    struct team *team = communicator_team(comm);
    struct sim_stream *stream = handle ? sim_stream_find(handle) : NULL;
    struct operation operation;
    const char *objection = !team     ? "not a live communicator"
                            : !stream ? "not a live stream"
                                      : translate(team, *request, &operation);
    return group_note(objection ? hccl_fail(hcclInvalidArgument, request->function, objection)
                                : submit(team, stream, &operation));
}

// The operation's kind, then its buffers, count, type, reduction and peer or root.
#define REQUEST(...) (&(struct request){__func__, __VA_ARGS__})

hcclResult_t hcclAllReduce(const void *send, void *receive, size_t count, hcclDataType_t type,
                           hcclRedOp_t op, void *comm, void *stream)
{
    return issue(
        REQUEST(OPERATION_ALLREDUCE, send, receive, count, type_of(type), reduction_of(op), 0),
        comm, stream);
}

hcclResult_t hcclReduceScatter(const void *send, void *receive, size_t count, hcclDataType_t type,
                               hcclRedOp_t op, void *comm, void *stream)
{
    return issue(
        REQUEST(OPERATION_REDUCE_SCATTER, send, receive, count, type_of(type), reduction_of(op), 0),
        comm, stream);
}

hcclResult_t hcclReduce(const void *send, void *receive, size_t count, hcclDataType_t type,
                        hcclRedOp_t op, int root, void *comm, void *stream)
{
    return issue(
        REQUEST(OPERATION_REDUCE, send, receive, count, type_of(type), reduction_of(op), root),
        comm, stream);
}

hcclResult_t hcclBroadcast(const void *send, void *receive, size_t count, hcclDataType_t type,
                           int root, void *comm, void *stream)
{
    return issue(
        REQUEST(OPERATION_BROADCAST, send, receive, count, type_of(type), REDUCE_SUM, root), comm,
        stream);
}

hcclResult_t hcclAllGather(const void *send, void *receive, size_t count, hcclDataType_t type,
                           void *comm, void *stream)
{
    return issue(REQUEST(OPERATION_ALLGATHER, send, receive, count, type_of(type), REDUCE_SUM, 0),
                 comm, stream);
}

hcclResult_t hcclAlltoAll(const void *send, void *receive, size_t count, hcclDataType_t type,
                          void *comm, void *stream)
{
    return issue(REQUEST(OPERATION_ALLTOALL, send, receive, count, type_of(type), REDUCE_SUM, 0),
                 comm, stream);
}

hcclResult_t hcclSend(const void *send, size_t count, hcclDataType_t type, int peer, void *comm,
                      void *stream)
{
    return issue(REQUEST(OPERATION_SEND, send, NULL, count, type_of(type), REDUCE_SUM, peer), comm,
                 stream);
}

hcclResult_t hcclRecv(void *receive, size_t count, hcclDataType_t type, int peer, void *comm,
                      void *stream)
{
    return issue(REQUEST(OPERATION_RECEIVE, NULL, receive, count, type_of(type), REDUCE_SUM, peer),
                 comm, stream);
}

hcclResult_t hcclBarrier(void *comm, void *stream)
{
    (void)comm, (void)stream;
    return hccl_fail(hcclUnsupported, __func__, "HCCL has no barrier");
}

hcclResult_t hcclGroupStart(void)
{
    hcclResult_t result = hccl_enter(__func__);
    if (!result)
        group_open();
    return result;
}

hcclResult_t hcclGroupEnd(void)
{
    int own = group_note(hccl_enter(__func__));
    const char *misuse;
    int first = group_close(&misuse);
    return misuse ? hccl_fail(hcclInvalidUsage, __func__, misuse)
                  : (hcclResult_t)(first ? first : own);
}
