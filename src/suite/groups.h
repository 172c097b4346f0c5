#ifndef SUITE_GROUPS_H
#define SUITE_GROUPS_H

#include "suite/measure.h"

// Repeats the largest call of a split sweep in every group, and has the groups judged on it.
void groups_compare(struct session *session, const struct trial *largest);

#endif
