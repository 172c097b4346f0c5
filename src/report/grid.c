#include "report/grid.h"

#include "base/sort.h"

struct text *grid_add(struct grid *grid, const char *heading, int width, enum cell_kind kind,
                      double value)
{
    bool is_in_first_row = grid->count == grid->columns &&
                           (grid->count == 0 || strcmp(heading, grid->cells->heading) != 0);
    grid->columns += is_in_first_row;
    struct cell *cell = APPEND(grid->cells, grid->count);
    *cell = (struct cell){heading, width, kind, value};
    return &cell->text;
}

struct text *grid_text(struct grid *grid, const char *heading)
{
    return grid_add(grid, heading, PAGE_ONLY, CELL_WORDS, NAN);
}

void grid_id(struct grid *grid, const char *heading, const char *id)
{
    text_add(grid_add(grid, heading, PAGE_ONLY, CELL_ID, NAN), "%s", id);
}

void grid_words(struct grid *grid, const char *heading, int width, const char *words)
{
    text_add(grid_add(grid, heading, width, CELL_WORDS, NAN), "%s", words);
}

void grid_count(struct grid *grid, const char *heading, int width, int64_t count)
{
    text_add(grid_add(grid, heading, width, CELL_COUNT, count == NONE ? NAN : (double)count), "%s",
             label_count(count).chars);
}

void grid_rank(struct grid *grid, const char *heading, int width, int rank)
{
    text_add(grid_add(grid, heading, width, CELL_RANK, rank == NONE ? NAN : (double)rank),
             rank == NONE ? "-" : "%d", rank);
}

void grid_figure(struct grid *grid, const char *heading, int width, double value)
{
    text_add(grid_add(grid, heading, width, CELL_FIGURE, value), "%s", label_figure(value).chars);
}

void grid_time(struct grid *grid, const char *heading, int width, double us)
{
    text_add(grid_add(grid, heading, width, CELL_FIGURE, us), "%s", label_microseconds(us).chars);
}

void grid_bytes(struct grid *grid, const char *heading, int width, int64_t bytes)
{
    text_add(grid_add(grid, heading, width, CELL_FIGURE, bytes == NONE ? NAN : (double)bytes), "%s",
             bytes == NONE ? "-" : label_bytes((uint64_t)bytes).chars);
}

void grid_status(struct grid *grid, int width, enum tone tone, const char *word)
{
    text_add(grid_add(grid, "Status", width, CELL_STATUS, tone), "%s", word);
}

void grid_free(struct grid *grid)
{
    for (int i = 0; i < grid->count; i++)
        text_free(&grid->cells[i].text);
    free(grid->cells);
    *grid = (struct grid){0};
}

// How much less time the fastest rank took than the slowest.
static void add_spread(struct grid *grid, double fastest_us, double slowest_us)
{
    double percent = slowest_us > 0 ? 100 * (1 - fastest_us / slowest_us) : 0;
    text_add(grid_add(grid, "Spread", 6, CELL_FIGURE, percent), "%.0f%%", fmax(percent, 0));
}

void grid_of_point(struct grid *grid, const struct sweep_point *point)
{
    const struct result *row = point->slowest;
    double fastest_us = row->time_us;
    for (int i = 0; i < row->rank_count; i++)
        fastest_us = fmin(fastest_us, row->per_rank[i].time_us);
    grid_bytes(grid, "Size", 9, row->key.bytes);
    grid_words(grid, "Place", 5, row->key.in_place ? "in" : "out");
    grid_count(grid, "Root", PAGE_ONLY, row->key.root);
    grid_time(grid, "Time", 8, row->time_us);
    grid_figure(grid, "Algbw, GB/s", 7, row->algbw_gb_s);
    grid_figure(grid, "Busbw, GB/s", 7, row->busbw_gb_s);
    grid_time(grid, "p50", 8, row->p50_us);
    grid_time(grid, "p99", 8, row->p99_us);
    grid_time(grid, "Max", PAGE_ONLY, row->max_us);
    grid_count(grid, "Calls", PAGE_ONLY, row->iterations);
    grid_rank(grid, "Slowest", 7, row->slowest_rank);
    add_spread(grid, fastest_us, row->time_us);
    grid_count(grid, "Wrong", 5, point->wrong);
    grid_words(grid, "Algorithm", PAGE_ONLY, label_method(&row->method).chars);
}

static int slowest_first(const void *left, const void *right)
{
    const struct result *a = left, *b = right;
    double x = fmax(a->time_us, 0), y = fmax(b->time_us, 0);
    return x != y ? ORDER(y, x) : ORDER(a->key.group, b->key.group);
}

void grid_of_groups(struct grid *grid, const struct record *record, const struct sweep_point *point,
                    int most)
{
    struct result *rows = NEW_ARRAY(struct result, point->count);
    memcpy(rows, point->rows, (size_t)point->count * sizeof *rows);
    qsort(rows, (size_t)point->count, sizeof *rows, slowest_first);
    for (const struct result *row = rows; row - rows < point->count && row - rows < most; row++) {
        bool is_node = record->split == SPLIT_NODE && row->rank_count > 0;
        grid_count(grid, "Group", 9, row->key.group);
        grid_count(grid, "Ranks", 6, row->rank_count);
        grid_time(grid, "Time", 9, row->time_us);
        grid_figure(grid, "Busbw, GB/s", 7, row->busbw_gb_s);
        grid_count(grid, "Wrong", 5, row->wrong);
        grid_rank(grid, "Slowest", PAGE_ONLY, row->slowest_rank);
        text_add(grid_add(grid, "Host", is_node ? -1 : PAGE_ONLY, CELL_WORDS, NAN), "%.38s",
                 is_node ? record->ranks[row->per_rank[0].rank].host : "");
    }
    free(rows);
}

void grid_of_mark(struct grid *grid, const struct record *record, const struct mark *mark)
{
    bool is_baseline = mark->kind == MARK_BASELINE;
    enum tone tone = mark->kind == MARK_FOR_INFORMATION  ? TONE_NEUTRAL
                     : mark->status == MARK_NOT_MEASURED ? TONE_NEUTRAL
                     : mark->status == MARK_MET          ? TONE_GOOD
                     : summary_mark_fails(record, mark)  ? TONE_BAD
                                                         : TONE_DOUBT;
    grid_status(grid, 16, tone, mark_status_names[mark->status]);
    grid_words(grid, "Kind", PAGE_ONLY, mark_kind_names[mark->kind]);
    struct result_key sweep = mark->key;
    sweep.bytes = NONE;
    summary_name_result(grid_text(grid, "Result"), record, &sweep);
    grid_bytes(grid, "Size", 9, mark->key.bytes);
    // The terminal has no room for columns of TFLOPS, and names the unit above the row.
    bool is_compute = mark->key.test == TEST_COMPUTE;
    grid_figure(grid, "Busbw, GB/s", is_compute ? PAGE_ONLY : 7, mark->busbw_gb_s);
    grid_figure(grid, "TFLOPS", is_compute ? 7 : PAGE_ONLY, mark->tflops);
    grid_figure(grid, "At least", is_baseline ? PAGE_ONLY : 8,
                is_compute ? mark->min_tflops : mark->min_busbw_gb_s);
    grid_figure(grid, "Before", is_baseline ? 8 : PAGE_ONLY, mark->baseline_busbw_gb_s);
    grid_time(grid, "Time", 8, mark->time_us);
    grid_time(grid, "At most", is_baseline ? PAGE_ONLY : 8, mark->max_time_us);
    grid_time(grid, "Before", is_baseline ? 8 : PAGE_ONLY, mark->baseline_time_us);
    grid_words(grid, "Source", PAGE_ONLY, mark->source);
}

struct label label_bucket(const struct workload *workload)
{
    struct label label;
    if (isnan(workload->bucket_mb))
        PUT(label.chars, "%s", workload->test == TEST_DDP ? "default" : "-");
    else
        PUT(label.chars, workload->bucket_mb < 1e4 ? "%.4g MiB" : "%.0f MiB", workload->bucket_mb);
    return label;
}

void grid_of_workload(struct grid *grid, const struct workload *workload)
{
    grid_words(grid, "Bucket", 9, label_bucket(workload).chars);
    grid_count(grid, "Calls", 5, workload->call_count);
    grid_bytes(grid, "Data", PAGE_ONLY, workload->bytes);
    grid_time(grid, "Step", 8, workload->step_time_us);
    grid_time(grid, "Min", 8, workload->fastest_step_us);
    grid_time(grid, "Max", 8, workload->slowest_step_us);
    add_spread(grid, workload->fastest_rank_us, workload->step_time_us);
    grid_rank(grid, "Slowest", 7, workload->slowest_rank);
    grid_figure(grid, "Algbw, GB/s", 7, workload->algbw_gb_s);
    grid_figure(grid, "Busbw, GB/s", 7, workload->busbw_gb_s);
    grid_count(grid, "Wrong", 5, workload->wrong);
}

void grid_of_calls(struct grid *grid, const struct workload *workload, int most)
{
    for (int i = 0; i < workload->call_count && i < most; i++) {
        grid_count(grid, "Call", 9, i + 1);
        grid_words(grid, "Collective", -13, workload->calls[i].collective);
        grid_bytes(grid, "Size", 9, workload->calls[i].bytes);
        grid_time(grid, "Time", 8, workload->calls[i].time_us);
    }
}

void grid_of_soak(struct grid *grid, const struct record *record, int most)
{
    int count = record->epoch_count, step = (count + most - 1) / most;
    for (int at = 0; at < count; at += step) {
        struct epoch part =
            history_sum(record->history + at, at + step < count ? step : count - at);
        grid_words(grid, "Until", 20, part.ended);
        text_add(grid_add(grid, "Cycles", 13, CELL_FIGURE, (double)part.first_cycle),
                 part.cycles == 1 ? "%" PRId64 : "%" PRId64 "-%" PRId64, part.first_cycle,
                 part.first_cycle + part.cycles - 1);
        grid_figure(grid, "Busbw, GB/s", 7, part.busbw_gb_s);
        grid_figure(grid, "Worst", 7, part.worst_busbw_gb_s);
        grid_time(grid, "Latency", 9, part.latency_us);
        grid_time(grid, "Worst", 9, part.worst_latency_us);
        grid_count(grid, "Faulty", 7, part.faulty_cycles);
    }
}
