// Sections, tables and cells.
#include "report/html/parts.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

void html_open_section(struct page *page, const char *id, const char *title)
{
    markup_add(&page->contents, "<a href=\"#%s\">%s</a>", id, title);
    markup_add(&page->body, "<section id=\"%s\">\n<h2>%s</h2>\n", id, title);
}

void html_close_section(struct page *page)
{
    markup_add(&page->body, "</section>\n");
}

void html_open_table(struct text *out, const char *headings)
{
    markup_add(out, "<div class=\"table\"><table>\n<thead><tr>");
    while (*headings) {
        bool is_number = *headings == '#';
        headings += is_number;
        int length = (int)strcspn(headings, "|");
        text_add(out, "<th%s>%.*s</th>", is_number ? " class=\"n\"" : "", length, headings);
        headings += length + (headings[length] == '|');
    }
    markup_add(out, "</tr></thead>\n<tbody>\n");
}

void html_close_table(struct text *out, int shown, int total)
{
    markup_add(out, "</tbody></table></div>\n");
    html_say_cut(out, shown, total);
}

void html_say_cut(struct text *out, int shown, int total)
{
    if (shown < total)
        markup_add(out,
                   "<p class=\"note\">This page lists %d of %d. The JSON report has all.</p>\n",
                   shown, total);
}

void html_open_row(struct text *out)
{
    markup_add(out, "<tr>");
}

void html_close_row(struct text *out)
{
    markup_add(out, "</tr>\n");
}

void html_cell(struct text *out, const char *chars)
{
    markup_add(out, "<td>%s</td>", chars);
}

void html_cell_of(struct text *out, struct text *text)
{
    html_cell(out, text_chars(text));
    text_free(text);
}

static void add_number(struct text *out, double value, struct label label)
{
    if (isfinite(value))
        markup_add(out, "<td data-v=\"%.7g\">%s</td>", value, label.chars);
    else
        markup_add(out, "<td class=\"n\"></td>");
}

void html_integer(struct text *out, int64_t value)
{
    if (value == NONE)
        markup_add(out, "<td class=\"n\"></td>");
    else
        markup_add(out, "<td class=\"n\">%" PRId64 "</td>", value);
}

void html_figure(struct text *out, double value)
{
    add_number(out, value, label_figure(value));
}

void html_time(struct text *out, double us)
{
    add_number(out, us, label_microseconds(us));
}

void html_bytes(struct text *out, int64_t bytes)
{
    add_number(out, bytes == NONE ? NAN : (double)bytes, label_bytes((uint64_t)bytes));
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

void html_status(struct text *out, enum tone tone, const char *word)
{
    markup_add(out, "<td data-o=\"%d\">", (int)tone);
    html_badge(out, tone, word);
    markup_add(out, "</td>");
}

void html_result_status(struct text *out, enum result_status status)
{
    static const enum tone TONES[] = {
        [RESULT_PASS] = TONE_GOOD, [RESULT_FAIL] = TONE_BAD, [RESULT_SKIPPED] = TONE_NEUTRAL};
    html_status(out, TONES[status], result_status_names[status]);
}

void html_rank_cell(struct text *out, const struct record *record, int rank)
{
    struct text name = {0};
    if (rank != NONE)
        record_name_rank(record, &name, rank);
    html_cell_of(out, &name);
}
