// Starting ranks on this node, with the launcher of the MPI that this program is linked with.
#pragma once

#include "base/text.h"

// Adds the options of such a launch, each after a space. None needs quoting.
void mpirun_add_options(struct text *line, int ranks);

// Replaces this process with `mpirun`, which runs `command`, a list that ends with NULL. Returns
// only on failure, with errno set.
void mpirun_exec(const char *mpirun, int ranks, char *const *command);
