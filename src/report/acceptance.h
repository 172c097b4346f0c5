// The verdicts on the nodes in words, for the text, the page and the other formats.
#pragma once

#include "report/grid.h"

extern const enum tone node_tones[NODE_VERDICT_COUNT];

// Slurm's name, or else the host's.
const char *node_name(const struct node_record *node);

// "4 of 6 nodes accepted, 2 rejected"
void acceptance_count(struct text *text, const struct record *record);

// Why it has its verdict; nothing for a node that was simply accepted.
void acceptance_explain(struct text *text, const struct node_record *node);

// Nodes that have the same verdict for the same reasons, or else the same warnings.
struct node_group {
    const char *word; // the verdict, or "warning"
    enum tone tone;
    int count;
    struct text names, why; // "gpu[01-04]"
};

struct node_groups {
    struct node_group *list; // the rejected first, and the warnings last
    int count;
};

struct node_groups acceptance_groups(const struct record *record);
void node_groups_free(struct node_groups *groups);

// Each fills an empty text with a list in one line, over all the runs.
void acceptance_tested(struct text *text, const struct record *record);
void acceptance_untested(struct text *text, const struct record *record);
// What speeds were held against: "peers in links; pass marks in copy, bandwidth".
void acceptance_references(struct text *text, const struct record *record);

// "links, bandwidth by node"
void acceptance_name_tests(struct text *text, const struct record *run);
