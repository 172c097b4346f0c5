// The set-up and hardware checks that come before and after those of setup.h.
#ifndef RUN_CHECKUP_H
#define RUN_CHECKUP_H

#include "doctor/rules.h"
#include "run/run.h"
#include "vendor/nvidia/nccl/log_tap.h"
#include "vendor/nvidia/nvml.h"

struct checkup {
    struct facts mine;
    struct facts *all; // on the recorders
    struct settings settings;
    struct nvml *nvml;
    char nvml_absence[SENTENCE_BYTES];
    struct log_tap tap;
};

// Local. Makes `run->checkup`, with this process's name and options as its first facts.
struct facts *checkup_start(struct run *run);

// Local, once the back end is chosen: reads the settings, the host and its network, and opens NVML.
void checkup_probe_node(struct run *run, const struct backend_kind *kind);

// Local, once a device is open: reads its health and its own ports.
void checkup_probe_device(struct checkup *checkup, struct facts *facts);

// For the progress. Makes an error the device's if NVML shows that it has broken since then.
void checkup_explain_error(void *checkup, struct error *error);

// Collective. Gathers the facts from one field to another on the recorders, applies a stage of the
// rules there, and tells all whether the run can go on.
bool checkup_share(struct run *run, size_t from, size_t to, rules_stage *stage);
#define CHECKUP_SHARE(run, first, last, stage)        \
    checkup_share(run, offsetof(struct facts, first), \
                  offsetof(struct facts, last) + sizeof(run)->checkup->mine.last, stage)

// Local, after MPI_Init. False if the launcher started many processes and MPI joined none of them.
// All but the launcher's first then fall silent.
bool checkup_after_mpi(struct run *run);

// Local, and not for the library. False if MPI must not be started: the process then ends with
// `exit_code`, and any report has been made.
bool checkup_before_mpi(struct run *run, struct launch launch, enum exit_code *exit_code);

// Collective, once the world communicator exists. False, with findings, if the run cannot go on.
bool checkup_after_connect(struct run *run);

// Collective, after the last test and before teardown.
void checkup_after_tests(struct run *run);

// Local, at the very end, however far the run got.
void checkup_free(struct run *run);

#endif
