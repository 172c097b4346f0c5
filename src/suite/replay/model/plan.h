// The calls that PyTorch makes for a model in one steady step.
#ifndef SUITE_REPLAY_MODEL_PLAN_H
#define SUITE_REPLAY_MODEL_PLAN_H

#include "base/names.h"
#include "suite/replay/model/model.h"

enum plan_collective { PLAN_ALLREDUCE, PLAN_ALLGATHER, PLAN_REDUCESCATTER };

struct planned_call {
    enum plan_collective collective;
    uint64_t bytes; // of the whole, unsharded buffer
};

struct plan {
    struct planned_call *calls; // in issue order; free() it
    int call_count;
};

// `bucket_bytes` is NONE for PyTorch's default: 1 MiB for the first bucket, then 25 MiB.
struct plan plan_ddp(const struct model *model, enum dtype dtype, int64_t bucket_bytes);

// A call that padding takes beyond any memory is given as PLAN_HOPELESS_BYTES.
struct plan plan_fsdp(const struct model *model, enum dtype dtype, int ranks);
#define PLAN_HOPELESS_BYTES (UINT64_C(1) << 60)

#endif
