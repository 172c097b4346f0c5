// One function for each test. Each stops early once session->stop_signal is set.
#ifndef SUITE_TESTS_H
#define SUITE_TESTS_H

#include "measure/collective.h"
#include "measure/session.h"

void test_links(struct session *session);
void test_correctness(struct session *session);
void test_barrier(struct session *session);
void test_bandwidth(struct session *session);

// Runs every cycle of the tests that were asked for. False if a signal cut that short.
bool tests_run(struct session *session);

// Calls `visit` for each collective, type, operation and root that the options choose, where an
// option that was not given chooses from the defaults here.
void tests_each_choice(struct session *session, struct comm *comm, choice_set default_dtypes,
                       choice_set default_ops, void (*visit)(struct session *, struct trial));

#endif
