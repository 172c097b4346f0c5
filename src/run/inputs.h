// The files that a run reads: --criteria, --baseline and the tests' own.
#pragma once

#include "output/input_guard.h"
#include "suite/sweep/sweep.h"

// Only the recorders hold the criteria and the baseline.
struct inputs {
    const struct options *options;
    const struct catalog *catalog;
    struct text *complaint; // gets what is wrong with them

    struct criteria criteria;
    struct sweep_plan plan;
    struct record baseline;
    struct text baseline_path; // of the copy, where --json has replaced the file itself
    bool is_applied;           // they suit the run, which is to be judged by them
};

// An earlier run, from a JSON report or an nccl-tests log. False, with the complaint, if it is
// neither.
bool inputs_parse_run(const char *path, const struct input_file *file, struct record *record,
                      struct text *complaint);

// Collective. False, with the first rank's complaint on record, if any rank has one.
bool inputs_agree(const struct inputs *inputs, struct session *session);
// Likewise. The first comes before the back end is opened, the second once the devices are known.
bool inputs_load(struct inputs *inputs, struct session *session, struct input_guard *guard);
bool inputs_apply(struct inputs *inputs, struct session *session);
// Local, on the rank that reports, whether or not the run has finished. May be on the watchdog's
// thread.
void inputs_judge(void *inputs, struct record *record);
// Without MPI: replaces a stored record's judgement. False, with a complaint, if the inputs cannot
// be read or do not suit it.
bool inputs_judge_stored(struct inputs *inputs, struct record *record);
void inputs_free(struct inputs *inputs);
