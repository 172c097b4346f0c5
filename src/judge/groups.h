// Compares the groups of a split run.
#ifndef JUDGE_GROUPS_H
#define JUDGE_GROUPS_H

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

// Notes why judge_groups() is not called, or judges nothing.
void groups_note_not_compared(struct record *record, const char *why);

bool groups_were_compared(const struct record *record);

#endif
