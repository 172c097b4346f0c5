#include "suite/replay/script.h"

#include "base/alloc.h"
#include "base/sort.h"
#include "measure/sizes.h"

#include <math.h>
#include <stdlib.h>

// Placed as PyTorch places them: FSDP2 gathers into the buffer that holds its own shard, and
// scatters into a new one.
static const struct {
    const struct collective *collective;
    bool in_place;
} CALLS[] = {
    [PLAN_ALLREDUCE] = {&allreduce_collective, true},
    [PLAN_ALLGATHER] = {&allgather_collective, true},
    [PLAN_REDUCESCATTER] = {&reducescatter_collective, false},
};

// Not by collective_count_for(), which rounds a share down as a sweep does.
static struct trial trial_for(const struct session *session, enum dtype dtype,
                              const struct planned_call *call)
{
    uint64_t shares = call->collective == PLAN_ALLREDUCE ? 1 : (uint64_t)session->job->size;
    return (struct trial){
        .collective = CALLS[call->collective].collective,
        .comm = session->world,
        .dtype = dtype,
        .op = OP_SUM,
        .in_place = CALLS[call->collective].in_place,
        .root = NONE,
        .partner = NONE,
        .count = call->bytes / dtype_size(dtype) / shares,
    };
}

// Also compares classes, which start with their call.
static int by_call(const void *left, const void *right)
{
    const struct planned_call *a = left, *b = right;
    return a->collective != b->collective ? (int)a->collective - (int)b->collective
                                          : ORDER(a->bytes, b->bytes);
}

static void classify(struct script *script, const struct session *session, enum dtype dtype)
{
    struct planned_call *calls = NULL;
    int count = 0;
    for (int i = 0; i < script->act_count; i++)
        for (int k = 0; k < script->acts[i].plan.call_count; k++)
            *APPEND(calls, count) = script->acts[i].plan.calls[k];
    if (calls)
        qsort(calls, (size_t)count, sizeof *calls, by_call);
    for (int i = 0; i < count; i++)
        if (i == 0 || by_call(&calls[i - 1], &calls[i]) != 0)
            *APPEND(script->classes, script->class_count) =
                (struct call_class){calls[i], trial_for(session, dtype, &calls[i])};
    free(calls);
}

static void add_buckets(struct script *script, const struct model *model, enum dtype dtype,
                        double bucket_mb)
{
    for (int i = 0; i < script->act_count; i++)
        if (script->acts[i].key.bucket_mb == bucket_mb)
            return;
    int64_t bytes = isnan(bucket_mb) ? NONE : (int64_t)(bucket_mb * (1 << 20));
    script->acts[script->act_count++] =
        (struct act){{TEST_DDP, dtype, bucket_mb}, plan_ddp(model, dtype, bytes)};
}

bool script_write(struct script *script, const struct session *session, enum test_id test,
                  enum dtype dtype)
{
    const struct options *options = session->options;
    *script = (struct script){0};
    if (!is_chosen(options->tests, (int)test) ||
        !is_chosen(options->dtypes ? options->dtypes : 1 << DTYPE_FLOAT32, (int)dtype))
        return false;
    if (test == TEST_FSDP)
        script->acts[script->act_count++] =
            (struct act){{test, dtype, NAN}, plan_fsdp(session->model, dtype, session->job->size)};
    else if (options->bucket_mb.count == 0)
        add_buckets(script, session->model, dtype, NAN);
    for (int i = 0; test == TEST_DDP && i < options->bucket_mb.count; i++)
        add_buckets(script, session->model, dtype, options->bucket_mb.values[i]);
    classify(script, session, dtype);
    return true;
}

void script_free(struct script *script)
{
    for (int i = 0; i < script->act_count; i++)
        free(script->acts[i].plan.calls);
    free(script->classes);
}

struct call_class *script_class(const struct script *script, const struct planned_call *call)
{
    return bsearch(call, script->classes, (size_t)script->class_count, sizeof *script->classes,
                   by_call);
}

const struct call_class *script_hungriest(const struct script *script,
                                          const struct session *session, const struct act *act)
{
    const struct call_class *hungriest = script_class(script, &act->plan.calls[0]);
    for (int i = 1; i < act->plan.call_count; i++) {
        const struct call_class *other = script_class(script, &act->plan.calls[i]);
        if (sizes_need(session, &other->trial) > sizes_need(session, &hungriest->trial))
            hungriest = other;
    }
    return hungriest;
}
