// The settings that ddpbench gives NCCL. The library gives it none. Collective.
#ifndef RUN_NCCL_SETUP_H
#define RUN_NCCL_SETUP_H

#include "run/run.h"

// Once NCCL is loaded, and before it reads its settings for the first communicator.
void nccl_setup_before_connect(struct run *run);
void nccl_setup_after_connect(struct run *run);

#endif
