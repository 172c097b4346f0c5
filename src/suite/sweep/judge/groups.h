// Compares the groups of a split run.
#ifndef SUITE_SWEEP_JUDGE_GROUPS_H
#define SUITE_SWEEP_JUDGE_GROUPS_H

#include "record/record.h"

enum { GROUP_SAMPLES = 6 };

// One rank's times for the same call, repeated in all groups at once.
struct group_reading {
    int group;
    double seconds[GROUP_SAMPLES], cpu_wait[GROUP_SAMPLES];
};

// `tolerance` is a share, not a percentage.
void judge_groups(struct record *record, const struct group_reading *readings, int64_t bytes,
                  double tolerance, bool is_host_memory);

#endif
