// What the launcher's environment says, for the time before MPI can be asked.
#pragma once

#include <stdbool.h>

enum launcher {
    LAUNCHER_NONE,
    LAUNCHER_OPEN_MPI,
    LAUNCHER_HYDRA,
    LAUNCHER_PMI,
    LAUNCHER_PMIX,
    LAUNCHER_SRUN,
    LAUNCHER_TORCHRUN,
};

struct launch {
    bool has_launcher;
    int rank, size; // 0 of 1 without a launcher
    enum launcher launcher;
    const char *size_variable; // NULL if the size is a guess
};

struct launch launch_from_environment(void);

// False also where the launcher does not say.
bool launch_spans_nodes(struct launch launch);

// How many GPUs Slurm has given the job on this node, or NONE.
int launch_granted_devices(void);

// Has MPICH's launcher end the job with this code, without an MPI call. If a rank merely exits, it
// returns the signal with which it kills the others. False under any other launcher.
bool launch_ask_for_abort(int exit_code);

// NONE unless the variable holds a whole number from 0.
int launch_number(const char *variable);
