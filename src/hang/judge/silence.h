// What follows from the probes that went unanswered.
#ifndef HANG_JUDGE_SILENCE_H
#define HANG_JUDGE_SILENCE_H

#include "hang/judge/diagnosis.h"

// Ranks that nobody hears. True if the judge's own node is cut off, which explains all the rest.
bool judge_silence(struct diagnosis *diagnosis);

// Ranks that are heard, but not by each other.
void judge_cuts(struct diagnosis *diagnosis);

#endif
