// What each rank knows about itself. Plain data, gathered on the recorders part by part as it
// becomes known. Zero stands for "unknown" unless a field says otherwise.
#pragma once

#include "backend/memory.h"
#include "doctor/counters.h"
#include "doctor/settings.h"

enum { MOST_INTERFACES = 8, MOST_PORTS = 32, PATH_BYTES = 120, VENDOR_FACTS_BYTES = 2048 };

// Which device a rank takes, and why.
struct assignment {
    int visible;     // devices that it sees
    int turn;        // its place among the ranks of its node that see the same ones
    int sharers;     // how many such ranks there are, itself included
    bool is_callers; // the host program had chosen the device already
};

// The likelier to be meant comes later.
enum gid_kind {
    GID_UNKNOWN, // or not RoCE
    GID_EMPTY,
    GID_V1_LINK_LOCAL,
    GID_V1_IPV6,
    GID_V1_IPV4,
    GID_V2_LINK_LOCAL,
    GID_V2_IPV6,
    GID_V2_IPV4,
};

// The address of a RoCE port that the library would take.
struct gid {
    uint8_t kind;              // enum gid_kind
    uint8_t subnet_bits;       // if it has no route out of its subnet
    int16_t index, best_index; // the latter of an IPv4 RoCE v2 address, or NONE
    uint32_t ipv4;
};

// An RDMA port whose state could be read.
struct port {
    char name[PORT_NAME_BYTES]; // "mlx5_0:1"
    bool is_active;
    bool is_wanted; // no setting keeps the library off it
    float gbit_s;
    bool awaits_manager; // its link is up, in the state INIT or ARMED
    bool is_nearest;     // no usable port would serve this rank better
    struct gid gid;
};

static inline bool port_is_usable(const struct port *port)
{
    return port->is_active && port->is_wanted;
}

enum nearness { NEARNESS_UNKNOWN, ON_OTHER_CPU, ON_SAME_CPU, ON_SAME_SWITCH };
enum { BUS_ID_BYTES = 18 };

// What sends the traffic between two devices on one PCIe switch by way of the CPU.
struct detour {
    char acs_port[BUS_ID_BYTES];
    bool is_translated; // by an IOMMU
};

// Of the rank's device, or without one, of the CPUs that it is bound to.
struct locality {
    bool knows_numa_node; // it is near to just one
    int numa_node;        // else the first
    enum nearness nic;
    struct detour to_nic, to_devices;
};

struct affinity {
    uint64_t mask_hash;
    char list[NAME_BYTES]; // "0-3,8"
    int cpus;              // in the mask
    bool is_one_core;
    int permitted_cpus;    // by the cgroup
    int online_cpus;       // of the machine
    bool is_far;           // none of them is near the rank's device
    char near[NAME_BYTES]; // the CPUs that are
};

enum limit_kind { LIMIT_UNKNOWN, LIMIT_FINITE, LIMIT_NONE };
enum shm_state { SHM_UNKNOWN, SHM_UNUSABLE, SHM_USABLE };

struct machine {
    char boot_id[40], cpu_model[64];
    uint64_t network_stack; // equal where ranks share their interfaces
    int local_size, slurm_job_nodes;
    int node_devices; // whether or not this rank may use them
    struct affinity affinity;
    struct locality locality;

    enum shm_state shm;
    uint64_t shm_bytes, shm_free_bytes;
    enum limit_kind memlock;
    uint64_t memlock_bytes;
    int64_t file_limit, open_files;
    bool reaches_all_ranks; // a collective under test connects this rank to every other

    bool knows_library_interface;
    struct interface interfaces[MOST_INTERFACES]; // those that a library would take come first
    int interface_count;
    bool knows_ports, lacks_verbs_files;
    struct port ports[MOST_PORTS];
    int port_count;
    struct nic port_nic, ip_nic; // this rank's, over RDMA and over TCP
    // The loopback address, if it is one, that this host's name gives to an MPI that goes by it,
    // and that the library's root address gives.
    char host_loopback[16], root_loopback[16];

    struct variables variables;
    char preloaded[SENTENCE_BYTES];
};

enum software_kind {
    SOFTWARE_LIBRARY, // unless that is MPI
    SOFTWARE_PLUGIN,
    SOFTWARE_DRIVER,
    SOFTWARE_DRIVER_API,
    SOFTWARE_RUNTIME,
    SOFTWARE_MPI,
    SOFTWARE_COUNT,
};

struct software {
    char version[56], path[PATH_BYTES];
};

// The network ports on a device itself.
struct device_ports {
    int count, active;
};

struct facts {
    char host[HOST_BYTES], slurm_node[HOST_BYTES];
    int pid;
    uint64_t options_hash;
    char options[SENTENCE_BYTES];

    // Once the back end is chosen.
    bool needs_device;
    struct assignment assignment;
    char visibility[SENTENCE_BYTES];
    struct machine machine;
    struct device_identity device;
    struct obstacle obstacle;
    bool shuns_rdma; // by a setting, or by MPI's own choice

    // Once the device and the library are open.
    struct software software[SOFTWARE_COUNT];
    uint64_t plugin_build;
    char second_copy[SENTENCE_BYTES];
    char pml[NAME_BYTES];

    // After the tests.
    uint32_t dropped_ports; // one bit for each that was up, and is not
    struct port_errors port_errors;

    // The vendor's own struct, which may change at every stage.
    _Alignas(max_align_t) unsigned char vendor[VENDOR_FACTS_BYTES];
};
