// ncclAllReduce of float32 sums in a plain loop, on one pair of buffers, with nothing checked.
// For one node: rank r takes GPU r.
#include "bare.h"

#include <cuda_runtime_api.h>
#include <nccl.h>

struct loop {
    ncclComm_t comm;
    cudaStream_t stream;
    cudaEvent_t start, end;
    void *send, *receive;
};

static struct loop open_loop(size_t bytes)
{
    int rank, size;
    REQUIRE_ZERO(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    REQUIRE_ZERO(MPI_Comm_size(MPI_COMM_WORLD, &size));
    REQUIRE_ZERO(cudaSetDevice(rank));

    struct loop loop;
    ncclUniqueId id;
    if (rank == 0)
        REQUIRE_ZERO(ncclGetUniqueId(&id));
    REQUIRE_ZERO(MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD));
    REQUIRE_ZERO(ncclCommInitRank(&loop.comm, size, id, rank));
    REQUIRE_ZERO(cudaStreamCreateWithFlags(&loop.stream, cudaStreamNonBlocking));
    REQUIRE_ZERO(cudaEventCreate(&loop.start));
    REQUIRE_ZERO(cudaEventCreate(&loop.end));
    REQUIRE_ZERO(cudaMalloc(&loop.send, bytes));
    REQUIRE_ZERO(cudaMalloc(&loop.receive, bytes));
    REQUIRE_ZERO(cudaMemsetAsync(loop.send, 0x3c, bytes, loop.stream));
    return loop;
}

static double time_calls(const struct loop *loop, int64_t bytes, int64_t calls)
{
    REQUIRE_ZERO(MPI_Barrier(MPI_COMM_WORLD));
    REQUIRE_ZERO(cudaEventRecord(loop->start, loop->stream));
    for (int64_t call = 0; call < calls; call++)
        REQUIRE_ZERO(ncclAllReduce(loop->send, loop->receive, (size_t)bytes / sizeof(float),
                                   ncclFloat32, ncclSum, loop->comm, loop->stream));
    REQUIRE_ZERO(cudaEventRecord(loop->end, loop->stream));
    REQUIRE_ZERO(cudaStreamSynchronize(loop->stream));
    float milliseconds;
    REQUIRE_ZERO(cudaEventElapsedTime(&milliseconds, loop->start, loop->end));
    return (double)milliseconds / 1e3;
}

int main(int argc, char **argv)
{
    struct bare_sweep sweep = bare_start(argc, argv);
    struct loop loop = open_loop((size_t)sweep.last_bytes + sizeof(float));
    for (int64_t bytes = sweep.first_bytes; bytes <= sweep.last_bytes; bytes *= 2) {
        (void)time_calls(&loop, bytes, sweep.warm_ups);
        bare_report(&sweep, bytes, time_calls(&loop, bytes, sweep.calls));
    }
    REQUIRE_ZERO(ncclCommDestroy(loop.comm));
    REQUIRE_ZERO(MPI_Finalize());
    return EXIT_SUCCESS;
}
