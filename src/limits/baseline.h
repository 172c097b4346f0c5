// Relative pass marks: whether a run has kept up with an earlier one. docs/dev/criteria.md gives
// the reasoning.
#pragma once

#include "record/record.h"

// Whether the record has any figure that another run could be compared with.
bool baseline_has_figures(const struct record *baseline);

// Whether nodes have been taken away or added since, and the two runs are otherwise of one scale.
bool baseline_has_other_nodes(const struct record *baseline, const struct record *record);

// False, with the reason in `why`, if it is of another scale, back end or device.
bool baseline_is_like(const struct record *baseline, const struct record *record, struct text *why);

// The same, but it may have other nodes.
bool baseline_can_serve(const struct record *baseline, const struct record *record,
                        struct text *why);

// Whether the record has every size of the baseline's sweeps, and each other kind of figure in it.
bool baseline_is_covered(const struct record *baseline, const struct record *record);

enum match { BY_HOST, BY_UUID };

// For each rank of `from`, one of `to` with the same host or device, or NONE. The caller frees it.
int *baseline_match_ranks(const struct record *from, const struct record *to, enum match match);

// Adds a mark for each row that both runs measured, and `regression` findings. `tolerance` is a
// share. Returns how many rows, links and devices were compared.
int judge_baseline(struct record *record, const struct record *baseline, const char *path,
                   double tolerance);

// The same rule for one of the record's rows by itself, by its time alone.
bool baseline_row_has_slowed(const struct record *record, const struct result *row,
                             const struct result *old, double tolerance);

// Adds a `regression` that names nobody, and takes over `message`.
void baseline_add_finding(struct record *record, enum severity severity, int test,
                          struct text *message, const char *remedy);

// The part of judge_baseline() which compares devices by their links.
int judge_baseline_links(struct record *record, const struct record *baseline, double tolerance);

// The part which compares them by their copy and compute figures.
int judge_baseline_devices(struct record *record, const struct record *baseline, double tolerance);

// A bit for each of those two tests of which any device has a figure.
unsigned baseline_device_tests(const struct record *record);

// How many of the record's devices the baseline has such a figure of, in a test that was asked for.
int baseline_timed_devices(const struct record *baseline, const struct record *record);

// True, with a note, if their channels keep links between nodes from being compared.
bool baseline_note_channels(struct record *record, const struct record *baseline);

// How many of the record's devices the baseline has links of.
int baseline_linked_devices(const struct record *baseline, const struct record *record);
