// PTX as the interpreter runs it. An instruction works on all 32 lanes of a warp at once.
#ifndef SIM_PTX_CODE_H
#define SIM_PTX_CODE_H

#include "kernels.h"

#include <stdint.h>

enum {
    PTX_LANES = 32,
    PTX_OPERANDS = 5,
    PTX_MOST_SLOTS = 4096, // of a kernel, and again of a function that it calls
    PTX_FRAME_BYTES = 400, // of local memory, likewise
};

// Every state space has a window in the generic one, below any mapping of the host's.
enum {
    PTX_PARAMETERS_AT = 0x10000,
    PTX_PARAMETER_STRIDE = 0x1000,
    PTX_TABLES_AT = 0x20000,
    PTX_SHARED_AT = 0x80000,
    PTX_LOCAL_AT = 0x100000,
    PTX_WINDOWS_END = 0x200000,
};

// A register or a constant. Each lane holds the bits of its value, and zeros above them.
typedef uint64_t ptx_row[PTX_LANES];

// The slots that are filled before a warp starts.
enum {
    PTX_THREAD_X,
    PTX_BLOCK_SIZE_X,
    PTX_BLOCK_X,
    PTX_BLOCK_Y,
    PTX_KERNEL_FRAME,
    PTX_CALLEE_FRAME,
    PTX_SPECIAL_SLOTS,
};

// clang-format off
enum ptx_operation {
    PTX_UNKNOWN,
    // On integers and bits.
    PTX_MOV, PTX_CVT, PTX_SELP, PTX_ADD, PTX_SUB, PTX_NEG, PTX_MUL, PTX_MAD, PTX_MUL_HI, PTX_DIV,
    PTX_REM, PTX_MIN, PTX_MAX, PTX_NOT, PTX_AND, PTX_OR, PTX_XOR, PTX_SHL, PTX_SHR, PTX_SHF_R,
    PTX_BFE, PTX_BFI, PTX_PRMT, PTX_POPC, PTX_EQ, PTX_NE, PTX_LT, PTX_LE, PTX_GT, PTX_GE,
    // On floats.
    PTX_REAL_CVT, PTX_REAL_ADD, PTX_REAL_SUB, PTX_REAL_MUL, PTX_REAL_DIV, PTX_REAL_FMA,
    PTX_REAL_MIN, PTX_REAL_MAX,
    // These do more than compute.
    PTX_LD, PTX_ST, PTX_ATOM_ADD, PTX_ATOM_MIN, PTX_MEMBAR, PTX_BRA, PTX_CALL, PTX_RET, PTX_EXIT,
    PTX_TRAP, PTX_BAR, PTX_BAR_POPC, PTX_BAR_WARP, PTX_VOTE_ANY,
};
// clang-format on

enum ptx_kind { PTX_UNSIGNED, PTX_SIGNED, PTX_F16, PTX_BF16, PTX_F32, PTX_F64 };

struct ptx_type {
    uint8_t kind;
    uint8_t bits; // 32 for a pair of halves
};

struct ptx_instruction {
    uint8_t operation;
    uint8_t results;     // how many operands, from the first, are written
    uint8_t result_bits; // the width of their registers
    uint8_t elements;    // of a vector that is loaded or stored
    struct ptx_type type, source_type;
    bool is_volatile;
    bool is_negated; // the predicate of a branch
    // In the order of the text. A slot, or the complement of a constant's number.
    int32_t operands[PTX_OPERANDS];
    int32_t offset; // from an address in bytes, or to a branch's target in instructions
};

struct ptx_function {
    struct sim_kernel signature; // first, so that it converts; it has no `run`
    struct ptx_instruction *code;
};

extern ptx_row ptx_constants[];

static inline uint64_t *ptx_row_of(ptx_row *slots, int32_t operand)
{
    return operand < 0 ? ptx_constants[~operand] : slots[operand];
}

static inline uint64_t ptx_mask_of(unsigned bits)
{
    return UINT64_MAX >> (-bits & 63);
}

// The sign bit, or 0 for a type that has none to extend.
static inline uint64_t ptx_sign_of(struct ptx_type type)
{
    return (uint64_t)(type.kind == PTX_SIGNED) << ((type.bits - 1) & 63);
}

static inline uint64_t ptx_extend(uint64_t value, uint64_t sign)
{
    return (value ^ sign) - sign;
}

#define PTX_INLINE static inline __attribute__((always_inline))
// A statement whose lanes are independent, though its result may be one of its operands. Clang's
// word for that also makes it warn of each loop that it cannot vectorise.
#ifdef __clang__
#define PTX_INDEPENDENT
#else
#define PTX_INDEPENDENT _Pragma("GCC ivdep")
#endif
#define PTX_EACH_LANE(...) \
    PTX_INDEPENDENT for (uint64_t lane = 0; lane < PTX_LANES; lane++) __VA_ARGS__

#ifdef __x86_64__
#define PTX_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define PTX_VECTORISED
#endif

#endif
