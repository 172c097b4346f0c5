// A model, as far as communication goes: its tensors, in the order their gradients become ready.
#pragma once

#include "base/input_file.h"
#include "record/record.h"

// So that its bytes are exact in a JSON number, whatever the type.
#define MOST_MODEL_PARAMETERS (UINT64_C(1) << 50)

struct tensor {
    char *group;                 // the FSDP unit; "" for the root
    uint64_t rows, row_elements; // the first dimension, and the product of the others
    bool is_frozen;              // FSDP gathers it, but it has no gradient
};

// Zero is empty.
struct model {
    struct tensor *tensors;
    int tensor_count;
    uint64_t parameters;
};

// Copies the string. False, with nothing added, beyond MOST_MODEL_PARAMETERS.
bool model_add(struct model *model, const char *group, uint64_t rows, uint64_t row_elements,
               bool is_frozen);
void model_free(struct model *model);

// The index of the tensor at which the backward pass ends, or NONE if all are frozen.
int model_last_trained(const struct model *model);

// Generates a built-in model. False if there is none of that name.
bool model_generate(struct model *model, const char *name);

// "toy, gpt-neox-1.4b, ..."
void model_list_built_in(struct text *text);

// A model from a table of `name`, `shape`, `group` and `frozen`.

// False, with "FILE:LINE: cause" in `problem`, unless all of it can be read and a tensor is
// trained. Free the model either way.
bool model_read(struct model *model, const char *file, const char *bytes, size_t size,
                struct text *problem);

// For a file that gave no model. If it is a config, weights or a folder, adds the command that
// exports a table from it, and returns true.
bool model_advise_export(const char *path, const struct input_file *file, struct text *advice);

// The calls that PyTorch makes for a model in one steady step.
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

// A workload's entry in the record. Steps merge into it, so a soak stays in constant memory.

// What tells one workload from another.
struct workload_key {
    enum test_id test;
    enum dtype dtype;
    double bucket_mb; // NaN if none was given
};

// The entry for `key`. A new one has the plan's calls and no figures, and counts as skipped.
struct workload *tally_entry(struct record *record, const struct workload_key *key,
                             const char *model, uint64_t parameters, const struct plan *plan);

// What one rank measured in one step.
struct step_share {
    double seconds;
    double seconds_so_far; // in all the steps of this cycle
    int64_t wrong;
};

struct step {
    const struct step_share *shares; // by rank
    int ranks;
    bool is_checked;
    // Each call's, on its slowest rank. NULL if the step was not timed to its end.
    const double *call_seconds;
    double bus_factor;
};

void tally_step(struct workload *workload, const struct step *step);
