// Tables that are described once, for both the terminal and the page.
#pragma once

#include "report/summary.h"

enum cell_kind {
    CELL_WORDS,
    CELL_ID,
    CELL_COUNT,
    CELL_RANK,
    CELL_FIGURE,
    CELL_STATUS,
    CELL_MARKUP
};

// The worst sorts first.
enum tone { TONE_BAD, TONE_DOUBT, TONE_NEUTRAL, TONE_GOOD };

enum { PAGE_ONLY = 0 };

struct cell {
    const char *heading; // the terminal shows it in lower case, and only up to a comma
    int width;           // in the terminal: negative to align it left, or PAGE_ONLY
    enum cell_kind kind;
    double value; // that it sorts by; NaN if there is none
    struct text text;
};

// Cells in reading order. A row ends where the first heading comes again. Zero is empty.
struct grid {
    struct cell *cells;
    int count, columns;
};

// Returns the cell's text, to be filled before the next cell is added.
struct text *grid_add(struct grid *grid, const char *heading, int width, enum cell_kind kind,
                      double value);
struct text *grid_text(struct grid *grid, const char *heading);       // words, on the page only
void grid_id(struct grid *grid, const char *heading, const char *id); // likewise
void grid_words(struct grid *grid, const char *heading, int width, const char *words);
void grid_count(struct grid *grid, const char *heading, int width, int64_t count);
void grid_rank(struct grid *grid, const char *heading, int width, int rank);
void grid_figure(struct grid *grid, const char *heading, int width, double value);
void grid_time(struct grid *grid, const char *heading, int width, double us);
void grid_bytes(struct grid *grid, const char *heading, int width, int64_t bytes);
void grid_status(struct grid *grid, int width, enum tone tone, const char *word);
void grid_free(struct grid *grid);

// Each adds one row.
void grid_of_point(struct grid *grid, const struct sweep_point *point);
void grid_of_mark(struct grid *grid, const struct record *record, const struct mark *mark);
void grid_of_workload(struct grid *grid, const struct workload *workload);

// Each adds up to `most` rows: the slowest groups, the first calls, or epochs merged to fit.
void grid_of_groups(struct grid *grid, const struct record *record, const struct sweep_point *point,
                    int most);
void grid_of_calls(struct grid *grid, const struct workload *workload, int most);
void grid_of_soak(struct grid *grid, const struct record *record, int most);

// Adds a row for each device that has a figure of copy or compute.
void grid_of_devices(struct grid *grid, const struct record *record);

// "25 MiB", "default", or "-" for a workload without buckets.
struct label label_bucket(const struct workload *workload);
