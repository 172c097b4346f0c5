// The process's limit on open files, of which each TCP peer takes one.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Raises the soft limit to the hard one. Open MPI does not.
void descriptors_raise_limit(void);

// Both are 0 if unknown.
int64_t descriptors_limit(void);
int64_t descriptors_open(void);
// Of the open ones, how many pass the test.
int64_t descriptors_count(bool (*test)(int descriptor));

// Whether no more can be opened. Safe in a signal handler.
bool descriptors_are_exhausted(void);

// Closes `spare` so that only the calling thread gains by it, where the system allows.
void descriptors_take_spare(int spare);
