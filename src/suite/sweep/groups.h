#ifndef SUITE_SWEEP_GROUPS_H
#define SUITE_SWEEP_GROUPS_H

#include "measure/measure.h"

// Local. Equal for the ranks of one group of the split, and no greater than the rank.
int groups_colour_of(const struct session *session, int rank);

// Sorts the ranks into the groups of the split, and gives this rank its group's communicator.
// Without a split that is the world's.
struct comm *groups_form(struct session *session);
void groups_dissolve(struct session *session, struct comm *comm);

// Repeats the largest call of a split sweep in every group, and has the groups judged on it.
void groups_compare(struct session *session, const struct trial *largest);

#endif
