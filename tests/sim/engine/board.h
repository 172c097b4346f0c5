// The memory that the ranks of one team share: this header, a member for each rank, a channel for
// each ordered pair, staging slots for each rank, and one slot for results.
#ifndef SIM_BOARD_H
#define SIM_BOARD_H

#include "core/settings.h"

#include <stdatomic.h>

enum { ERROR_TEXT_SIZE = 256, BUS_ID_SIZE = 16 };

// The first error wins. The text is complete once the code is set.
struct error_cell {
    atomic_bool claimed;
    atomic_int code;
    char text[ERROR_TEXT_SIZE];
};

struct identity {
    char host[SIM_HOST_NAME_SIZE];
    char bus_id[BUS_ID_SIZE];
    int physical_index;
    int world_rank;
    int pid;
    int library_version;
    int capability;
    bool has_nvlink;
    int clique; // of multi-node NVLink; 0 outside any
};

// What one rank brings to an operation.
struct offer {
    int kind;
    int type;
    int op;
    int root;
    uint64_t count;
    unsigned place_in_graph;
    int copies; // how often its contribution counts
    bool alone; // it is the only transfer of its launch
    bool shares_nic;
    uint64_t made_ns;
    uint64_t delay_ns;
    uint64_t wire_ns;
};

struct member {
    atomic_bool taken;
    struct identity identity;
    atomic_uint doorbell; // rung when one of its channels changes
    atomic_bool napping;  // only then does a ring need a system call
    _Atomic uint64_t collectives_entered;
    struct offer offers[2]; // in turn, since others may still be reading the last one
    uint64_t settled_ns;
};

// The counters run over all transfers of the channel.
struct channel_end {
    _Atomic uint64_t posted;
    _Atomic uint64_t chunks;
    _Atomic uint64_t settled;
    struct offer offer;
    uint64_t settled_ns;
};

struct channel {
    struct channel_end sender;
    struct channel_end receiver;
};

struct board {
    atomic_int size;
    atomic_int arrived;
    atomic_uint barriers_passed;
    atomic_int meeting_problem;
    struct error_cell error;
    struct member members[];
};

#endif
