#include "report/prometheus_gauge.h"

#include "base/alloc.h"
#include "base/sort.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct text *gauge_sample(struct gauge *gauge, double value)
{
    struct sample *sample = APPEND(gauge->samples, gauge->count);
    sample->value = value;
    return &sample->labels;
}

static int by_labels(const void *left, const void *right)
{
    return strverscmp(text_chars(&((const struct sample *)left)->labels),
                      text_chars(&((const struct sample *)right)->labels));
}

static int by_value(const void *left, const void *right)
{
    double a = ((const struct sample *)left)->value, b = ((const struct sample *)right)->value;
    return a != b ? ORDER(a, b) : by_labels(left, right);
}

static double merged(enum merge merge, double a, double b)
{
    return merge == MERGE_SUM ? a + b : merge == MERGE_LEAST ? fmin(a, b) : fmax(a, b);
}

// node_exporter rejects a series that appears twice.
static void merge_samples(struct gauge *gauge)
{
    qsort(gauge->samples, (size_t)gauge->count, sizeof *gauge->samples, by_labels);
    int kept = 0;
    for (int i = 0; i < gauge->count; i++) {
        struct sample *sample = &gauge->samples[i];
        if (isfinite(sample->value) && (!kept || by_labels(&gauge->samples[kept - 1], sample))) {
            gauge->samples[kept++] = *sample;
            continue;
        }
        if (isfinite(sample->value))
            gauge->samples[kept - 1].value =
                merged(gauge->merge, gauge->samples[kept - 1].value, sample->value);
        text_free(&sample->labels);
    }
    gauge->count = kept;
}

void gauge_write(struct exposition *out, struct gauge *gauge)
{
    if (gauge->count == 0)
        return;
    merge_samples(gauge);
    int first = 0;
    if (gauge->count > MOST_SERIES) {
        qsort(gauge->samples, (size_t)gauge->count, sizeof *gauge->samples, by_value);
        first = gauge->merge == MERGE_LEAST ? 0 : gauge->count - MOST_SERIES;
        out->omitted += gauge->count - MOST_SERIES;
    }
    if (gauge->count > 0)
        text_add(&out->text, "# HELP ddpbench_%s %s\n# TYPE ddpbench_%s gauge\n", gauge->name,
                 gauge->help, gauge->name);
    for (int i = 0; i < gauge->count; i++) {
        struct text *labels = &gauge->samples[i].labels;
        if (i >= first && i < first + MOST_SERIES)
            text_add(&out->text, "ddpbench_%s%s%s%s %.12g\n", gauge->name,
                     labels->length ? "{" : "", text_chars(labels), labels->length ? "}" : "",
                     gauge->samples[i].value);
        text_free(labels);
    }
    free(gauge->samples);
    gauge->samples = NULL;
    gauge->count = 0;
}

void gauge_write_one(struct exposition *out, const char *name, const char *help, double value)
{
    struct gauge gauge = {name, help};
    gauge_sample(&gauge, value);
    gauge_write(out, &gauge);
}
