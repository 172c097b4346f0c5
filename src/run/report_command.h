#ifndef RUN_REPORT_COMMAND_H
#define RUN_REPORT_COMMAND_H

#include "run/run.h"

// `ddpbench report`: renders a stored run, and judges it again if asked to. Never starts MPI.
enum exit_code report_command(struct run *run);

#endif
