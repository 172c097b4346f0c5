// The instructions that only compute.
#ifndef SIM_PTX_ARITHMETIC_H
#define SIM_PTX_ARITHMETIC_H

#include "ptx/code.h"

// Runs up to `stop` or the first instruction of another sort, which it returns. The lanes in
// `spared`, a bit for each, keep their registers.
const struct ptx_instruction *ptx_compute(const struct ptx_instruction *next,
                                          const struct ptx_instruction *stop, ptx_row *slots,
                                          uint32_t spared);

#endif
