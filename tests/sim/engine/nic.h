// A NIC that two ranks of a host share. They need have no communicator in common.
#ifndef SIM_NIC_H
#define SIM_NIC_H

#include <stdbool.h>
#include <stdint.h>

struct nic_use {
    bool active;
    uint64_t start_ns;
    uint64_t partner_busy_ns;
};

// Finds the partner that a share-nic fault gives this rank, if any.
void nic_attach(const char *host);
bool nic_is_shared(void);

// Does nothing unless `shared`.
struct nic_use nic_begin(bool shared);
// Whether the partner has been using the NIC too. Any sizeable overlap counts in full, so that
// the modelled time does not depend on which rank the scheduler woke first.
bool nic_contended(const struct nic_use *use);
void nic_end(struct nic_use *use);

#endif
