// What the bare loops share. They use nothing of ddpbench, so that they can judge it.
#ifndef BENCH_BARE_H
#define BENCH_BARE_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

// Sizes double from `first_bytes` to `last_bytes`.
struct bare_sweep {
    int64_t first_bytes, last_bytes, warm_ups, calls;
};

static inline void require(bool ok, const char *what)
{
    if (ok)
        return;
    (void)fprintf(stderr, "failed: %s\n", what);
    exit(EXIT_FAILURE);
}
#define REQUIRE(condition) require(condition, #condition)
#define REQUIRE_ZERO(call) require((call) == 0, #call)

// Starts MPI at the level that ddpbench asks for. Without arguments, the sweep is empty.
static inline struct bare_sweep bare_start(int argc, char **argv)
{
    require(argc == 1 || argc == 5, "arguments: [FIRST_BYTES LAST_BYTES WARM_UPS CALLS]");
    int provided;
    REQUIRE_ZERO(MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided));
    if (argc == 1)
        return (struct bare_sweep){.first_bytes = 1};
    struct bare_sweep sweep = {strtoll(argv[1], NULL, 10), strtoll(argv[2], NULL, 10),
                               strtoll(argv[3], NULL, 10), strtoll(argv[4], NULL, 10)};
    REQUIRE(sweep.first_bytes > 0 && sweep.last_bytes <= INT32_MAX && sweep.calls > 0);
    return sweep;
}

// Prints the size, and the slowest rank's microseconds per call.
static inline void bare_report(const struct bare_sweep *sweep, int64_t bytes, double seconds)
{
    int rank;
    REQUIRE_ZERO(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    REQUIRE_ZERO(MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD));
    if (rank == 0)
        REQUIRE(printf("%lld %.4f\n", (long long)bytes, 1e6 * seconds / (double)sweep->calls) > 0);
}

#endif
