// The record's entries for the links that are measured, and its account of their coverage.
#pragma once

#include "suite/links/judge/scan.h"

struct entries {
    struct record *record;
    struct earlier_link *earlier; // those of earlier cycles, sorted by their ranks
    int earlier_count;
};

// The caller frees `earlier`.
struct entries entries_open(struct record *record);

// With the samples of the round that the scan has just taken.
void entries_update(struct entries *entries, struct link_scan *scan, int64_t bytes);

// After the findings.
void entries_set_statuses(struct record *record, const struct link_scan *scan);
void entries_set_coverage(struct record *record, const struct link_scan *scan);
