#include "base/sort.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int by_int(const void *left, const void *right)
{
    int a = *(const int *)left, b = *(const int *)right;
    return ORDER(a, b);
}

int by_double(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return ORDER(a, b);
}

int by_string(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

int sort_distinct(int *values, int count)
{
    if (count == 0)
        return 0;
    qsort(values, (size_t)count, sizeof *values, by_int);
    int kept = 1;
    for (int i = 1; i < count; i++)
        if (values[i] != values[kept - 1])
            values[kept++] = values[i];
    return kept;
}

double sort_quantile(double *values, int count, double share)
{
    if (count == 0)
        return NAN;
    qsort(values, (size_t)count, sizeof *values, by_double);
    return values[(int)ceil(share * (count - 1))];
}
