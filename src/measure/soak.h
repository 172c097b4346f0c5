// What is kept of each cycle when the tests are repeated. Local, on the recorders.
#ifndef MEASURE_SOAK_H
#define MEASURE_SOAK_H

#include "record/record.h"

// The first cycle chooses the two rows that are followed: the sweep's largest and its smallest.
struct followed_row {
    bool is_chosen;
    struct result_key key;
    double time_us, busbw_gb_s; // in this cycle, of the slowest group; 0 if not measured
};

struct soak {
    double began, deadline; // on this rank's clock; the deadline is 0 without --duration
    struct followed_row largest, smallest;
};

// A row as one cycle measured it, before it is merged.
void soak_observe(struct soak *soak, const struct record *record, const struct result *row,
                  double bus_factor);

// Adds the cycle to the record's history.
void soak_end_cycle(struct soak *soak, struct record *record);

#endif
