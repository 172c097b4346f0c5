// How each test came out, and the replayed training steps.
#include "report/html/parts.h"

#include <math.h>

enum { MOST_NOTES = 16, MOST_WORKLOADS_IN_DETAIL = 8 };

static void describe_results(struct text *out, const struct record *record, int test)
{
    int counts[RESULT_SKIPPED + 1] = {0};
    double calls = 0, verified = 0;
    for (int i = 0; i < record->result_count; i++) {
        const struct result *row = &record->results[i];
        if (row->key.test != test)
            continue;
        counts[row->status]++;
        calls += fmax((double)row->iterations, 0);
        verified += fmax((double)row->verified_iterations, 0);
        if (test == TEST_BARRIER && row->status == RESULT_PASS) {
            markup_add(out, "<p>%s; nobody left before a late rank arrived</p>",
                       label_microseconds(row->time_us).chars);
            return;
        }
    }
    int run = counts[RESULT_PASS] + counts[RESULT_FAIL];
    if (run + counts[RESULT_SKIPPED] == 0)
        return;
    markup_add(out, "<p>%d case%s run", run, plural(run));
    for (int status = RESULT_FAIL; status <= RESULT_SKIPPED; status++)
        if (counts[status] > 0)
            markup_add(out, ", %d %s", counts[status],
                       status == RESULT_FAIL ? "failed" : "skipped");
    if (calls > 0)
        markup_add(out, "; %.0f of %.0f calls verified", verified, calls);
    markup_add(out, "</p>");
}

static void describe_findings(struct text *out, const struct record *record, int test)
{
    uint64_t ids = 0;
    for (int i = 0; i < record->finding_count; i++) {
        const struct finding *finding = &record->findings[i];
        if (finding->test == test && finding->severity != SEVERITY_INFO)
            ids |= UINT64_C(1) << finding->id;
    }
    struct text names = {0};
    summary_name_findings(&names, ids);
    if (ids)
        markup_add(out, "<p>found: <a href=\"#findings\">%s</a></p>", names.chars);
    text_free(&names);
}

static void describe_test(struct text *out, const struct record *record, int test)
{
    if (test == NONE && record->set_up_summary[0])
        markup_add(out, "<p>%s</p>", record->set_up_summary);
    if (test == NONE && record->backend_reason[0])
        markup_add(out, "<p>back end %s, since %s</p>", record->backend, record->backend_reason);
    for (int scope = 0; test == TEST_LINKS && scope < SCOPE_COUNT; scope++) {
        struct text line = {0};
        summary_links(&line, record, scope);
        if (line.length > 0)
            markup_add(out, "<p>%s</p>", line.chars);
        text_free(&line);
    }
    describe_results(out, record, test);
    describe_findings(out, record, test);
    for (int i = 0, shown = 0; i < record->note_count; i++)
        if (record->notes[i].test == test && shown++ < MOST_NOTES)
            markup_add(out, "<p class=\"note\">%s</p>", record->notes[i].text);
}

static void add_cases(struct text *out, const struct record *record, enum result_status status)
{
    int count = 0, shown = 0;
    for (int i = 0; i < record->result_count; i++)
        count += record->results[i].status == (int)status;
    if (count == 0)
        return;
    markup_add(out, "<details%s><summary>%d %s case%s</summary>\n",
               status == RESULT_FAIL ? " open" : "", count,
               status == RESULT_FAIL ? "failed" : "skipped", plural(count));
    html_open_table(out, "Test|Case|#Wrong|Reason");
    for (int i = 0; i < record->result_count && shown < MOST_ROWS; i++) {
        const struct result *row = &record->results[i];
        if (row->status != (int)status)
            continue;
        struct text name = {0};
        summary_name_result(&name, record, &row->key);
        html_open_row(out);
        html_cell(out, test_names[row->key.test]);
        html_cell_of(out, &name);
        html_integer(out, row->wrong);
        html_cell(out, row->reason);
        html_close_row(out);
        shown++;
    }
    html_close_table(out, shown, count);
    markup_add(out, "</details>\n");
}

void html_tests(struct page *page)
{
    static const enum tone TONES[] = {[STANDING_NOT_RUN] = TONE_NEUTRAL,
                                      [STANDING_UNFINISHED] = TONE_DOUBT,
                                      [STANDING_SKIPPED] = TONE_NEUTRAL,
                                      [STANDING_PASS] = TONE_GOOD,
                                      [STANDING_FAIL] = TONE_BAD};
    struct text *out = &page->body;
    html_open_section(page, "tests", "Tests");
    markup_add(out, "<table class=\"tests\">\n");
    for (int test = NONE; test < TEST_COUNT; test++) {
        enum standing standing = summary_standing(page->record, test);
        if (standing == STANDING_NOT_ASKED)
            continue;
        markup_add(out, "<tr><th>%s</th>", summary_test_name(test));
        html_status(out, TONES[standing], standing_names[standing]);
        markup_add(out, "<td>");
        describe_test(out, page->record, test);
        markup_add(out, "</td></tr>\n");
    }
    markup_add(out, "</table>\n");
    add_cases(out, page->record, RESULT_FAIL);
    add_cases(out, page->record, RESULT_SKIPPED);
    html_close_section(page);
}

static void add_workload(struct text *out, const struct workload *workload)
{
    struct text name = {0};
    summary_name_workload(&name, workload);
    if (workload->reason[0])
        text_add(&name, ": %s", workload->reason);
    html_open_row(out);
    html_result_status(out, workload->status);
    html_cell(out, test_names[workload->test]);
    html_cell_of(out, &name);
    html_integer(out, workload->call_count);
    html_bytes(out, workload->bytes);
    html_time(out, workload->step_time_us);
    html_time(out, workload->fastest_step_us);
    html_time(out, workload->slowest_step_us);
    html_figure(out, workload->busbw_gb_s);
    html_integer(out, workload->wrong);
    html_close_row(out);
}

static void add_calls(struct text *out, const struct workload *workload)
{
    struct text name = {0};
    summary_name_workload(&name, workload);
    markup_add(out, "<details><summary>The calls of %s, %s</summary>\n", test_names[workload->test],
               name.chars);
    text_free(&name);
    html_open_table(out, "#Call|Collective|#Size|#Time");
    int shown = 0;
    for (; shown < workload->call_count && shown < MOST_ROWS; shown++) {
        html_open_row(out);
        html_integer(out, shown + 1);
        html_cell(out, workload->calls[shown].collective);
        html_bytes(out, workload->calls[shown].bytes);
        html_time(out, workload->calls[shown].time_us);
        html_close_row(out);
    }
    html_close_table(out, shown, workload->call_count);
    markup_add(out, "</details>\n");
}

void html_workloads(struct page *page)
{
    const struct record *record = page->record;
    struct text *out = &page->body;
    if (record->workload_count == 0)
        return;
    html_open_section(page, "training", "Training");
    markup_add(out,
               "<p class=\"note\">The communication of one step, without its computation.</p>\n");
    html_open_table(out,
                    "Status|Test|Model|#Calls|#Data|#Step|#Fastest|#Slowest|#Busbw GB/s|#Wrong");
    int shown = 0;
    for (; shown < record->workload_count && shown < MOST_ROWS; shown++)
        add_workload(out, &record->workloads[shown]);
    html_close_table(out, shown, record->workload_count);
    for (int i = 0; i < record->workload_count && i < MOST_WORKLOADS_IN_DETAIL; i++)
        if (record->workloads[i].call_count > 0)
            add_calls(out, &record->workloads[i]);
    html_close_section(page);
}
