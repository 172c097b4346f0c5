// The library's way back to its caller after an error. An error ends the job, since the other ranks
// would wait for ever; but if every rank has met one, nobody is left waiting.
#ifndef RUN_RECOVERY_H
#define RUN_RECOVERY_H

#include "run/run.h"

// run_job() on `comm`, except that it also returns, with the findings on record, if every rank
// fails. They learn that on `spare`, which has the same ranks and no other use.
void recovery_run_job(struct run *run, MPI_Comm comm, MPI_Comm spare);

// Whether every rank of `spare` calls this within a few seconds. If not, the job must end.
bool recovery_all_arrive(MPI_Comm spare);

#endif
