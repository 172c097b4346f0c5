// The node's IP interfaces and RDMA ports. Nothing is sent.
#ifndef DOCTOR_PROBE_NETWORK_H
#define DOCTOR_PROBE_NETWORK_H

#include "doctor/facts.h"
#include "doctor/probe/settings.h"

void probe_network(const struct settings *settings, struct machine *machine);

// One bit for each of the machine's ports that was up, and has been down since.
uint32_t probe_dropped_ports(const struct machine *machine);

// None if the driver does not show them.
struct device_ports probe_gaudi_ports(const char *bus_id);

#endif
