// Which nodes load the uplinks together. Each function takes the last scan of lone pairs, which
// knows the faults that must not count against a switch.
#pragma once

#include "suite/links/judge/scan.h"

// Whether the rank, or an uplink above it, is at fault.
bool is_behind_fault(const struct link_scan *pairs, int rank);

// Leaves are compared only under equal loads, since routes collide differently under each. Gives
// the largest number of nodes below `below` that two leaves have, or the smallest that any has; or
// else 0.
int leaves_next_load(const struct link_scan *pairs, int below, bool takes_smallest);

// The leaves that have so many nodes. A node at fault takes part only if the load needs it.
void leaves_under_load(struct cluster *leaves, const struct link_scan *pairs, int load,
                       uint64_t seed);

// Two halves of the healthy nodes, with no leaf in both.
void leaves_in_halves(struct cluster *halves, const struct link_scan *pairs);
