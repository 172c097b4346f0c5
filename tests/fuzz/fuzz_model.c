// A table of tensors. The steps that are planned for one that is accepted must move all of it.
#include "fuzz.h"

#include "suite/replay/model/model.h"

#include <stdlib.h>

enum { RANKS = 7 };

// Frees the plan.
static uint64_t bytes_in(struct plan plan, enum plan_collective collective)
{
    uint64_t bytes = 0;
    for (int i = 0; i < plan.call_count; i++)
        bytes += plan.calls[i].collective == collective ? plan.calls[i].bytes : 0;
    free(plan.calls);
    return bytes;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct model model = {0};
    struct text problem = {0};
    bool is_read = model_read(&model, "in.csv", (const char *)data, size, &problem);
    fuzz_check_complaint(is_read, &problem);
    if (is_read) {
        REQUIRE(model.parameters > 0 && model.parameters <= MOST_MODEL_PARAMETERS);
        uint64_t bytes = 0;
        for (const struct tensor *each = model.tensors; each < model.tensors + model.tensor_count;
             each++)
            bytes +=
                each->is_frozen ? 0 : each->rows * each->row_elements * dtype_size(DTYPE_FLOAT64);
        REQUIRE(bytes_in(plan_ddp(&model, DTYPE_FLOAT64, NONE), PLAN_ALLREDUCE) == bytes);
        uint64_t padded = bytes_in(plan_fsdp(&model, DTYPE_FLOAT64, RANKS), PLAN_REDUCESCATTER);
        REQUIRE(padded >= bytes && padded <= RANKS * bytes);
    }
    model_free(&model);
    return 0;
}
