// What follows from the probes that went unanswered.
#ifndef JUDGE_SILENCE_H
#define JUDGE_SILENCE_H

#include "judge/court.h"

// Ranks that nobody hears. True if the judge's own node is cut off, which explains all the rest.
bool judge_silence(struct court *court);

// Ranks that are heard, but not by each other.
void judge_cuts(struct court *court);

#endif
