// Starting ranks on this node, with the launcher of the MPI that this program is linked with.
#pragma once

// Replaces this process with `mpirun`, which runs `command`, a list that ends with NULL. Returns
// only on failure, with errno set.
void mpirun_exec(const char *mpirun, int ranks, char *const *command);
