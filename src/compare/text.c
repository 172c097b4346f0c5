// The tables and the words of a comparison, and their layout in a terminal.
#include "compare/parts.h"

#include "base/sort.h"

enum { MOST_MOVED = 12, MOST_CHANGES = 40, MOST_FINDINGS = 12, INDENT = 10 };

static bool has_lost(const struct figure *figure)
{
    return figure->shift <= SHIFT_DECLINING;
}

static int by_interest(const void *left, const void *right)
{
    const struct figure *a = *(const struct figure *const *)left;
    const struct figure *b = *(const struct figure *const *)right;
    int order = has_lost(b) - has_lost(a);
    if (order == 0 && !has_lost(a))
        order = b->is_main - a->is_main;
    if (order == 0 && (has_lost(a) || !a->is_main))
        order = ORDER(a->share, b->share);
    return order ? order : ORDER(a, b);
}

// A sweep that has moved as a whole is not listed size by size.
static bool repeats(const struct figure *figure, const struct figure **mains, int count)
{
    for (int i = 0; figure->whole == NONE && figure->test == TEST_BANDWIDTH && i < count; i++)
        if (mains[i]->shift == figure->shift && strcmp(mains[i]->name, figure->name) == 0)
            return true;
    return false;
}

const struct figure **figures_worth_showing(const struct comparison *comparison, int *count)
{
    const struct figure **list = NEW_ARRAY(const struct figure *, comparison->figure_count);
    int mains = 0;
    for (int i = 0; i < comparison->figure_count; i++)
        if (comparison->figures[i].is_main)
            list[mains++] = &comparison->figures[i];
    *count = mains;
    for (int i = 0; i < comparison->figure_count; i++) {
        const struct figure *figure = &comparison->figures[i];
        bool is_noise = figure->shift == SHIFT_UNSURE && figure->is_jumpy;
        if (!figure->is_main && figure->shift < SHIFT_SAME && !is_noise &&
            !repeats(figure, list, mains))
            list[(*count)++] = figure;
    }
    qsort((void *)list, (size_t)*count, sizeof(struct figure *), by_interest);
    return list;
}

static void add_value(struct grid *grid, const char *heading, const struct figure *figure, int run)
{
    double value = figure->values[run];
    if (figure->is_time || isnan(value))
        grid_time(grid, heading, 11, value);
    else
        text_add(grid_add(grid, heading, 11, CELL_FIGURE, value), "%s %s",
                 label_figure(value).chars, figure->unit);
}

static void add_share(struct grid *grid, double share)
{
    double percent = round(100 * (share - 1));
    struct text *cell = grid_add(grid, "Speed", 6, CELL_FIGURE, share);
    if (share >= 10)
        text_add(cell, "x%.3g", share);
    else if (percent == 0 || isnan(share))
        text_add(cell, isnan(share) ? "-" : "0%%");
    else
        text_add(cell, "%+.0f%%", percent);
}

void grid_of_figure(struct grid *grid, const struct comparison *comparison,
                    const struct figure *figure)
{
    static const enum tone TONES[] = {TONE_BAD,  TONE_DOUBT,   TONE_NEUTRAL,
                                      TONE_GOOD, TONE_NEUTRAL, TONE_NEUTRAL};
    grid_status(grid, -9, TONES[figure->shift], shift_names[figure->shift]);
    add_value(grid, "First", figure, 0);
    add_value(grid, "Last", figure, comparison->run_count - 1);
    add_share(grid, figure->share);
    figure_describe(grid_add(grid, "Figure", -1, CELL_WORDS, NAN), figure);
}

const struct figure *grid_of_runs(struct grid *grid, const struct comparison *comparison)
{
    int count;
    const struct figure **list = figures_worth_showing(comparison, &count), *lead = NULL;
    for (int i = 0; comparison->run_count > 2 && i < count; i++)
        if (!lead || (!has_lost(lead) && list[i]->is_main))
            lead = list[i];
    free((void *)list);
    for (int at = 0; at < comparison->run_count; at++) {
        const struct compared_run *run = &comparison->runs[at];
        grid_count(grid, "Run", 3, at + 1);
        text_add(grid_add(grid, "Started", -16, CELL_WORDS, NAN), "%.16s", run->started);
        grid_words(grid, "Verdict", -10, run->verdict == NONE ? "" : verdict_names[run->verdict]);
        grid_count(grid, "Ranks", lead ? PAGE_ONLY : 5, run->ranks);
        grid_count(grid, "Nodes", lead ? PAGE_ONLY : 5, run->nodes);
        if (lead) {
            add_value(grid, "Trend", lead, at);
            add_share(grid, figure_share(lead, at));
        }
        grid_words(grid, "File", -1, run->path);
    }
    return lead;
}

void comparison_headline(struct text *text, const struct comparison *comparison)
{
    int of_shift[SHIFT_UNSHARED + 1] = {0}, shared = 0;
    for (int i = 0; i < comparison->figure_count; i++) {
        const struct figure *figure = &comparison->figures[i];
        of_shift[figure->shift] += figure->part_count == 0;
        shared += figure->part_count == 0 && figure->shift != SHIFT_UNSHARED;
    }
    const struct record *last = &comparison->last;
    text_add(text, "The last run has %sregressed against the first, at a tolerance of %g%%. ",
             last->exit_code == EXIT_PASS ? "not " : "", 100 * comparison->tolerance);
    text_add(text, "Both have %d figure%s", shared, plural(shared));
    const char *between = ":";
    for (int shift = 0; shift < SHIFT_UNSHARED; shift++) {
        if (of_shift[shift] > 0)
            text_add(text, "%s %d %s", between, of_shift[shift], shift_names[shift]);
        between = of_shift[shift] > 0 ? "," : between;
    }
    text_add(text, ".%s", last->note_count > 0 ? " Not everything was compared." : "");
    int verdict = comparison->runs[comparison->run_count - 1].verdict;
    if (verdict != VERDICT_PASS && verdict != NONE)
        text_add(text, " Its own verdict is '%s'.", verdict_names[verdict]);
}

// The last column wraps under itself. Empties `grid`.
static void add_table(struct text *out, struct grid *grid)
{
    for (int row = -1; grid->count > 0 && row < grid->count / grid->columns; row++) {
        const struct cell *cells = &grid->cells[row < 0 ? 0 : row * grid->columns];
        struct text lead = {0};
        int indent = 1, end = grid->columns - 1;
        for (int i = 0; i < end; i++) {
            if (cells[i].width == PAGE_ONLY)
                continue;
            text_add(&lead, "%*s ", cells[i].width,
                     row < 0 ? cells[i].heading : text_chars(&cells[i].text));
            indent += abs(cells[i].width) + 1;
        }
        text_add_paragraph(out, text_chars(&lead), indent,
                           row < 0 ? cells[end].heading : text_chars(&cells[end].text));
        text_free(&lead);
    }
    text_add(out, "%s", grid->count > 0 ? "\n" : "");
    grid_free(grid);
}

static void say_cut(struct text *out, int shown, int count, const char *what)
{
    if (shown < count)
        text_add(out, "Only %d of the %d %s are shown; --json has all.\n\n", shown, count, what);
}

static void add_figures(struct text *out, const struct comparison *comparison)
{
    int count, others = 0;
    const struct figure **list = figures_worth_showing(comparison, &count);
    struct grid grid = {0};
    for (int i = 0; i < count; i++)
        if (list[i]->is_main || others++ < MOST_MOVED)
            grid_of_figure(&grid, comparison, list[i]);
    add_table(out, &grid);
    say_cut(out, MOST_MOVED, others, "single figures that moved");
    free((void *)list);
}

static void add_changes(struct text *out, const struct comparison *comparison)
{
    int count = comparison->change_count;
    for (int i = count > MOST_CHANGES ? count - MOST_CHANGES : 0; i < count; i++) {
        const struct change *change = &comparison->changes[i];
        struct text body = {0};
        if (comparison->run_count > 2)
            text_add(&body, "In run %d, ", change->run + 1);
        text_add(&body, "%s%s", change->name, change->host_count > 0 ? " on " : "");
        text_add_hosts(&body, change->hosts, change->host_count);
        text_add(&body, ": %s -> %s", change_value(change->before), change_value(change->after));
        text_move_paragraph(out, change_kind_names[change->kind], INDENT, &body);
    }
    text_add(out, "%s\n",
             count ? "" : "The runs show no change of hardware, version or setting.\n");
    say_cut(out, MOST_CHANGES, count, "changes, the latest,");
}

void comparison_text(const struct comparison *comparison, struct text *out)
{
    const struct record *last = &comparison->last;
    struct grid grid = {0};
    struct text body = {0};
    const struct figure *lead = grid_of_runs(&grid, comparison);
    text_add(&body, "%d runs, with the first as the baseline.", comparison->run_count);
    if (lead) {
        text_add(&body, " The trend is of: ");
        figure_describe(&body, lead);
    }
    text_move_paragraph(out, "", 0, &body);
    add_table(out, &grid);
    add_figures(out, comparison);
    add_changes(out, comparison);
    for (int i = 0; i < last->note_count; i++)
        text_add_paragraph(out, "note", INDENT, last->notes[i].text);
    text_add(out, "%s", last->note_count > 0 ? "\n" : "");
    for (int severity = SEVERITY_FAIL, shown = 0; severity <= SEVERITY_WARN; severity++) {
        for (int i = 0; i < last->finding_count; i++) {
            const struct finding *finding = &last->findings[i];
            if (finding->severity != severity || shown++ >= MOST_FINDINGS)
                continue;
            text_add(&body, "[%s] %s", finding_names[finding->id], finding->message);
            text_move_paragraph(out, severity == SEVERITY_FAIL ? "FAIL" : "warn", INDENT, &body);
            text_add_paragraph(out, "", INDENT, finding->remedy);
            text_add(out, "\n");
        }
    }
    say_cut(out, MOST_FINDINGS, last->finding_count, "findings");
    comparison_headline(&body, comparison);
    text_move_paragraph(out, last->exit_code == EXIT_PASS ? "OK" : "REGRESSED", INDENT, &body);
}
