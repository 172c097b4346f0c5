// The vocabulary that options, tests and reports share. Each list of names is in the order of its
// enum and ends with NULL.
#pragma once

#include <stdbool.h>

enum dtype {
    DTYPE_INT8,
    DTYPE_UINT8,
    DTYPE_INT16,
    DTYPE_UINT16,
    DTYPE_INT32,
    DTYPE_UINT32,
    DTYPE_INT64,
    DTYPE_UINT64,
    DTYPE_FLOAT16,
    DTYPE_BFLOAT16,
    DTYPE_FLOAT32,
    DTYPE_FLOAT64,
    DTYPE_FP8_E4M3,
    DTYPE_FP8_E5M2,
    DTYPE_COUNT,
};

enum op { OP_SUM, OP_PROD, OP_MIN, OP_MAX, OP_AVG, OP_COUNT };

// Those from COMMAND_REPORT on only read files.
enum command {
    COMMAND_RUN,
    COMMAND_DOCTOR,
    COMMAND_REPORT,
    COMMAND_EXPLAIN,
    COMMAND_COMPARE,
    COMMAND_COUNT
};

// SPLIT_BY_RANK is nccl-tests' arithmetic on the rank number.
enum split { SPLIT_NONE, SPLIT_NODE, SPLIT_RAIL, SPLIT_BY_RANK, SPLIT_BLOCK, SPLIT_STRIDE };

// Stands for "does not apply" wherever an enum, a rank or an index is expected.
enum { NONE = -1 };

extern const char *const dtype_names[];
extern const char *const op_names[];

extern const char *const split_names[];
extern const char *const command_names[];

// The index of `name`, or NONE.
int name_index(const char *const *names, const char *name);
bool name_is_among(const char *const *names, const char *name); // in any case of letters

// Of an MPI that calls itself, say, "Open MPI v4.1.4"; 0 for any other.
int open_mpi_major(const char *mpi_library);
// What srun's --mpi must be for it. An unknown one is taken for Open MPI.
const char *srun_mpi_type(const char *mpi_library);

struct dtype_layout {
    unsigned bytes;
    unsigned mantissa_bits; // stored bits; 0 for an integer
    bool is_signed;
};
extern const struct dtype_layout dtype_layouts[DTYPE_COUNT];

static inline unsigned dtype_size(enum dtype dtype)
{
    return dtype_layouts[dtype].bytes;
}
