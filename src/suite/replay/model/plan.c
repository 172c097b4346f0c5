#include "suite/replay/model/model.h"

#include "base/numbers.h"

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
        if (model->tensors[i].is_frozen)
            continue;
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
    uint64_t bytes, gradient_bytes;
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

static void join(struct unit *unit, const struct unit *part)
{
    unit->bytes = lesser_of(unit->bytes + part->bytes, PLAN_HOPELESS_BYTES);
    unit->gradient_bytes =
        lesser_of(unit->gradient_bytes + part->gradient_bytes, PLAN_HOPELESS_BYTES);
}

// Fills `blocks`, which has room for every tensor, in backward order. Returns how many there are.
static int find_blocks(const struct model *model, enum dtype dtype, int ranks, struct unit *blocks,
                       struct unit *root)
{
    for (int i = 0; i < model->tensor_count; i++) {
        const struct tensor *tensor = &model->tensors[i];
        uint64_t bytes = padded_bytes(tensor, dtype, (uint64_t)ranks);
        blocks[i] = (struct unit){tensor->group, i, bytes, tensor->is_frozen ? 0 : bytes};
    }
    qsort(blocks, (size_t)model->tensor_count, sizeof *blocks, by_group);
    int count = 0;
    for (int i = 0; i < model->tensor_count; i++) {
        if (!blocks[i].group[0])
            join(root, &blocks[i]);
        else if (count > 0 && strcmp(blocks[count - 1].group, blocks[i].group) == 0)
            join(&blocks[count - 1], &blocks[i]);
        else
            blocks[count++] = blocks[i];
    }
    qsort(blocks, (size_t)count, sizeof *blocks, by_first_tensor);
    return count;
}

struct plan plan_fsdp(const struct model *model, enum dtype dtype, int ranks)
{
    struct unit *blocks = NEW_ARRAY(struct unit, model->tensor_count), root = {0};
    int count = find_blocks(model, dtype, ranks, blocks, &root), last = model_last_trained(model);

    struct plan plan = {0};
    add_call(&plan, PLAN_ALLGATHER, root.bytes);
    for (int i = count - 1; i >= 0; i--)
        add_call(&plan, PLAN_ALLGATHER, blocks[i].bytes);
    // The root stays gathered for the backward pass, where each unit prefetches the next, even one
    // that the pass will not reach.
    if (count > 0)
        add_call(&plan, PLAN_ALLGATHER, blocks[0].bytes);
    uint64_t late_bytes = 0;
    for (int i = 0; i < count && blocks[i].first_tensor <= last; i++) {
        bool is_final = i + 1 == count || blocks[i + 1].first_tensor > last;
        if (i + 1 < count)
            add_call(&plan, PLAN_ALLGATHER, blocks[i + 1].bytes);
        // A block reduces when its input gets a gradient. If that needs none, it follows the root.
        if (is_final && strcmp(blocks[i].group, model->tensors[last].group) == 0)
            late_bytes = blocks[i].gradient_bytes;
        else
            add_call(&plan, PLAN_REDUCESCATTER, blocks[i].gradient_bytes);
    }
    add_call(&plan, PLAN_REDUCESCATTER, root.gradient_bytes);
    add_call(&plan, PLAN_REDUCESCATTER, late_bytes);
    free(blocks);
    return plan;
}
