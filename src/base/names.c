#include "base/names.h"

#include <stdlib.h>
#include <string.h>

const char *const dtype_names[] = {
    "int8",    "uint8",    "int16",   "uint16",  "int32",  "uint32", "int64", "uint64",
    "float16", "bfloat16", "float32", "float64", "f8e4m3", "f8e5m2", NULL,
};
const char *const op_names[] = {"sum", "prod", "min", "max", "avg", NULL};
const char *const command_names[] = {"run", "doctor", "report", "explain", "compare", NULL};
const char *const split_names[] = {"none", "node", "rail", "group", "block", "stride", NULL};

const struct dtype_layout dtype_layouts[DTYPE_COUNT] = {
    [DTYPE_INT8] = {1, 0, true},     [DTYPE_UINT8] = {1, 0, false},
    [DTYPE_INT16] = {2, 0, true},    [DTYPE_UINT16] = {2, 0, false},
    [DTYPE_INT32] = {4, 0, true},    [DTYPE_UINT32] = {4, 0, false},
    [DTYPE_INT64] = {8, 0, true},    [DTYPE_UINT64] = {8, 0, false},
    [DTYPE_FLOAT16] = {2, 10, true}, [DTYPE_BFLOAT16] = {2, 7, true},
    [DTYPE_FLOAT32] = {4, 23, true}, [DTYPE_FLOAT64] = {8, 52, true},
    [DTYPE_FP8_E4M3] = {1, 3, true}, [DTYPE_FP8_E5M2] = {1, 2, true},
};

int name_index(const char *const *names, const char *name)
{
    for (int i = 0; names[i]; i++)
        if (strcmp(names[i], name) == 0)
            return i;
    return NONE;
}

bool name_is_among(const char *const *names, const char *name)
{
    while (*names && strcasecmp(*names, name) != 0)
        names++;
    return *names;
}

int open_mpi_major(const char *mpi_library)
{
    static const char NAME[] = "Open MPI v";
    return strncmp(mpi_library, NAME, strlen(NAME)) == 0
               ? (int)strtol(mpi_library + strlen(NAME), NULL, 10)
               : 0;
}

const char *srun_mpi_type(const char *mpi_library)
{
    return open_mpi_major(mpi_library) || !mpi_library[0] ? "pmix" : "pmi2";
}
