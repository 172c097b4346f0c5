// Standard output in the layout of nccl-tests.
#include "report/text/parts.h"

#include "record/paired_rows.h"

// Scripts search every line for these, and drain the host that follows " on ".
static const struct {
    const char *word, *harmless;
} TRIGGERS[] = {{"bandwidth", "throughput"}, {"FAILED", "failed"}, {" on ", " at "}};

// Turns each line of `prose` into a comment that trips no script. Empties `prose`.
static void add_comments(struct text *out, struct text *prose)
{
    for (const char *line = text_chars(prose); *line;) {
        int length = (int)strcspn(line, "\n");
        struct text comment = {0};
        text_add(&comment, "#%s%.*s", length ? " " : "", length, line);
        for (size_t i = 0; i < COUNT_OF(TRIGGERS); i++) {
            for (const char *found; (found = strstr(comment.chars, TRIGGERS[i].word));) {
                struct text mended = {0};
                text_add(&mended, "%.*s%s%s", (int)(found - comment.chars), comment.chars,
                         TRIGGERS[i].harmless, found + strlen(TRIGGERS[i].word));
                text_free(&comment);
                comment = mended;
            }
        }
        text_add_line(out, "%s", comment.chars);
        text_free(&comment);
        line += length + (line[length] != '\0');
    }
    text_free(prose);
}

static void add_ranks(struct text *out, const struct record *record)
{
    int *group_of = NEW_ARRAY(int, record->rank_count);
    for (int i = 0; i < record->result_count; i++)
        for (int k = 0; record->results[i].key.group > 0 && k < record->results[i].rank_count; k++)
            group_of[record->results[i].per_rank[k].rank] = record->results[i].key.group;
    text_add(out, "# Using devices\n");
    for (int i = 0; i < record->rank_count; i++) {
        const struct rank_record *rank = &record->ranks[i];
        const struct device_identity *device = &rank->device;
        const char *bus_id = device->is_present ? device->bus_id : "none";
        // nccl-tests leaves out the PCI function.
        text_add_line(out, "#  Rank %2d Group %2d Pid %6d on %10s device %2d [%.*s] %s", i,
                      group_of[i], rank->pid, rank->host, device->is_present ? device->index : NONE,
                      (int)strcspn(bus_id, "."), bus_id,
                      device->is_present ? device->name : "host memory");
    }
    free(group_of);
}

static void add_opening(struct text *out, const struct record *record, struct text_view *view)
{
    if (view->has_header)
        return;
    view->has_header = true;
    struct text prose = {0};
    text_header(&prose, record);
    add_comments(out, &prose);
    // In nccl-tests' words, by which a baseline is known to be of another kind.
    if (record->aggregation > 1 || record->graph_launches > 0)
        text_add(out, "# nThread 1 nGpus 1 agg iters: %" PRId64 " graph: %" PRId64 "\n",
                 record->aggregation, record->graph_launches);
    if (record->blocking > 0)
        text_add(out, "# Blocking Enabled: each call is waited for\n");
    if (record->nodes != NONE)
        add_ranks(out, record);
}

static void add_headings(struct text *out, const char *collective)
{
    static const char LAYOUT[] =
        "# %10s  %12s  %8s  %6s  %6s  %7s  %6s  %6s  %6s  %7s  %6s  %6s  %6s\n";
    text_add(out, "#\n# %-50s%23s%29s\n", collective, "out-of-place", "in-place");
    text_add(out, LAYOUT, "size", "count", "type", "redop", "root", "time", "algbw", "busbw",
             "#wrong", "time", "algbw", "busbw", "#wrong");
    text_add(out, "# %10s  %12s  %24s  %7s  %6s  %6s  %6s  %7s  %6s  %6s\n", "(B)", "(elements)",
             "", "(us)", "(GB/s)", "(GB/s)", "", "(us)", "(GB/s)", "(GB/s)");
}

static const char *type_name(int dtype)
{
    return dtype == DTYPE_FLOAT32   ? "float"
           : dtype == DTYPE_FLOAT16 ? "half"
           : dtype == DTYPE_FLOAT64 ? "double"
           : dtype == NONE          ? "none"
                                    : dtype_names[dtype];
}

// Never an exponent: parsers take plain decimals only.
static void add_decimal(struct text *out, int width, double value)
{
    value = isfinite(value) ? value : 0;
    int decimals = value < pow(10, width - 3) ? 2 : value < pow(10, width - 2) ? 1 : 0;
    text_add(out, "  %*.*f", width, decimals, value);
}

static void add_row(struct text *out, const struct paired_row *row)
{
    const struct result_key *key = &row->first->key;
    const char *op = key->op == NONE ? "none" : op_names[key->op];
    if (row->first->status == RESULT_SKIPPED) {
        struct text prose = {0};
        text_add(&prose, "%s %s skipped%s: %s", type_name(key->dtype), op,
                 row->has_both   ? ""
                 : key->in_place ? " in place"
                                 : " out of place",
                 row->first->reason);
        add_comments(out, &prose);
        return;
    }
    text_add(out, "%12" PRId64 "  %12" PRId64 "  %8s  %6s  %6d", key->bytes, key->count,
             type_name(key->dtype), op, key->root);
    for (int in_place = 0; in_place < 2; in_place++) {
        const struct placement_figures *figures = &row->placements[in_place];
        add_decimal(out, 7, figures->time_us);
        add_decimal(out, 6, figures->algbw_gb_s);
        add_decimal(out, 6, figures->busbw_gb_s);
        if (figures->wrong == NONE)
            text_add(out, "  %6s", "N/A");
        else
            text_add(out, "  %6" PRId64, figures->wrong);
    }
    text_add(out, "\n");
}

static void add_rows(struct text *out, const struct record *record, struct text_view *view,
                     bool is_over)
{
    struct paired_row row;
    enum average average = paired_rows_average(record, view->average);
    for (int at = view->next_row; paired_row_next(record, average, &at, &row);
         view->next_row = at) {
        if (!is_over && !row.has_both && at == record->result_count)
            return; // its other half may be on the way
        add_opening(out, record, view);
        if (view->last_table_row == 0 ||
            strcmp(record->results[view->last_table_row - 1].key.collective,
                   row.first->key.collective) != 0)
            add_headings(out, row.first->key.collective);
        view->last_table_row = at;
        add_row(out, &row);
    }
}

void render_nccl_tests_early(struct text_view *view, const struct record *record, struct text *out)
{
    struct text prose = {0};
    text_early_findings(&prose, record, view);
    text_add(&prose, "\n");
    add_comments(out, &prose);
}

void render_nccl_tests_progress(struct text_view *view, const struct record *record,
                                struct text *out)
{
    add_rows(out, record, view, record->tests[TEST_BANDWIDTH] == TEST_FINISHED);
    struct text prose = {0};
    text_soak_progress(&prose, record, view);
    add_comments(out, &prose);
}

// A run that was cut short gets no footer that a script could take for a pass.
static void add_footer(struct text *out, const struct record *record, const struct text_view *view)
{
    int64_t wrong = 0;
    for (int rank = 0; rank < record->rank_count; rank++)
        wrong += record->ranks[rank].wrong > 0 ? record->ranks[rank].wrong : 0;
    bool is_wrong = record->exit_code == EXIT_WRONG;
    double mean = paired_rows_mean_busbw(record, paired_rows_average(record, view->average));
    bool is_whole = record->finished && isfinite(mean);
    if (is_wrong || is_whole)
        text_add(out, "# Out of bounds values : %" PRId64 " %s\n",
                 is_wrong && wrong == 0 ? 1 : wrong, is_wrong ? "FAILED" : "OK");
    double least = paired_rows_least_busbw(record);
    if (is_whole)
        text_add(out, "# Avg bus bandwidth    : %.6f%s\n", mean,
                 least == 0     ? ""
                 : mean < least ? " FAILED"
                                : " OK");
}

void render_nccl_tests_end(struct text_view *view, const struct record *record, struct text *out)
{
    add_opening(out, record, view);
    bool was_shown = view->next_row > 0;
    add_rows(out, record, view, true);
    if (record->cycles > 1 && was_shown) {
        text_add(out, "#\n# Over all %" PRId64 " cycles:\n", record->cycles);
        add_rows(out, record, &(struct text_view){.has_header = true, .average = view->average},
                 true);
    }
    add_footer(out, record, view);
    struct text prose = {0};
    text_notes(&prose, record, NONE);
    for (int test = 0; test < TEST_COUNT; test++) {
        struct text body = {0};
        if (summary_describe_devices(&body, record, test))
            text_section(&prose, test_names[test], text_outcomes[outcome_of(record, test)], &body);
    }
    outcome_notes(&prose, record, TEST_BANDWIDTH); // each on one line, as scripts look for them
    text_conclusion(&prose, record, view);
    add_comments(out, &prose);
}
