// This process's surroundings: its host, its launch, the libraries that it has really loaded, and
// its network. Nothing is sent, and what cannot be read stays unknown.
#pragma once

#include "doctor/worker.h"

#include <limits.h>

// The boot id, the processor, /dev/shm and the locked-memory limit.
void probe_host(struct machine *machine);

// How many GPUs or other accelerators of this vendor the node has, with or without a driver.
// `is_accelerator` may be NULL, and then the class decides.
int pci_accelerator_count(unsigned vendor,
                          bool (*is_accelerator)(uint64_t device, uint64_t pci_class));

#define PCI_DEVICES "/sys/bus/pci/devices"

// The affinity, the locality and the nearest of the machine's ports. `bus_id` is that of the rank's
// device, or "". `turn` is its place in the node.
void probe_locality(const char *bus_id, int turn, struct machine *machine);

// What can be read off the environment.
void probe_launch(struct launch launch, struct launch_facts *facts);

// What the ancestors of a process show. `pid` is this one or its parent.
void probe_launch_parents(int pid, struct launch_facts *facts);
struct torchrun probe_torchrun(struct launch launch);

// The ancestors of this process, and the launchers that its MPI lacks. Only before MPI_Init.
void probe_launch_obstacles(struct launch_facts *facts);

// By the start of the file's name.
bool library_is_loaded(const char *prefix);

#define MPI_FILES "libmpi.so,libmpich.so,libmpi_cray.so,libmpi_gnu"

// False if MPI is linked statically.
bool mpi_library_folder(char folder[PATH_MAX]);

// The launcher that belongs to this MPI, as it should be typed.
void probe_mpirun(char *command, size_t size);

void probe_preloads(struct machine *machine);

struct settings probe_settings(const struct library *library);

// Where the first loaded library is whose name starts with one of `files`, a list with commas.
void probe_locate(struct facts *facts, enum software_kind kind, const char *files);
void software_set_path(struct software *software, const char *path);
// Of MPI, and of the library. `version` is its name for itself, or NULL if it would not load.
void probe_software(const struct library *library, const char *version, struct facts *facts);

// `ignored` lists, with commas, the starts of the names of RDMA devices that are no NICs.
void probe_network(const struct settings *settings, const char *ignored, struct machine *machine);
void probe_ports(const struct settings *settings, const char *ignored, struct machine *machine);

// Whether the settings keep the library off RDMA.
bool probe_shuns_rdma(const struct settings *settings, const struct machine *machine);

// "" if it is not known.
void probe_port_bus_id(const char *port, char bus_id[NAME_BYTES]);
struct nic probe_port_nic(const struct port *port);

// The prefix length of all that an interface has routes to; 0 if it has a gateway, or in doubt.
int probe_subnet_bits(const char *interface);

// The counters of the ports that a rank may use. The caller frees `readings`.
struct port_watch {
    struct port_reading *readings;
    int count;
    double started;
};

struct port_watch probe_watch_ports(const struct library *library, const struct machine *machine);
// What has become of those ports since.
void probe_ports_again(const struct port_watch *watch, struct facts *facts);

// Those of RDMA devices so named that are on an accelerator itself. None if its driver hides them.
struct device_ports probe_device_ports(const char *prefix, const char *bus_id);
