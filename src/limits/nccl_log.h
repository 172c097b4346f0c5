// The output of nccl-tests as a record, so that it can be a baseline.
#pragma once

#include "record/record.h"

enum { NCCL_LOG_MAX_BYTES = 256 << 20, NCCL_LOG_MAX_RANKS = 1 << 17, NCCL_LOG_MAX_ROWS = 200000 };

// Initialises `record`. It gets the ranks, and the sweep's rows without `per_rank`. On failure it
// is left empty, and `problem` has the file, the line and the cause.
bool nccl_log_read(struct record *record, const char *file, const char *bytes, size_t size,
                   struct text *problem);

// What one table of a log shows of its collective, which older versions do not name.
struct nccl_table {
    const struct result *largest; // of its rows, with the bus bandwidth as it was printed
    int ranks;
    bool checks_both, checks_one; // of the two placements
    const char *program;          // the last that the log named before it, or ""
    const char *file;
};

// Gives the rows their collective and an exact bus bandwidth. False if it is not known, with the
// reason in `why`.
bool nccl_table_identify(const struct nccl_table *table, struct result *rows, int count,
                         struct text *why);
