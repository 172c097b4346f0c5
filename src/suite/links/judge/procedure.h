// The links test as a pure procedure: it asks for rounds of disjoint pairs, is told their times,
// and names the culprits. docs/dev/links.md gives the reasoning.
#pragma once

#include "record/record.h"

enum { SURVEY_SAMPLES = 3, RETEST_SAMPLES = 8 };

enum traffic {
    TRAFFIC_TRANSFERS,    // large, one direction at a time
    TRAFFIC_PINGS,        // small, both ways
    TRAFFIC_LOADED_PINGS, // beside the transfers of other pairs
};

// The same for all ranks. Rounds inside nodes come first, and each scope starts with transfers.
struct link_round {
    enum link_scope scope;
    enum traffic traffic;
    bool warms_up; // with an untimed call
    int samples;   // timed ones, in each direction
};

// One rank's part in a round.
struct link_order {
    int partner;      // or NONE
    bool sends_first; // in direction 0
    bool is_load;     // it makes transfers while others ping
};

// What one rank saw, by direction and sample. A ping goes both ways, so it has the same in each.
struct link_reading {
    float seconds[2][SURVEY_SAMPLES], cpu_wait[2][SURVEY_SAMPLES]; // for each call
    float sent[2][SURVEY_SAMPLES], resent[2][SURVEY_SAMPLES];      // TCP segments, by its host
};

struct link_settings {
    int partners;     // INT_MAX for all
    double tolerance; // a share
    bool is_timed_on_host;
    uint64_t seeds[SCOPE_COUNT]; // of the choice of partners
};

// For one cycle. It keeps the pointer to the record, which the caller must hold for all of these
// but procedure_next_round().
struct procedure *procedure_start(struct record *record, const struct link_settings *settings);
void procedure_free(struct procedure *procedure);

// False when it is over. Otherwise gives an order to every rank.
bool procedure_next_round(struct procedure *procedure, struct link_round *round,
                          struct link_order *orders);

// A rough one, since nobody knows how many retests will be needed.
double procedure_share_done(const struct procedure *procedure);

// Before the first readings of a scope. `not_judged` says why speed means nothing there, or is
// NULL.
void procedure_set_size(struct procedure *procedure, enum link_scope scope, int64_t bytes,
                        const char *not_judged);

// Takes every rank's reading of that round, and keeps the record's links up to date.
void procedure_take(struct procedure *procedure, const struct link_reading *readings);

// Adds the findings, the statuses of links and switches, and the coverage.
void procedure_judge(struct procedure *procedure);
