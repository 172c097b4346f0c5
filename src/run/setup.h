// What happens between the first exchange and the first communicator. Collective.
#ifndef RUN_SETUP_H
#define RUN_SETUP_H

#include "run/run.h"

// False if any rank has a complaint about its options. The first is put on record.
bool setup_agree_on_usage(struct run *run);

// Shares the seed, and names the ranks. False, with a finding, if their options differ.
bool setup_agree_on_options(struct run *run);

// Chooses the back end, places the ranks on devices and opens them. False, with findings, if the
// run cannot go on.
bool setup_open_backend(struct run *run);

#endif
