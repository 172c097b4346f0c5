// Runs side by side, with the first as the baseline. docs/dev/compare.md gives the rules.
#pragma once

#include "record/record.h"

// UNSURE is beyond the tolerance, but noise could explain it or no rule can judge it.
enum shift {
    SHIFT_SLOWER,
    SHIFT_DECLINING,
    SHIFT_UNSURE,
    SHIFT_FASTER,
    SHIFT_SAME,
    SHIFT_UNSHARED
};
enum change_kind { CHANGE_HARDWARE, CHANGE_SYSTEM, CHANGE_SETTING };
enum end { FIRST, LAST };
extern const char *const shift_names[], *const change_kind_names[];

// One measure of speed, through all the runs.
struct figure {
    int test;
    char *name;
    const char *unit;
    bool is_time;
    bool is_jumpy; // single ones differ between healthy runs
    bool is_main;  // of the whole job, and in a sweep its smallest or largest size
    int64_t bytes;
    char *host, *part; // "" unless it is of one node, or of one device or group
    int whole;         // the figure that is then the median of it and its like, or NONE
    int *parts, part_count;
    int rows[2];    // by enum end: its summary_row(), if it has one
    double *values; // by run
    double share;   // of its first speed, that it has in the last run
    enum shift shift;
};

// A fact that differs from the latest earlier run that knew it.
struct change {
    int run;
    enum change_kind kind;
    char *name, *before, *after; // a value is NULL where the run has none
    const char **hosts;
    int host_count;
};

struct compared_run {
    char path[SENTENCE_BYTES], started[NAME_BYTES];
    int verdict; // NONE for a log
    int ranks, nodes;
};

struct comparison {
    // Gets the findings, the notes and the exit code. First, so that a renderer of it has the rest.
    struct record last;

    // The caller fills these.
    char **paths;
    int run_count;    // two or more
    double tolerance; // a share
    bool (*read)(const char *path, struct record *record, struct text *why);
    bool (*each_host)(const char *list, bool (*visit)(void *, const char *), void *context);

    struct record first;
    struct compared_run *runs;
    struct figure *figures;
    struct change *changes;
    int figure_count, change_count;
    struct json_t *figure_index, *facts;
};

// Reads each run once, and holds at most three. False, with the reason, if one cannot be read or
// nothing can be compared. Either way, it must be freed.
bool compare_runs(struct comparison *comparison, struct text *why);
void comparison_free(struct comparison *comparison);

void comparison_text(const struct comparison *comparison, struct text *out);
// Each takes a comparison's `last`, and is false if the stream failed.
bool comparison_write_json(const struct record *last, FILE *out);
bool comparison_write_page(const struct record *last, FILE *out);
