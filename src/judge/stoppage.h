#ifndef JUDGE_STOPPAGE_H
#define JUDGE_STOPPAGE_H

#include "record/testimony.h"

// Adds the findings that explain why the job stopped: always at least one.
void judge_stoppage(struct record *record, const struct inquest *inquest);

#endif
