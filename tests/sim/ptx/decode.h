// Turns the text of one function into instructions, and aborts on whatever it does not know.
#ifndef SIM_PTX_DECODE_H
#define SIM_PTX_DECODE_H

#include "ptx/code.h"

// The text starts at the function's name. Callers hold the lock on the symbols.
struct ptx_function *ptx_decode(const char *text, bool is_kernel);

#endif
