// The opcodes that the interpreter knows. Callers hold the lock on the symbols.
#ifndef SIM_PTX_OPCODES_H
#define SIM_PTX_OPCODES_H

#include "ptx/code.h"
#include "ptx/words.h"

// Takes an opcode such as ld.volatile.v2.u64. The instruction still lacks its operands.
struct ptx_instruction ptx_take_opcode(struct ptx_reader *reader);
// Takes a type such as .b32.
struct ptx_type ptx_take_type(struct ptx_reader *reader);

#endif
