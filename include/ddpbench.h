/* ddpbench as a library, for a program that already runs MPI. */
#ifndef DDPBENCH_H
#define DDPBENCH_H

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Runs ddpbench on the ranks of `comm`, collectively, with the options in argv[1] onwards, and
 * returns its exit code on every rank. It neither initialises nor finalises MPI, and can be called
 * again. It ends the process only on a hang, or on an error that leaves other ranks stuck.
 */
int ddpbench_run(MPI_Comm comm, int argc, char **argv);

const char *ddpbench_version(void);

#ifdef __cplusplus
}
#endif

#endif
