// The rows of a record's sweep, in the order in which pass marks and baselines read them.
#pragma once

#include "record/record.h"

// Smaller sizes show latency more than bandwidth.
enum { LARGE_BYTES = 1 << 20 };

enum { FEWEST_PEERS = 3 }; // that can tell which of them is slow

// Between healthy ranks, copies through shared memory differ severalfold with caches and sockets.
#define SHARED_MEMORY_MARGIN 0.75

// Rows that differ in size alone, from the smallest up. A sweep that was skipped is one row.
struct curve {
    const struct result **rows;
    int count;
};

// Valid while the record's results stay as they are.
struct curves {
    struct curve *list;
    int count;
    const struct result **rows;
};

struct curves curves_of(const struct record *record);
void curves_free(struct curves *curves);

// Each gives NULL if there is none. The first ignores the key's size.
const struct curve *curves_find(const struct curves *curves, const struct result_key *key);
const struct result *curve_at(const struct curve *curve, int64_t bytes);
const struct result *curves_row(const struct curves *curves, const struct result_key *key);

// Whether the row has a time.
bool row_was_measured(const struct result *row);

// How many ranks took part. A row without their figures, as from a log, is of the whole job.
int row_ranks(const struct record *record, const struct result *row);

// "allreduce float32 sum", and the placement, root and group where they tell rows apart.
void row_describe(struct text *text, const struct record *record, const struct result *row);

// Adds the row's ranks to the finding if they are one node of --split node. Any other shortfall is
// the whole group's, and says nothing of which member is at fault.
void row_blame_node(struct new_finding *finding, const struct record *record,
                    const struct result *row);
