#ifndef MEASURE_TRACE_H
#define MEASURE_TRACE_H

#include "measure/measure.h"

// If the trial went wrong, repeats its call in pairs, to find who is common to the failures.
void trace_if_wrong(struct session *session, const struct trial *trial,
                    const struct outcome *outcome);

#endif
