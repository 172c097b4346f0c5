#include "suite/sweep/judge/judge.h"

#include "record/curves.h"

// Fewer show a passing disturbance.
enum { ADJACENT_STRETCHES = 3 };

struct range {
    double least, most;
};

// NaN if one of them has no figure.
static struct range range_from(const struct epoch *first)
{
    struct range range = {INFINITY, 0};
    for (const struct epoch *epoch = first; epoch < first + ADJACENT_STRETCHES; epoch++) {
        if (isnan(epoch->busbw_gb_s))
            return (struct range){NAN, NAN};
        range = (struct range){fmin(range.least, epoch->busbw_gb_s),
                               fmax(range.most, epoch->busbw_gb_s)};
    }
    return range;
}

void judge_soak_slump(struct record *record, int64_t bytes, double tolerance)
{
    if (bytes < LARGE_BYTES || record_devices_are_shared(record))
        return;
    const struct epoch *history = record->history;
    double high = 0, low = INFINITY;
    int first = 0;
    for (int at = 0; at + ADJACENT_STRETCHES <= record->epoch_count; at++) {
        struct range range = range_from(&history[at]);
        high = fmax(high, range.least);
        first = range.most < low ? at : first;
        low = fmin(low, range.most);
    }
    double margin = record_has_devices(record) ? tolerance : fmax(tolerance, SHARED_MEMORY_MARGIN);
    double limit = high * (1 - margin);
    if (!(low < limit))
        return;
    int last = first;
    while (first > 0 && history[first - 1].busbw_gb_s < limit)
        first--;
    while (last + 1 < record->epoch_count && history[last + 1].busbw_gb_s < limit)
        last++;

    struct new_finding finding = finding_start(FINDING_FLAKY, TEST_BANDWIDTH);
    finding.severity = SEVERITY_WARN;
    finding.first_cycle = history[first].first_cycle;
    finding.last_cycle = history[last].first_cycle + history[last].cycles - 1;
    text_add(
        &finding.message,
        "For part of the soak, the bus bandwidth at %s was down to %s GB/s, from %s in another "
        "part. Any one slow rank or link could cause this, so none is named.",
        label_bytes((uint64_t)bytes).chars, label_figure(low).chars, label_figure(high).chars);
    text_add(&finding.remedy,
             "Look for heat, power capping or other jobs' traffic at that time. A soak "
             "that includes the links test names a single slow device.");
    record_add_finding(record, &finding);
}
