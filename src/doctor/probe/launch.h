// How this process was started.
#ifndef DOCTOR_PROBE_LAUNCH_H
#define DOCTOR_PROBE_LAUNCH_H

#include "doctor/launch.h"

// What can be read off the environment.
void probe_launch(struct launch launch, struct launch_facts *facts);

// What takes a look at the parent processes and into MPI. Only before MPI_Init.
void probe_launch_obstacles(struct launch_facts *facts);

#endif
