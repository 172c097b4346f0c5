// The course of a soak, in constant memory.
#ifndef RECORD_HISTORY_H
#define RECORD_HISTORY_H

#include "record/record.h"

enum { MOST_EPOCHS = 128 };

// Adds one cycle. Every epoch but the last holds as many cycles as the first.
void history_add(struct record *record, const struct epoch *cycle);

// One epoch for `count` neighbours, of which there must be at least one.
struct epoch history_sum(const struct epoch *epochs, int count);

#endif
