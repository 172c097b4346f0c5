// The rows of the bandwidth test as curves, and the marks that apply to them.
#ifndef REPORT_SWEEPS_H
#define REPORT_SWEEPS_H

#include "record/record.h"

// One size and placement, over all its roots and groups.
struct sweep_point {
    const struct result *slowest, *fastest;
    int64_t wrong;
    bool has_failed;
};

// One collective, type and operation: out of place and then in place, each by size.
struct sweep {
    struct sweep_point *points;
    int count;
    const struct result *first; // that was run
};

struct sweep_list {
    struct sweep *sweeps; // in the order in which they ran
    int count;
};
struct sweep_list sweeps_of(const struct record *record);
void sweeps_free(struct sweep_list *list);

bool sweep_has(const struct sweep *sweep, const struct result_key *key);

struct mark_index {
    const struct mark **by_key;
    int count;
};
struct mark_index mark_index_of(const struct record *record);
void mark_index_free(struct mark_index *index);

// The strictest limits and the worst status of the marks that judge this row.
struct mark marks_for(const struct mark_index *index, const struct result_key *key);

// What that gives if there are none: no limits, and the status NONE.
struct mark marks_none(void);

#endif
