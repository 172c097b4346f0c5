// Transfers between two ranks, on a communicator that lets them use all of their link.
#ifndef MEASURE_PAIRS_H
#define MEASURE_PAIRS_H

#include "measure/collective.h"
#include "measure/session.h"

// Where the library needs it, makes a communicator for each node, or for each rail.
void pairs_connect(struct session *session, enum link_scope scope);
void pairs_disconnect(struct session *session);

// Local. Makes `trial` a transfer with `partner`, a world rank; with NONE this rank sits it out.
// Direction 0 is from the lower rank.
void pairs_aim(const struct session *session, struct trial *trial, int partner, int direction);

#endif
