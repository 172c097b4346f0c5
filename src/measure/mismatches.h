#ifndef MEASURE_MISMATCHES_H
#define MEASURE_MISMATCHES_H

#include "measure/session.h"

// Puts every rank's mismatch on record at once, in case the job does not get much further.
void mismatches_record(struct session *session, const char *subject, const struct mismatch *mine);

#endif
