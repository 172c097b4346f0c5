// The curves of the bandwidth test, and the pass marks.
#include "report/html/parts.h"

#include "base/alloc.h"
#include "base/sort.h"
#include "report/html/chart.h"
#include "report/sweeps.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_SWEEPS = 18 };

struct curves {
    struct chart bandwidth, latency;
};

static void add_to_both(struct curves *curves, enum stroke stroke, const char *label, int64_t bytes,
                        double busbw_gb_s, double time_us)
{
    chart_add(&curves->bandwidth, stroke, label, (double)bytes, busbw_gb_s);
    chart_add(&curves->latency, stroke, label, (double)bytes, time_us);
}

static void plot_row(struct curves *curves, enum stroke stroke, const char *label,
                     const struct result *row)
{
    add_to_both(curves, stroke, label, row->key.bytes, row->busbw_gb_s, row->time_us);
}

static void plot_point(struct curves *curves, const struct sweep *sweep,
                       const struct sweep_point *point)
{
    const struct result *row = point->slowest;
    bool is_second = row->key.in_place != sweep->points[0].slowest->key.in_place;
    plot_row(curves, is_second ? STROKE_SECOND : STROKE_MAIN,
             row->key.in_place ? "in place" : "out of place", row);
    if (point->has_failed)
        plot_row(curves, STROKE_FAULT, "wrong data", row);
    if (is_second)
        return;
    if (row->key.group != NONE)
        plot_row(curves, STROKE_FAINT, "fastest group", point->fastest);
    else
        chart_add(&curves->latency, STROKE_FAINT, "99th percentile", (double)row->key.bytes,
                  row->p99_us);
}

static void plot_mark(struct curves *curves, const struct mark *mark)
{
    int64_t bytes = mark->key.bytes;
    double busbw = mark->min_busbw_gb_s, time_us = mark->max_time_us;
    bool is_missed = mark->status == MARK_MISSED && mark->kind != MARK_FOR_INFORMATION;
    if (mark->kind == MARK_BASELINE) {
        add_to_both(curves, STROKE_BASELINE, "baseline", bytes, mark->baseline_busbw_gb_s,
                    mark->baseline_time_us);
        add_to_both(curves, STROKE_LIMIT, "its tolerance", bytes, busbw, time_us);
    } else if (mark->kind == MARK_FOR_INFORMATION) {
        add_to_both(curves, STROKE_PUBLISHED, "for information", bytes, busbw, time_us);
    }
    // A mark with two limits may have missed only one.
    bool is_slow = is_missed && mark->busbw_gb_s < busbw,
         is_late = is_missed && mark->time_us > time_us;
    add_to_both(curves, STROKE_MISSED, "missed", bytes, is_slow ? busbw : NAN,
                is_late ? time_us : NAN);
    if (mark->kind == MARK_CRITERIA)
        add_to_both(curves, STROKE_MARK, "pass mark", bytes, is_slow ? NAN : busbw,
                    is_late ? NAN : time_us);
}

static void add_curves(struct text *out, const struct record *record, const struct sweep *sweep)
{
    struct curves curves = {{"Bus bandwidth, in GB/s", UNIT_BYTES, UNIT_GB_S},
                            {"Latency: the time of a call", UNIT_BYTES, UNIT_MICROSECONDS}};
    for (int i = 0; i < sweep->count; i++)
        plot_point(&curves, sweep, &sweep->points[i]);
    for (int i = 0; i < record->mark_count; i++)
        if (sweep_has(sweep, &record->marks[i].key))
            plot_mark(&curves, &record->marks[i]);
    markup_add(out, "<div class=\"charts\">\n");
    chart_draw(out, &curves.bandwidth);
    chart_draw(out, &curves.latency);
    markup_add(out, "</div>\n");
}

static void add_figures(struct text *out, const struct record *record, const struct sweep *sweep)
{
    markup_add(out, "<details><summary>Figures</summary>\n");
    bool has_methods = sweep->points[0].slowest->method.algorithm[0];
    char columns[SENTENCE_BYTES];
    PUT(columns,
        "#Size|Placement|#Time|#Algbw GB/s|#Busbw GB/s|#p50|#p99|#Max|#Calls|#Wrong|Slowest%s",
        has_methods ? "|Algorithm" : "");
    html_open_table(out, columns);
    int shown = 0, stride = (sweep->count + MOST_ROWS - 1) / MOST_ROWS;
    for (int i = (sweep->count - 1) % stride; i < sweep->count; i += stride, shown++) {
        const struct result *row = sweep->points[i].slowest;
        html_open_row(out);
        html_bytes(out, row->key.bytes);
        html_cell(out, row->key.in_place ? "in place" : "out of place");
        html_time(out, row->time_us);
        html_figure(out, row->algbw_gb_s);
        html_figure(out, row->busbw_gb_s);
        html_time(out, row->p50_us);
        html_time(out, row->p99_us);
        html_time(out, row->max_us);
        html_integer(out, row->iterations);
        html_integer(out, sweep->points[i].wrong);
        html_rank_cell(out, record, row->slowest_rank);
        if (has_methods)
            html_cell(out, label_method(&row->method).chars);
        html_close_row(out);
    }
    html_close_table(out, shown, sweep->count);
    markup_add(out, "</details>\n");
}

static int slowest_first(const void *left, const void *right)
{
    const struct result *a = *(const struct result *const *)left,
                        *b = *(const struct result *const *)right;
    double x = fmax(a->time_us, 0), y = fmax(b->time_us, 0);
    return x != y ? ORDER(y, x) : ORDER(a, b);
}

static void add_groups(struct text *out, const struct record *record, const struct sweep *sweep)
{
    const struct result_key *last = &sweep->points[sweep->count - 1].slowest->key;
    const struct result **rows = NEW_ARRAY(const struct result *, record->result_count);
    int count = 0;
    for (int i = 0; i < record->result_count; i++) {
        const struct result_key *key = &record->results[i].key;
        if (key->group != NONE && key->bytes == last->bytes && key->in_place == last->in_place &&
            key->root == last->root && sweep_has(sweep, key))
            rows[count++] = &record->results[i];
    }
    qsort((void *)rows, (size_t)count, sizeof(void *), slowest_first);
    markup_add(out, "<details open><summary>Each %s at %s</summary>\n", split_names[record->split],
               label_bytes((uint64_t)last->bytes).chars);
    html_open_table(out, "#Group|#Ranks|#Time|#Busbw GB/s|#Wrong|Slowest");
    int shown = 0;
    for (; shown < count && shown < MOST_ROWS; shown++) {
        html_open_row(out);
        html_integer(out, rows[shown]->key.group);
        html_integer(out, rows[shown]->rank_count);
        html_time(out, rows[shown]->time_us);
        html_figure(out, rows[shown]->busbw_gb_s);
        html_integer(out, rows[shown]->wrong);
        html_rank_cell(out, record, rows[shown]->slowest_rank);
        html_close_row(out);
    }
    html_close_table(out, shown, count);
    markup_add(out, "</details>\n");
    free((void *)rows);
}

static void add_sweep(struct text *out, const struct record *record, const struct sweep *sweep)
{
    const struct result *best = sweep->points[0].slowest;
    bool has_several = false;
    for (int i = 0; i < sweep->count; i++) {
        const struct sweep_point *point = &sweep->points[i];
        best = point->slowest->busbw_gb_s > best->busbw_gb_s ? point->slowest : best;
        has_several |= point->slowest != point->fastest;
    }
    struct text name = {0};
    result_name_case(&name, &best->key);
    markup_add(out, "<h3>%s <small>", text_chars(&name));
    text_free(&name);
    if (best->busbw_gb_s > 0)
        markup_add(out, "peaks at %s GB/s, at %s", label_figure(best->busbw_gb_s).chars,
                   label_bytes((uint64_t)best->key.bytes).chars);
    if (has_several)
        markup_add(out, " (the slowest %s at each size)",
                   best->key.group == NONE ? "root" : split_names[record->split]);
    markup_add(out, "</small></h3>\n");
    add_curves(out, record, sweep);
    add_figures(out, record, sweep);
    if (best->key.group != NONE)
        add_groups(out, record, sweep);
}

void html_sweeps(struct page *page)
{
    struct sweep_list list = sweeps_of(page->record);
    if (list.count > 0) {
        html_open_section(page, "bandwidth", "Bandwidth");
        int shown = 0;
        for (; shown < list.count && shown < MOST_SWEEPS; shown++)
            add_sweep(&page->body, page->record, &list.sweeps[shown]);
        html_say_cut(&page->body, shown, list.count);
        html_close_section(page);
    }
    sweeps_free(&list);
}

static enum tone tone_of(const struct record *record, const struct mark *mark)
{
    if (mark->kind == MARK_FOR_INFORMATION || mark->status == MARK_NOT_MEASURED)
        return TONE_NEUTRAL;
    return mark->status == MARK_MET           ? TONE_GOOD
           : summary_mark_fails(record, mark) ? TONE_BAD
                                              : TONE_DOUBT;
}

static void add_mark(struct text *out, const struct record *record, const struct mark *mark)
{
    struct text name = {0};
    summary_name_result(&name, record, &mark->key);
    html_open_row(out);
    html_status(out, tone_of(record, mark), mark_status_names[mark->status]);
    html_cell(out, mark_kind_names[mark->kind]);
    html_cell_of(out, &name);
    html_figure(out, mark->busbw_gb_s);
    html_figure(out, mark->min_busbw_gb_s);
    html_figure(out, mark->baseline_busbw_gb_s);
    html_time(out, mark->time_us);
    html_time(out, mark->max_time_us);
    html_cell(out, mark->source);
    html_close_row(out);
}

void html_marks(struct page *page)
{
    static const int WORST_FIRST[] = {MARK_MISSED, MARK_NOT_MEASURED, MARK_MET};
    const struct record *record = page->record;
    if (record->mark_count == 0)
        return;
    html_open_section(page, "marks", "Pass marks");
    html_open_table(&page->body,
                    "Status|Kind|Result|#Busbw GB/s|#At least|#Baseline|#Time|#At most|Source");
    int shown = 0;
    for (size_t turn = 0; turn < COUNT_OF(WORST_FIRST); turn++) {
        for (int i = 0; i < record->mark_count && shown < MOST_ROWS; i++) {
            if (record->marks[i].status == WORST_FIRST[turn]) {
                add_mark(&page->body, record, &record->marks[i]);
                shown++;
            }
        }
    }
    html_close_table(&page->body, shown, record->mark_count);
    html_close_section(page);
}
