// NCCL, opened at run time so that one build serves whichever version a site has. The few
// declarations that are needed have not changed since 2.12.
#include "backend/transport.h"

#include "base/alloc.h"
#include "mpi_common/check.h"

#include <dlfcn.h>
#include <stddef.h>
#include <stdlib.h>

enum { OLDEST_VERSION = 21200, FIRST_WITH_FP8 = 22400, FIRST_GPU_GENERATION_WITH_FP8 = 9 };
enum { NCCL_SUCCESS = 0, NCCL_SYSTEM_ERROR = 2, NCCL_REMOTE_ERROR = 6, NCCL_IN_PROGRESS = 7 };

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

struct nccl {
    struct transport transport;
    int version;
    int (*ncclGetVersion)(int *version);
    int (*ncclGetUniqueId)(struct unique_id *id);
    int (*ncclCommInitRank)(void **comm, int ranks, struct unique_id id, int rank);
    int (*ncclCommDestroy)(void *comm);
    int (*ncclCommGetAsyncError)(void *comm, int *state);
    int (*ncclAllReduce)(const void *send, void *receive, size_t count, int dtype, int op,
                         void *comm, void *stream);
    int (*ncclSend)(const void *send, size_t count, int dtype, int peer, void *comm, void *stream);
    int (*ncclRecv)(void *receive, size_t count, int dtype, int peer, void *comm, void *stream);
    const char *(*ncclGetErrorString)(int result);
    const char *(*ncclGetLastError)(void *comm); // from 2.13
};

#define SYMBOL(name_)                                          \
    {                                                          \
        .name = #name_, .offset = offsetof(struct nccl, name_) \
    }
static const struct {
    const char *name;
    size_t offset;
} required_symbols[] = {
    SYMBOL(ncclGetVersion),
    SYMBOL(ncclGetUniqueId),
    SYMBOL(ncclCommInitRank),
    SYMBOL(ncclCommDestroy),
    SYMBOL(ncclCommGetAsyncError),
    SYMBOL(ncclAllReduce),
    SYMBOL(ncclSend),
    SYMBOL(ncclRecv),
    SYMBOL(ncclGetErrorString),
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

static bool succeeded(struct nccl *nccl, const char *call, int result)
{
    if (result == NCCL_SUCCESS)
        return true;
    const char *detail = nccl->ncclGetLastError ? nccl->ncclGetLastError(NULL) : NULL;
    bool has_detail = detail && *detail;
    bool is_network = result == NCCL_SYSTEM_ERROR || result == NCCL_REMOTE_ERROR;
    return error_set(nccl->transport.error, is_network ? ERROR_NETWORK : ERROR_LIBRARY,
                     "%s: %s (NCCL error %d)%s%s", call, nccl->ncclGetErrorString(result), result,
                     has_detail ? ": " : "", has_detail ? detail : "");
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
    for (size_t i = 0; i < COUNT_OF(required_symbols); i++) {
        void **function = (void **)((char *)nccl + required_symbols[i].offset);
        *function = dlsym(library, required_symbols[i].name);
        if (!*function)
            return error_set(error, ERROR_LIBRARY, "NCCL 2.12 or newer is needed: %s", dlerror());
    }
    *(void **)&nccl->ncclGetLastError = dlsym(library, "ncclGetLastError");
    if (!succeeded(nccl, "ncclGetVersion", nccl->ncclGetVersion(&nccl->version)))
        return false;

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
    (void)op;
    if (nccl_dtypes[dtype] == NONE)
        return "NCCL has no 16-bit integers";
    if (dtype != DTYPE_FP8_E4M3 && dtype != DTYPE_FP8_E5M2)
        return NULL;
    if (((const struct nccl *)transport)->version < FIRST_WITH_FP8)
        return "fp8 needs NCCL 2.24 or newer";
    if (transport->memory->generation < FIRST_GPU_GENERATION_WITH_FP8)
        return "NCCL reduces fp8 only on compute capability 9.0 or above";
    return NULL;
}

static bool share_id(struct nccl *nccl, MPI_Comm group, struct comm *comm, struct unique_id *id)
{
    struct error *error = nccl->transport.error;
    // Without the barrier, the root could block in NCCL with its broadcast still unsent.
    return CHECK_MPI(error, MPI_Comm_rank, group, &comm->rank) &&
           CHECK_MPI(error, MPI_Comm_size, group, &comm->size) &&
           (comm->rank != 0 || succeeded(nccl, "ncclGetUniqueId", nccl->ncclGetUniqueId(id))) &&
           CHECK_MPI(error, MPI_Bcast, id, sizeof *id, MPI_BYTE, 0, group) &&
           CHECK_MPI(error, MPI_Barrier, group);
}

static struct comm *connect_nccl(struct transport *transport, MPI_Comm group, const char *purpose)
{
    (void)purpose;
    struct nccl *nccl = (struct nccl *)transport;
    struct nccl_comm *made = NEW_ARRAY(struct nccl_comm, 1);
    struct comm *comm = &made->comm;
    comm->transport = transport;
    struct unique_id id = {{0}};
    if (share_id(nccl, group, comm, &id) &&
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

static bool allreduce(struct comm *comm, const struct call *call)
{
    return settled(comm, "ncclAllReduce",
                   nccl_of(comm)->ncclAllReduce(call->send, call->receive, call->count,
                                                nccl_dtypes[call->dtype], nccl_ops[call->op],
                                                handle_of(comm), comm->transport->memory->stream));
}

static bool send_to_peer(struct comm *comm, const struct call *call)
{
    return settled(comm, "ncclSend",
                   nccl_of(comm)->ncclSend(call->send, call->count, nccl_dtypes[call->dtype],
                                           call->peer, handle_of(comm),
                                           comm->transport->memory->stream));
}

static bool receive_from_peer(struct comm *comm, const struct call *call)
{
    return settled(comm, "ncclRecv",
                   nccl_of(comm)->ncclRecv(call->receive, call->count, nccl_dtypes[call->dtype],
                                           call->peer, handle_of(comm),
                                           comm->transport->memory->stream));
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
    .calls = {[CALL_ALLREDUCE] = allreduce,
              [CALL_SEND] = send_to_peer,
              [CALL_RECEIVE] = receive_from_peer},
};
