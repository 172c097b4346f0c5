// What TCP probes show of the paths between nodes, before the tests or once the job has stopped.
#pragma once

#include "job/contact.h"
#include "record/paths.h"

enum path_fault {
    PATH_DROPS_LARGE,
    PATH_IS_CLOSED, // to new connections, at its far end
    PATH_IS_DEAD,   // both ways
    PATH_FAULTS,
};

struct reach_map {
    struct record *record;
    const struct tcp_probe *probes;
    struct faulty_paths {
        struct paths paths; // tagged with their probes
        bool is_unheard;    // MPI fails on one of them too
        bool has_way_back;  // one of them can be opened from its other end
    } faulty[PATH_FAULTS];
    struct paths live;
    bool *is_open; // by node: it has accepted a connection
    bool has_connected;
};

struct reach_map reach_map(struct record *record, const struct tcp_probe *probes, int count);
void reach_map_free(struct reach_map *map);

// Completes a finding about one fault: what was seen, whom that singles out, and the remedy. A dead
// path's `dead-link` becomes `dead-switch` if an uplink explains it.
void reach_describe(struct reach_map *map, enum path_fault fault, struct new_finding *finding);

// The verdict before any test. False if the run cannot go on.
bool judge_reach(struct record *record, const struct tcp_probe *probes, int count,
                 const struct addresses *addresses);
