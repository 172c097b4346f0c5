// The part of a record that says what the cluster is made of: ranks, nodes and switches.
#pragma once

#include "record/findings.h"

enum { NAME_BYTES = 32, HOST_BYTES = 128 };

struct host_name {
    char chars[HOST_BYTES];
};

struct device_identity {
    bool is_present;
    int index;
    char uuid[48], bus_id[NAME_BYTES], name[96];
    char serial[NAME_BYTES], part_number[NAME_BYTES], vbios[NAME_BYTES];
    char clique[64];
    double copy_in_gb_s, copy_out_gb_s, compute_tflops;
};

// The network port that a rank's traffic between nodes takes.
struct nic {
    bool is_present;
    char name[NAME_BYTES], firmware[NAME_BYTES];
    double gbit_s;
};

struct rank_record {
    int rank, node, local_rank;
    int status; // enum rank_status
    char host[HOST_BYTES], slurm_node[HOST_BYTES];
    struct device_identity device;
    int64_t wrong; // elements that this rank saw wrong, in all tests
    int pid;
    int leaf;   // among the switches
    int domain; // of NVLink, from 0, if it spans nodes
    int numa_node;
    int granted_devices;       // to its node, by the scheduler
    uint64_t baseline_tests;   // a bit for each in which its own figures were compared
    uint64_t unmeasured_tests; // and for each that ran without the figure that the baseline has
    struct nic nic;
};

// They are in the order of a walk through the tree, so each comes after its parent.
struct network_switch {
    char name[HOST_BYTES];
    int parent;
    int status; // enum link_status
    double uplink_gb_s;
};

enum node_verdict { NODE_RETEST, NODE_ACCEPT, NODE_REJECT, NODE_VERDICT_COUNT };

// What a node's testing lacks, besides the findings against it.
enum gap {
    GAP_CUT_SHORT,
    GAP_SPOILED, // by a fault elsewhere
    GAP_HOST_MEMORY,
    GAP_UNTESTED_DEVICES,
    GAP_UNVERIFIED,
    GAP_SPEED,
    GAP_NETWORK_SPEED,
    GAP_BASELINE, // has figures that could not be measured again
    GAP_COUNT,
};
#define GAP_BIT(gap) (UINT64_C(1) << GAP_##gap)
extern const char *const node_verdict_names[];

// Derived by judge_verdict(), and never read from a file.
struct node_record {
    char host[HOST_BYTES], name[HOST_BYTES];
    int verdict; // enum node_verdict
    finding_set reasons, warnings, cleared;
    uint64_t gaps;
    struct host_name *switches;
    int switch_count;
};

// At most one of the two is known.
struct node_limit {
    int64_t count;
    double percent;
};
