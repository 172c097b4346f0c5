// A part that two ranks of a host share. They need have no communicator in common.
#ifndef SIM_CONTENTION_H
#define SIM_CONTENTION_H

#include "core/fault.h"

struct sim_use {
    bool active;
    enum sim_part part;
    uint64_t start_ns;
    uint64_t partner_busy_ns;
};

// Finds the partner that a share-nic or share-pcie fault gives this rank, if any.
void sim_part_attach(enum sim_part part, const char *host);
bool sim_part_is_shared(enum sim_part part);

// Does nothing unless `shared`.
struct sim_use sim_use_begin(enum sim_part part, bool shared);
// Whether the partner has been using the part too. Any sizeable overlap counts in full, so that
// the modelled time does not depend on which rank the scheduler woke first.
bool sim_use_contended(const struct sim_use *use);
void sim_use_end(struct sim_use *use);

#endif
