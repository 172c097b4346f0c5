// Which nodes a run gives reason to take out of service.
#pragma once

#include "record/record.h"

// Why a finding drains no node.
enum exemption {
    EXEMPTION_WARNING,      // it does not fail the run, or only under --strict
    EXEMPTION_SET_UP,       // it is a mistake in the set-up or the software
    EXEMPTION_OUTSIDE_TEST, // it happened at start-up or teardown
    EXEMPTION_LINK,         // either end may be healthy
    EXEMPTION_SWITCH,
    EXEMPTION_NOBODY_NAMED,
    EXEMPTION_NO_NAME,   // the node's name is unknown, or another node has it too
    EXEMPTION_EXPLAINED, // the node is slow, but it is also set up worse than others
    EXEMPTION_COUNT,
};

struct bad_node {
    char name[HOST_BYTES]; // as Slurm knows it
    finding_set faults;    // none if a mistake in its set-up may explain them all
};

struct drain_plan {
    struct bad_node *bad; // by name
    int bad_count, faulty_count, node_count;
    bool is_too_many; // so many look bad that the cause is likely a shared one, and none is drained
    finding_set exempt[EXEMPTION_COUNT];
    finding_set excuses; // the set-up findings behind EXEMPTION_EXPLAINED
};

struct drain_plan drain_decide(const struct record *record);
void drain_plan_free(struct drain_plan *plan);
