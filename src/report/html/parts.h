// The parts of the HTML page. It is whole without its script, which only sorts and filters.
#pragma once

#include "report/escape.h"
#include "report/fabric.h"
#include "report/grid.h"

extern const char HTML_CSS[], HTML_JS[];

struct page {
    const struct record *record;
    struct rank_summary *ranks;
    struct node_list nodes;
    struct switch_summary *switches;
    struct tier_summary tiers[LINK_CLASSES];
    struct text body; // of the section that is being made
};

// Each fills one section, if the record has anything for it.
void html_nodes(struct page *page);
void html_devices(struct page *page);
void html_runs(struct page *page);
void html_marks_of_runs(struct page *page);
void html_signature(struct page *page);
void html_tests(struct page *page);
void html_sweeps(struct page *page);
void html_marks(struct page *page);
void html_fabric(struct page *page);
void html_links(struct page *page);
void html_workloads(struct page *page);
void html_soak(struct page *page);
void html_ranks(struct page *page);
void html_timeline(struct page *page);
void html_inventory(struct page *page);

// The whole page of one node.
void html_evidence(struct text *out, const struct record *record);

// All that comes before the body. The title is "VERDICT: PROGRAM, SUBJECT".
void html_head(struct text *out, const char *verdict, const char *program, const char *subject);

// A list of them ends with a zero.
struct section {
    const char *id, *title;
    void (*fill)(struct page *page);
};

// Writes `head`, a header with a link to each section that holds anything, the page's body so far,
// and those sections. Empties both texts. False if the stream failed.
bool html_write(struct text *head, const char *byline, struct page *page,
                const struct section *sections, FILE *out);

void html_finding(struct text *out, const struct record *record, const struct finding *finding);

// Of any table but that of the ranks. A table says how many rows it leaves out.
enum { MOST_ROWS = 256 };

// Each adds the columns that hold anything, and empties `grid`, which has some of `total` rows.
void html_table(struct page *page, struct grid *grid, int total);
void html_folded(struct page *page, struct grid *grid, int total, bool is_open, const char *title);
void html_say_cut(struct text *out, int shown, int total);

void html_badge(struct text *out, enum tone tone, const char *word);

// "42.0 s", "3 min 20 s", "12 h 5 min"
struct label html_duration(double seconds);

// A line chart in SVG, whose size does not depend on the number of points.

// The axes of sizes and of call times are logarithmic. Those of runs and of percentages do not
// start at zero, so that a slow decline shows.
enum unit { UNIT_BYTES, UNIT_MICROSECONDS, UNIT_GB_S, UNIT_SECONDS, UNIT_RUN, UNIT_PERCENT };

// In the order in which they are drawn.
enum stroke {
    STROKE_FAINT,
    STROKE_LIMIT,
    STROKE_BASELINE,
    STROKE_SECOND,
    STROKE_MAIN,
    STROKE_PUBLISHED, // from here on, symbols without a line
    STROKE_MARK,
    STROKE_MISSED,
    STROKE_FAULT,
    STROKE_COUNT,
};

struct point {
    double x, y;
};

struct series {
    const char *label;
    struct point *points;
    int count;
};

struct chart {
    const char *title;
    enum unit x, y;
    struct series series[STROKE_COUNT];
};

// In any order. A point that the axes cannot show is left out.
void chart_add(struct chart *chart, enum stroke stroke, const char *label, double x, double y);

// Side by side. Frees the points of both, and leaves out one that has no point.
void chart_draw_pair(struct text *out, struct chart *left, struct chart *right);
