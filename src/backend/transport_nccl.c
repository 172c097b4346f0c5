// NCCL, opened at run time so that one build serves whichever version a site has. The few
// declarations that are needed have not changed since 2.12.
#include "backend/backend.h"
#include "backend/pci.h"
#include "backend/vendor.h"
#include "base/alloc.h"

#include <dlfcn.h>
#include <stddef.h>
#include <stdlib.h>

enum {
    OLDEST_VERSION = 21200,
    FIRST_WITH_FP8 = 22400,
    FIRST_WITH_ALLTOALL = 22803,
    FIRST_GPU_GENERATION_WITH_FP8 = 9
};
enum {
    NCCL_SUCCESS = 0,
    NCCL_CUDA_ERROR = 1,
    NCCL_SYSTEM_ERROR = 2,
    NCCL_REMOTE_ERROR = 6,
    NCCL_IN_PROGRESS = 7
};

static const int nccl_dtypes[DTYPE_COUNT] = {
    [DTYPE_INT8] = 0,      [DTYPE_UINT8] = 1,     [DTYPE_INT16] = NONE, [DTYPE_UINT16] = NONE,
    [DTYPE_INT32] = 2,     [DTYPE_UINT32] = 3,    [DTYPE_INT64] = 4,    [DTYPE_UINT64] = 5,
    [DTYPE_FLOAT16] = 6,   [DTYPE_FLOAT32] = 7,   [DTYPE_FLOAT64] = 8,  [DTYPE_BFLOAT16] = 9,
    [DTYPE_FP8_E4M3] = 10, [DTYPE_FP8_E5M2] = 11,
};
static const int nccl_ops[OP_COUNT] = {
    [OP_SUM] = 0, [OP_PROD] = 1, [OP_MAX] = 2, [OP_MIN] = 3, [OP_AVG] = 4};

struct unique_id {
    char bytes[128];
};

typedef int reducing_call(const void *send, void *receive, size_t count, int dtype, int op,
                          void *comm, void *stream);
typedef int moving_call(const void *send, void *receive, size_t count, int dtype, void *comm,
                        void *stream);
typedef int rooted_call(const void *send, void *receive, size_t count, int dtype, int root,
                        void *comm, void *stream);

struct nccl {
    struct transport transport;
    int version;
    int (*ncclGetVersion)(int *version);
    int (*ncclGetUniqueId)(struct unique_id *id);
    int (*ncclCommInitRank)(void **comm, int ranks, struct unique_id id, int rank);
    int (*ncclCommDestroy)(void *comm);
    int (*ncclCommGetAsyncError)(void *comm, int *state);
    int (*ncclGroupStart)(void), (*ncclGroupEnd)(void);
    reducing_call *ncclAllReduce, *ncclReduceScatter;
    moving_call *ncclAllGather, *ncclAlltoAll;
    rooted_call *ncclBroadcast, *ncclGather, *ncclScatter;
    int (*ncclReduce)(const void *send, void *receive, size_t count, int dtype, int op, int root,
                      void *comm, void *stream);
    int (*ncclSend)(const void *send, size_t count, int dtype, int peer, void *comm, void *stream);
    int (*ncclRecv)(void *receive, size_t count, int dtype, int peer, void *comm, void *stream);
    const char *(*ncclGetErrorString)(int result);
    const char *(*ncclGetLastError)(void *comm); // from 2.13
};

static const struct vendor_symbol SYMBOLS[] = {
    VENDOR_SYMBOL(struct nccl, ncclGetVersion),
    VENDOR_SYMBOL(struct nccl, ncclGetUniqueId),
    VENDOR_SYMBOL(struct nccl, ncclCommInitRank),
    VENDOR_SYMBOL(struct nccl, ncclCommDestroy),
    VENDOR_SYMBOL(struct nccl, ncclCommGetAsyncError),
    VENDOR_SYMBOL(struct nccl, ncclGroupStart),
    VENDOR_SYMBOL(struct nccl, ncclGroupEnd),
    VENDOR_SYMBOL(struct nccl, ncclAllReduce),
    VENDOR_SYMBOL(struct nccl, ncclReduceScatter),
    VENDOR_SYMBOL(struct nccl, ncclAllGather),
    VENDOR_SYMBOL(struct nccl, ncclBroadcast),
    VENDOR_SYMBOL(struct nccl, ncclReduce),
    VENDOR_SYMBOL(struct nccl, ncclSend),
    VENDOR_SYMBOL(struct nccl, ncclRecv),
    VENDOR_SYMBOL(struct nccl, ncclGetErrorString),
    OPTIONAL_SYMBOL(struct nccl, ncclGetLastError),
    OPTIONAL_SYMBOL(struct nccl, ncclAlltoAll),
    OPTIONAL_SYMBOL(struct nccl, ncclGather),
    OPTIONAL_SYMBOL(struct nccl, ncclScatter),
};

struct nccl_comm {
    struct comm comm;
    void *handle;
};

static struct nccl *nccl_of(const struct comm *comm)
{
    return (struct nccl *)comm->transport;
}

static void *handle_of(const struct comm *comm)
{
    return ((const struct nccl_comm *)comm)->handle;
}

// NCCL has one code for all of CUDA's errors. If the GPU has failed, this sets its own error.
static bool device_has_failed(struct memory *memory)
{
    struct error before = *memory->error;
    if (memory->ops->poll(memory) == PROGRESS_FAILED && memory->error->origin == ERROR_DEVICE)
        return true;
    *memory->error = before;
    return false;
}

static bool succeeded(struct nccl *nccl, const char *call, int result)
{
    if (result == NCCL_SUCCESS)
        return true;
    if (result == NCCL_CUDA_ERROR && device_has_failed(nccl->transport.memory))
        return false;
    // It is never cleared, so it may be about something else.
    const char *detail = nccl->ncclGetLastError ? nccl->ncclGetLastError(NULL) : NULL;
    bool has_detail = detail && *detail;
    bool is_network = result == NCCL_SYSTEM_ERROR || result == NCCL_REMOTE_ERROR;
    return error_set(nccl->transport.error, is_network ? ERROR_NETWORK : ERROR_LIBRARY,
                     "%s: %s (NCCL error %d)%s%s", call, nccl->ncclGetErrorString(result), result,
                     has_detail ? "; its last warning: " : "", has_detail ? detail : "");
}

// NCCL_COMM_BLOCKING=0 in the environment makes any call finish in the background.
static bool settled(struct comm *comm, const char *call, int result)
{
    struct nccl *nccl = nccl_of(comm);
    while (result == NCCL_IN_PROGRESS)
        if (!succeeded(nccl, "ncclCommGetAsyncError",
                       nccl->ncclCommGetAsyncError(handle_of(comm), &result)))
            return false;
    return succeeded(nccl, call, result);
}

static bool load(struct nccl *nccl)
{
    struct error *error = nccl->transport.error;
    // Never closed: NCCL leaves threads behind.
    void *library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return error_set(error, ERROR_LIBRARY, "NCCL cannot be loaded: %s", dlerror());
    if (!vendor_bind(library, SYMBOLS, COUNT_OF(SYMBOLS), nccl))
        return error_set(error, ERROR_LIBRARY, "NCCL 2.12 or newer is needed: %s", dlerror());
    if (!succeeded(nccl, "ncclGetVersion", nccl->ncclGetVersion(&nccl->version)))
        return false;

    if (nccl->version < FIRST_WITH_ALLTOALL || !nccl->ncclAlltoAll || !nccl->ncclGather ||
        !nccl->ncclScatter)
        nccl->transport.absent_calls = 1U << CALL_ALLTOALL | 1U << CALL_GATHER | 1U << CALL_SCATTER;
    int major_unit = nccl->version < 10000 ? 1000 : 10000; // the encoding changed after 2.8
    PUT(nccl->transport.library, "NCCL %d.%d.%d", nccl->version / major_unit,
        nccl->version % major_unit / 100, nccl->version % 100);
    return nccl->version >= OLDEST_VERSION ||
           error_set(error, ERROR_LIBRARY, "NCCL 2.12 or newer is needed, and this is %s",
                     nccl->transport.library);
}

static struct transport *open_nccl(struct memory *memory, struct error *error)
{
    struct nccl *nccl = NEW_ARRAY(struct nccl, 1);
    nccl->transport = (struct transport){.ops = &nccl_transport, .error = error, .memory = memory};
    if (load(nccl))
        return &nccl->transport;
    free(nccl);
    return NULL;
}

static bool close_nccl(struct transport *transport)
{
    free(transport);
    return true;
}

static const char *lacks(const struct transport *transport, enum dtype dtype, int op)
{
    if (nccl_dtypes[dtype] == NONE)
        return "NCCL has no 16-bit integers";
    if (dtype != DTYPE_FP8_E4M3 && dtype != DTYPE_FP8_E5M2)
        return NULL;
    if (((const struct nccl *)transport)->version < FIRST_WITH_FP8)
        return "fp8 needs NCCL 2.24 or newer";
    if (op != NONE && transport->memory->generation < FIRST_GPU_GENERATION_WITH_FP8)
        return "NCCL reduces fp8 only on compute capability 9.0 or above";
    return NULL;
}

static bool make_id(struct transport *transport, void *id)
{
    struct nccl *nccl = (struct nccl *)transport;
    return succeeded(nccl, "ncclGetUniqueId", nccl->ncclGetUniqueId(id));
}

static struct comm *connect_nccl(struct transport *transport, MPI_Comm group, const char *purpose)
{
    (void)purpose;
    struct nccl *nccl = (struct nccl *)transport;
    struct nccl_comm *made = NEW_ARRAY(struct nccl_comm, 1);
    struct comm *comm = &made->comm;
    comm->transport = transport;
    struct unique_id id = {{0}};
    if (vendor_share_id(comm, group, make_id, &id, sizeof id) &&
        settled(comm, "ncclCommInitRank",
                nccl->ncclCommInitRank(&made->handle, comm->size, id, comm->rank)))
        return comm;
    free(made); // the job is about to end, and ncclCommAbort could block
    return NULL;
}

static bool disconnect_nccl(struct comm *comm)
{
    struct nccl *nccl = nccl_of(comm);
    bool ok = succeeded(nccl, "ncclCommDestroy", nccl->ncclCommDestroy(handle_of(comm)));
    free(comm);
    return ok;
}

static bool is_healthy(struct comm *comm)
{
    struct nccl *nccl = nccl_of(comm);
    int state = NCCL_SUCCESS;
    return succeeded(nccl, "ncclCommGetAsyncError",
                     nccl->ncclCommGetAsyncError(handle_of(comm), &state)) &&
           (state == NCCL_IN_PROGRESS || succeeded(nccl, "NCCL, in the background", state));
}

#define ISSUE(comm, function, ...) \
    settled(                       \
        comm, #function,           \
        nccl_of(comm)->function(__VA_ARGS__, handle_of(comm), (comm)->transport->memory->stream))
#define ELEMENTS(call) (call)->count, nccl_dtypes[(call)->dtype]
#define BUFFERS(call) (call)->send, (call)->receive, ELEMENTS(call)

static bool allreduce(struct comm *comm, const struct call *call)
{
    return ISSUE(comm, ncclAllReduce, BUFFERS(call), nccl_ops[call->op]);
}

static bool reducescatter(struct comm *comm, const struct call *call)
{
    return ISSUE(comm, ncclReduceScatter, BUFFERS(call), nccl_ops[call->op]);
}

static bool reduce(struct comm *comm, const struct call *call)
{
    return ISSUE(comm, ncclReduce, BUFFERS(call), nccl_ops[call->op], call->peer);
}

static bool allgather(struct comm *comm, const struct call *call)
{
    return ISSUE(comm, ncclAllGather, BUFFERS(call));
}

static bool alltoall(struct comm *comm, const struct call *call)
{
    return ISSUE(comm, ncclAlltoAll, BUFFERS(call));
}

static bool broadcast(struct comm *comm, const struct call *call)
{
    return ISSUE(comm, ncclBroadcast, BUFFERS(call), call->peer);
}

static bool gather(struct comm *comm, const struct call *call)
{
    return ISSUE(comm, ncclGather, BUFFERS(call), call->peer);
}

static bool scatter(struct comm *comm, const struct call *call)
{
    return ISSUE(comm, ncclScatter, BUFFERS(call), call->peer);
}

static bool send_to_peer(struct comm *comm, const struct call *call)
{
    return ISSUE(comm, ncclSend, call->send, ELEMENTS(call), call->peer);
}

static bool receive_from_peer(struct comm *comm, const struct call *call)
{
    return ISSUE(comm, ncclRecv, call->receive, ELEMENTS(call), call->peer);
}

static bool exchange(struct comm *comm, const struct call *call, const struct message *messages,
                     int count)
{
    struct nccl *nccl = nccl_of(comm);
    if (!succeeded(nccl, "ncclGroupStart", nccl->ncclGroupStart()))
        return false;
    bool ok = true;
    for (const struct message *message = messages; ok && message < messages + count; message++)
        ok = message->is_send
                 ? ISSUE(comm, ncclSend, message->buffer, ELEMENTS(call), message->peer)
                 : ISSUE(comm, ncclRecv, message->buffer, ELEMENTS(call), message->peer);
    // A group that has failed must be ended too.
    return settled(comm, "ncclGroupEnd", nccl->ncclGroupEnd()) && ok;
}

const struct transport_ops nccl_transport = {
    .load_remedy =
        "Put the folder of libnccl.so.2 (2.12 or newer) on LD_LIBRARY_PATH on every node "
        "(mpirun -x LD_LIBRARY_PATH).",
    .open = open_nccl,
    .close = close_nccl,
    .lacks = lacks,
    .connect = connect_nccl,
    .disconnect = disconnect_nccl,
    .is_healthy = is_healthy,
    .never_in_place = 1U << CALL_ALLTOALL | 1U << CALL_SENDRECV | 1U << CALL_EXCHANGE,
    .can_be_captured = true,
    .exchange = exchange,
    .calls = {[CALL_ALLREDUCE] = allreduce,
              [CALL_ALLGATHER] = allgather,
              [CALL_REDUCESCATTER] = reducescatter,
              [CALL_BROADCAST] = broadcast,
              [CALL_REDUCE] = reduce,
              [CALL_ALLTOALL] = alltoall,
              [CALL_GATHER] = gather,
              [CALL_SCATTER] = scatter,

              [CALL_SEND] = send_to_peer,
              [CALL_RECEIVE] = receive_from_peer},
};

const struct backend_kind nccl_backend = {
    "nccl",
    cuda_memory,
    &nccl_transport,
    .pci_vendor = PCI_VENDOR_NVIDIA,
    .device_file = "/dev/nvidia0",
};
