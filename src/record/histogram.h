// Call times in logarithmic buckets: constant memory, and two of them merge exactly.
#pragma once

#include <stdint.h>

enum { HISTOGRAM_BUCKETS_PER_OCTAVE = 32, HISTOGRAM_BUCKETS = 32 * HISTOGRAM_BUCKETS_PER_OCTAVE };

// Zero is empty.
struct histogram {
    uint64_t samples;
    double least_us, most_us;
    uint64_t buckets[HISTOGRAM_BUCKETS];
};

void histogram_add(struct histogram *histogram, double us);
void histogram_merge(struct histogram *into, const struct histogram *from);

// The nearest-rank percentile, within 1.1%; exact at 0 and 100; NaN if there are no samples.
double histogram_percentile(const struct histogram *histogram, double percent);
