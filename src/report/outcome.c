// The outcome of one test, from its state, its rows and its findings.
#include "report/summary.h"

#include "base/sort.h"
#include "report/fabric.h"

enum { EVERY_ROW_UP_TO = 8, MOST_FAILURES_LISTED = 5 };

const char *const outcome_names[] = {"not-asked", "not-run", "unfinished",
                                     "skipped",   "pass",    "fail"};

// What a passed row shows, where its figures do not say it. A test needs no entry.
static const char *const PASS_MEANS[TEST_COUNT] = {[TEST_BARRIER] =
                                                       "nobody left before a late rank arrived"};

bool outcome_has_measured(const struct record *record, int test)
{
    for (int i = 0; i < summary_row_count(record); i++) {
        struct result row = summary_row(record, i);
        if (row.key.test == test && row.status != RESULT_SKIPPED)
            return true;
    }
    return test == TEST_LINKS && record->link_count > 0;
}

enum outcome outcome_of(const struct record *record, int test)
{
    for (int i = 0; i < record->finding_count; i++)
        if (record->findings[i].test == test && record->findings[i].severity == SEVERITY_FAIL &&
            (test != NONE || finding_exit_codes[record->findings[i].id] == EXIT_SETUP))
            return OUTCOME_FAIL;
    if (test == NONE)
        return record->set_up ? OUTCOME_PASS : OUTCOME_NOT_RUN;
    for (int i = 0; i < summary_row_count(record); i++) {
        struct result row = summary_row(record, i);
        if (row.key.test == test && row.status == RESULT_FAIL)
            return OUTCOME_FAIL;
    }
    if (record->tests[test] == TEST_FINISHED)
        return outcome_has_measured(record, test) ? OUTCOME_PASS : OUTCOME_SKIPPED;
    if (record->tests[test] == TEST_STARTED)
        return OUTCOME_UNFINISHED;
    bool was_asked = record->tests[test] == TEST_NOT_RUN && record->command != COMMAND_DOCTOR;
    return was_asked ? OUTCOME_NOT_RUN : OUTCOME_NOT_ASKED;
}

const char *outcome_test_name(int test)
{
    return test == NONE ? "set-up" : test_names[test];
}

// Adds what the cases that ran have covered, and returns how many results the test has.
static int describe_cases(struct text *lines, const struct record *record, int test)
{
    int rows = 0, cases = 0, failures = 0, collectives = 0, placements = 0;
    unsigned dtypes = 0, ops = 0;
    double calls = 0, verified = 0;
    struct result_key last = {0};
    struct text variants = {0};
    for (int i = 0; i < record->result_count; i++) {
        const struct result *row = &record->results[i];
        rows += row->key.test == test;
        if (row->key.test != test || row->status == RESULT_SKIPPED)
            continue;
        cases++;
        failures += row->status == RESULT_FAIL;
        dtypes |= row->key.dtype == NONE ? 0 : 1U << row->key.dtype;
        ops |= row->key.op == NONE ? 0 : 1U << row->key.op;
        placements |= 1 << row->key.in_place;
        collectives += !row->key.variant[0] && strcmp(last.collective, row->key.collective) != 0;
        if (row->key.variant[0] && strcmp(last.variant, row->key.variant) != 0)
            text_add(&variants, "%s%s", variants.length ? ", " : "\nalso under ", row->key.variant);
        last = row->key;
        calls += fmax((double)row->iterations, 0);
        verified += fmax((double)row->verified_iterations, 0);
    }
    if (cases > 1 || (cases == 1 && (rows > 1 || summary_has_data(&last)))) {
        int dtype_count = __builtin_popcount(dtypes), op_count = __builtin_popcount(ops);
        if (failures > 0)
            text_add(lines, "%d of ", failures);
        text_add(lines, "%d case%s%s", cases, plural(cases), failures > 0 ? " failed" : "");
        if (dtypes) {
            text_add(lines, collectives > 1 ? "; %d collectives x " : "; ", collectives);
            text_add(lines, "%d type%s", dtype_count, plural(dtype_count));
        }
        if (dtypes && ops)
            text_add(lines, " x %d operation%s", op_count, plural(op_count));
        text_add(lines, "%s; ", placements == 3 ? ", in and out of place" : "");
        if (verified < calls)
            text_add(lines, "%.0f of ", verified);
        text_add(lines, "%.0f calls verified%s\n", calls, text_chars(&variants));
    }
    text_free(&variants);
    return rows;
}

static void describe_row(struct text *lines, const struct record *record, int index)
{
    struct result row = summary_row(record, index);
    struct text name = {0};
    summary_name_row(&name, record, index);
    if (name.length > 0 && strcmp(name.chars, test_names[row.key.test]) != 0)
        text_add(lines, "%s: ", name.chars);
    text_free(&name);
    const char *remark = row.reason;
    if (row.status == RESULT_PASS && PASS_MEANS[row.key.test])
        remark = PASS_MEANS[row.key.test];
    if (row.status != RESULT_PASS)
        text_add(lines, "%s", row.status == RESULT_FAIL ? "failed" : "skipped");
    else
        text_add(lines, "%s", isnan(row.time_us) ? "ok" : label_microseconds(row.time_us).chars);
    text_add(lines, "%s%s\n", !*remark ? "" : row.status == RESULT_PASS ? "; " : ": ", remark);
}

// Of many rows, it lists those with a time and the first failures, and counts the skipped ones.
static void describe_rows(struct text *lines, const struct record *record, int test, bool lists_all)
{
    const char **skips = NULL;
    int skip_count = 0;
    // What passed of these is too much to list, and has a view of its own.
    bool has_view = test == TEST_BANDWIDTH || summary_has_workloads(record, test);
    for (int i = 0, failures = 0; i < record->result_count; i++) {
        const struct result *row = &record->results[i];
        bool has_passed = row->status == RESULT_PASS;
        if (row->key.test != test || (has_passed && has_view))
            continue;
        if (lists_all || (has_passed && row->time_us > 0 && !summary_is_in_sweep(record, row)) ||
            (row->status == RESULT_FAIL && failures++ < MOST_FAILURES_LISTED))
            describe_row(lines, record, i);
        else if (row->status == RESULT_SKIPPED)
            *APPEND(skips, skip_count) = row->reason;
    }
    for (int i = 0; i < record->workload_count; i++)
        if (record->workloads[i].test == test)
            describe_row(lines, record, record->result_count + i);
    if (skips)
        qsort((void *)skips, (size_t)skip_count, sizeof *skips, by_string);
    for (int first = 0, end = 0; first < skip_count; first = end) {
        while (end < skip_count && strcmp(skips[first], skips[end]) == 0)
            end++;
        text_add(lines, "%d skipped: %s\n", end - first, skips[first]);
    }
    free((void *)skips);
}

void outcome_describe(struct text *lines, const struct record *record, int test, bool lists_all)
{
    if (summary_describe_devices(lines, record, test))
        return;
    if (test == TEST_LINKS)
        fabric_describe_links(lines, record);
    int rows = describe_cases(lines, record, test);
    describe_rows(lines, record, test, lists_all || rows <= EVERY_ROW_UP_TO);
}

void outcome_notes(struct text *lines, const struct record *record, int test)
{
    for (int i = 0; i < record->note_count; i++)
        if (record->notes[i].test == test)
            text_add(lines, "%s\n", record->notes[i].text);
}
