// The closing words of a run. A pass claims only what the record shows, and says what it left out.
#include "report/summary.h"

#include "base/sort.h"
#include "record/paired_rows.h"
#include "report/acceptance.h"

const char *const verdict_words[] = {
    [VERDICT_INCOMPLETE] = "INCOMPLETE", [VERDICT_PASS] = "PASS", [VERDICT_FAIL] = "FAIL"};

static void describe_data(struct text *body, const struct record *record)
{
    bool has_verified = record->link_count > 0, lacks[TEST_COUNT] = {false}, lacks_any = false;
    for (int i = 0; i < summary_row_count(record); i++) {
        struct result row = summary_row(record, i);
        bool is_empty = row.key.test == TEST_BANDWIDTH && row.key.bytes == 0;
        if (row.status != RESULT_PASS || !summary_has_data(&row.key) || is_empty)
            continue;
        has_verified |= row.verified_iterations > 0;
        if (row.verified_iterations <= 0 || row.verified_iterations < row.iterations)
            lacks_any = lacks[row.key.test] = true;
    }
    if (!record->verified) {
        text_add(body, "Verification was off, so no data was checked.");
    } else if (!has_verified) {
        bool has_held = outcome_of(record, TEST_BARRIER) == OUTCOME_PASS;
        text_add(body, "%sNo data was checked.", has_held ? "The barrier held. " : "");
    } else {
        text_add(body, "Every byte was verified on every rank%s", lacks_any ? ", except in" : "");
        for (int test = 0, named = 0; test < TEST_COUNT; test++)
            if (lacks[test])
                text_add(body, "%s %s", named++ ? " and" : "", test_names[test]);
        text_add(body, ".");
    }
}

// Each of these returns whether anything was judged in its way, and adds to `gaps` what was not.

static bool were_links_compared(struct text *gaps, const struct record *record, int scope)
{
    const struct link_coverage *coverage = &record->coverage[scope];
    int count = 0, unjudged = 0;
    for (int i = 0; i < record->link_count; i++) {
        count += record->links[i].scope == scope;
        unjudged += record->links[i].scope == scope && record->links[i].status == LINK_NOT_JUDGED;
    }
    if (count == 0)
        return false;
    const char *where = scope_words[scope];
    if (coverage->not_judged[0] || unjudged == count || isnan(coverage->resolution_percent)) {
        text_add(gaps, " Links %s were not compared%s%s.", where,
                 coverage->not_judged[0] ? ": " : "", coverage->not_judged);
    } else if (coverage->resolution_percent > HOPELESS_RESOLUTION_PERCENT) {
        text_add(gaps, " Timings %s were too noisy to catch a slow link.", where);
    } else if (coverage->resolution_percent > USEFUL_RESOLUTION_PERCENT) {
        text_add(gaps, " Links %s could be up to %.0f%% slower than their peers and still pass.",
                 where, ceil(coverage->resolution_percent - 0.01));
    } else {
        if (unjudged > 0)
            text_add(gaps, " %d of %d links %s were not compared.", unjudged, count, where);
        if (scope == SCOPE_INTER_NODE && record->links_on_few_channels)
            text_add(gaps, " Pairs %s had too few channels to be sure to fill a link.", where);
        return true;
    }
    return false;
}

static bool were_peers_compared(struct text *gaps, const struct record *record)
{
    bool has_groups =
             record->split != SPLIT_NONE && outcome_of(record, TEST_BANDWIDTH) == OUTCOME_PASS,
         were_compared = has_groups && groups_were_compared(record);
    if (has_groups && !were_compared)
        text_add(gaps, " The groups were not compared.");
    if (record->link_count == 0 && outcome_of(record, TEST_LINKS) != OUTCOME_SKIPPED)
        text_add(gaps, " The links were not tested.");
    for (int scope = 0; scope < SCOPE_COUNT; scope++)
        were_compared |= were_links_compared(gaps, record, scope);
    return were_compared;
}

static bool were_marks_applied(struct text *gaps, const struct record *record)
{
    struct mark_counts marks = summary_marks(record, MARK_CRITERIA);
    int unjudged = marks.of_status[MARK_NOT_MEASURED];
    if (unjudged < marks.all && unjudged > 0)
        text_add(gaps, " %d of %d pass marks were not judged.", unjudged, marks.all);
    else if (unjudged == marks.all && (marks.all > 0 || record_setting(record, "criteria")))
        text_add(gaps, " None of the given pass marks applied to this run.");
    return unjudged < marks.all || (paired_rows_least_busbw(record) > 0 &&
                                    isfinite(paired_rows_mean_busbw(record, AVERAGE_MEAN)));
}

// Too little or too uneven to fail the run, but a pass must not hide it.
static void describe_slower_sizes(struct text *gaps, const struct record *record, int compared)
{
    double *losses = NEW_ARRAY(double, record->mark_count);
    int count = 0;
    for (int i = 0; i < record->mark_count; i++) {
        const struct mark *mark = &record->marks[i];
        if (mark->kind == MARK_BASELINE && mark->status == MARK_MISSED)
            losses[count++] = 1 - fmin(mark->baseline_time_us / mark->time_us,
                                       mark->busbw_gb_s / mark->baseline_busbw_gb_s);
    }
    if (count > 0)
        text_add(gaps,
                 " %d of %d size%s %s slower than the baseline, typically by %s%%, which is too "
                 "little evidence to fail the run.",
                 count, compared, plural(compared), count == 1 ? "was" : "were",
                 label_figure(100 * sort_quantile(losses, count, 0.5)).chars);
    free(losses);
}

static bool was_baseline_applied(struct text *gaps, const struct record *record)
{
    struct mark_counts marks = summary_marks(record, MARK_BASELINE);
    int compared = marks.all - marks.of_status[MARK_NOT_MEASURED], all = marks.all + marks.unmarked;
    bool was_applied = compared > 0 || summary_parts_had_baseline(record);
    describe_slower_sizes(gaps, record, compared);
    if (was_applied && compared < all)
        text_add(gaps, " %d of %d sizes were not compared with the baseline.", all - compared, all);
    else if (!was_applied && record_setting(record, "baseline"))
        text_add(gaps, " Nothing was compared with the baseline.");
    return was_applied;
}

static void describe_speed(struct text *body, const struct record *record)
{
    if (record_devices_are_shared(record)) {
        text_add(body, " Speed was not judged, since ranks share devices.");
        return;
    }
    struct text gaps = {0};
    bool has_marks = were_marks_applied(&gaps, record);
    bool has_baseline = was_baseline_applied(&gaps, record);
    bool has_peers = were_peers_compared(&gaps, record);
    text_add(body, " Speed was %s.%s",
             has_marks && has_baseline ? "judged by the pass marks and the baseline"
             : has_marks               ? "judged by the pass marks"
             : has_baseline            ? "judged by the baseline"
             : has_peers               ? "compared among peers only, with no pass marks"
             : summary_devices_were_compared(record)
                 ? "compared among peers for single devices only, and not judged for communication"
                 : "not judged",
             text_chars(&gaps));
    text_free(&gaps);
}

static void describe_pass(struct text *body, const struct record *record)
{
    if (record->command == COMMAND_DOCTOR) {
        int warnings = summary_count_findings(record, SEVERITY_WARN);
        text_add(body, "The set-up checks passed");
        if (warnings > 0)
            text_add(body, ", with %d warning%s", warnings, plural(warnings));
        text_add(body, ". No test was run.");
        return;
    }
    describe_data(body, record);
    describe_speed(body, record);
    for (int test = 0; test < TEST_COUNT; test++)
        if (outcome_of(record, test) == OUTCOME_SKIPPED)
            text_add(body, " The %s test was skipped.", test_names[test]);
    if (record->interrupted_by[0] && record->epoch_count > 0)
        text_add(body, " %s ended the soak after %s.", record->interrupted_by,
                 summary_clock(record->history[record->epoch_count - 1].elapsed_s).chars);
}

static void describe_merged(struct text *body, const struct record *record)
{
    if (!record->finished)
        text_add(body, "A run was cut short, and no later one has repeated its tests. ");
    text_add(body, "After %d run%s: ", record->run_count, plural(record->run_count));
    acceptance_count(body, record);
    text_add(body, ".");
}

void outcome_verdict(struct text *body, const struct record *record)
{
    static const char NO_PASS[] = "Nothing had failed so far, but this is not a pass.";
    const char *signal = record->interrupted_by;
    if (record->run_count > 0 && !record->output_error[0])
        describe_merged(body, record);
    else if (record->verdict == VERDICT_PASS)
        describe_pass(body, record);
    else if (record->verdict == VERDICT_INCOMPLETE && !record->was_stopped && !*signal)
        text_add(body,
                 "The run had not finished when this was written. If the job has ended, it was "
                 "killed, and nobody could tell which rank went first. %s",
                 NO_PASS);
    else if (record->verdict == VERDICT_INCOMPLETE)
        text_add(body, "The run was ended%s%s before it finished. %s", *signal ? " by " : "",
                 signal, NO_PASS);
    else if (record->usage_error[0] || record->output_error[0])
        text_add(body, "%s", record->usage_error[0] ? record->usage_error : record->output_error);
    else if (!record_findings(record, SEVERITY_FAIL))
        text_add(body, "Nothing that was asked for could run, so nothing has passed.");
}

void outcome_headline(struct text *body, const struct record *record)
{
    finding_set failures = record_findings(record, SEVERITY_FAIL);
    if (failures && record->run_count == 0) {
        text_add(body, "The run failed with ");
        summary_name_findings(body, failures);
        text_add(body, ".%s", record->usage_error[0] || record->output_error[0] ? " " : "");
    }
    outcome_verdict(body, record);
}
