// When each rank went through each phase. A span is followed by the longest wait for other ranks
// within it, so the rank that was late is the one that did not wait.
#ifndef MEASURE_TIMELINE_H
#define MEASURE_TIMELINE_H

#include "measure/session.h"

// Aligns the ranks' clocks, and puts on record what they did before they could talk.
void timeline_begin(struct session *session, double started_at, double mpi_ready_at);

// Records the time since the last span ended.
void timeline_end_span(struct session *session, const char *name);

#endif
