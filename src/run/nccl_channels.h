// In a large communicator NCCL gives a send and its receive a single channel, which carries a
// fraction of what a fast NIC does. The links test would then pass a NIC at half speed.
#ifndef RUN_NCCL_CHANNELS_H
#define RUN_NCCL_CHANNELS_H

#include "run/run.h"

// Asks for more channels, or notes why it cannot. Collective, and before NCCL is loaded.
void nccl_channels_widen(struct run *run);

#endif
