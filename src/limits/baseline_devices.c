// Devices against their own earlier copy and compute figures, found by UUID.
#include "limits/baseline.h"

#include "limits/marks.h"

static const struct figure {
    int test;
    size_t offset;
    const char *name, *unit;
} FIGURES[] = {
    {TEST_COPY, offsetof(struct device_identity, copy_in_gb_s), "copies from the host", "GB/s"},
    {TEST_COPY, offsetof(struct device_identity, copy_out_gb_s), "copies to the host", "GB/s"},
    {TEST_COMPUTE, offsetof(struct device_identity, compute_tflops), "computes", "TFLOPS"},
};
static const struct figure *const END = FIGURES + COUNT_OF(FIGURES);

// NaN if it has none. `rank` may be NONE.
static double value_of(const struct figure *figure, const struct record *record, int rank)
{
    if (rank == NONE || !record->ranks[rank].device.is_present)
        return NAN;
    double value = *(const double *)((const char *)&record->ranks[rank].device + figure->offset);
    return value > 0 ? value : NAN;
}

unsigned baseline_device_tests(const struct record *record)
{
    unsigned tests = 0;
    for (int rank = 0; rank < record->rank_count; rank++)
        for (const struct figure *figure = FIGURES; figure < END; figure++)
            tests |= (unsigned)(value_of(figure, record, rank) > 0) << figure->test;
    return tests;
}

int baseline_timed_devices(const struct record *baseline, const struct record *record)
{
    int *old_rank_of = baseline_match_ranks(record, baseline, BY_UUID), count = 0;
    for (int rank = 0; rank < record->rank_count; rank++) {
        bool has_figure = false;
        for (const struct figure *figure = FIGURES; figure < END; figure++)
            has_figure |= record->tests[figure->test] != TEST_NOT_ASKED &&
                          value_of(figure, baseline, old_rank_of[rank]) > 0;
        count += has_figure;
    }
    free(old_rank_of);
    return count;
}

// Returns how many devices were compared.
static int judge_test(struct record *record, const struct record *baseline, const int *old_rank_of,
                      int test, double tolerance)
{
    struct new_finding finding = finding_start(FINDING_REGRESSION, test);
    struct {
        const struct figure *figure;
        int rank;
        double share;
    } worst = {.share = 1 - tolerance};
    int compared = 0, measured = 0, unmeasured = 0;
    for (int rank = 0; rank < record->rank_count; rank++) {
        double least = NAN;
        bool is_measured = false, was_measured = false;
        for (const struct figure *figure = FIGURES; figure < END; figure++) {
            double value = figure->test == test ? value_of(figure, record, rank) : NAN;
            double old = figure->test == test ? value_of(figure, baseline, old_rank_of[rank]) : NAN;
            double share = value / old;
            was_measured |= old > 0;
            is_measured |= value > 0;
            least = fmin(least, share);
            if (share < worst.share) {
                worst.figure = figure;
                worst.rank = rank;
                worst.share = share;
            }
        }
        measured += is_measured;
        compared += !isnan(least);
        record->ranks[rank].baseline_tests |= (uint64_t)!isnan(least) << test;
        bool is_lacking = was_measured && !is_measured && record->tests[test] == TEST_FINISHED;
        unmeasured += is_lacking;
        record->ranks[rank].unmeasured_tests |= (uint64_t)is_lacking << test;
        if (least < 1 - tolerance)
            finding_blame(&finding, rank);
    }
    if (compared < measured)
        marks_note(record, MARK_BASELINE, "it has %s figures of %d of these %d device%s.",
                   test_names[test], compared, measured, plural(measured));
    if (unmeasured > 0)
        marks_note(record, MARK_BASELINE,
                   "it has %s figures of %d device%s, and this run could not measure them.",
                   test_names[test], unmeasured, plural(unmeasured));
    if (!worst.figure) {
        finding_discard(&finding);
        return compared;
    }
    text_add(&finding.message,
             "More than %g%% slower in %s than in the baseline: ", 100 * tolerance,
             test_names[test]);
    record_name_blamed(record, &finding.message, &finding);
    text_add(&finding.message, ". Rank %d, %s, %s at %s %s against %s.", worst.rank,
             record->ranks[worst.rank].device.uuid, worst.figure->name,
             label_figure(value_of(worst.figure, record, worst.rank)).chars, worst.figure->unit,
             label_figure(value_of(worst.figure, baseline, old_rank_of[worst.rank])).chars);
    text_add(&finding.remedy,
             "%s If many have slowed, compare the two reports' inventories (-v) for a changed "
             "driver, library or setting.",
             finding_kinds[FINDING_SLOW_DEVICE].remedy);
    record_add_finding(record, &finding);
    return compared;
}

int judge_baseline_devices(struct record *record, const struct record *baseline, double tolerance)
{
    int *old_rank_of = baseline_match_ranks(record, baseline, BY_UUID);
    int compared = judge_test(record, baseline, old_rank_of, TEST_COPY, tolerance);
    compared += judge_test(record, baseline, old_rank_of, TEST_COMPUTE, tolerance);
    free(old_rank_of);
    return compared;
}
