// The files that a run is judged by: --criteria and --baseline.
#ifndef RUN_INPUTS_H
#define RUN_INPUTS_H

#include "base/input_file.h"
#include "cli/options.h"
#include "limits/criteria.h"

struct run;

// Zero is empty. Only the recorders of the record hold the criteria and the baseline.
struct inputs {
    struct criteria criteria;
    struct record baseline;
    struct text baseline_path; // of the copy, where --json has replaced the file itself
    bool is_applied;           // they suit the run, which is to be judged by them
};

// Collective. Each is false, with the usage error on record (see setup_agree_on_usage), if the run
// cannot go on. The first comes before the back end is opened, the second once the devices are
// known.
bool inputs_load(struct run *run);
bool inputs_apply(struct run *run);

// Local, on the rank that reports, whether or not the run has finished. May be on the watchdog's
// thread.
void inputs_judge(const struct inputs *inputs, const struct options *options,
                  struct record *record);

// Without MPI: replaces a stored record's judgement. False, with the run's complaint, if the
// inputs cannot be read or do not suit it.
bool inputs_judge_stored(struct run *run, struct record *record);

// Reads a JSON report. False, with the complaint, if it is not one.
bool inputs_parse_report(const char *path, const struct input_file *file, struct record *record,
                         struct text *complaint);

void inputs_free(struct run *run);

#endif
