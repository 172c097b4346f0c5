// The few numbers that are kept of each run.
#include "compare/parts.h"

#include "base/sort.h"
#include "record/curves.h"

#include <jansson.h>

enum { MOST_MAIN_FIGURES = 32 };

struct collector {
    struct comparison *comparison;
    int run;
    const struct record *record;
};

// The place of the figure that is like `like`, or NONE. Only rows of as many `ranks` are alike.
static int find(const struct collector *collector, struct figure like, int ranks)
{
    struct comparison *comparison = collector->comparison;
    struct text key = {0};
    text_add(&key, "%d %d %" PRId64 " %d %s\n%s\n%s", like.test, like.is_time, like.bytes, ranks,
             like.name, like.host, like.part);
    json_t *known = json_object_get(comparison->figure_index, key.chars);
    int at = known ? (int)json_integer_value(known) : NONE;
    if (!known && (collector->run == 0 || collector->record == &comparison->last)) {
        at = comparison->figure_count;
        if (json_object_set_new_nocheck(comparison->figure_index, key.chars, json_integer(at)) != 0)
            alloc_checked(NULL);
        like.name = alloc_string(like.name);
        like.host = alloc_string(like.host);
        like.part = alloc_string(like.part);
        like.values = NEW_ARRAY(double, comparison->run_count);
        for (int run = 0; run < comparison->run_count; run++)
            like.values[run] = NAN;
        *APPEND(comparison->figures, comparison->figure_count) = like;
    }
    text_free(&key);
    return at;
}

// Of several values for one figure, the least stays. `row` may be NONE.
static void add(const struct collector *collector, struct figure like, int row, int ranks,
                double value)
{
    if (!(value > 0))
        return;
    like.whole = like.rows[FIRST] = like.rows[LAST] = NONE;
    struct figure whole = like;
    whole.host = whole.part = "";
    if (like.host[0] || like.part[0])
        like.whole = find(collector, whole, 0);
    int at = find(collector, like, ranks);
    if (at == NONE)
        return;
    struct figure *figure = &collector->comparison->figures[at];
    figure->values[collector->run] = fmin(figure->values[collector->run], value);
    if (collector->run == 0 || collector->record == &collector->comparison->last)
        figure->rows[collector->run > 0] = row;
}

// A device is known by its slot, so that a new one stands beside the one that it replaced.
static void add_rank(const struct collector *collector, struct rank_record *rank,
                     const struct rank_summary *links)
{
    struct device_identity *device = &rank->device;
    const struct {
        int test;
        char *name;
        double value;
        bool is_jumpy;
    } figures[] = {
        {TEST_COPY, "copy from the host", device->copy_in_gb_s},
        {TEST_COPY, "copy to the host", device->copy_out_gb_s},
        {TEST_COMPUTE, "compute", device->compute_tflops},
        {TEST_LINKS, "links inside nodes", summary_scope_speed(links, SCOPE_INTRA_NODE),
         !device->is_present},
        {TEST_LINKS, "links between nodes", summary_scope_speed(links, SCOPE_INTER_NODE)},
    };
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        int test = figures[i].test;
        struct figure like = {test,
                              figures[i].name,
                              test == TEST_COMPUTE ? "TFLOPS" : "GB/s",
                              .is_jumpy = figures[i].is_jumpy,
                              .bytes = NONE,
                              .host = rank->host,
                              .part = test == TEST_LINKS ? "" : device->bus_id};
        if (test == TEST_LINKS || device->is_present)
            add(collector, like, NONE, 0, figures[i].value);
    }
}

static void add_row(const struct collector *collector, int index)
{
    const struct record *record = collector->record;
    struct result row = summary_row(record, index);
    if (!row_was_measured(&row))
        return;
    bool is_sweep = row.key.test == TEST_BANDWIDTH, is_step = index >= record->result_count;
    bool is_time = !is_sweep || row.key.bytes < LARGE_BYTES || !(row.busbw_gb_s > 0);
    struct text name = {0};
    char group[2 * NAME_BYTES] = "", *host = "";
    if (row.key.group != NONE && record->split == SPLIT_NODE && row.rank_count > 0)
        host = record->ranks[row.per_rank[0].rank].host;
    else if (row.key.group != NONE)
        PUT(group, "%s %d", split_names[record->split], row.key.group);
    row.key.group = NONE;
    if (is_step) {
        text_add(&name, "%s step of ", test_names[row.key.test]);
        summary_name_row(&name, record, index);
    } else {
        row_describe(&name, record, &row);
    }
    struct figure like = {row.key.test,
                          name.chars ? name.chars : "",
                          is_time ? "us" : "GB/s",
                          is_time,
                          .is_jumpy = true,
                          .bytes = is_sweep || is_step ? row.key.bytes : NONE,
                          .host = host,
                          .part = group};
    add(collector, like, index, row_ranks(record, &row), is_time ? row.time_us : row.busbw_gb_s);
    text_free(&name);
}

void figures_add_run(struct comparison *comparison, int run, const struct record *record)
{
    const struct collector collector = {comparison, run, record};
    struct rank_summary *links = summary_ranks(record);
    for (int rank = 0; rank < record->rank_count; rank++)
        add_rank(&collector, &record->ranks[rank], &links[rank]);
    free(links);
    for (int i = 0; i < summary_row_count(record); i++)
        if (i >= record->result_count || record->results[i].key.test == TEST_BARRIER)
            add_row(&collector, i);
    struct curves curves = curves_of(record);
    for (int i = 0; i < curves.count; i++)
        for (int k = 0; k < curves.list[i].count; k++)
            add_row(&collector, (int)(curves.list[i].rows[k] - record->results));
    curves_free(&curves);
}

// Only over the parts that both ends have, so that a node which comes or goes does not move it.
static void take_medians(const struct comparison *comparison, struct figure *whole)
{
    double *values = NEW_ARRAY(double, whole->part_count);
    for (int run = 0; run < comparison->run_count; run++) {
        int count = 0;
        for (int i = 0; i < whole->part_count; i++) {
            values[count] = comparison->figures[whole->parts[i]].values[run];
            count += values[count] > 0;
        }
        whole->values[run] = sort_quantile(values, count, 0.5);
    }
    free(values);
}

void figures_conclude(struct comparison *comparison)
{
    struct figure *figures = comparison->figures, *smaller = NULL;
    int end = comparison->run_count - 1, mains = 0;
    for (int i = 0; i < comparison->figure_count; i++) {
        struct figure *whole = figures[i].whole == NONE ? NULL : &figures[figures[i].whole];
        if (whole && figure_share(&figures[i], end) > 0)
            *APPEND(whole->parts, whole->part_count) = i;
    }
    bool was_smallest = false;
    for (int i = 0; i < comparison->figure_count; i++) {
        struct figure *figure = &figures[i];
        if (figure->part_count > 0)
            take_medians(comparison, figure);
        figure->share = figure_share(figure, end);
        if (figure->whole != NONE || isnan(figure->share))
            continue;
        bool goes_on = smaller && figure->test == TEST_BANDWIDTH && smaller->test == figure->test &&
                       strcmp(smaller->name, figure->name) == 0;
        if (goes_on && !was_smallest) {
            mains -= smaller->is_main;
            smaller->is_main = false;
        }
        figure->is_main = mains < MOST_MAIN_FIGURES;
        mains += figure->is_main;
        smaller = figure;
        was_smallest = !goes_on;
    }
}

void figure_describe(struct text *text, const struct figure *figure)
{
    text_add(text, "%s", figure->name);
    if (figure->test == TEST_BANDWIDTH)
        text_add(text, ", %s", label_bytes((uint64_t)figure->bytes).chars);
    if (figure->part_count > 1)
        text_add(text, ", median");
    if (figure->host[0])
        text_add(text, ", %s", figure->host);
    if (figure->part[0])
        text_add(text, ", %s", figure->part);
}
