// Slow findings across the cycles of a soak: a confirmed fault that goes away is flaky.
#ifndef SUITE_LINKS_JUDGE_HISTORY_H
#define SUITE_LINKS_JUDGE_HISTORY_H

#include "suite/links/judge/study.h"

#define FLAKY_REMEDY                                                                          \
    "Look for a loose cable, a port that flaps, overheating, or other work on that node; -N " \
    "repeats the test while you look."

// Turns earlier slow findings into `flaky` where this cycle shows their ranks to be normal.
void link_history_review(struct record *record, const struct link_study studies[SCOPE_COUNT]);

// Files the finding, unless its ranks are already known to be flaky.
void link_history_add(struct record *record, struct new_finding *finding);

#endif
