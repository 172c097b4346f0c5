// The parent of the mpirun that -g starts, by which the command ends with ddpbench's verdict and
// exit code rather than with mpirun's.
#pragma once

#include "base/exit_code.h"

#include <stdbool.h>

// Where Open MPI writes its own notices, apart from the output of the ranks.
#define NOTICES_VARIABLE "OPAL_OUTPUT_STDERR_FD"

// Forks, and returns only in the child, which is to become mpirun. False, with errno set, if there
// is no child. Call it before any thread, device or report is opened.
bool supervisor_start(void);

// For a rank that is about to end the job. Does nothing for a pass, which mpirun may yet overrule,
// or without a supervisor.
void supervisor_tell(enum exit_code exit_code);
