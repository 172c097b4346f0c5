/* Shows what a shim does to each MPI function, without the product. For each size in bytes on the
 * command line, it makes every call on 3 ranks with root 1, and prints what it finds wrong. Under
 * the CUDA-aware shim its buffers are device memory. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { RANKS = 3, ROOT = 1, ROOM = 512, UNWRITTEN = 0x77777777 };
enum function {
    ALLREDUCE,
    ALLGATHER,
    SCATTERED_SUM,
    BCAST,
    REDUCE,
    ALLTOALL,
    SENDRECV,
    GATHER,
    SCATTER,
    ISEND
};

static const struct layout {
    const char *name;
    int inputs, outputs; /* in shares */
} layouts[] = {
    [ALLREDUCE] = {"allreduce", 1, 1},
    [ALLGATHER] = {"allgather", 1, RANKS},
    [SCATTERED_SUM] = {"reducescatter", RANKS, 1},
    [BCAST] = {"broadcast", 1, 1},
    [REDUCE] = {"reduce", 1, 1},
    [ALLTOALL] = {"alltoall", RANKS, RANKS},
    [SENDRECV] = {"sendrecv", 1, 1},
    [GATHER] = {"gather", 1, RANKS},
    [SCATTER] = {"scatter", RANKS, 1},
    [ISEND] = {"isend", 1, 1},
};

struct world {
    MPI_Comm comm;
    int rank;
    uint32_t *memory; /* as MPI is given it */
    uint32_t *view;   /* the same, for the host */
    uint32_t salt;
};

/* Positions count elements of the memory. */
struct trial {
    enum function function;
    bool in_place;
    int count;
    int input, inputs;
    int output, outputs;
};

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    (void)fprintf(stderr, "exercise: %s\n", what);
    abort();
}

static uint32_t input_at(const struct world *world, int rank, int index)
{
    return (world->salt + (uint32_t)index) * 2654435761U * (uint32_t)(2 * rank + 1);
}

static uint32_t output_at(const struct world *world, const struct trial *trial, int index)
{
    const struct layout *layout = &layouts[trial->function];
    int at = (layout->inputs > 1 ? world->rank * trial->count : 0) + index % trial->count;
    switch (trial->function) {
    case ALLREDUCE:
    case SCATTERED_SUM:
    case REDUCE:
        return input_at(world, 0, at) + input_at(world, 1, at) + input_at(world, 2, at);
    case BCAST:
    case SCATTER:
        return input_at(world, ROOT, at);
    case SENDRECV:
    case ISEND:
        return input_at(world, (world->rank + RANKS - 1) % RANKS, at);
    default:
        return input_at(world, index / trial->count, at);
    }
}

static struct trial plan(int rank, enum function function, bool in_place, int bytes)
{
    const struct layout *layout = &layouts[function];
    int count = bytes / (int)sizeof(uint32_t) / (layout->inputs + layout->outputs > 2 ? RANKS : 1);
    struct trial trial = {
        function, in_place, count, ROOM, count * layout->inputs, 1, count * layout->outputs};
    if (rank != ROOT && (function == BCAST || function == SCATTER))
        trial.inputs = 0;
    if (rank != ROOT && (function == REDUCE || function == GATHER))
        trial.outputs = 0;
    trial.in_place = in_place && trial.inputs && trial.outputs;
    if (trial.in_place)
        trial.input = trial.output + (layout->inputs < layout->outputs ? rank * count : 0);
    if (trial.in_place && function == SCATTER)
        trial.output += rank * count;
    return trial;
}

static int pass_on(const struct world *world, const void *send, void *receive, int count)
{
    MPI_Request requests[2];
    int status = MPI_Irecv(receive, count, MPI_UINT32_T, (world->rank + RANKS - 1) % RANKS, 0,
                           world->comm, &requests[0]);
    status |= MPI_Isend(send, count, MPI_UINT32_T, (world->rank + 1) % RANKS, 0, world->comm,
                        &requests[1]);
    for (int i = 0; i < 2; i++)
        for (int done = 0; !done && status == MPI_SUCCESS;)
            status = MPI_Test(&requests[i], &done, MPI_STATUS_IGNORE);
    return status;
}

/* What MPI must ignore is null. */
static int call(const struct world *world, const struct trial *trial)
{
    void *input = trial->inputs ? world->memory + trial->input : NULL;
    void *output = trial->outputs ? world->memory + trial->output : NULL;
    void *send = trial->in_place ? MPI_IN_PLACE : input;
    MPI_Datatype type = MPI_UINT32_T;
    MPI_Datatype send_type = input && !trial->in_place ? type : MPI_DATATYPE_NULL;
    MPI_Comm comm = world->comm;
    int count = trial->count, next = (world->rank + 1) % RANKS, last = (next + 1) % RANKS;
    switch (trial->function) {
    case ALLREDUCE:
        return MPI_Allreduce(send, output, count, type, MPI_SUM, comm);
    case ALLGATHER:
        return MPI_Allgather(send, count, send_type, output, count, type, comm);
    case SCATTERED_SUM:
        return MPI_Reduce_scatter_block(send, output, count, type, MPI_SUM, comm);
    case BCAST:
        return MPI_Bcast(output, count, type, ROOT, comm);
    case REDUCE:
        return MPI_Reduce(send, output, count, type, MPI_SUM, ROOT, comm);
    case ALLTOALL:
        return MPI_Alltoall(send, count, send_type, output, count, type, comm);
    case SENDRECV:
        return trial->in_place ? MPI_Sendrecv_replace(output, count, type, next, 0, last, 0, comm,
                                                      MPI_STATUS_IGNORE)
                               : MPI_Sendrecv(input, count, type, next, 0, output, count, type,
                                              last, 0, comm, MPI_STATUS_IGNORE);
    case GATHER:
        return MPI_Gather(send, count, send_type, output, count, output ? type : MPI_DATATYPE_NULL,
                          ROOT, comm);
    case SCATTER:
        return MPI_Scatter(input, count, input ? type : MPI_DATATYPE_NULL,
                           trial->in_place ? MPI_IN_PLACE : output, count,
                           trial->in_place ? MPI_DATATYPE_NULL : type, ROOT, comm);
    default:
        return pass_on(world, input, output, count);
    }
}

static const char *damage_after(const struct world *world, const struct trial *trial)
{
    const uint32_t *output = world->view + trial->output;
    uint32_t before = output[-1], after = output[trial->outputs];
    if (call(world, trial) != MPI_SUCCESS)
        return "status";
    for (int i = 0; i < trial->outputs; i++)
        if (output[i] != output_at(world, trial, i))
            return "output";
    for (int i = 0; i < trial->inputs && !trial->in_place; i++)
        if (world->view[trial->input + i] != input_at(world, world->rank, i))
            return "input";
    bool rest_is_scratch = trial->in_place && trial->function == SCATTERED_SUM;
    return output[-1] != before || (output[trial->outputs] != after && !rest_is_scratch) ? "guard"
                                                                                         : NULL;
}

static void try_call(struct world *world, enum function function, bool in_place, int bytes)
{
    struct trial trial = plan(world->rank, function, in_place, bytes);
    world->salt += ROOM;
    for (int i = 0; i < 2 * ROOM; i++)
        world->view[i] = UNWRITTEN;
    for (int i = 0; i < trial.inputs; i++)
        world->view[trial.input + i] = input_at(world, world->rank, i);
    const char *damage = damage_after(world, &trial);
    if (damage)
        printf("%d %s%s %d %s\n", bytes, layouts[function].name, in_place ? "-in-place" : "",
               world->rank, damage);
}

static void leave_unchanged(void *from, void *into, int *count, MPI_Datatype *type)
{
    (void)from, (void)into, (void)count, (void)type;
}

static void use_device(struct world *world, int (*allocate)(void **, size_t))
{
    int (*supports_cuda)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
    void *(*span)(const void *, size_t) =
        (void *(*)(const void *, size_t))dlsym(RTLD_DEFAULT, "sim_device_span");
    size_t bytes = 2 * ROOM * sizeof(uint32_t);
    require(supports_cuda && supports_cuda() == 1 && span, "not a CUDA-aware MPI");
    require(allocate((void **)&world->memory, bytes) == 0, "cudaMalloc");
    world->view = span(world->memory, bytes);

    MPI_Op op;
    require(MPI_Op_create(leave_unchanged, 1, &op) == MPI_SUCCESS, "MPI_Op_create");
    require(MPI_Allreduce(MPI_IN_PLACE, world->memory, 1, MPI_INT, op, world->comm) == MPI_ERR_OP,
            "a user-defined operation was let through");
    require(MPI_Bcast(world->memory, (int)bytes + 1, MPI_BYTE, 0, world->comm) == MPI_ERR_BUFFER,
            "a range past the allocation was let through");
    require(MPI_Op_free(&op) == MPI_SUCCESS, "MPI_Op_free");
}

int main(int argc, char **argv)
{
    static uint32_t host_memory[2 * ROOM];
    struct world world = {.memory = host_memory, .view = host_memory};
    setlinebuf(stdout);
    require(MPI_Init(&argc, &argv) == MPI_SUCCESS &&
                MPI_Comm_dup(MPI_COMM_WORLD, &world.comm) == MPI_SUCCESS &&
                MPI_Comm_set_name(world.comm, "ddpbench.data") == MPI_SUCCESS &&
                MPI_Comm_rank(world.comm, &world.rank) == MPI_SUCCESS,
            "cannot start");
    void *allocate = dlsym(RTLD_DEFAULT, "cudaMalloc");
    if (allocate)
        use_device(&world, (int (*)(void **, size_t))allocate);
    for (int i = 1; i < argc; i++) {
        int bytes = (int)strtol(argv[i], NULL, 10);
        require(bytes > 0 && bytes < ROOM * (int)sizeof(uint32_t) - 8, "bad size");
        for (enum function function = 0; function <= ISEND; function++) {
            if (function != BCAST)
                try_call(&world, function, false, bytes);
            if (function != ISEND)
                try_call(&world, function, true, bytes);
        }
    }
    return MPI_Comm_free(&world.comm) != MPI_SUCCESS || MPI_Finalize() != MPI_SUCCESS;
}
