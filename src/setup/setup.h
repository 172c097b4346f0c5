// The set-up of one rank: its back end and its device, and the checks on them at each stage.
#ifndef SETUP_SETUP_H
#define SETUP_SETUP_H

#include "measure/session.h"
#include "setup/device.h"

struct setup {
    struct session *session;
    bool is_guest; // in a host program
    struct candidate choice;
    struct facts mine, *all; // the latter on the recorders
    struct settings settings;
    struct probe_context probing;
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
// For `struct progress`.
void setup_explain_error(void *setup, struct error *error);

// Local parts of those.
void setup_record_choice(struct setup *setup);
void setup_probe_node(struct setup *setup);
void setup_probe_vendor(struct setup *setup, enum check_stage stage, struct facts *facts);
struct doctor setup_doctor(const struct setup *setup, struct record *record);

#endif
