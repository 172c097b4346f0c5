// Each test in turn: its sweeps row by row as they are measured, then its outcome and its notes.
#include "report/text/parts.h"

enum { MOST_GROUPS_LISTED = 32 };

static void add_title(struct text *out, const struct record *record, const struct result *row)
{
    bool is_skipped = row->status == RESULT_SKIPPED;
    struct text body = {0};
    result_name_case(&body, &row->key);
    if (row->key.root != NONE)
        text_add(&body, ", root %d", row->key.root);
    if (is_skipped)
        text_add(&body, ", %s: %s", row->key.in_place ? "in place" : "out of place", row->reason);
    else if (row->key.group != NONE)
        text_add(&body, ", in GB/s; the slowest %s at each size", split_names[record->split]);
    else
        text_add(&body, ", in GB/s");
    text_section(out, test_names[row->key.test], is_skipped ? "skip" : "", &body);
}

// `before` is the row above it, if there is one.
static void add_point(struct text *out, const struct record *record,
                      const struct sweep_point *point, const struct result *before)
{
    const struct result *row = point->slowest;
    bool is_first = !before || !summary_same_sweep(&before->key, &row->key) ||
                    before->key.root != row->key.root || before->status == RESULT_SKIPPED;
    if (is_first)
        add_title(out, record, row);
    if (row->status == RESULT_SKIPPED)
        return;
    struct grid grid = {0};
    grid_of_point(&grid, point);
    if (is_first)
        text_headings(out, &grid);
    struct label method = label_method(&row->method);
    if (method.chars[0] &&
        (is_first || strcmp(label_method(&before->method).chars, method.chars) != 0))
        text_add_line(out, "%9s by %s:", "", method.chars);
    text_rows(out, &grid);
}

static void add_new_points(struct text *out, const struct record *record, struct text_view *view)
{
    while (view->next_row < record->result_count) {
        struct sweep_point point = summary_point(record, view->next_row);
        if (point.rows->key.test == view->next_test && summary_is_in_sweep(record, point.slowest)) {
            add_point(out, record, &point,
                      view->last_table_row ? &record->results[view->last_table_row - 1] : NULL);
            view->last_table_row = view->next_row + 1;
        }
        view->next_row += point.count;
    }
}

static void add_groups(struct text *out, const struct record *record, int first, bool verbose)
{
    struct sweep_point point = summary_point(record, first);
    if (point.rows->key.group == NONE)
        return;
    text_add(out, "\nEach %s at %s, the slowest first:\n", split_names[record->split],
             label_bytes((uint64_t)point.rows->key.bytes).chars);
    struct grid grid = {0};
    grid_of_groups(&grid, record, &point, verbose ? point.count : MOST_GROUPS_LISTED);
    text_table(out, &grid);
    if (!verbose && point.count > MOST_GROUPS_LISTED)
        text_add(out, "%9s   (-v lists them all)\n", "...");
}

static void end_test(struct text *out, const struct record *record, const struct text_view *view)
{
    int test = view->next_test;
    if (view->last_table_row > 0)
        add_groups(out, record, view->last_table_row - 1, view->verbose);
    // Pass marks judge the sweep only when the run is over, so "ok" here could prove false.
    bool awaits_marks = test == TEST_BANDWIDTH && view->last_table_row > 0;
    if (summary_has_workloads(record, test)) {
        text_workloads(out, record, test, view->verbose);
    } else if (!awaits_marks) {
        struct text body = {0};
        outcome_describe(&body, record, test, view->verbose);
        text_add(&body, "%s", body.length == 0 ? "nothing was measured" : "");
        text_section(out, test_names[test], text_outcomes[outcome_of(record, test)], &body);
    }
    text_notes(out, record, test);
}

void text_tests(struct text *out, const struct record *record, struct text_view *view, bool is_over)
{
    for (; view->next_test < TEST_COUNT; view->next_test++) {
        int state = record->tests[view->next_test];
        if (state == TEST_NOT_ASKED || (state == TEST_NOT_RUN && is_over))
            continue;
        add_new_points(out, record, view);
        if (state != TEST_FINISHED && !is_over)
            return;
        end_test(out, record, view);
        view->next_row = view->last_table_row = 0;
    }
}
