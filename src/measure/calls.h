// Issues a batch's calls, and times them. Local to the rank, but for the calls themselves
// and a meeting after those that may connect.
#ifndef MEASURE_CALLS_H
#define MEASURE_CALLS_H

#include "measure/batch.h"

// Why this rank's library cannot make the trial's call, or NULL if it can.
const char *calls_obstacle(const struct transport *transport, const struct trial *trial);

// Returns the seconds that all the calls took. With `each`, also times them one by one.
double calls_run(struct session *session, const struct batch *batch, struct histogram *each);

// Until the graph is dropped, calls_run() launches it in place of the batch's calls.
void calls_capture(struct session *session, const struct batch *batch);
void calls_drop_graph(struct session *session);

#endif
