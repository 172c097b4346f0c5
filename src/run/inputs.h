// The files that a run is judged by: --criteria and --baseline.
#ifndef RUN_INPUTS_H
#define RUN_INPUTS_H

#include "options/options.h"

struct run;

// Zero is empty.
struct inputs {
    bool is_loaded;
};

// Local, before MPI_Init and before any output file is replaced.
void inputs_read_early(struct run *run);

// Collective. Each is false, with the usage error on record (see setup_agree_on_usage), if the run
// cannot go on. The first comes before the back end is opened, the second once the devices are
// known.
bool inputs_load(struct run *run);
bool inputs_apply(struct run *run);

// Local, on the rank that reports, whether or not the run has finished. May be on the watchdog's
// thread.
void inputs_judge(const struct inputs *inputs, const struct options *options,
                  struct record *record);

void inputs_free(struct run *run);

#endif
