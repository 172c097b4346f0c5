// The fixes for a training script's own mistakes, whether a log shows them or the live process.
#pragma once

#include "base/text.h"

extern const char FIX_SET_DEVICE[], FIX_HIDDEN_DEVICES[], FIX_ONE_LAUNCHER[], FIX_MPIS_LAUNCHER[];
extern const char FIX_SPAWN[], FIX_UNWRAP[], FIX_ONE_NCCL[];

// For a node that shows this many devices to more processes. FIX_HIDDEN_DEVICES continues it.
void fix_process_count(struct text *fix, long devices);
