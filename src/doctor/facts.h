// What each rank knows about itself. Plain data, gathered on the recorders part by part as it
// becomes known. Zero stands for "unknown" unless a field says otherwise.
#pragma once

#include "backend/memory.h"
#include "doctor/settings.h"

enum { MOST_INTERFACES = 8, MOST_PORTS = 32, PATH_BYTES = 120, VENDOR_FACTS_BYTES = 2048 };

// Which device a rank takes, and why.
struct assignment {
    int visible;     // devices that it sees
    int turn;        // its place among the ranks of its node that see the same ones
    int sharers;     // how many such ranks there are, itself included
    bool is_callers; // the host program had chosen the device already
};

// An RDMA port whose state could be read.
struct port {
    char name[22]; // "mlx5_0:1"
    bool is_active;
    bool is_wanted; // no setting keeps the library off it
    float gbit_s;
    uint32_t drops; // how often its link has gone down
};

struct affinity {
    uint64_t mask_hash;
    char list[NAME_BYTES]; // "0-3,8"
    int cpus;              // in the mask
    bool is_one_core;
    int permitted_cpus;    // by the cgroup
    int online_cpus;       // of the machine
    bool is_far;           // none of them is near the rank's device
    int device_numa_node;  // if so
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

    // Once the device and the library are open.
    struct software software[SOFTWARE_COUNT];
    uint64_t plugin_build;
    char second_copy[SENTENCE_BYTES];
    char pml[NAME_BYTES];

    // After the tests.
    uint32_t dropped_ports; // one bit for each that has been down since

    // The vendor's own struct, which may change at every stage.
    _Alignas(max_align_t) unsigned char vendor[VENDOR_FACTS_BYTES];
};
