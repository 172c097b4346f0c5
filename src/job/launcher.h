// What the launcher's environment says, for the time before MPI can be asked.
#ifndef JOB_LAUNCHER_H
#define JOB_LAUNCHER_H

#include <stdbool.h>

struct launch {
    bool has_launcher;
    int rank, size; // 0 of 1 without a launcher
};

struct launch launch_from_environment(void);

#endif
