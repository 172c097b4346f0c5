// Tables and their cells.
#include "report/html/parts.h"

static bool is_number(const struct cell *cell)
{
    return cell->kind == CELL_COUNT || cell->kind == CELL_FIGURE;
}

static bool is_empty(const struct cell *cell)
{
    return is_number(cell) || cell->kind == CELL_RANK ? !isfinite(cell->value) : !cell->text.length;
}

static void add_cell(struct text *out, const struct record *record, struct cell *cell)
{
    if (is_empty(cell)) {
        markup_add(out, "<td></td>");
    } else if (cell->kind == CELL_COUNT) {
        markup_add(out, "<td class=\"n\">%.0f</td>", cell->value);
    } else if (cell->kind == CELL_FIGURE) {
        markup_add(out, "<td data-v=\"%.7g\">%s</td>", cell->value, cell->text.chars);
    } else if (cell->kind == CELL_STATUS) {
        markup_add(out, "<td data-o=\"%.0f\">", cell->value);
        html_badge(out, (enum tone)cell->value, cell->text.chars);
        markup_add(out, "</td>");
    } else if (cell->kind == CELL_MARKUP) {
        text_add(out, "%s", cell->text.chars);
    } else {
        if (cell->kind == CELL_RANK) {
            text_free(&cell->text);
            record_name_rank(record, &cell->text, (int)cell->value);
        }
        markup_add(out, cell->kind == CELL_ID ? "<td class=\"id\">%s</td>" : "<td>%s</td>",
                   cell->text.chars);
    }
}

void html_table(struct page *page, struct grid *grid, int total)
{
    struct text *out = &page->body;
    if (grid->count == 0)
        return;
    bool *is_used = NEW_ARRAY(bool, grid->columns);
    for (int i = 0; i < grid->count; i++)
        is_used[i % grid->columns] |= !is_empty(&grid->cells[i]);
    markup_add(out, "<div class=\"table\"><table>\n<thead><tr>");
    for (int i = 0; i < grid->columns; i++)
        if (is_used[i])
            markup_add(out, is_number(&grid->cells[i]) ? "<th class=\"n\">%s</th>" : "<th>%s</th>",
                       grid->cells[i].heading);
    markup_add(out, "</tr></thead>\n<tbody>\n<tr>");
    for (int i = 0; i < grid->count; i++) {
        if (i > 0 && i % grid->columns == 0)
            markup_add(out, "</tr>\n<tr>");
        if (is_used[i % grid->columns])
            add_cell(out, page->record, &grid->cells[i]);
    }
    markup_add(out, "</tr>\n</tbody></table></div>\n");
    html_say_cut(out, grid->count / grid->columns, total);
    free(is_used);
    grid_free(grid);
}

void html_folded(struct page *page, struct grid *grid, int total, bool is_open, const char *title)
{
    if (grid->count == 0)
        return;
    markup_add(&page->body, "<details%s><summary>%s</summary>\n", is_open ? " open" : "", title);
    html_table(page, grid, total);
    markup_add(&page->body, "</details>\n");
}

void html_say_cut(struct text *out, int shown, int total)
{
    if (shown < total)
        markup_add(out,
                   "<p class=\"note\">This page lists %d of %d. The JSON report has all.</p>\n",
                   shown, total);
}

struct label html_duration(double seconds)
{
    if (!(seconds >= 60))
        return label_microseconds(1e6 * seconds);
    bool has_hours = seconds >= 3599.5;
    double lesser = round(has_hours ? seconds / 60 : seconds);
    struct label label;
    if (fmod(lesser, 60) == 0)
        PUT(label.chars, has_hours ? "%.0f h" : "%.0f min", lesser / 60);
    else
        PUT(label.chars, has_hours ? "%.0f h %.0f min" : "%.0f min %.0f s", floor(lesser / 60),
            fmod(lesser, 60));
    return label;
}

void html_badge(struct text *out, enum tone tone, const char *word)
{
    static const char *const CLASSES[] = {"bad", "doubt", "neutral", "good"};
    markup_add(out, "<b class=\"%s\">%s</b>", CLASSES[tone], word);
}
