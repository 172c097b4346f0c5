// What each rank knows about itself. Plain data, gathered on the recorders part by part as it
// becomes known. Zero stands for "unknown" unless a field says otherwise.
#ifndef DOCTOR_FACTS_H
#define DOCTOR_FACTS_H

#include "backend/survey.h"
#include "doctor/interfaces.h"
#include "doctor/nccl_log.h"
#include "doctor/variables.h"

enum { MOST_INTERFACES = 8, MOST_PORTS = 32, PATH_BYTES = 120, NVML_FAILURE_BYTES = 48 };

// Which device a rank takes, and why.
struct seat {
    int visible;     // devices that it sees
    int turn;        // its place among the ranks of its node that see the same ones
    int rivals;      // how many such ranks there are, itself included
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
    int hidden_peers; // devices of the node's other ranks that even NVML does not show
    int other_processes, other_pid; // on its device, before it was opened
    uint64_t other_bytes;
};

enum software_kind {
    SOFTWARE_LIBRARY, // NCCL or HCCL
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

// A GPU's place in an NVLink fabric that can span nodes.
enum fabric_state { FABRIC_NONE, FABRIC_NOT_STARTED, FABRIC_IN_PROGRESS, FABRIC_COMPLETED };
struct fabric {
    enum fabric_state state;
    uint64_t clique; // equal for GPUs that NVLink joins; 0 without a cluster UUID
};

// The network ports on a device itself.
struct device_ports {
    int count, active;
};

// From NVML. NONE where the GPU does not tell.
struct health {
    bool is_read, is_lost;
    int64_t uncorrected_errors; // since the driver was loaded
    int remap_pending, remap_failed;
    int lanes, most_lanes, nvlinks;
    uint64_t clock_reasons;           // NVML's bits
    char failure[NVML_FAILURE_BYTES]; // the first question to fail since the last reading
    bool needs_reset;
    bool has_nvswitch; // its NVLinks lead to switches
    struct fabric fabric;
};

struct facts {
    char host[HOST_BYTES], slurm_node[HOST_BYTES];
    int pid;
    uint64_t options_hash;
    char options[SENTENCE_BYTES];

    // Once the back end is chosen.
    bool needs_device;
    struct seat seat;
    char visibility[SENTENCE_BYTES];
    struct machine machine;
    struct device_identity device;
    struct obstacle obstacle;

    // Once the device and the library are open.
    struct software software[SOFTWARE_COUNT];
    char plugin_error[SENTENCE_BYTES];
    uint64_t plugin_build;
    char second_copy[SENTENCE_BYTES];
    char pml[NAME_BYTES];
    int generation;
    bool has_gpudirect;
    struct device_ports device_ports;
    struct health health;

    // Once a communicator exists, and again after the tests.
    struct nccl_choice nccl;

    // After the tests.
    struct health health_after; // with every clock reason seen meanwhile
    uint32_t dropped_ports;     // one bit for each that has been down since
};

#endif
