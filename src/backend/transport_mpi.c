// The MPI library itself, through its plain blocking collectives.
#include "backend/transport.h"

#include "backend/half_reduce.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "mpi_common/check.h"
#include "mpi_common/library.h"

#include <stdlib.h>

// Counts are int, and some libraries also keep a call's bytes in one.
enum { LARGEST_CALL_BYTES = 1 << 30 };

// While a transfer moves no data, its ranks sleep between polls: on a shared CPU, spinning would
// slow the pairs that are being measured beside it.
static const double BUSY_POLL_SECONDS = 4e-6, IDLE_AFTER_SECONDS = 20e-6, NAP_SECONDS = 50e-6;

enum { HALF_TYPES = 2, MPI_OP_COUNT = OP_AVG };

struct mpi {
    struct transport transport;
    MPI_Op half_ops[HALF_TYPES][MPI_OP_COUNT]; // float16, bfloat16
};

struct mpi_comm {
    struct comm comm;
    MPI_Comm handle;
};

#define HALF_OPERATOR(name, dtype, op)                                       \
    static void name(void *from, void *into, int *count, MPI_Datatype *type) \
    {                                                                        \
        (void)type;                                                          \
        half_reduce(dtype, op, from, into, (size_t)*count);                  \
    }
HALF_OPERATOR(float16_sum, DTYPE_FLOAT16, OP_SUM)
HALF_OPERATOR(float16_prod, DTYPE_FLOAT16, OP_PROD)
HALF_OPERATOR(float16_min, DTYPE_FLOAT16, OP_MIN)
HALF_OPERATOR(float16_max, DTYPE_FLOAT16, OP_MAX)
HALF_OPERATOR(bfloat16_sum, DTYPE_BFLOAT16, OP_SUM)
HALF_OPERATOR(bfloat16_prod, DTYPE_BFLOAT16, OP_PROD)
HALF_OPERATOR(bfloat16_min, DTYPE_BFLOAT16, OP_MIN)
HALF_OPERATOR(bfloat16_max, DTYPE_BFLOAT16, OP_MAX)

static MPI_User_function *const half_operators[HALF_TYPES][MPI_OP_COUNT] = {
    {float16_sum, float16_prod, float16_min, float16_max},
    {bfloat16_sum, bfloat16_prod, bfloat16_min, bfloat16_max},
};

// The sized names, since Open MPI 4 compares MPI_UNSIGNED_LONG as signed.
static MPI_Datatype mpi_type(enum dtype dtype)
{
    switch (dtype) {
    case DTYPE_INT8:
        return MPI_INT8_T;
    case DTYPE_INT16:
        return MPI_INT16_T;
    case DTYPE_INT32:
        return MPI_INT32_T;
    case DTYPE_INT64:
        return MPI_INT64_T;
    case DTYPE_UINT16:
    case DTYPE_FLOAT16:
    case DTYPE_BFLOAT16:
        return MPI_UINT16_T;
    case DTYPE_UINT32:
        return MPI_UINT32_T;
    case DTYPE_UINT64:
        return MPI_UINT64_T;
    case DTYPE_FLOAT32:
        return MPI_FLOAT;
    case DTYPE_FLOAT64:
        return MPI_DOUBLE;
    default:
        return MPI_UINT8_T;
    }
}

static MPI_Op mpi_op(const struct comm *comm, const struct call *call)
{
    if (call->dtype == DTYPE_FLOAT16 || call->dtype == DTYPE_BFLOAT16)
        return ((struct mpi *)comm->transport)->half_ops[call->dtype == DTYPE_BFLOAT16][call->op];
    return call->op == OP_SUM    ? MPI_SUM
           : call->op == OP_PROD ? MPI_PROD
           : call->op == OP_MIN  ? MPI_MIN
                                 : MPI_MAX;
}

static MPI_Comm handle_of(const struct comm *comm)
{
    return ((const struct mpi_comm *)comm)->handle;
}

static bool close_mpi(struct transport *transport)
{
    struct mpi *mpi = (struct mpi *)transport;
    bool ok = true;
    for (int type = 0; type < HALF_TYPES; type++)
        for (int op = 0; op < MPI_OP_COUNT; op++)
            if (mpi->half_ops[type][op] != MPI_OP_NULL)
                ok &= CHECK_MPI(transport->error, MPI_Op_free, &mpi->half_ops[type][op]);
    free(mpi);
    return ok;
}

static struct transport *open_mpi(struct memory *memory, struct error *error)
{
    struct mpi *mpi = NEW_ARRAY(struct mpi, 1);
    mpi->transport = (struct transport){.ops = &mpi_transport, .error = error, .memory = memory};
    mpi_library_name(mpi->transport.library, sizeof mpi->transport.library);
    bool ok = true;
    for (int type = 0; type < HALF_TYPES; type++) {
        for (int op = 0; op < MPI_OP_COUNT; op++) {
            MPI_Op *made = &mpi->half_ops[type][op];
            *made = MPI_OP_NULL;
            ok = ok && CHECK_MPI(error, MPI_Op_create, half_operators[type][op], 1, made);
        }
    }
    if (ok)
        return &mpi->transport;
    close_mpi(&mpi->transport);
    return NULL;
}

static const char *lacks(const struct transport *transport, enum dtype dtype, int op)
{
    (void)transport;
    if (dtype == DTYPE_FP8_E4M3 || dtype == DTYPE_FP8_E5M2)
        return "MPI has no 8-bit floats";
    return op == OP_AVG ? "MPI has no average" : NULL;
}

static struct comm *connect_mpi(struct transport *transport, MPI_Comm group, const char *purpose)
{
    struct error *error = transport->error;
    struct mpi_comm *made = NEW_ARRAY(struct mpi_comm, 1);
    made->comm.transport = transport;
    char name[MPI_MAX_OBJECT_NAME];
    PUT(name, "ddpbench.data%s%s", *purpose ? "." : "", purpose);
    if (CHECK_MPI(error, MPI_Comm_dup, group, &made->handle) &&
        CHECK_MPI(error, MPI_Comm_set_name, made->handle, name) &&
        CHECK_MPI(error, MPI_Comm_rank, made->handle, &made->comm.rank) &&
        CHECK_MPI(error, MPI_Comm_size, made->handle, &made->comm.size))
        return &made->comm;
    free(made);
    return NULL;
}

static bool disconnect_mpi(struct comm *comm)
{
    bool ok = CHECK_MPI(comm->transport->error, MPI_Comm_free, &((struct mpi_comm *)comm)->handle);
    free(comm);
    return ok;
}

static bool allreduce(struct comm *comm, const struct call *call)
{
    unsigned size = dtype_size(call->dtype);
    uint64_t bytes = call->count * size;
    for (uint64_t done = 0; done < bytes; done += LARGEST_CALL_BYTES) {
        uint64_t piece = bytes - done < LARGEST_CALL_BYTES ? bytes - done : LARGEST_CALL_BYTES;
        const void *send =
            call->send == call->receive ? MPI_IN_PLACE : (const char *)call->send + done;
        if (!CHECK_MPI(comm->transport->error, MPI_Allreduce, send, (char *)call->receive + done,
                       (int)(piece >> __builtin_ctz(size)), mpi_type(call->dtype),
                       mpi_op(comm, call), handle_of(comm)))
            return false;
    }
    return true;
}

static bool complete(struct comm *comm, MPI_Request *request)
{
    double busy_at = clock_now();
    for (int done = 0;;) {
        double before = clock_now();
        if (!CHECK_MPI(comm->transport->error, MPI_Test, request, &done, MPI_STATUS_IGNORE))
            return false;
        if (done)
            return true;
        double after = clock_now();
        if (after - before > BUSY_POLL_SECONDS)
            busy_at = after;
        else if (after - busy_at > IDLE_AFTER_SECONDS)
            clock_sleep(NAP_SECONDS);
    }
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not know that MPI_Test completes
static bool send_to_peer(struct comm *comm, const struct call *call)
{
    MPI_Request request;
    return CHECK_MPI(comm->transport->error, MPI_Isend, call->send,
                     (int)(call->count * dtype_size(call->dtype)), MPI_BYTE, call->peer, 0,
                     handle_of(comm), &request) &&
           complete(comm, &request);
}

static bool receive_from_peer(struct comm *comm, const struct call *call)
{
    MPI_Request request;
    return CHECK_MPI(comm->transport->error, MPI_Irecv, call->receive,
                     (int)(call->count * dtype_size(call->dtype)), MPI_BYTE, call->peer, 0,
                     handle_of(comm), &request) &&
           complete(comm, &request);
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

static bool barrier(struct comm *comm, const struct call *call)
{
    (void)call;
    return CHECK_MPI(comm->transport->error, MPI_Barrier, handle_of(comm));
}

const struct transport_ops mpi_transport = {
    .split_above = LARGEST_CALL_BYTES,
    .takes_scratch = true,
    .open = open_mpi,
    .close = close_mpi,
    .lacks = lacks,
    .connect = connect_mpi,
    .disconnect = disconnect_mpi,
    .calls = {[CALL_ALLREDUCE] = allreduce,
              [CALL_SEND] = send_to_peer,
              [CALL_RECEIVE] = receive_from_peer,
              [CALL_BARRIER] = barrier},
};
