// The communication calls: each is checked, then handed to the engine.
#include "core/memory.h"
#include "nccl/library.h"

// Written out, since older headers hide some of these types from C.
enum { AVG_AND_BFLOAT16_SINCE = 21000, FP8_SINCE = 22400, FP8_CAPABILITY = 90 };

_Static_assert((int)TYPE_FLOAT64 == (int)ncclFloat64 && (int)REDUCE_AVG == (int)ncclAvg,
               "the engine numbers types and operations as NCCL does");

struct call {
    const char *function;
    enum operation_kind kind;
    const void *input;
    void *output;
    size_t count;
    ncclDataType_t type;
    ncclRedOp_t op;
    int peer;
    ncclComm_t comm;
    cudaStream_t stream;
};

static bool is_fp8(enum element_type type)
{
    return type == TYPE_E4M3 || type == TYPE_E5M2;
}

// Each objection is the reason to refuse a call, or NULL.
static const char *objection_to_shape(const struct team *team, const struct operation *operation)
{
    bool has_avg = library_version() >= AVG_AND_BFLOAT16_SINCE;
    enum element_type type = operation->type;
    if ((unsigned)type >= TYPE_COUNT || (type == TYPE_BFLOAT16 && !has_avg) ||
        (is_fp8(type) && library_version() < FP8_SINCE))
        return "invalid type";
    if ((unsigned)operation->op >= REDUCE_COUNT || (operation->op == REDUCE_AVG && !has_avg))
        return "invalid reduction operation";
    if (operation->kind == OPERATION_ALLREDUCE && is_fp8(type) &&
        team->least_capability < FP8_CAPABILITY)
        return "reducing fp8 needs compute capability 9.0 on every rank";
    if (operation->peer < 0 || operation->peer >= team->size)
        return "invalid peer";
    if (operation->count > SIZE_MAX / 2 / element_size(type))
        return "the count overflows";
    return NULL;
}

static const char *objection_to_buffers(const struct call *call, const struct operation *operation)
{
    if (operation->count == 0)
        return NULL;
    if (call->kind != OPERATION_RECEIVE && !operation->input)
        return "the send buffer is not inside one allocation of the communicator's device";
    if (call->kind != OPERATION_SEND && !operation->output)
        return "the receive buffer is not inside one allocation of the communicator's device";
    if (call->kind != OPERATION_ALLREDUCE)
        return NULL;
    uintptr_t input = (uintptr_t)call->input;
    uintptr_t output = (uintptr_t)call->output;
    uint64_t distance = input > output ? input - output : output - input;
    if (distance > 0 && distance < operation_bytes(operation))
        return "the buffers overlap in part";
    if ((input | output) % element_size(operation->type) != 0)
        return "a buffer is not aligned to its elements";
    return NULL;
}

static void find_buffers(const struct call *call, int device, struct operation *operation)
{
    uint64_t bytes = operation_bytes(operation);
    operation->input = sim_memory_view(device, call->input, bytes);
    operation->output = sim_memory_view(device, call->output, bytes);
    operation->room_after_output =
        sim_memory_view(device, call->output, bytes + element_size(operation->type)) != NULL;
}

static struct sim_effects faults_for(const struct call *call, const struct team *team,
                                     const struct operation *operation)
{
    bool collective = is_collective(operation);
    return sim_faults_for(&(struct sim_call){
        .function = call->function,
        .bytes = operation_bytes(operation),
        .peers = collective ? team->others : &team->peers[call->peer],
        .peer_count = collective ? team->size - 1 : 1,
    });
}

static ncclResult_t issue_on(struct team *team, const struct call *call)
{
    if (sim_current_device() != team->device)
        return library_fail(ncclInvalidUsage, "%s: device %d is current, not the communicator's %d",
                            call->function, sim_current_device(), team->device);
    struct sim_stream *stream = sim_stream_find(call->stream);
    if (!stream || sim_stream_device(stream) != team->device)
        return library_fail(ncclInvalidArgument, "%s: not a stream of the communicator's device",
                            call->function);
    struct operation operation = {.kind = call->kind,
                                  .type = (enum element_type)call->type,
                                  .op = (enum reduction)call->op,
                                  .count = call->count,
                                  .peer = call->peer};
    const char *objection = objection_to_shape(team, &operation);
    if (!objection) {
        find_buffers(call, team->device, &operation);
        objection = objection_to_buffers(call, &operation);
    }
    if (objection)
        return library_fail(ncclInvalidArgument, "%s: %s", call->function, objection);

    operation.effects = faults_for(call, team, &operation);
    ncclResult_t result = library_injected(call->function, operation.effects.code[SIM_ERROR]);
    if (!result)
        result = library_device_status(call->function, team->device);
    if (!result)
        result = library_team_status(team);
    if (result || (is_collective(&operation) && operation.count == 0))
        return result;
    return group_submit(team, stream, &operation);
}

static ncclResult_t issue(const struct call *call)
{
    struct team *team = communicator_acquire(call->comm);
    if (!team)
        return group_note(
            library_fail(ncclInvalidArgument, "%s: not a live communicator", call->function));
    ncclResult_t result = issue_on(team, call);
    team_release(team);
    return group_note(result);
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream)
{
    return issue(&(struct call){.function = __func__,
                                .kind = OPERATION_ALLREDUCE,
                                .input = sendbuff,
                                .output = recvbuff,
                                .count = count,
                                .type = datatype,
                                .op = op,
                                .comm = comm,
                                .stream = stream});
}

ncclResult_t ncclSend(const void *sendbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream)
{
    return issue(&(struct call){.function = __func__,
                                .kind = OPERATION_SEND,
                                .input = sendbuff,
                                .count = count,
                                .type = datatype,
                                .peer = peer,
                                .comm = comm,
                                .stream = stream});
}

ncclResult_t ncclRecv(void *recvbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream)
{
    return issue(&(struct call){.function = __func__,
                                .kind = OPERATION_RECEIVE,
                                .output = recvbuff,
                                .count = count,
                                .type = datatype,
                                .peer = peer,
                                .comm = comm,
                                .stream = stream});
}
