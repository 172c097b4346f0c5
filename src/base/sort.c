#include "base/sort.h"

#include "base/alloc.h"
#include "base/names.h"

#include <math.h>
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

int by_int_pair(const void *left, const void *right)
{
    const int *a = left, *b = right;
    return a[0] != b[0] ? ORDER(a[0], b[0]) : ORDER(a[1], b[1]);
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

struct sorted_name *sort_names(const void *array, int count, size_t size, size_t offset)
{
    struct sorted_name *names = NEW_ARRAY(struct sorted_name, count);
    for (int i = 0; i < count; i++)
        names[i] = (struct sorted_name){(const char *)array + (size_t)i * size + offset, i};
    qsort(names, (size_t)count, sizeof *names, by_string);
    return names;
}

int sort_find_name(const struct sorted_name *names, int count, const char *name)
{
    const struct sorted_name *found =
        bsearch((const void *)&name, names, (size_t)count, sizeof *names, by_string);
    return found ? found->index : NONE;
}
