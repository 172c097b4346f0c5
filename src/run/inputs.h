// The files that a run is judged by: --criteria and --baseline.
#ifndef RUN_INPUTS_H
#define RUN_INPUTS_H

#include "input/file.h"
#include "judge/criteria.h"
#include "options/options.h"

struct run;

enum { REPORT_MAX_BYTES = 1 << 30 };

// Zero is empty. Only the keepers of the record hold the criteria and the baseline.
struct inputs {
    struct criteria criteria;
    struct record baseline;
    bool is_applied; // they suit the run, which is to be judged by them

    bool is_guarded;
    bool json_replaces_baseline;
    struct input_file early_baseline; // read before that happens
    struct text kept_baseline;        // the path of its copy, if one was made
};

// Local, before MPI_Init and before any output file is replaced. Refuses an output that would
// destroy an input, and keeps a baseline that --json is about to replace.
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

// Without MPI: replaces a stored record's judgement. False, with the run's complaint, if the
// inputs cannot be read or do not suit it.
bool inputs_judge_stored(struct run *run, struct record *record);

// Reads a JSON report. False, with the run's complaint, if it is not one.
bool inputs_parse_report(struct run *run, const char *path, const struct input_file *file,
                         struct record *record);

void inputs_free(struct run *run);

#endif
