// The sweep as nccl-tests sees it: both placements of a size side by side, with one time for all
// ranks of all groups.
#pragma once

#include "record/record.h"

// The values of -a.
enum average { AVERAGE_FIRST_RANK, AVERAGE_MEAN, AVERAGE_FASTEST, AVERAGE_SLOWEST };

struct placement_figures {
    double time_us, algbw_gb_s, busbw_gb_s;
    int64_t wrong;
};

struct paired_row {
    const struct result *first;
    struct placement_figures placements[2]; // one that is missing repeats the other, unverified
    bool has_both;
};

// Reads the sweep's next row from result `*at` on, and moves `*at` past it. False at the end.
bool paired_row_next(const struct record *record, enum average average, int *at,
                     struct paired_row *row);

// `given` is the value of -a, or NONE for that of the run itself.
enum average paired_rows_average(const struct record *record, int64_t given);

// Over all rows and placements; NaN if there are none.
double paired_rows_mean_busbw(const struct record *record, enum average average);

// What NCCL_TESTS_MIN_BW asks of that mean; 0 if it was not set.
double paired_rows_least_busbw(const struct record *record);

// Adds `below-criteria` if a finished run falls short of it, and has not failed with that already,
// as a stored one has.
void judge_mean_busbw(struct record *record);
