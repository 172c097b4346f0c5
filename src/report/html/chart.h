// A line chart in SVG, whose size does not depend on the number of points.
#ifndef REPORT_HTML_CHART_H
#define REPORT_HTML_CHART_H

#include "base/text.h"

// The axes of sizes and of call times are logarithmic.
enum unit { UNIT_BYTES, UNIT_MICROSECONDS, UNIT_GB_S, UNIT_SECONDS };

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

#endif
