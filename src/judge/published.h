// The pass marks that others have published. docs/criteria.md gives their sources.
#ifndef JUDGE_PUBLISHED_H
#define JUDGE_PUBLISHED_H

#include "judge/criteria.h"

#define PUBLISHED_CRITERIA "published"

// Where a mark is published for two sizes, it takes the one that `record` has, else the smaller.
struct criteria published_criteria(const struct record *record);

// Notes the mark for this record's devices, if there is one and it is for another scale.
void published_note_other_scale(struct record *record, const struct teams *teams);

#endif
