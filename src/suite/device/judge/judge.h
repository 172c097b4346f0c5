// Judges what each device did by itself, in copy or compute. docs/dev/devices.md has the reasons.
#pragma once

#include "record/record.h"

enum { MOST_FIGURES = 4, DEVICE_RETESTS = 2 };

// Tells a wrong-data finding of these tests from that of the collectives, which gets rewritten.
enum { DEVICE_FINDING_SUBJECT = 1 };

// One thing that is timed on every device.
struct figure {
    const char *row;  // the `collective` of its result
    const char *verb; // "copies to the host"
    size_t member;    // of a device_identity, which keeps it; or 0
    bool is_together; // the node's other devices are at work on the same link or memory
};

struct device_subject {
    const struct figure *figures;
    int figure_count;
    const char *slow_remedy, *wrong_remedy;
};

// The first wrong element that a device gave.
struct device_mismatch {
    int figure;
    uint64_t index, expected, actual;
};

// What one rank has to tell after a pass.
struct device_report {
    double time_us[MOST_FIGURES];                     // of one call, in this pass
    int64_t calls[MOST_FIGURES], wrong[MOST_FIGURES]; // in all passes
    struct device_mismatch first;
    bool is_skipped;            // it cannot do the work, for the reason in `cause`
    bool is_bound_far;          // so its pinned memory is too
    char cause[SENTENCE_BYTES]; // the vendor's words on the device under load
};

static inline int64_t device_report_wrong(const struct device_report *report)
{
    int64_t wrong = 0;
    for (int figure = 0; figure < MOST_FIGURES; figure++)
        wrong += report->wrong[figure];
    return wrong;
}

// One device in one figure. Rates are in GB/s or TFLOPS.
struct standing {
    double best;        // of all passes
    double most, least; // of the first pass, and then of the retests alone
    double level;       // of its peers; NaN if it has none
    bool is_suspect;    // behind in every pass
    bool may_be_wiring; // it could be compared only with other places in its own node
};

struct device_scan {
    const struct device_subject *subject;
    int figure_count;      // those of the subject that were measured
    struct result_key key; // of its rows, but for their names
    double tolerance;      // as a share; NaN if speed is not to be judged
    bool is_full_size;     // or else memory was so short that the figures understate the devices
    int passes;
    struct standing *standings; // for each figure, every rank's
};

// Takes in one pass of all ranks. True if it needs another.
bool device_scan_add(struct device_scan *scan, const struct record *record,
                     const struct device_report *reports);

// Adds the rows, the devices' figures and the findings. `reports` are those of the last pass.
void device_scan_conclude(const struct device_scan *scan, struct record *record,
                          const struct device_report *reports);
