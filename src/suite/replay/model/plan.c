#include "suite/replay/model/model.h"

#include "base/numbers.h"
#include <string.h>

enum { FIRST_BUCKET_BYTES = 1 << 20, LATER_BUCKET_BYTES = 25 << 20 };

static void add_call(struct plan *plan, enum plan_collective collective, uint64_t bytes)
{
    if (bytes > 0)
        *APPEND(plan->calls, plan->call_count) = (struct planned_call){collective, bytes};
}

struct plan plan_ddp(const struct model *model, enum dtype dtype, int64_t bucket_bytes)
{
    struct plan plan = {0};
    uint64_t held = 0;
    for (int i = 0; i < model->tensor_count; i++) {
        uint64_t limit = bucket_bytes != NONE   ? (uint64_t)bucket_bytes
                         : plan.call_count == 0 ? FIRST_BUCKET_BYTES
                                                : LATER_BUCKET_BYTES;
        held += model->tensors[i].rows * model->tensors[i].row_elements * dtype_size(dtype);
        if (held >= limit) {
            add_call(&plan, PLAN_ALLREDUCE, held);
            held = 0;
        }
    }
    add_call(&plan, PLAN_ALLREDUCE, held);
    return plan;
}

// A tensor, or all those of one group.
struct unit {
    const char *group;
    int first_tensor;
    uint64_t bytes;
};

static uint64_t padded_bytes(const struct tensor *tensor, enum dtype dtype, uint64_t ranks)
{
    uint64_t rows = (tensor->rows + ranks - 1) / ranks * ranks, bytes;
    return __builtin_mul_overflow(rows, tensor->row_elements * dtype_size(dtype), &bytes)
               ? PLAN_HOPELESS_BYTES
               : lesser_of(bytes, PLAN_HOPELESS_BYTES);
}

static int by_first_tensor(const void *a, const void *b)
{
    return ((const struct unit *)a)->first_tensor - ((const struct unit *)b)->first_tensor;
}

static int by_group(const void *a, const void *b)
{
    int order = strcmp(((const struct unit *)a)->group, ((const struct unit *)b)->group);
    return order != 0 ? order : by_first_tensor(a, b);
}

// Fills `blocks`, which has room for every tensor, in backward order. Returns how many there are.
static int find_blocks(const struct model *model, enum dtype dtype, int ranks, struct unit *blocks,
                       uint64_t *root_bytes)
{
    for (int i = 0; i < model->tensor_count; i++)
        blocks[i] = (struct unit){model->tensors[i].group, i,
                                  padded_bytes(&model->tensors[i], dtype, (uint64_t)ranks)};
    qsort(blocks, (size_t)model->tensor_count, sizeof *blocks, by_group);
    int count = 0;
    for (int i = 0; i < model->tensor_count; i++) {
        if (!blocks[i].group[0])
            *root_bytes = lesser_of(*root_bytes + blocks[i].bytes, PLAN_HOPELESS_BYTES);
        else if (count > 0 && strcmp(blocks[count - 1].group, blocks[i].group) == 0)
            blocks[count - 1].bytes =
                lesser_of(blocks[count - 1].bytes + blocks[i].bytes, PLAN_HOPELESS_BYTES);
        else
            blocks[count++] = blocks[i];
    }
    qsort(blocks, (size_t)count, sizeof *blocks, by_first_tensor);
    return count;
}

struct plan plan_fsdp(const struct model *model, enum dtype dtype, int ranks)
{
    struct unit *blocks = NEW_ARRAY(struct unit, model->tensor_count);
    uint64_t root_bytes = 0;
    int count = find_blocks(model, dtype, ranks, blocks, &root_bytes);

    struct plan plan = {0};
    add_call(&plan, PLAN_ALLGATHER, root_bytes);
    for (int i = count - 1; i >= 0; i--)
        add_call(&plan, PLAN_ALLGATHER, blocks[i].bytes);
    // The root stays gathered for the backward pass, where each block prefetches the next.
    if (count > 0)
        add_call(&plan, PLAN_ALLGATHER, blocks[0].bytes);
    for (int i = 0; i < count; i++) {
        if (i + 1 < count)
            add_call(&plan, PLAN_ALLGATHER, blocks[i + 1].bytes);
        add_call(&plan, PLAN_REDUCESCATTER, blocks[i].bytes);
    }
    add_call(&plan, PLAN_REDUCESCATTER, root_bytes);
    free(blocks);
    return plan;
}
