// How a soak is going, and how it went.
#include "report/text/parts.h"

#include "record/history.h"
#include "report/summary.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static const double LINE_EVERY_SECONDS = 5;
enum { MOST_LINES = 8 };

static double setting(const struct record *record, const char *name)
{
    const char *value = record_setting(record, name);
    return value ? strtod(value, NULL) : 0;
}

// Infinite for a soak that runs until it is signalled.
static double seconds_left(const struct record *record, double elapsed)
{
    double duration = setting(record, "duration"), cycles = setting(record, "run_cycles");
    return fmin(duration > 0 ? duration - elapsed : INFINITY,
                cycles > 0 ? elapsed * (cycles / (double)record->cycles - 1) : INFINITY);
}

void text_soak_progress(struct text *out, const struct record *record, struct text_view *view)
{
    if (record->epoch_count == 0 || record->cycles == view->cycles)
        return;
    const struct epoch *last = &record->history[record->epoch_count - 1];
    bool is_first = view->cycles == 0;
    view->cycles = record->cycles;
    if (!is_first && last->elapsed_s - view->cycle_shown_at_s < LINE_EVERY_SECONDS)
        return;
    view->cycle_shown_at_s = last->elapsed_s;
    int failures = 0;
    for (int i = 0; i < record->finding_count; i++)
        failures += record->findings[i].severity == SEVERITY_FAIL;
    text_add(out, "%s%s  cycle %" PRId64 " done, %d failure%s", is_first ? "\n" : "", last->ended,
             record->cycles, failures, plural(failures));
    double left = seconds_left(record, last->elapsed_s);
    if (isfinite(left))
        text_add(out, ", %s left\n", summary_clock(left).chars);
    else
        text_add(out, "; SIGUSR1 ends the soak\n");
}

void text_soak(struct text *out, const struct record *record)
{
    if (record->epoch_count == 0)
        return;
    struct epoch all = history_sum(record->history, record->epoch_count);
    struct text body = {0};
    summary_soak(&body, record);
    const char *slump = text_status_of_findings(record, FINDING_FLAKY);
    text_section(out, "soak", all.faulty_cycles > 0 ? "FAIL" : slump ? slump : "ok", &body);
    text_add(out, "%20s %13s %7s %7s %9s %9s %7s\n", "until", "cycles", "busbw", "worst", "latency",
             "worst", "faulty");
    int step = (record->epoch_count + MOST_LINES - 1) / MOST_LINES;
    for (int at = 0; at < record->epoch_count; at += step) {
        struct epoch part =
            history_sum(record->history + at,
                        at + step < record->epoch_count ? step : record->epoch_count - at);
        char cycles[2 * NAME_BYTES];
        PUT(cycles, part.cycles == 1 ? "%" PRId64 : "%" PRId64 "-%" PRId64, part.first_cycle,
            part.first_cycle + part.cycles - 1);
        text_add(out, "%20s %13s %7s %7s %9s %9s %7s\n", part.ended, cycles,
                 label_figure(part.busbw_gb_s).chars, label_figure(part.worst_busbw_gb_s).chars,
                 label_microseconds(part.latency_us).chars,
                 label_microseconds(part.worst_latency_us).chars,
                 label_count(part.faulty_cycles).chars);
    }
}
