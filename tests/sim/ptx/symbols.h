// The kernels, functions and variables in the files that DDPSIM_PTX names.
#ifndef SIM_PTX_SYMBOLS_H
#define SIM_PTX_SYMBOLS_H

#include "core/memory.h"
#include "ptx/code.h"
#include "ptx/words.h"

// Reads the files, so it comes before the rest.
bool ptx_is_given(void);

// Each is decoded at its first use, and NULL if there is none.
const struct ptx_function *ptx_kernel_named(const char *name);
const struct ptx_function *ptx_function_at(uint64_t address);

// For the decoder. The address of a function or a variable, or 0.
uint64_t ptx_address_of(struct ptx_word name);

struct sim_span ptx_tables(void);
size_t ptx_shared_bytes(void);

#endif
