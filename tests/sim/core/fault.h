// Decides which of the faults in DDPSIM_FAULT strike a call.
#ifndef SIM_FAULT_H
#define SIM_FAULT_H

#include <stdbool.h>
#include <stdint.h>

enum sim_fault_kind {
    SIM_ERROR,
    SIM_ASYNC_ERROR,
    SIM_DEVICE_ERROR,
    SIM_DELAY,
    SIM_STALL,
    SIM_FREEZE,
    SIM_FLIP,
    SIM_STALE,
    SIM_SHORT,
    SIM_SWAP,
    SIM_NAN,
    SIM_OVERRUN,
    SIM_SEND_FLIP,
    SIM_DROP,
    SIM_DUPLICATE,
    SIM_CLOBBER,
    SIM_NO_WAIT,
    SIM_SLOW,
    SIM_SHARE_NIC,
    SIM_SHARE_PCIE,
    SIM_DEAD_NIC,
    SIM_FAULT_KINDS
};

struct sim_peer {
    int world_rank;
    bool remote;
};

// A call in a graph meets `error` when it is captured, and every other kind at each launch.
enum sim_occasion { SIM_DIRECT, SIM_CAPTURED, SIM_REPLAYED };

struct sim_call {
    const char *function;
    uint64_t bytes;
    const struct sim_peer *peers; // the other ranks of a transfer
    int peer_count;
    enum sim_occasion occasion;
};

// The faults that strike one call, taken together.
struct sim_effects {
    bool has[SIM_FAULT_KINDS];
    int code[SIM_FAULT_KINDS];
    uint64_t delay_ns;
    double intra_factor;
    double inter_factor;
};

// Also counts the call, so ask once for each.
struct sim_effects sim_faults_for(const struct sim_call *call);

// Freezes or fails the device if the effects say so.
void sim_strike_device(const struct sim_effects *effects, int device);

// Plays the faults of a function that puts nothing on a stream. Returns the injected error or 0.
int sim_strike_host_call(const char *function, uint64_t bytes);

enum sim_part { SIM_NIC, SIM_PCIE, SIM_PARTS };

// The world rank with which this process shares that part, or -1.
int sim_partner(enum sim_part part);

#endif
