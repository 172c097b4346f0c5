// The node's IP interfaces and RDMA ports. Nothing is sent.
#ifndef DOCTOR_PROBE_NETWORK_H
#define DOCTOR_PROBE_NETWORK_H

#include "doctor/facts.h"
#include "doctor/settings.h"

// `ignored` lists, with commas, the starts of the names of RDMA devices that are no NICs.
void probe_network(const struct settings *settings, const char *ignored, struct machine *machine);

// One bit for each of the machine's ports that was up, and has been down since.
uint32_t probe_dropped_ports(const struct machine *machine);

// Those of RDMA devices so named that are on an accelerator itself. None if its driver hides them.
struct device_ports probe_device_ports(const char *prefix, const char *bus_id);

#endif
