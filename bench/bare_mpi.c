// MPI_Allreduce of float32 sums in a plain loop, on one pair of buffers, with nothing checked.
// After --huge-pages, the buffers have such pages as ddpbench asks for, on which MPI is faster.
#include "bare.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static float *make_buffer(size_t count, bool has_huge_pages)
{
    size_t bytes = count * sizeof(float);
    float *buffer = malloc(bytes);
    REQUIRE(buffer);
    size_t lead = (uintptr_t)buffer % (size_t)getpagesize();
    if (has_huge_pages) // where this fails, so does ddpbench's
        (void)madvise((char *)buffer - lead, lead + bytes, MADV_HUGEPAGE);
    for (size_t i = 0; i < count; i++)
        buffer[i] = 1;
    return buffer;
}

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
    bool has_huge_pages = argc > 1 && strcmp(argv[1], "--huge-pages") == 0;
    struct bare_sweep sweep = bare_start(argc - has_huge_pages, argv + has_huge_pages);
    size_t count = (size_t)sweep.last_bytes / sizeof(float) + 1;
    float *send = make_buffer(count, has_huge_pages), *receive = make_buffer(count, has_huge_pages);
    for (int64_t bytes = sweep.first_bytes; bytes <= sweep.last_bytes; bytes *= 2) {
        (void)time_calls(send, receive, bytes, sweep.warm_ups);
        bare_report(&sweep, bytes, time_calls(send, receive, bytes, sweep.calls));
    }
    free(send);
    free(receive);
    REQUIRE_ZERO(MPI_Finalize());
    return EXIT_SUCCESS;
}
