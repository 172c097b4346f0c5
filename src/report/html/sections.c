// The sections that are tables: tests, pass marks, training steps, ranks and the inventory.
#include "report/html/parts.h"

enum { MOST_WORKLOADS_IN_DETAIL = 8, MOST_RANKS = 16384, MOST_ITEMS = 2 * MOST_ROWS };

static const enum tone RESULT_TONES[] = {
    [RESULT_PASS] = TONE_GOOD, [RESULT_FAIL] = TONE_BAD, [RESULT_SKIPPED] = TONE_NEUTRAL};

// Empties `words`, and adds nothing if there are none.
static void add_words(struct text *out, const char *opening, struct text *words, const char *end)
{
    if (words->length > 0) {
        text_add(out, "%s", opening);
        markup_add(out, "%s", words->chars);
        text_add(out, "%s", end);
    }
    text_free(words);
}

static void describe_test(struct text *out, const struct record *record, int test)
{
    struct text words = {0};
    if (test == NONE && record->set_up_summary[0])
        text_add(&words, "%s\n", record->set_up_summary);
    if (test == NONE && record->backend_reason[0])
        text_add(&words, "back end %s, since %s\n", record->backend, record->backend_reason);
    outcome_describe(&words, record, test, false);
    add_words(out, "<p>", &words, "</p>");
    finding_set ids = 0;
    for (int i = 0; i < record->finding_count; i++)
        if (record->findings[i].test == test && record->findings[i].severity != SEVERITY_INFO)
            ids |= FINDING_BIT(record->findings[i].id);
    summary_name_findings(&words, ids);
    add_words(out, "<p>found: <a href=\"#findings\">", &words, "</a></p>");
    outcome_notes(&words, record, test);
    add_words(out, "<p class=\"note\">", &words, "</p>");
}

// What passed in a sweep is shown with its curves.
static void add_cases(struct page *page, enum result_status status, const char *word)
{
    const struct record *record = page->record;
    struct grid grid = {0};
    int count = 0;
    for (int i = 0; i < record->result_count; i++) {
        const struct result *row = &record->results[i];
        if (row->status != (int)status ||
            (status == RESULT_PASS && summary_is_in_sweep(record, row)) || count++ >= MOST_ROWS)
            continue;
        grid_words(&grid, "Test", PAGE_ONLY, test_names[row->key.test]);
        summary_name_row(grid_text(&grid, "Case"), record, i);
        grid_time(&grid, "Time", PAGE_ONLY, row->time_us);
        grid_count(&grid, "Wrong", PAGE_ONLY, row->wrong);
        grid_words(&grid, "Reason", PAGE_ONLY, row->reason);
    }
    struct label title;
    PUT(title.chars, "%d %s case%s", count, word, plural(count));
    html_folded(page, &grid, count, status == RESULT_FAIL, title.chars);
}

void html_tests(struct page *page)
{
    static const enum tone TONES[] = {[OUTCOME_NOT_RUN] = TONE_NEUTRAL,
                                      [OUTCOME_UNFINISHED] = TONE_DOUBT,
                                      [OUTCOME_SKIPPED] = TONE_NEUTRAL,
                                      [OUTCOME_PASS] = TONE_GOOD,
                                      [OUTCOME_FAIL] = TONE_BAD};
    struct text *out = &page->body;
    markup_add(out, "<table class=\"tests\">\n");
    for (int test = NONE; test < TEST_COUNT; test++) {
        enum outcome outcome = outcome_of(page->record, test);
        if (outcome == OUTCOME_NOT_ASKED)
            continue;
        markup_add(out, "<tr><th>%s</th><td data-o=\"%d\">", outcome_test_name(test),
                   (int)TONES[outcome]);
        html_badge(out, TONES[outcome], outcome_names[outcome]);
        markup_add(out, "</td><td>");
        describe_test(out, page->record, test);
        markup_add(out, "</td></tr>\n");
    }
    markup_add(out, "</table>\n");
    add_cases(page, RESULT_FAIL, "failed");
    add_cases(page, RESULT_SKIPPED, "skipped");
    add_cases(page, RESULT_PASS, "passed");
}

static void add_marks(struct grid *grid, const struct record *record, int most)
{
    static const int WORST_FIRST[] = {MARK_MISSED, MARK_NOT_MEASURED, MARK_MET};
    for (size_t turn = 0; turn < COUNT_OF(WORST_FIRST); turn++)
        for (int i = 0; i < record->mark_count; i++)
            if (record->marks[i].status == WORST_FIRST[turn] && most-- > 0)
                grid_of_mark(grid, record, &record->marks[i]);
}

void html_marks(struct page *page)
{
    struct grid grid = {0};
    add_marks(&grid, page->record, MOST_ROWS);
    html_table(page, &grid, page->record->mark_count);
}

// A baseline has a mark for every size, so only the run's findings and its verdict speak of those.
void html_marks_of_runs(struct page *page)
{
    enum { MOST_MARKS_OF_A_RUN = 16 };
    for (int at = 0; at < page->record->run_count && at < MOST_ROWS; at++) {
        struct record run = page->record->runs[at];
        const struct mark *all = run.marks, *end = END_OF(all, run.mark_count);
        run.marks = NULL;
        run.mark_count = 0;
        for (const struct mark *mark = all; mark < end; mark++)
            if (mark->kind == MARK_CRITERIA)
                *APPEND(run.marks, run.mark_count) = *mark;
        if (run.mark_count == 0)
            continue;
        markup_add(&page->body, "<h3>Run %d <small>%d of %d met</small></h3>\n", at + 1,
                   summary_marks(&run, MARK_CRITERIA).of_status[MARK_MET], run.mark_count);
        struct grid grid = {0};
        add_marks(&grid, &run, MOST_MARKS_OF_A_RUN);
        html_table(page, &grid, run.mark_count);
        free(run.marks);
    }
    if (page->body.length == 0)
        markup_add(&page->body,
                   "<p>None was applied, so nodes that are all equally slow can pass.</p>\n");
}

void html_workloads(struct page *page)
{
    const struct record *record = page->record;
    struct grid grid = {0};
    if (record->workload_count > 0)
        markup_add(&page->body, "<p class=\"note\">The communication of one step, without its "
                                "computation.</p>\n");
    for (int i = 0; i < record->workload_count && i < MOST_ROWS; i++) {
        const struct workload *workload = &record->workloads[i];
        grid_status(&grid, PAGE_ONLY, RESULT_TONES[workload->status],
                    result_status_names[workload->status]);
        grid_words(&grid, "Test", PAGE_ONLY, test_names[workload->test]);
        grid_words(&grid, "Model", PAGE_ONLY, workload->model);
        grid_words(&grid, "Type", PAGE_ONLY, dtype_names[workload->dtype]);
        grid_of_workload(&grid, workload);
        grid_words(&grid, "Reason", PAGE_ONLY, workload->reason);
    }
    html_table(page, &grid, record->workload_count);
    for (int i = 0; i < record->workload_count && i < MOST_WORKLOADS_IN_DETAIL; i++) {
        struct text title = {0};
        text_add(&title, "The calls of %s, ", test_names[record->workloads[i].test]);
        summary_name_row(&title, record, record->result_count + i);
        grid_of_calls(&grid, &record->workloads[i], MOST_ROWS);
        html_folded(page, &grid, record->workloads[i].call_count, false, title.chars);
        text_free(&title);
    }
}

static void add_rank(struct grid *grid, const struct page *page, int index, enum tone tone)
{
    const struct rank_record *rank = &page->record->ranks[index];
    const struct rank_summary *summary = &page->ranks[index];
    grid_count(grid, "Rank", PAGE_ONLY, index);
    grid_status(grid, PAGE_ONLY, tone, rank_status_names[rank->status]);
    grid_words(grid, "Host", PAGE_ONLY, rank->host);
    grid_words(grid, "Slurm", PAGE_ONLY,
               strcmp(rank->slurm_node, rank->host) ? rank->slurm_node : "");
    grid_count(grid, "Local", PAGE_ONLY, rank->local_rank);
    grid_id(grid, "Bus id", rank->device.bus_id);
    grid_id(grid, "UUID", rank->device.uuid);
    grid_figure(grid, "Inside, GB/s", PAGE_ONLY, summary_scope_speed(summary, SCOPE_INTRA_NODE));
    grid_figure(grid, "Between, GB/s", PAGE_ONLY, summary_scope_speed(summary, SCOPE_INTER_NODE));
    grid_time(grid, "Time", PAGE_ONLY, summary->time_us);
    grid_count(grid, "Wrong", PAGE_ONLY, page->record->verified ? rank->wrong : NONE);
    summary_name_findings(grid_text(grid, "Findings"), summary->findings);
}

void html_ranks(struct page *page)
{
    static const int STATUSES[] = {[TONE_BAD] = RANK_FAULTY,
                                   [TONE_DOUBT] = RANK_SUSPECT,
                                   [TONE_NEUTRAL] = RANK_UNKNOWN,
                                   [TONE_GOOD] = RANK_OK};
    const struct record *record = page->record;
    if (record->rank_count > 0 && (record->link_count > 0 || !isnan(page->ranks->time_us)))
        markup_add(&page->body,
                   "<p class=\"note\">Speeds are with a rank's best partner, inside its "
                   "node and between nodes. Times are at the last size of the sweep, "
                   "where a healthy rank waits for a slow one.</p>\n");
    struct grid grid = {0};
    for (int tone = TONE_BAD, shown = 0; tone <= TONE_GOOD; tone++)
        for (int rank = 0; rank < record->rank_count; rank++)
            if (record->ranks[rank].status == STATUSES[tone] && shown++ < MOST_RANKS)
                add_rank(&grid, page, rank, (enum tone)tone);
    html_table(page, &grid, record->rank_count);
}

void html_inventory(struct page *page)
{
    const struct record *record = page->record;
    struct grid grid = {0};
    for (int i = 0; i < record->inventory_count && i < MOST_ITEMS; i++) {
        const struct inventory_item *item = &record->inventory[i];
        grid_words(&grid, "Item", PAGE_ONLY, item->name);
        grid_words(&grid, "Value", PAGE_ONLY, item->value);
        grid_count(&grid, "Ranks", PAGE_ONLY, item->rank_count);
        grid_words(&grid, "Hosts", PAGE_ONLY, item->hosts[0] ? item->hosts : "all");
    }
    html_table(page, &grid, record->inventory_count);
    if (record->setting_count == 0)
        return;
    markup_add(&page->body, "<h3>Options</h3>\n<p class=\"options\">");
    for (int i = 0; i < record->setting_count && i < MOST_ROWS; i++)
        markup_add(&page->body, "<code>--%s %s</code> ", record->settings[i].name,
                   record->settings[i].value);
    markup_add(&page->body, "</p>\n");
}
