/* Counts calls and faults in the file DDPSHIM_LOG.RANK, so that a test can tell what happened. */
#ifndef DDPSHIM_TALLY_H
#define DDPSHIM_TALLY_H

#include "shim.h"

void tally_call(enum function function);
void tally_fault(void);

/* Folds the start of an input into a digest, which tells whether two runs sent the same data. */
void tally_input(const void *data, size_t bytes);

#endif
