// Among the ranks of a node that see the same devices, the k-th takes the k-th. That serves both
// "all see all" and "the scheduler gave each its own".
#ifndef DOCTOR_PLACEMENT_H
#define DOCTOR_PLACEMENT_H

#include "doctor/facts.h"

// Equal for two ranks that see the same devices in the same order.
uint64_t placement_view(const struct device_survey *survey);

// `views` has one entry for each rank of the node.
struct assignment placement_assign(const uint64_t *views, int local_size, int local_rank,
                                   int visible);

// NONE if none is left for it, unless devices may be shared.
int placement_device(struct assignment assignment, bool may_share);

#endif
