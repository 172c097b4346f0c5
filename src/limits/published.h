// The pass marks that others have published. docs/dev/criteria.md gives their sources.
#ifndef LIMITS_PUBLISHED_H
#define LIMITS_PUBLISHED_H

#include "limits/criteria.h"

#define PUBLISHED_CRITERIA "published"

// Where a mark is published for two sizes, it takes the one that `record` has, else the smaller.
struct criteria published_criteria(const struct record *record);

// Notes the mark for this record's devices, if there is one and it is for another scale.
void published_note_other_scale(struct record *record, const struct teams *teams);

#endif
