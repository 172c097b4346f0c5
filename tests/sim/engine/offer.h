// What ranks tell each other about an operation: its shape, which must agree, and its price.
#ifndef SIM_OFFER_H
#define SIM_OFFER_H

#include "engine/operation.h"

struct offer make_offer(const struct team *team, const struct operation *operation);

// False, after raising the team's error, unless the two offers belong to one operation.
bool offers_match(struct team *team, const struct offer *own, int peer, const struct offer *theirs);

// Keeps in `joint` the later start, the longer delay and the longer time on the wire.
void merge_offers(struct offer *joint, const struct offer *other);
uint64_t offer_cost_ns(const struct offer *joint);
// The cost if this rank's NIC gave it only half its rate.
uint64_t contended_cost_ns(const struct team *team, const struct operation *operation,
                           const struct offer *joint);

#endif
