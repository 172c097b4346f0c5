// Compares the groups of a split run, and the parts of a soak. A `tolerance` is a share.
#pragma once

#include "record/record.h"

enum { GROUP_SAMPLES = 6 };

// One rank's times for the same call, repeated in all groups at once.
struct group_reading {
    int group;
    double seconds[GROUP_SAMPLES], cpu_wait[GROUP_SAMPLES];
};

void judge_groups(struct record *record, const struct group_reading *readings, int64_t bytes,
                  double tolerance, bool is_host_memory);

// Warns if the whole job was slower in one part of a soak than in another, which peers cannot show.
// The history's bandwidths are those at `bytes`.
void judge_soak_slump(struct record *record, int64_t bytes, double tolerance);
