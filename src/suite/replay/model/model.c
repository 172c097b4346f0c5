#include "suite/replay/model/model.h"

#include "base/alloc.h"

#include <stdlib.h>

bool model_add(struct model *model, const char *name, const char *group, uint64_t rows,
               uint64_t row_elements)
{
    uint64_t elements;
    if (__builtin_mul_overflow(rows, row_elements, &elements) ||
        elements > MOST_MODEL_PARAMETERS - model->parameters)
        return false;
    model->parameters += elements;
    *APPEND(model->tensors, model->tensor_count) =
        (struct tensor){alloc_string(name), alloc_string(group), rows, row_elements};
    return true;
}

void model_free(struct model *model)
{
    for (int i = 0; i < model->tensor_count; i++) {
        free(model->tensors[i].name);
        free(model->tensors[i].group);
    }
    free(model->tensors);
    *model = (struct model){0};
}
