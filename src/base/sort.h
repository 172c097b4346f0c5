#ifndef BASE_SORT_H
#define BASE_SORT_H

// Sorts, drops repeats, and returns how many are left.
int sort_distinct(int *values, int count);

// The value at `share` (0 to 1) of the way through the sorted values, taking the upper of two
// candidates; NaN if there are none. Sorts `values`.
double sort_quantile(double *values, int count, double share);

#endif
