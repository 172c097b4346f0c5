// The checks of somebody else's job: a script that calls ddpbench.doctor(), or torchrun's workers.
// docs/dev/python.md gives the method.
#pragma once

#include "doctor/rules.h"

enum { MOST_WORKERS = 1 << 18 };

// Of torch.distributed's default group.
enum group_kind {
    GROUP_NONE,
    GROUP_ON_DEVICES,
    GROUP_SHUNS_DEVICES, // it has passed over the devices' library
    GROUP_HAS_NO_CHOICE, // this PyTorch has no such library
    GROUP_OPEN,          // it names no back end, and takes whichever suits a tensor
};

// What torchrun says. Zero for a process that it has not started.
struct torchrun {
    int rank, size, local_rank, local_size;
    bool has_its_view; // of the devices: nothing has changed which ones are visible
};

// One process. Plain data, which the ranks send each other.
struct worker {
    char version[16];
    int rank, size;
    bool awaits_peers;
    struct torchrun torchrun;

    enum group_kind group;
    bool has_runtime, uses_device;
    bool left_default;                  // as its current device, though its tensors are elsewhere
    bool loads_data;                    // for a DataLoader
    char inherited_runtime[NAME_BYTES]; // by a fork

    int mpi_parent; // as in launch_facts
    char mpi_parent_name[NAME_BYTES];
    bool imports_mpi;
    int mpi_size;                   // 0 unless MPI runs
    int launched, launched_on_node; // ranks, by MPI's launcher or srun

    int library_version, built_for; // as NCCL numbers them
    char forgotten_module[SENTENCE_BYTES], wrappers[SENTENCE_BYTES];

    int backend;       // its index
    uint64_t view;     // as from placement_view(); 0 if it is not known
    bool lacks_module; // ddpbench was built without this vendor's module
    struct facts facts;
};

// A job of somebody else's need not use the devices that it sees.
enum device_need { NEEDS_NO_DEVICE, MAY_NEED_DEVICE, NEEDS_DEVICE };
static inline enum device_need worker_need(const struct worker *worker)
{
    if (worker->loads_data || worker->inherited_runtime[0])
        return NEEDS_NO_DEVICE;
    if (worker->group == GROUP_SHUNS_DEVICES) // Gloo lets ranks share a device
        return worker->uses_device ? MAY_NEED_DEVICE : NEEDS_NO_DEVICE;
    if (worker->uses_device || worker->group == GROUP_ON_DEVICES)
        return NEEDS_DEVICE;
    if (worker->group == GROUP_HAS_NO_CHOICE)
        return worker->has_runtime ? NEEDS_DEVICE : NEEDS_NO_DEVICE;
    // `import torch` loads the runtime in a job on CPUs too.
    return worker->has_runtime || (worker->torchrun.size > 0 && worker->group == GROUP_NONE)
               ? MAY_NEED_DEVICE
               : NEEDS_NO_DEVICE;
}

// Whether torchrun has started too many on its node, as far as it can tell by itself.
bool worker_foresees_shortage(const struct worker *worker);

// Judges those that were heard from, and gives the record its ranks, findings and summary. The
// first is the one that asks. `doctor` has no facts yet.
void rules_check_workers(struct doctor doctor, const struct worker *heard, int count);
