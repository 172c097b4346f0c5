// This process's surroundings, from /proc and /sys. What cannot be read stays unknown.
#ifndef DOCTOR_PROBE_HOST_H
#define DOCTOR_PROBE_HOST_H

#include "doctor/facts.h"

// The boot id, the processor, /dev/shm and the locked-memory limit.
void probe_host(struct machine *machine);

// How many GPUs or other accelerators of this vendor the node has, with or without a driver.
int pci_accelerator_count(unsigned vendor);

// locality.c. `bus_id` is that of the rank's device, or "".
void probe_affinity(const char *bus_id, struct affinity *affinity);

#endif
