// The steps of a comparison, and what its formats share.
#pragma once

#include "compare/compare.h"
#include "report/grid.h"

static inline const struct comparison *comparison_of(const struct record *last)
{
    return (const struct comparison *)last;
}

// Takes the runs in their order.
void changes_add_run(struct comparison *comparison, int run, const struct record *record);
void change_free(struct change *change);

// Only the first and the last run add figures; the others fill them in.
void figures_add_run(struct comparison *comparison, int run, const struct record *record);
// Once all runs are in: the medians, the shares, and which figures are the main ones.
void figures_conclude(struct comparison *comparison);

// Of its speed in the first run.
static inline double figure_share(const struct figure *figure, int run)
{
    return figure->is_time ? figure->values[0] / figure->values[run]
                           : figure->values[run] / figure->values[0];
}

// "allreduce float32 sum, 8 GiB, gpu03"
void figure_describe(struct text *text, const struct figure *figure);

// Leaves in `last` only what the comparison finds. False if no figure could be judged.
bool comparison_judge(struct comparison *comparison);

// The main figures and others that have moved, losses first. The caller frees the array.
const struct figure **figures_worth_showing(const struct comparison *comparison, int *count);
void grid_of_figure(struct grid *grid, const struct comparison *comparison,
                    const struct figure *figure);
// With the figure that has done worst, or else the last main one. Returns that figure, or NULL.
const struct figure *grid_of_runs(struct grid *grid, const struct comparison *comparison);
void comparison_headline(struct text *text, const struct comparison *comparison);

static inline const char *change_value(const char *value)
{
    return value ? value : "absent";
}
