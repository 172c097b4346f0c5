// One back end, as this process finds it. Nothing here needs another rank.
#ifndef SETUP_DEVICE_H
#define SETUP_DEVICE_H

#include "vendor/vendor.h"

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

#endif
