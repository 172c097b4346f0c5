// The set-up of one rank: its back end and its device, and the checks on them at each stage.
#pragma once

#include "doctor/probe/probe.h"
#include "hang/prober.h"
#include "measure/session.h"
#include "vendor/vendor.h"

// One back end, as this process finds it. Nothing about it needs another rank.
struct candidate {
    const struct backend_kind *kind;
    const struct memory_ops *memory; // NULL if it would not load
    struct device_survey survey;
};

void candidate_survey(struct candidate *candidate, const struct backend_kind *kind);
// Whether `auto` takes it, as far as this node goes. An accelerator that cannot be used is a
// finding, and never a reason to test host memory instead.
bool candidate_suits_node(const struct candidate *candidate);
// Gives a rank the visible device at `position`, which may be NONE.
void candidate_assign(const struct candidate *candidate, struct assignment assignment, int position,
                      struct facts *facts);
// Opens the rank's device, and the library too if asked. On failure the facts have the obstacle,
// and the caller closes what is open.
bool candidate_open(const struct candidate *candidate, struct backend *backend, bool with_library,
                    struct facts *facts);

// Leaves out the ports that are on any vendor's accelerators.
void probe_nics(const struct settings *settings, struct machine *machine);

struct setup {
    struct session *session;
    bool is_guest; // in a host program
    struct candidate choice;
    struct facts mine, *all; // the latter on the recorders
    struct settings settings;
    struct probe_context probing;
    struct port_watch ports;
    struct prober prober;
};

// Local. Begins this rank's facts with its name and its options.
void setup_start(struct setup *setup, struct session *session, const struct catalog *catalog,
                 bool is_guest);
// Local, however far the run got.
void setup_free(struct setup *setup);

// Collective. Chooses the back end, and gives each rank a device.
void setup_place(struct setup *setup);
// Local. What cannot be opened is an obstacle in the facts, unless it is the host's memory.
void setup_open(struct setup *setup);
// Collective. Gathers the facts of a stage on the recorders, applies its rules there, and tells all
// whether the run can go on.
bool setup_check(struct setup *setup, enum check_stage stage);
// The `explain` of `struct progress`.
void setup_explain_error(void *setup, struct error *error);

// Local, before the job is joined: gives the rank's progress the addresses that MPI would use.
void setup_find_mpi_addresses(struct progress *progress);
// Local. Once the job is joined, each node probes its two neighbours on those addresses.
void setup_probe_neighbours(struct setup *setup);
// Collective, once the library is open. Probes again if that has other addresses, judges the
// probes, and tells all whether the run can go on.
bool setup_check_network(struct setup *setup);

// Local steps that a job, a lone doctor and a worker share.
void setup_record_choice(struct setup *setup);
void setup_probe_node(struct setup *setup);
void setup_probe_vendor(struct setup *setup, enum check_stage stage, struct facts *facts);
struct doctor setup_doctor(const struct setup *setup, struct record *record);

// `ddpbench doctor` without a launcher: the rules see one rank for each device of this node.
// Never starts MPI. Returns whether a launch would get as far as the tests.
bool setup_check_alone(struct setup *setup);
// False if the stream failed.
bool setup_print_launch_line(const struct setup *setup, FILE *out);

// A process of somebody else's job: this one under torchrun, or its parent. No device is opened.
void setup_probe_worker(struct setup *setup, const struct launch_facts *launch,
                        struct worker *worker);
void setup_check_workers(struct setup *setup, const struct worker *heard, int count);
