// Checks the cluster before it trains. Its arguments are ddpbench's options.
#include <ddpbench.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    int code = ddpbench_run(MPI_COMM_WORLD, argc, argv);
    if (code == 0 && rank == 0)
        printf("ddpbench %s found no fault; training starts here\n", ddpbench_version());

    MPI_Finalize();
    return code;
}
