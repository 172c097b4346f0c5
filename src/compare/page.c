// A comparison as one page, in the style of a run's.
#include "compare/parts.h"

#include "report/html/parts.h"

enum { MOST_CHARTS = 24 };

static void add_findings(struct page *page)
{
    const struct record *last = page->record;
    for (int severity = SEVERITY_FAIL; severity <= SEVERITY_WARN; severity++) {
        for (int i = 0; i < last->finding_count; i++) {
            const struct finding *finding = &last->findings[i];
            const char *word = severity_names[severity];
            if (finding->severity == severity)
                markup_add(&page->body,
                           "<article class=\"%s\">\n<h3><b>%s</b> %s</h3>\n<p>%s</p>\n"
                           "<p class=\"remedy\">%s</p>\n</article>\n",
                           word, word, finding_names[finding->id], finding->message,
                           finding->remedy);
        }
    }
    for (int i = 0; i < last->note_count; i++)
        markup_add(&page->body, "<p class=\"note\">%s</p>\n", last->notes[i].text);
}

static void add_speed(struct page *page)
{
    const struct comparison *comparison = comparison_of(page->record);
    int count, rest = 0;
    const struct figure **list = figures_worth_showing(comparison, &count);
    struct grid grid = {0};
    for (int i = 0; i < count && i < MOST_ROWS; i++)
        grid_of_figure(&grid, comparison, list[i]);
    html_table(page, &grid, count);
    free((void *)list);
    for (int i = 0; i < comparison->figure_count; i++)
        if (comparison->figures[i].shift != SHIFT_UNSHARED && rest++ < MOST_ROWS)
            grid_of_figure(&grid, comparison, &comparison->figures[i]);
    html_folded(page, &grid, rest, false, "Every size, node and device");
}

static void add_changes(struct page *page)
{
    const struct comparison *comparison = comparison_of(page->record);
    struct grid grid = {0};
    int count = comparison->change_count;
    for (int i = count > MOST_ROWS ? count - MOST_ROWS : 0; i < count; i++) {
        const struct change *change = &comparison->changes[i];
        grid_count(&grid, "Run", PAGE_ONLY, change->run + 1);
        grid_words(&grid, "Kind", PAGE_ONLY, change_kind_names[change->kind]);
        grid_words(&grid, "What", PAGE_ONLY, change->name);
        text_add_hosts(grid_text(&grid, "Hosts"), change->hosts, change->host_count);
        grid_words(&grid, "Before", PAGE_ONLY, change_value(change->before));
        grid_words(&grid, "After", PAGE_ONLY, change_value(change->after));
    }
    html_table(page, &grid, count);
    if (count == 0)
        markup_add(&page->body,
                   "<p>The runs show no change of hardware, version or setting.</p>\n");
}

static void add_trends(struct page *page)
{
    const struct comparison *comparison = comparison_of(page->record);
    int count;
    const struct figure **list = figures_worth_showing(comparison, &count);
    count = comparison->run_count > 2 ? count : 0;
    for (int pair = 0; pair < count && pair < MOST_CHARTS; pair += 2) {
        struct text titles[2] = {0};
        struct chart charts[2] = {0};
        for (int side = 0; side < 2 && pair + side < count; side++) {
            figure_describe(&titles[side], list[pair + side]);
            struct chart *chart = &charts[side];
            *chart = (struct chart){titles[side].chars, UNIT_RUN, UNIT_PERCENT};
            for (int run = 0; run < comparison->run_count; run++) {
                chart_add(chart, STROKE_MAIN, "speed, against the first run", run + 1,
                          100 * figure_share(list[pair + side], run));
                chart_add(chart, STROKE_LIMIT, "the tolerance", run + 1,
                          100 * (1 - comparison->tolerance));
            }
        }
        chart_draw_pair(&page->body, &charts[0], &charts[1]);
        text_free(&titles[0]);
        text_free(&titles[1]);
    }
    html_say_cut(&page->body, MOST_CHARTS, count);
    free((void *)list);
}

static void add_sweeps(struct page *page)
{
    const struct comparison *comparison = comparison_of(page->record);
    const struct figure *figures = comparison->figures,
                        *end = END_OF(figures, comparison->figure_count);
    const char *drawn = "";
    for (const struct figure *sweep = figures; sweep < end; sweep++) {
        if (sweep->test != TEST_BANDWIDTH || !sweep->is_main || strcmp(sweep->name, drawn) == 0)
            continue;
        drawn = sweep->name;
        struct chart charts[] = {
            {"Large sizes: bus bandwidth, in GB/s", UNIT_BYTES, UNIT_GB_S},
            {"Small sizes: the time of a call", UNIT_BYTES, UNIT_MICROSECONDS}};
        for (const struct figure *size = figures; size < end; size++) {
            if (size->test != TEST_BANDWIDTH || size->whole != NONE ||
                strcmp(size->name, drawn) != 0)
                continue;
            struct chart *chart = &charts[size->is_time];
            chart_add(chart, STROKE_BASELINE, "first run", (double)size->bytes, size->values[0]);
            chart_add(chart, STROKE_MAIN, "last run", (double)size->bytes,
                      size->values[comparison->run_count - 1]);
        }
        markup_add(&page->body, "<h3>%s <small>%s</small></h3>\n", drawn,
                   sweep->part_count > 1 ? "the median group" : "");
        chart_draw_pair(&page->body, &charts[0], &charts[1]);
    }
}

static void add_runs(struct page *page)
{
    const struct comparison *comparison = comparison_of(page->record);
    struct grid grid = {0};
    const struct figure *lead = grid_of_runs(&grid, comparison);
    html_table(page, &grid, comparison->run_count);
    if (!lead)
        return;
    struct text name = {0};
    figure_describe(&name, lead);
    markup_add(&page->body, "<p class=\"note\">The trend is of: %s</p>\n", name.chars);
    text_free(&name);
}

bool comparison_write_page(const struct record *last, FILE *out)
{
    static const struct section SECTIONS[] = {{"findings", "Findings", add_findings},
                                              {"speed", "Speed", add_speed},
                                              {"changes", "Changes", add_changes},
                                              {"trend", "Trend", add_trends},
                                              {"bandwidth", "Bandwidth", add_sweeps},
                                              {"runs", "Runs", add_runs},
                                              {0}};
    const struct comparison *comparison = comparison_of(last);
    bool passes = last->exit_code == EXIT_PASS;
    const char *word = passes ? "OK" : "REGRESSED";
    struct page page = {last};
    struct text head = {0}, headline = {0};
    html_head(&head, word, "ddpbench compare", "");
    comparison_headline(&headline, comparison);
    markup_add(&page.body,
               "<div id=\"verdict\" class=\"%s\">\n<h1>%s</h1>\n<div>\n"
               "<p class=\"lead\">%s</p>\n<p class=\"note\">%d runs, from %s, the baseline, to "
               "%s</p>\n</div>\n</div>\n",
               passes ? "pass" : "fail", word, headline.chars, comparison->run_count,
               comparison->runs[0].path, comparison->runs[comparison->run_count - 1].path);
    text_free(&headline);
    return html_write(&head, "compare", &page, SECTIONS, out);
}
