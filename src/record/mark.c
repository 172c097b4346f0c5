#include "record/mark.h"

#include "record/curves.h"

// A stored figure has 12 digits, and must meet a limit that was copied from it.
static const double ROUNDING = 1e-10;

static bool lacks(double figure, double limit)
{
    return isnan(figure) && !isnan(limit);
}

void mark_assess(struct mark *mark)
{
    bool has_limit =
        !isnan(mark->min_busbw_gb_s) || !isnan(mark->max_time_us) || !isnan(mark->min_tflops);
    bool lacks_figure = (!has_limit && mark->kind == MARK_CRITERIA) ||
                        lacks(mark->busbw_gb_s, mark->min_busbw_gb_s) ||
                        lacks(mark->time_us, mark->max_time_us) ||
                        lacks(mark->tflops, mark->min_tflops);
    bool misses = mark->busbw_gb_s < mark->min_busbw_gb_s * (1 - ROUNDING) ||
                  mark->time_us > mark->max_time_us * (1 + ROUNDING) ||
                  mark->tflops < mark->min_tflops * (1 - ROUNDING);
    mark->status = misses ? MARK_MISSED : lacks_figure ? MARK_NOT_MEASURED : MARK_MET;
}

double mark_attainment(const struct mark *mark)
{
    return fmin(fmin(mark->busbw_gb_s / mark->min_busbw_gb_s, mark->max_time_us / mark->time_us),
                mark->tflops / mark->min_tflops);
}

bool mark_is_due(const struct record *record, const struct mark *mark)
{
    int state = record->tests[mark->key.test];
    return state == TEST_FINISHED || state == TEST_NOT_ASKED;
}

static void take_if_worse(struct mark *mark, struct mark fresh)
{
    mark_assess(&fresh);
    fresh.within_noise = false;
    if (mark->status != MARK_MISSED && fresh.status != MARK_MET)
        *mark = fresh;
}

void marks_reassess(struct record *record)
{
    if (record_devices_are_shared(record))
        return;
    struct curves curves = curves_of(record);
    for (int i = 0; i < record->mark_count; i++) {
        struct mark *mark = &record->marks[i], by_row = *mark;
        take_if_worse(mark, *mark);
        const struct result *row = curves_row(&curves, &mark->key);
        if (!row)
            continue;
        by_row.busbw_gb_s = row_was_measured(row) ? row->busbw_gb_s : NAN;
        by_row.time_us = row_was_measured(row) ? row->time_us : NAN;
        take_if_worse(mark, by_row);
    }
    curves_free(&curves);
}
