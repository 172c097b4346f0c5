// What happened when: the course of a soak, and the phases of the run.
#include "report/html/parts.h"

#include "base/sort.h"

enum { MOST_PHASES = 64 };

static void plot_epoch(struct chart *chart, const struct epoch *epoch, double mean, double worst)
{
    chart_add(chart, STROKE_MAIN, "mean", epoch->elapsed_s, mean);
    chart_add(chart, STROKE_FAINT, "worst cycle", epoch->elapsed_s, worst);
    if (epoch->faulty_cycles > 0)
        chart_add(chart, STROKE_FAULT, "a fault was found", epoch->elapsed_s, mean);
}

void html_soak(struct page *page)
{
    const struct record *record = page->record;
    if (record->epoch_count == 0 || record->cycles < 2)
        return;
    struct chart bandwidth = {"Bus bandwidth at the largest size, in GB/s", UNIT_SECONDS,
                              UNIT_GB_S},
                 latency = {"Latency", UNIT_SECONDS, UNIT_MICROSECONDS};
    for (int i = 0; i < record->epoch_count; i++) {
        const struct epoch *epoch = &record->history[i];
        plot_epoch(&bandwidth, epoch, epoch->busbw_gb_s, epoch->worst_busbw_gb_s);
        plot_epoch(&latency, epoch, epoch->latency_us, epoch->worst_latency_us);
    }
    struct text course = {0};
    summary_soak(&course, record);
    markup_add(&page->body, "<p>%s.</p>\n", course.chars);
    text_free(&course);
    bool has_curve = latency.series[STROKE_MAIN].count > 0;
    chart_draw_pair(&page->body, &bandwidth, &latency);
    struct grid grid = {0};
    grid_of_soak(&grid, record, MOST_ROWS);
    html_folded(page, &grid, 0, !has_curve, "Figures");
}

struct phase {
    const char *name;
    double start_us, end_us; // of the first rank and the last
    const struct span *longest;
    double *durations;
    int count;
};

static void add_span(struct phase *phases, int *count, const struct span *span)
{
    int at = 0;
    while (at < *count && strcmp(phases[at].name, span->name) != 0)
        at++;
    if (at == MOST_PHASES || !isfinite(span->start_us + span->duration_us))
        return;
    struct phase *phase = &phases[at];
    if (at == *count)
        phases[(*count)++] = (struct phase){span->name, NAN, NAN, span};
    phase->start_us = fmin(phase->start_us, span->start_us);
    phase->end_us = fmax(phase->end_us, span->start_us + span->duration_us);
    phase->longest = span->duration_us > phase->longest->duration_us ? span : phase->longest;
    *APPEND(phase->durations, phase->count) = span->duration_us;
}

static double percent_of(double us, double whole_us)
{
    return fmin(fmax(100 * us / whole_us, 0), 100);
}

void html_timeline(struct page *page)
{
    const struct record *record = page->record;
    struct phase phases[MOST_PHASES];
    int count = 0;
    for (int i = 0; i < record->span_count; i++)
        if (!summary_enclosing_span(record, i))
            add_span(phases, &count, &record->timeline[i]);
    double end_us = 1;
    for (int i = 0; i < count; i++)
        end_us = fmax(end_us, phases[i].end_us);
    struct grid grid = {0};
    for (struct phase *phase = phases; phase < END_OF(phases, count); phase++) {
        grid_words(&grid, "Phase", PAGE_ONLY, phase->name);
        markup_add(grid_add(&grid, "From the first rank's start to the last one's end", PAGE_ONLY,
                            CELL_MARKUP, NAN),
                   "<td class=\"bar\" data-o=\"%.0f\"><i style=\"margin-left:%.1f%%;width:%.1f%%\">"
                   "</i></td>",
                   phase->start_us, percent_of(phase->start_us, end_us),
                   percent_of(phase->end_us - phase->start_us, end_us));
        grid_time(&grid, "Median", PAGE_ONLY, sort_quantile(phase->durations, phase->count, 0.5));
        grid_time(&grid, "Longest", PAGE_ONLY, phase->longest->duration_us);
        grid_rank(&grid, "Longest on", PAGE_ONLY, phase->longest->rank);
        free(phase->durations);
    }
    html_table(page, &grid, count);
}
