// Keeps the outputs from destroying the inputs.
#pragma once

#include "base/input_file.h"
#include "cli/options.h"
#include "output/file.h"

#define COPY_SUFFIX ".previous"

// For a baseline that --json replaces. Zero is empty.
struct input_guard {
    bool has_looked;
    struct text copy;           // the path at which the baseline is kept meanwhile, if it is
    struct input_file baseline; // what that holds
};

// False, with the complaint, if the file is no JSON report.
bool stored_report_load(const char *path, struct record *record, struct text *complaint);
bool stored_report_parse(const char *path, const struct input_file *file, struct record *record,
                         struct text *complaint);

// Takes the path from each of `files` that is an input or another output, and is then false. Here
// and below, a reason goes into `why` only if that is empty.
bool input_guard_refuse_clashes(const struct options *options, struct output_file *files,
                                struct text *why);

// Before this process first writes `json`. An earlier copy stays unless the file holds a pass that
// measured as much. If the baseline cannot be kept, `json` loses its path.
bool input_guard_keep_baseline(struct input_guard *guard, const struct options *options,
                               struct output_file *json, struct text *why);

// Removes the copy, if `outcome` is a pass that can take the baseline's place.
void input_guard_release(struct input_guard *guard, const struct record *outcome);
