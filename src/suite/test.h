// A test is a folder here with a `const struct test NAME_test`, and a line in EACH_TEST.
#pragma once

#include "base/numbers.h"
#include "measure/measure.h"

// In the order in which they are called, and only if the test was chosen. All but `run` may be
// NULL. `load` and `run` are collective; the others are local, and must give the same on every
// rank.
struct test {
    // Reads its files into session->inputs, before any device is opened.
    void (*load)(struct session *session, struct text *complaint);
    // If not, it runs only when --tests names it, and then reports that it is skipped.
    bool (*suits)(const struct memory_ops *memory);
    // Whether the library should let one pair of ranks fill its link between nodes.
    bool (*widens_pairs)(const struct session *session);
    // The largest size that the user named, and that must therefore fit.
    uint64_t (*named_size)(const struct session *session);
    // The arena that it wants, within session->room. There is always enough for a call of 1 KiB.
    uint64_t (*arena_bytes)(const struct session *session);
    // One cycle. It stops early once session->stop_signal is set.
    void (*run)(struct session *session);
    // On a recorder, after a soak of two cycles or more.
    void (*judge_soak)(const struct session *session, struct record *record);
};

#define DECLARE_TEST(ID, name) extern const struct test name##_test;
EACH_TEST(DECLARE_TEST)

// Takes the chosen tests through the steps of `struct test`.
void suite_load(struct session *session, struct text *complaint);
void suite_prepare_library(struct session *session); // before the first communicator
bool suite_allocate(struct session *session);        // false, with a finding, if there is no room
bool suite_run(struct session *session); // every cycle; false if a signal cut that short
