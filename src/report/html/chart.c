#include "report/html/parts.h"

#include "base/sort.h"

enum { WIDTH = 540, HEIGHT = 290, LEFT = 56, RIGHT = 512, TOP = 12, BOTTOM = 262 };
enum { MOST_TICKS = 7, MOST_DOTS = 48, PIXELS_A_POINT = 3 };
static const double SMALLEST = 1e-9, LARGEST = 1e18;

static const char *const CLASSES[STROKE_COUNT] = {
    "faint", "limit", "baseline", "second", "main", "published", "mark", "missed", "fault"};

// Its bounds and its step are logarithms, if it is logarithmic.
struct axis {
    enum unit unit;
    double low, high, step;
    double from, to; // pixels
};

static double scaled(enum unit unit, double value)
{
    return unit == UNIT_BYTES ? log2(value) : unit == UNIT_MICROSECONDS ? log10(value) : value;
}

static bool can_show(enum unit unit, double value)
{
    return value <= LARGEST && (value >= SMALLEST || (value == 0 && isfinite(scaled(unit, 0))));
}

void chart_add(struct chart *chart, enum stroke stroke, const char *label, double x, double y)
{
    struct series *series = &chart->series[stroke];
    series->label = label;
    if (can_show(chart->x, x) && can_show(chart->y, y))
        *APPEND(series->points, series->count) = (struct point){x, y};
}

// The least of 1, 2 and 5 times a power of ten that reaches `least`.
static double round_step(double least)
{
    double power = pow(10, floor(log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

static double time_step(double least)
{
    static const double STEPS[] = {10, 30, 60, 120, 300, 600, 1800, 3600};
    for (size_t i = 0; least > 5 && i < COUNT_OF(STEPS); i++)
        if (least <= STEPS[i])
            return STEPS[i];
    return least > 5 ? 3600 * round_step(least / 3600) : round_step(least);
}

static void choose_ticks(struct axis *axis)
{
    if (axis->unit == UNIT_BYTES || axis->unit == UNIT_MICROSECONDS) {
        axis->low = floor(axis->low);
        axis->high = fmax(ceil(axis->high), axis->low + 1);
        axis->step = ceil((axis->high - axis->low) / MOST_TICKS);
        return;
    }
    if (axis->unit == UNIT_RUN || axis->unit == UNIT_PERCENT) {
        axis->step = round_step(fmax((axis->high - axis->low) / (MOST_TICKS - 1), 1));
        axis->low = axis->step * floor(axis->low / axis->step);
        axis->high = fmax(axis->step * ceil(axis->high / axis->step), axis->low + axis->step);
        return;
    }
    axis->low = 0;
    axis->high = axis->high > 0 ? axis->high : 1;
    if (axis->unit == UNIT_SECONDS) {
        axis->step = time_step(axis->high / (MOST_TICKS - 1));
        return;
    }
    axis->step = round_step(axis->high / (MOST_TICKS - 1));
    axis->high = axis->step * ceil(1.02 * axis->high / axis->step);
}

static struct axis axis_of(const struct chart *chart, bool is_x)
{
    struct axis axis = {is_x ? chart->x : chart->y, INFINITY, -INFINITY,
                        .from = is_x ? LEFT : BOTTOM, .to = is_x ? RIGHT : TOP};
    for (const struct series *series = chart->series; series < chart->series + STROKE_COUNT;
         series++) {
        for (int i = 0; i < series->count; i++) {
            double value = scaled(axis.unit, is_x ? series->points[i].x : series->points[i].y);
            axis.low = fmin(axis.low, value);
            axis.high = fmax(axis.high, value);
        }
    }
    choose_ticks(&axis);
    return axis;
}

static double pixel_of_scaled(const struct axis *axis, double value)
{
    return axis->from + (axis->to - axis->from) * (value - axis->low) / (axis->high - axis->low);
}

static double pixel(const struct axis *axis, double value)
{
    return pixel_of_scaled(axis, scaled(axis->unit, value));
}

static struct label value_label(enum unit unit, double value)
{
    struct label label;
    if (unit == UNIT_RUN)
        PUT(label.chars, "run %g", value);
    else
        PUT(label.chars, unit == UNIT_PERCENT ? "%s%%" : "%s GB/s", label_figure(value).chars);
    return unit == UNIT_BYTES          ? label_bytes((uint64_t)value)
           : unit == UNIT_MICROSECONDS ? label_microseconds(value)
           : unit == UNIT_SECONDS      ? html_duration(value)
                                       : label;
}

static struct label tick_label(enum unit unit, double at)
{
    struct label label;
    if (unit == UNIT_BYTES || (unit == UNIT_RUN && at > 0) || (unit == UNIT_SECONDS && at >= 60))
        return value_label(unit, unit == UNIT_BYTES ? exp2(at) : at);
    int power = at >= 6 ? 6 : at >= 3 ? 3 : 0;
    if (unit == UNIT_MICROSECONDS)
        PUT(label.chars, "%g %s", pow(10, at - power), power == 6 ? "s" : power ? "ms" : "us");
    else
        PUT(label.chars, unit == UNIT_SECONDS ? "%g s" : unit == UNIT_PERCENT ? "%g%%" : "%g", at);
    return label;
}

// Powers of ten alone are too few on an axis that spans only one or two.
static double tick_value(const struct axis *axis, int tick)
{
    static const double BETWEEN_POWERS[] = {1, 2, 5};
    if (axis->unit == UNIT_MICROSECONDS && axis->high - axis->low <= 2)
        return axis->low + floor(tick / 3.0) + log10(BETWEEN_POWERS[tick % 3]);
    return axis->low + tick * axis->step;
}

static void draw_axis(struct text *out, const struct axis *axis, bool is_x)
{
    for (int tick = 0; tick <= MOST_TICKS; tick++) {
        double value = tick_value(axis, tick), at = pixel_of_scaled(axis, value);
        if (value > axis->high + axis->step / 1000)
            break;
        struct label label = tick_label(axis->unit, value);
        if (is_x)
            markup_add(out, "<path class=\"grid\" d=\"M%.1f %dV%d\"/><text x=\"%.1f\" y=\"%d\">%s",
                       at, TOP, BOTTOM, at, BOTTOM + 18, label.chars);
        else
            markup_add(out,
                       "<path class=\"grid\" d=\"M%d %.1fH%d\"/><text class=\"y\" x=\"%d\" "
                       "y=\"%.1f\">%s",
                       LEFT, at, RIGHT, LEFT - 8, at + 4, label.chars);
        markup_add(out, "</text>\n");
    }
}

// Of points too close to tell apart it keeps the worst: the least bandwidth, or the longest time.
static void thin(struct series *series, const struct axis *x, enum unit y)
{
    qsort(series->points, (size_t)series->count, sizeof *series->points, by_double);
    int kept = 0;
    double column = 0;
    for (int i = 0; i < series->count; i++) {
        struct point point = series->points[i];
        if (kept == 0 || pixel(x, point.x) >= column + PIXELS_A_POINT) {
            column = pixel(x, point.x);
            series->points[kept++] = point;
        } else if ((point.y < series->points[kept - 1].y) ==
                   (y == UNIT_GB_S || y == UNIT_PERCENT)) {
            series->points[kept - 1] = point;
        }
    }
    series->count = kept;
}

// The path of a symbol, from its centre. A mark points to the side that passes.
static const char *symbol_of(enum stroke stroke, enum unit y)
{
    if (stroke == STROKE_FAULT)
        return "m-5-5l10 10m0-10l-10 10";
    if (stroke >= STROKE_PUBLISHED)
        return y == UNIT_GB_S ? "m-7 0h14l-7-9z" : "m-7 0h14l-7 9z";
    return "m-2 0a2 2 0 1 0 4 0a2 2 0 1 0-4 0";
}

static void draw_series(struct text *out, struct chart *chart, enum stroke stroke,
                        const struct axis *x, const struct axis *y)
{
    struct series *series = &chart->series[stroke];
    thin(series, x, chart->y);
    bool has_line = stroke < STROKE_PUBLISHED && series->count > 1;
    markup_add(out, "<g class=\"%s\">", CLASSES[stroke]);
    if (has_line) {
        markup_add(out, "<polyline points=\"");
        for (int i = 0; i < series->count; i++)
            markup_add(out, "%.1f,%.1f ", pixel(x, series->points[i].x),
                       pixel(y, series->points[i].y));
        markup_add(out, "\"/>");
    }
    bool has_symbols = !has_line || (stroke >= STROKE_SECOND && series->count <= MOST_DOTS);
    for (int i = 0; has_symbols && i < series->count; i++) {
        struct point point = series->points[i];
        markup_add(out, "<path d=\"M%.1f %.1f%s\"><title>%s: %s at %s</title></path>",
                   pixel(x, point.x), pixel(y, point.y), symbol_of(stroke, chart->y), series->label,
                   value_label(chart->y, point.y).chars, value_label(chart->x, point.x).chars);
    }
    markup_add(out, "</g>\n");
}

static void add_legend(struct text *out, const struct chart *chart)
{
    markup_add(out, "<p class=\"legend\">");
    for (int i = 0; i < STROKE_COUNT; i++) {
        // What was measured comes first.
        enum stroke stroke = (enum stroke)(i <= STROKE_MAIN ? STROKE_MAIN - i : i);
        if (chart->series[stroke].count == 0)
            continue;
        markup_add(out, "<span><svg viewBox=\"0 0 24 14\" class=\"%s\">", CLASSES[stroke]);
        if (stroke < STROKE_PUBLISHED)
            markup_add(out, "<polyline points=\"1,7 23,7\"/>");
        else
            markup_add(out, "<path d=\"M12 %d%s\"/>",
                       stroke == STROKE_FAULT  ? 7
                       : chart->y == UNIT_GB_S ? 12
                                               : 3,
                       symbol_of(stroke, chart->y));
        markup_add(out, "</svg>%s</span>", chart->series[stroke].label);
    }
    markup_add(out, "</p>\n");
}

static void draw(struct text *out, struct chart *chart)
{
    int points = 0;
    for (int stroke = 0; stroke < STROKE_COUNT; stroke++)
        points += chart->series[stroke].count;
    if (points == 0)
        return;
    struct axis x = axis_of(chart, true), y = axis_of(chart, false);
    markup_add(out,
               "<figure><figcaption>%s</figcaption>\n"
               "<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"%s\">\n",
               chart->title, WIDTH, HEIGHT, chart->title);
    draw_axis(out, &x, true);
    draw_axis(out, &y, false);
    for (int stroke = 0; stroke < STROKE_COUNT; stroke++)
        if (chart->series[stroke].count > 0)
            draw_series(out, chart, (enum stroke)stroke, &x, &y);
    markup_add(out, "</svg>\n");
    add_legend(out, chart);
    markup_add(out, "</figure>\n");
    for (int stroke = 0; stroke < STROKE_COUNT; stroke++)
        free(chart->series[stroke].points);
}

void chart_draw_pair(struct text *out, struct chart *left, struct chart *right)
{
    markup_add(out, "<div class=\"charts\">\n");
    draw(out, left);
    draw(out, right);
    markup_add(out, "</div>\n");
}
