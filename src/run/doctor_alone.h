#ifndef RUN_DOCTOR_ALONE_H
#define RUN_DOCTOR_ALONE_H

#include "run/run.h"

// `ddpbench doctor` without a launcher. Never starts MPI.
enum exit_code doctor_alone(struct run *run);

#endif
