// From slow paths to the parts that are at fault, and from those to findings.
#pragma once

#include "suite/links/judge/scan.h"

// parts.c: whether the uplinks on one side of a slow path are cleared of it; and its end too.
bool uplinks_are_cleared(const struct link_scan *scan, const struct edge *edge, int end);
bool side_is_cleared(const struct link_scan *scan, const struct edge *edge, int end);

// Fills in scan->found from the pairs that a retest has confirmed.
void scan_find_faults(struct link_scan *scan);

// Whether the path has a part that this scan or an earlier one has found at fault.
bool is_explained(const struct link_scan *scan, const struct edge *edge);

// words.c: "24.1 GB/s when sending, against 48.6 GB/s for its peers", as seen from this member or
// NONE.
void add_shortfall(struct text *text, const struct link_scan *scan, const struct edge *edge,
                   int member);

// Of the pairs that are confirmed slow, the member's fastest; NULL if it has none.
const struct edge *best_slow_edge(const struct link_scan *scan, int member, int *count);

// `slow` unless the scan is of losses.
enum finding_id finding_for(const struct link_scan *scan, enum finding_id slow);

// ranks.c. `inside` is NULL, or the scan of the same figure inside nodes.
void report_ranks_and_nodes(struct record *record, struct link_scan *inside,
                            struct link_scan *between);

// switches.c
void report_switches(struct record *record, struct link_scan *scan);
void report_uplink_figures(struct record *record, const struct link_scan *scan);

// What a group of nodes has carried on all its rails, each with its best partner.
double group_speed(const struct link_scan *scan, int group);

// paths.c, after those: the slow pairs that no part accounts for.
void report_paths(struct record *record, struct link_scan *scan);

#define FLAKY_REMEDY                                                                          \
    "Look for a loose cable, a port that flaps, overheating, or other work on that node; -N " \
    "repeats the test while you look."

// history.c: turns earlier slow findings into `flaky` where their ranks are normal in this cycle.
void link_history_review(struct record *record, const struct link_scan *scans, int count);

// Files the finding, unless its ranks are already known to be flaky.
void link_history_add(struct record *record, struct new_finding *finding);
