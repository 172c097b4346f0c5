#pragma once

// -1, 0 or 1, as qsort wants it.
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

// Each compares two such values, or two structs that start with one, for qsort and bsearch.
int by_double(const void *left, const void *right);
int by_string(const void *left, const void *right);

// Sorts, drops repeats, and returns how many are left.
int sort_distinct(int *values, int count);

// The value at `share` (0 to 1) of the way through the sorted values, taking the upper of two
// candidates; NaN if there are none. Sorts `values`.
double sort_quantile(double *values, int count, double share);
