// MPI_Allreduce of float32 sums in a plain loop, on one pair of buffers, with nothing checked.
#include "bare.h"

static double time_calls(const float *send, float *receive, int64_t bytes, int64_t calls)
{
    int count = (int)(bytes / (int64_t)sizeof *send);
    REQUIRE_ZERO(MPI_Barrier(MPI_COMM_WORLD));
    double start = MPI_Wtime();
    for (int64_t call = 0; call < calls; call++)
        REQUIRE_ZERO(MPI_Allreduce(send, receive, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD));
    return MPI_Wtime() - start;
}

int main(int argc, char **argv)
{
    struct bare_sweep sweep = bare_start(argc, argv);
    size_t count = (size_t)sweep.last_bytes / sizeof(float) + 1;
    float *send = malloc(count * sizeof *send), *receive = malloc(count * sizeof *receive);
    REQUIRE(send && receive);
    for (size_t i = 0; i < count; i++)
        send[i] = receive[i] = 1;
    for (int64_t bytes = sweep.first_bytes; bytes <= sweep.last_bytes; bytes *= 2) {
        (void)time_calls(send, receive, bytes, sweep.warm_ups);
        bare_report(&sweep, bytes, time_calls(send, receive, bytes, sweep.calls));
    }
    free(send);
    free(receive);
    REQUIRE_ZERO(MPI_Finalize());
    return EXIT_SUCCESS;
}
