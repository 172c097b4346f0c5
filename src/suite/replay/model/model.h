// A model, as far as communication goes: its tensors, in the order their gradients become ready.
#ifndef SUITE_REPLAY_MODEL_MODEL_H
#define SUITE_REPLAY_MODEL_MODEL_H

#include "base/text.h"

#include <stdbool.h>

// So that its bytes are exact in a JSON number, whatever the type.
#define MOST_MODEL_PARAMETERS (UINT64_C(1) << 50)

struct tensor {
    char *name;
    char *group;                 // the FSDP unit; "" for the root
    uint64_t rows, row_elements; // the first dimension, and the product of the others
};

// Zero is empty.
struct model {
    struct tensor *tensors;
    int tensor_count;
    uint64_t parameters;
};

// Copies the strings. False, with nothing added, beyond MOST_MODEL_PARAMETERS.
bool model_add(struct model *model, const char *name, const char *group, uint64_t rows,
               uint64_t row_elements);
void model_free(struct model *model);

// Generates a built-in model. False if there is none of that name.
bool model_generate(struct model *model, const char *name);

// "toy, gpt-neox-1.4b, ..."
void model_list_built_in(struct text *text);

#endif
