// One back end, as this process finds it. Nothing here needs another rank.
#ifndef RUN_CANDIDATE_H
#define RUN_CANDIDATE_H

#include "doctor/facts.h"
#include "run/run.h"

struct candidate {
    const struct backend_kind *kind;
    const struct memory_ops *memory; // NULL if it would not load
    struct device_survey survey;
};

void candidate_survey(struct candidate *candidate, const struct backend_kind *kind);

// Whether the node has its kind of accelerator, usable or not.
bool candidate_is_on_this_node(const struct candidate *candidate);

// Gives a rank the visible device at `position`, which may be NONE.
void candidate_seat(const struct candidate *candidate, struct seat seat, int position,
                    struct facts *facts);

// Opens the rank's device, and the library too if asked. On failure the facts have the obstacle,
// and the caller closes what is open.
bool candidate_open(const struct candidate *candidate, struct backend *backend, bool with_library,
                    struct facts *facts);

// Makes it the run's back end, and names it on record.
void candidate_record(const struct candidate *candidate, struct run *run);

#endif
