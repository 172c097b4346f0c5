// Absolute pass marks: which apply to a run, and whether it met them.
#pragma once

#include "cli/options.h"
#include "record/record.h"

// What is NONE, 0 in a set, NaN or "" sets no limit and restricts nothing.
struct criterion {
    int test; // that measures it: the sweep, or a test of parts, for which `bytes` is NONE
    char collective[NAME_BYTES];
    int64_t bytes;
    double min_busbw_gb_s, max_time_us, min_tflops;
    double min_nic_percent; // of a link, in place of min_busbw_gb_s
    int64_t ranks, nodes;
    uint64_t dtypes, ops;         // one bit for each
    char device[96];              // part of its name
    const char *const *not_these; // parts of the names of other devices; ends with NULL
    char source[SENTENCE_BYTES];
    int line; // 0 if it comes from no file
};

// The size that a sweep asked for `bytes` really measures in a group of `ranks`, when the largest
// group has `widest`.
typedef int64_t size_rounding(const struct result_key *sweep, int64_t bytes, int ranks, int widest);

// Zero is empty.
struct criteria {
    const char *name; // the file, as the user gave it
    struct criterion *rows;
    int count;
    size_rounding *round; // NULL if sizes are measured as they are named
};

void criteria_free(struct criteria *criteria);

// Ranks that run a sweep together.
struct team {
    int *ranks;
    int rank_count, node_count;
    const char *device; // the name that all their devices have; NULL if they differ
};

struct teams {
    struct team *list; // by group number
    int count;
    int widest; // the most ranks in one
};

// `group_of` gives each rank's group, from 0, or NONE. NULL puts them all in one.
struct teams teams_of(const struct record *record, const int *group_of);
struct teams teams_measured(const struct record *record);
void teams_free(struct teams *teams);

// Gives the mark the row's file, line and source.
void criterion_cite(const struct criteria *criteria, const struct criterion *row,
                    struct mark *mark);

// A row applies where it suits the sweep and fits the team.
bool criterion_suits(const struct criterion *row, const struct result_key *sweep);
bool criterion_fits(const struct criterion *row, const struct record *record,
                    const struct team *team);

bool criterion_names_device(const struct criterion *row, const char *name);

// The bandwidth that the row asks of this team, or NaN.
double criterion_min_busbw(const struct criterion *row, const struct team *team);

// The first team that it fits, or NULL.
const struct team *criterion_first_fit(const struct criterion *row, const struct record *record,
                                       const struct teams *teams);

// Adds a mark wherever a row applies, and `below-criteria` findings unless `kind` is
// MARK_FOR_INFORMATION. A mark that a finished sweep did not measure fails too.
void judge_criteria(struct record *record, const struct criteria *criteria, enum mark_kind kind);

// Rows for parts hold each link between nodes, or each device, to their limits.

// Whether the job or one of its teams has the row's scale, and any rank has its device.
bool part_criterion_fits(const struct criterion *row, const struct record *record,
                         const struct teams *teams);

// Before a run. False, with the reason in `why`, if a row fits it and would get no figure.
bool part_criteria_are_measurable(const struct criteria *criteria, const struct record *record,
                                  const struct teams *teams, struct text *why);

// Adds a mark for the part that does worst by the row, and a finding unless all meet it.
void judge_part_criterion(struct record *record, const struct criteria *criteria,
                          const struct criterion *row);

// The file of --criteria. docs/dev/criteria.md gives its format.
enum { CRITERIA_MAX_ROWS = 10000 };

// `file` is for messages, and must outlive the criteria. On failure they are left empty, and
// `problem` has the file, the line and the cause.
bool criteria_read(struct criteria *criteria, const struct catalog *catalog, const char *file,
                   const char *bytes, size_t size, struct text *problem);

// The pass marks that others have published. docs/dev/criteria.md gives their sources.
#define PUBLISHED_CRITERIA "published"

// Where a mark is published for two sizes, it takes the one that `record` has, else the smaller.
struct criteria published_criteria(const struct record *record);

// Notes the mark for this record's devices, if there is one and it is for another scale.
void published_note_other_scale(struct record *record, const struct teams *teams);
