// Which of the rejected nodes to take out of service.
#pragma once

#include "record/nodes/nodes.h"

struct bad_node {
    const struct node_record *node;
    finding_set signs; // its faults, and those that something else may explain
    bool is_drained;
    struct text detail; // "GPU 3 slow 24.1 GB/s vs 48.6", or empty
    double share;       // of its peers' figure, for that detail
};

struct drain_plan {
    struct node_judgement judgement;
    struct bad_node *bad; // by name
    int bad_count, faulty_count, drained_count;
    int limit;          // from --drain-limit, or NONE
    finding_set shared; // so many nodes have these that the cause is likely one for all
    finding_set exempt[EXEMPTION_COUNT];
    finding_set excuses; // the findings behind EXEMPTION_EXPLAINED
};

struct drain_plan drain_decide(const struct record *record);
void drain_plan_free(struct drain_plan *plan);
