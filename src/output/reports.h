// Gets the record out, to standard output and to files: as it grows, and once at the end.
#pragma once

#include "cli/options.h"
#include "output/file_wait.h"
#include "output/input_guard.h"
#include "record/shared_record.h"
#include "report/meter.h"
#include "report/text/text.h"

// All under the record's lock, but for `wait`.
struct reports {
    struct shared_record shared;
    bool is_reporter;  // else nothing is written, unless this rank has to take over
    bool shares_files; // with other processes of a refused launch, which may all say the same
    bool has_launcher, has_checked_paths, has_applied_marks, is_concluded;
    double started_at, saved_at, save_took;
    struct text_view view;
    struct meter meter;
    FILE *out;                            // standard output, as it was at the start
    struct output_file files[FILE_COUNT]; // without a path where none was asked for
    struct input_guard guard;
    struct file_wait wait;
    const struct options *options;
    void (*judge)(void *context, struct record *record); // by the pass marks, at the end
    void *judge_context;
    bool is_stored; // the record comes from a file, and keeps its own times
};

void reports_init(struct reports *reports, const struct options *options,
                  const struct catalog *catalog);
void reports_free(struct reports *reports);

// Adds to an empty `complaint` if an output would destroy an input. No such file is ever written.
// If there is a complaint, the reporter outdates the files that exist.
void reports_check_paths(struct reports *reports, struct text *complaint);

// Writes the files as they stand. False, with the reason in `why`, if one cannot be written.
bool reports_save(struct reports *reports, struct text *why);

// Prints and saves the findings so far, if there are any, without waiting for the set-up to end.
void reports_show_findings(struct reports *reports);

// Whether another rank has already written this run's last word, and its exit code if so.
bool reports_are_taken_over(struct reports *reports, enum exit_code *exit_code);

// For a rank that keeps no record: continues from the last one that was saved, if it can be read.
void reports_adopt_saved(struct reports *reports);

// Takes all that is final as shown, for a rank that carries on from another.
void reports_skip_shown(struct reports *reports);

// For a record that is complete. Nothing is written.
bool reports_would_pass(struct reports *reports);

// Writes everything for the last time, and returns the exit code.
enum exit_code reports_conclude(struct reports *reports);

// True if a file system has stalled the thread that holds the record. That one then never goes on,
// and the caller has the record, with the failure in its verdict.
bool reports_seize_if_stalled(struct reports *reports);

// After that, gives the verdict wherever it still can. It may stall too.
void reports_salvage(struct reports *reports);
