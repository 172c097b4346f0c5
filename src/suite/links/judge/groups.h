// Where the switches are not known, nodes that are fast among themselves are taken to share one.
#pragma once

#include "suite/links/judge/scan.h"

// Passing one more tier of switches costs a lone pair less than a third of its speed.
#define LEAST_TIER_SHARE (2.0 / 3)

enum { ENOUGH_FELLOWS = 8 };

// The members that are slow with most partners, by rail and node.
struct fellow {
    int member;
    bool is_cleared; // it is fast with somebody, so it may have a slow switch and no fault
    double level;    // of its slow pairs
};

struct groups {
    const struct link_scan *scan;
    int *group_of, *sizes; // by node; a group goes by one of its nodes
    struct fellow *fellows;
    int fellow_count;
    bool are_most_slow;
    double across;  // the relative speed of slow pairs that join two groups; NaN if none do
    double halfway; // between the slow pairs and their peers; NaN if none is slow
};

// With `is_final`, only pairs that have been measured again count as slow.
struct groups groups_infer(const struct link_scan *scan, bool is_final);
void groups_free(struct groups *groups);

// Whether the pair is fast enough to share a switch. A tier that is slower by about the margin has
// pairs on both sides of that, so a pair counts for the level that it is nearer to.
bool groups_join(const struct groups *groups, const struct edge *edge);

// Whether the pair lies between two groups of several nodes.
bool groups_are_crossed(const struct groups *groups, const struct edge *edge);

// Those that this member must yet meet before it can be said to share no switch with them, the
// nearest first. Returns how many of at most `most` it has filled in.
int groups_unmet_fellows(const struct groups *groups, int member, int *fellows, int most);

// Whether the pair is just as fast as those between groups. So are all the pairs of a healthy node
// that has no healthy mate under its switch.
bool groups_explain(const struct groups *groups, const struct edge *edge);

// Whether the member can be told from a switch that nobody has declared.
bool groups_set_apart(const struct groups *groups, int member, const struct edge *edge);
