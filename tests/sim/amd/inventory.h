// A host's AMD GPUs, whether visible or not.
#ifndef SIM_AMD_INVENTORY_H
#define SIM_AMD_INVENTORY_H

#include "cuda/inventory.h"

// Its UUID is hexadecimal text.
struct sim_gpu amd_gpu_at(int physical_index);

enum { ARCHITECTURE_SIZE = 32 };
void amd_architecture(int physical_index, char architecture[ARCHITECTURE_SIZE]);

#endif
