// What the runs show of one node, for its vendor. The text and the page both lay this out.
#pragma once

#include "record/nodes/nodes.h"
#include "report/grid.h"

struct node_evidence {
    struct node_judgement judgement;
    const struct node_record *node;
    const struct node_run **runs; // in which it took part, oldest first
    int run_count;
    const struct node_run *main; // the first that holds something against it, or else the last
};

// Of the record's shown_node, which must exist.
struct node_evidence node_evidence_of(const struct record *record);
void node_evidence_free(struct node_evidence *evidence);

// "gpu03.site, under spine > leaf2"
void evidence_name_place(struct text *text, const struct node_record *node);

// "Run 2: links, bandwidth; 48 ranks on 6 nodes; 2026-01-31T23:59:59Z; Slurm job 42"
void evidence_name_run(struct text *text, const struct node_evidence *evidence,
                       const struct node_run *node);

// Adds a line for each rank that has a device or a NIC: its name, a tab, and what identifies them.
void evidence_hardware(struct text *lines, const struct node_run *node);

// A row for each rank and one for their peers, or nothing if the run has no such figures.
void evidence_figures(struct grid *grid, const struct node_run *node);
extern const char EVIDENCE_FIGURES_NOTE[];

// Shows, the gravest first, those that name the node or a switch above it, and failures that may be
// any node's.
void evidence_findings(struct text *out, const struct node_run *node,
                       void (*show)(struct text *, const struct record *, const struct finding *));
bool evidence_has_item(const struct node_run *node, const struct inventory_item *item);

// Repeats the main run on this node and a few sound ones. Its lines fit a terminal.
void evidence_command(struct text *lines, const struct node_evidence *evidence);
