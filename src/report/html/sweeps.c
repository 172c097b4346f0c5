// The curves and the figures of each sweep.
#include "report/html/parts.h"

enum { MOST_SWEEPS = 18 };

// One test, collective, type and operation, with a point for each size and placement.
struct sweep {
    struct sweep_point *points;
    int count;
    bool has_roots; // several, of which each point is the slowest
};

struct charts {
    struct chart bandwidth, latency;
};

static void add_to_both(struct charts *charts, enum stroke stroke, const char *label, int64_t bytes,
                        double busbw_gb_s, double time_us)
{
    chart_add(&charts->bandwidth, stroke, label, (double)bytes, busbw_gb_s);
    chart_add(&charts->latency, stroke, label, (double)bytes, time_us);
}

static void plot_row(struct charts *charts, enum stroke stroke, const char *label,
                     const struct result *row)
{
    add_to_both(charts, stroke, label, row->key.bytes, row->busbw_gb_s, row->time_us);
}

static void plot_point(struct charts *charts, const struct sweep_point *point, bool is_second)
{
    const struct result *row = point->slowest;
    plot_row(charts, is_second ? STROKE_SECOND : STROKE_MAIN,
             row->key.in_place ? "in place" : "out of place", row);
    if (point->wrong > 0 || row->status == RESULT_FAIL)
        plot_row(charts, STROKE_FAULT, "wrong data", row);
    if (!is_second && row->key.group != NONE)
        plot_row(charts, STROKE_FAINT, "fastest group", point->fastest);
    else if (!is_second)
        chart_add(&charts->latency, STROKE_FAINT, "99th percentile", (double)row->key.bytes,
                  row->p99_us);
}

static void plot_mark(struct charts *charts, const struct mark *mark)
{
    int64_t bytes = mark->key.bytes;
    double busbw = mark->min_busbw_gb_s, time_us = mark->max_time_us;
    bool is_missed = mark->status == MARK_MISSED && mark->kind != MARK_FOR_INFORMATION;
    if (mark->kind == MARK_BASELINE) {
        add_to_both(charts, STROKE_BASELINE, "baseline", bytes, mark->baseline_busbw_gb_s,
                    mark->baseline_time_us);
        add_to_both(charts, STROKE_LIMIT, "its tolerance", bytes, busbw, time_us);
    } else if (mark->kind == MARK_FOR_INFORMATION) {
        add_to_both(charts, STROKE_PUBLISHED, "for information", bytes, busbw, time_us);
    }
    // A mark with two limits may have missed only one.
    bool is_slow = is_missed && mark->busbw_gb_s < busbw,
         is_late = is_missed && mark->time_us > time_us;
    add_to_both(charts, STROKE_MISSED, "missed", bytes, is_slow ? busbw : NAN,
                is_late ? time_us : NAN);
    if (mark->kind == MARK_CRITERIA)
        add_to_both(charts, STROKE_MARK, "pass mark", bytes, is_slow ? NAN : busbw,
                    is_late ? NAN : time_us);
}

static void add_curves(struct text *out, const struct record *record, const struct sweep *sweep)
{
    const struct result_key *key = &sweep->points->rows->key;
    struct charts charts = {{"Bus bandwidth, in GB/s", UNIT_BYTES, UNIT_GB_S},
                            {"Latency: the time of a call", UNIT_BYTES, UNIT_MICROSECONDS}};
    for (int i = 0; i < sweep->count; i++)
        plot_point(&charts, &sweep->points[i],
                   sweep->points[i].rows->key.in_place != key->in_place);
    for (int i = 0; i < record->mark_count; i++)
        if (summary_same_sweep(key, &record->marks[i].key))
            plot_mark(&charts, &record->marks[i]);
    chart_draw_pair(out, &charts.bandwidth, &charts.latency);
}

static void add_title(struct text *out, const struct record *record, const struct sweep *sweep)
{
    const struct sweep_point *last = &sweep->points[sweep->count - 1];
    const struct result *best = last->slowest;
    for (int i = 0; i < sweep->count; i++)
        if (sweep->points[i].slowest->busbw_gb_s > best->busbw_gb_s || isnan(best->busbw_gb_s))
            best = sweep->points[i].slowest;
    struct text name = {0};
    result_name_case(&name, &best->key);
    markup_add(out, "<h3>%s <small>%s test", text_chars(&name), test_names[best->key.test]);
    text_free(&name);
    if (best->busbw_gb_s > 0)
        markup_add(out, "; peaks at %s GB/s, at %s", label_figure(best->busbw_gb_s).chars,
                   label_bytes((uint64_t)best->key.bytes).chars);
    if (last->count > 1 || sweep->has_roots)
        markup_add(out, "; the slowest %s at each size",
                   last->count > 1 ? split_names[record->split] : "root");
    markup_add(out, "</small></h3>\n");
}

static void add_sweep(struct page *page, const struct sweep *sweep)
{
    add_title(&page->body, page->record, sweep);
    add_curves(&page->body, page->record, sweep);
    struct grid grid = {0};
    int stride = (sweep->count + MOST_ROWS - 1) / MOST_ROWS;
    for (int i = (sweep->count - 1) % stride; i < sweep->count; i += stride)
        grid_of_point(&grid, &sweep->points[i]);
    html_folded(page, &grid, sweep->count, false, "Figures");

    const struct sweep_point *last = &sweep->points[sweep->count - 1];
    if (last->rows->key.group == NONE)
        return;
    char title[SENTENCE_BYTES];
    PUT(title, "Each %s at %s", split_names[page->record->split],
        label_bytes((uint64_t)last->rows->key.bytes).chars);
    grid_of_groups(&grid, page->record, last, MOST_ROWS);
    html_folded(page, &grid, last->count, true, title);
}

static void add_point(struct sweep *sweep, struct sweep_point point)
{
    const struct result_key *key = &point.rows->key;
    sweep->has_roots |= sweep->count > 0 && sweep->points->rows->key.root != key->root;
    for (int i = 0; sweep->has_roots && i < sweep->count; i++) {
        struct sweep_point *same = &sweep->points[i];
        if (same->rows->key.bytes == key->bytes && same->rows->key.in_place == key->in_place) {
            point.wrong = same->wrong += point.wrong > 0 ? point.wrong : 0;
            *same = point.slowest->time_us > same->slowest->time_us ? point : *same;
            return;
        }
    }
    *APPEND(sweep->points, sweep->count) = point;
}

void html_sweeps(struct page *page)
{
    struct sweep *sweeps = NULL;
    int count = 0;
    struct sweep_point point;
    for (int at = 0; at < page->record->result_count; at += point.count) {
        point = summary_point(page->record, at);
        const struct result *row = point.slowest;
        if (!summary_is_in_sweep(page->record, row) || row->status == RESULT_SKIPPED ||
            row->key.bytes < 0)
            continue;
        bool goes_on =
            sweeps && summary_same_sweep(&sweeps[count - 1].points->rows->key, &row->key);
        struct sweep *sweep = goes_on ? &sweeps[count - 1] : APPEND(sweeps, count);
        add_point(sweep, point);
    }
    for (int i = 0; i < count; i++) {
        if (i < MOST_SWEEPS)
            add_sweep(page, &sweeps[i]);
        free(sweeps[i].points);
    }
    html_say_cut(&page->body, MOST_SWEEPS, count);
    free(sweeps);
}
