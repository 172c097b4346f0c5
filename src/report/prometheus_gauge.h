// One metric, whose series are always distinct and never too many.
#ifndef REPORT_PROMETHEUS_GAUGE_H
#define REPORT_PROMETHEUS_GAUGE_H

#include "base/text.h"

enum { MOST_SERIES = 1000 };

// How samples with the same labels merge. Beyond MOST_SERIES, the lowest values of a LEAST gauge
// are kept, and the highest of any other.
enum merge { MERGE_SUM, MERGE_LEAST, MERGE_MOST };

struct sample {
    struct text labels;
    double value;
};

struct gauge {
    const char *name, *help; // the name is without its prefix
    enum merge merge;
    struct sample *samples;
    int count;
};

struct exposition {
    struct text text;
    int omitted; // series
};

// Returns the sample's labels, to be filled with labels_add(). A NaN is never written.
struct text *gauge_sample(struct gauge *gauge, double value);

// Empties `gauge`.
void gauge_write(struct exposition *out, struct gauge *gauge);

// A gauge without labels.
void gauge_write_one(struct exposition *out, const char *name, const char *help, double value);

#endif
