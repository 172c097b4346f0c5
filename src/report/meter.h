// How far a long run has come: in place on a terminal, and as an occasional whole line in a log.
#pragma once

#include "cli/options.h"
#include "record/shared_record.h"

struct meter {
    bool is_on_terminal, is_shown;
    bool has_begun;
    int test;
    int64_t cycle;
    double began_at, cycle_began_at, test_began_at, due_at;
};

// Adds what is to be written at this time, which is often nothing.
void meter_update(struct meter *meter, const struct shared_record *shared,
                  const struct options *options, double now, struct text *out);

// Adds what takes it off a terminal, so that other text can follow.
void meter_clear(struct meter *meter, struct text *out);
