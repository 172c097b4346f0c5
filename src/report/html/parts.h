// The parts of the HTML page. It is whole without its script, which only sorts and filters.
#ifndef REPORT_HTML_PARTS_H
#define REPORT_HTML_PARTS_H

#include "report/escape.h"
#include "report/summary.h"

extern const char HTML_CSS[], HTML_JS[];

struct page {
    const struct record *record;
    struct rank_summary *ranks;
    struct node_list nodes;
    struct text body, contents;
};

// A section, with its entry in the table of contents.
void html_open_section(struct page *page, const char *id, const char *title);
void html_close_section(struct page *page);

// Each adds one section, if the record has anything for it.
void html_tests(struct page *page);
void html_sweeps(struct page *page);
void html_marks(struct page *page);
void html_links(struct page *page);
void html_workloads(struct page *page);
void html_soak(struct page *page);
void html_ranks(struct page *page);
void html_timeline(struct page *page);
void html_inventory(struct page *page);

// Of any table but that of the ranks. A table says how many rows it leaves out.
enum { MOST_ROWS = 256 };

// `headings` is as "Host|#Time", where # marks a column of numbers.
void html_open_table(struct text *out, const char *headings);
void html_close_table(struct text *out, int shown, int total);
void html_say_cut(struct text *out, int shown, int total);

void html_open_row(struct text *out);
void html_close_row(struct text *out);
void html_cell(struct text *out, const char *chars);
void html_cell_of(struct text *out, struct text *text); // empties it
void html_integer(struct text *out, int64_t value);
void html_figure(struct text *out, double value);
void html_time(struct text *out, double us);
void html_bytes(struct text *out, int64_t bytes);

// "42.0 s", "3 min 20 s", "12 h 5 min"
struct label html_duration(double seconds);

// The worst sorts first.
enum tone { TONE_BAD, TONE_DOUBT, TONE_NEUTRAL, TONE_GOOD };
void html_badge(struct text *out, enum tone tone, const char *word);
void html_status(struct text *out, enum tone tone, const char *word);
void html_result_status(struct text *out, enum result_status status);

// "rank 19 (gpu03, GPU 3)", or an empty cell for NONE.
void html_rank_cell(struct text *out, const struct record *record, int rank);

#endif
