// The set-up and hardware checks that come before and after those of setup.h.
#ifndef RUN_CHECKUP_H
#define RUN_CHECKUP_H

#include "run/run.h"

// Local, and not for the library. False if MPI must not be started: the process then ends with
// `exit_code`, and any report has been made.
bool checkup_before_mpi(struct run *run, struct launch launch, enum exit_code *exit_code);

// Collective, once the world communicator exists. False, with findings, if the run cannot go on.
bool checkup_after_connect(struct run *run);

// Collective, after the last test and before teardown.
void checkup_after_tests(struct run *run);

// Local, at the very end, however far the run got.
void checkup_free(struct run *run);

// `ddpbench doctor` without a launcher. Never starts MPI.
enum exit_code doctor_alone(struct run *run);

#endif
