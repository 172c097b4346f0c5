// Takes the chosen tests through the steps of `struct test`.
#ifndef SUITE_SUITE_H
#define SUITE_SUITE_H

#include "measure/session.h"

void suite_load(struct session *session, struct text *complaint);
void suite_prepare_library(struct session *session); // before the first communicator
bool suite_allocate(struct session *session);        // false, with a finding, if there is no room
bool suite_run(struct session *session); // every cycle; false if a signal cut that short

#endif
