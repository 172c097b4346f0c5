// The parts of the HTML page. It is whole without its script, which only sorts and filters.
#ifndef REPORT_HTML_PARTS_H
#define REPORT_HTML_PARTS_H

#include "report/escape.h"
#include "report/grid.h"

extern const char HTML_CSS[], HTML_JS[];

struct page {
    const struct record *record;
    struct rank_summary *ranks;
    struct node_list nodes;
    struct text body; // of the section that is being made
};

// Each fills one section, if the record has anything for it.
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

// Each adds the columns that hold anything, and empties `grid`, which has some of `total` rows.
void html_table(struct page *page, struct grid *grid, int total);
void html_folded(struct page *page, struct grid *grid, int total, bool is_open, const char *title);
void html_say_cut(struct text *out, int shown, int total);

void html_badge(struct text *out, enum tone tone, const char *word);

// "42.0 s", "3 min 20 s", "12 h 5 min"
struct label html_duration(double seconds);

#endif
