// Gives a function's thousands of registers few slots, so that a warp's fit in the CPU's cache.
#ifndef SIM_PTX_SLOTS_H
#define SIM_PTX_SLOTS_H

#include "ptx/code.h"

#include <stddef.h>

// Turns the operands from registers, numbered after the special slots, into slots from `first`.
void ptx_assign_slots(struct ptx_instruction *code, size_t length, size_t registers, int32_t first);

#endif
