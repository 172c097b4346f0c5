#include "record/histogram.h"

#include <math.h>

static void widen(struct histogram *histogram, double least_us, double most_us, uint64_t samples)
{
    if (samples == 0)
        return;
    histogram->least_us = histogram->samples ? fmin(histogram->least_us, least_us) : least_us;
    histogram->most_us = fmax(histogram->most_us, most_us);
    histogram->samples += samples;
}

void histogram_add(struct histogram *histogram, double us)
{
    double bucket = log2(fmax(us, 1)) * HISTOGRAM_BUCKETS_PER_OCTAVE;
    histogram->buckets[(int)fmin(bucket, HISTOGRAM_BUCKETS - 1)]++;
    widen(histogram, us, us, 1);
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
    for (int i = 0; i < HISTOGRAM_BUCKETS; i++)
        into->buckets[i] += from->buckets[i];
    widen(into, from->least_us, from->most_us, from->samples);
}

double histogram_percentile(const struct histogram *histogram, double percent)
{
    if (histogram->samples == 0)
        return NAN;
    uint64_t wanted = (uint64_t)ceil(percent / 100 * (double)histogram->samples);
    if (wanted <= 1)
        return histogram->least_us;
    if (wanted >= histogram->samples)
        return histogram->most_us;
    int bucket = 0;
    for (uint64_t seen = histogram->buckets[0]; seen < wanted; seen += histogram->buckets[bucket])
        bucket++;
    double middle = exp2((bucket + 0.5) / HISTOGRAM_BUCKETS_PER_OCTAVE);
    return fmin(fmax(middle, histogram->least_us), histogram->most_us);
}
