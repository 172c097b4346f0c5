#pragma once

#include <stddef.h>

// -1, 0 or 1, as qsort wants it.
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

// Each compares two such values, or two structs that start with one, for qsort and bsearch.
int by_double(const void *left, const void *right);
int by_int_pair(const void *left, const void *right);
int by_string(const void *left, const void *right);

// Sorts, drops repeats, and returns how many are left.
int sort_distinct(int *values, int count);

// The value at `share` (0 to 1) of the way through the sorted values, taking the upper of two
// candidates; NaN if there are none. Sorts `values`.
double sort_quantile(double *values, int count, double share);

struct sorted_name {
    const char *name;
    int index; // of its owner
};

// The names that an array of structs holds, in order. The caller frees them.
struct sorted_name *sort_names(const void *array, int count, size_t size, size_t offset);
#define SORT_NAMES(array, count, type, member) \
    sort_names(array, count, sizeof(type), offsetof(type, member))

// The index of one that has this name, or NONE.
int sort_find_name(const struct sorted_name *names, int count, const char *name);
