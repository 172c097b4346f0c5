// Slurm's lists of names: "gpu[01-04,07],rack[1-2]n[1-18]-ib".
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MOST_LISTED_NAMES = 2000000 };

// Adds the number of names to `*total`, without making them. Returns what is wrong with the list,
// or NULL; a total beyond the limit is wrong.
const char *hostlist_count(const char *list, int64_t *total);

// Of a list that has been counted. Returns false as soon as `visit` does.
bool hostlist_each(const char *list, bool (*visit)(void *context, const char *name), void *context);
