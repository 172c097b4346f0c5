// The commands that only read files. Each gives the exit code.
#pragma once

#include "run/run.h"

enum exit_code report_command(struct run *run);
enum exit_code explain_command(struct run *run);
enum exit_code compare_command(struct run *run);
