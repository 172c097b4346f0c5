// What each rank knows about itself before any test. Plain data, gathered on the keepers.
#ifndef DOCTOR_FACTS_H
#define DOCTOR_FACTS_H

#include "backend/survey.h"

// Which device a rank takes, and why.
struct seat {
    int visible; // devices that it sees
    int turn;    // its place among the ranks of its node that see the same ones
    int rivals;  // how many such ranks there are, itself included
};

struct facts {
    char host[HOST_BYTES], slurm_node[HOST_BYTES];
    int pid;
    uint64_t options_hash;
    char options[SENTENCE_BYTES];

    bool needs_device;
    struct seat seat;
    struct device_identity device;
    char visibility[SENTENCE_BYTES];
    struct obstacle obstacle;
};

#endif
