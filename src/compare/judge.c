// Which figures have moved. The rules are a baseline's, and the same rules backwards find gains.
#include "compare/parts.h"

#include "base/sort.h"
#include "limits/baseline.h"
#include "limits/marks.h"
#include "record/curves.h"

const char *const shift_names[] = {"slower", "declining",  "unsure", "faster",
                                   "same",   "not-shared", NULL};

enum { FEWEST_STEPS = 3 };           // that show how much steps vary
static const double TREND_SCORE = 3; // standard deviations, which takes seven runs

// What the rules find slower in one end's run than in the other's.
struct losses {
    bool *of_row; // by summary_row()
    bool of_test[TEST_COUNT];
    int judged;
};

static bool has_failure_like(const struct record *record, const struct finding *finding)
{
    for (int i = 0; i < record->finding_count; i++) {
        const struct finding *old = &record->findings[i];
        if (old->id == finding->id && old->severity == SEVERITY_FAIL &&
            old->host_count == finding->host_count &&
            (old->host_count == 0 || strcmp(old->hosts->chars, finding->hosts->chars) == 0))
            return true;
    }
    return false;
}

// A hang, or a node that has fallen behind its peers, is a regression whatever the figures say.
// But pass marks and --strict are the run's own, and so is a tolerance narrower than this one.
static void keep_new_failures(struct comparison *comparison)
{
    struct record *last = &comparison->last;
    marks_forget(last, MARK_CRITERIA);
    marks_forget(last, MARK_BASELINE);
    last->strict = false;
    const char *own = record_setting(last, "tolerance");
    bool is_wider = own && strtod(own, NULL) / 100 < comparison->tolerance;
    for (int i = last->finding_count; i-- > 0;) {
        struct finding *finding = &last->findings[i];
        bool was_tested =
            finding->test == NONE || comparison->first.tests[finding->test] == TEST_FINISHED;
        if (finding->severity != SEVERITY_FAIL || finding->was_warning ||
            has_failure_like(&comparison->first, finding))
            record_remove_finding(last, i);
        else if (finding_exit_codes[finding->id] == EXIT_SLOW && (is_wider || !was_tested))
            finding->severity = SEVERITY_WARN;
    }
}

// Whether its ranks all fail as slow in that test by the other measure: peers, or the first run.
static bool is_told_otherwise(const struct record *record, const struct finding *finding)
{
    bool *is_blamed = NEW_ARRAY(bool, record->rank_count), is_told = finding->rank_count > 0;
    for (int i = 0; i < record->finding_count; i++) {
        const struct finding *other = &record->findings[i];
        if (other->test != finding->test || other->severity != SEVERITY_FAIL ||
            other->names_a_path || finding_exit_codes[other->id] != EXIT_SLOW ||
            (other->id == FINDING_REGRESSION) == (finding->id == FINDING_REGRESSION))
            continue;
        for (int k = 0; k < other->rank_count; k++)
            is_blamed[other->ranks[k]] = true;
    }
    for (int k = 0; k < finding->rank_count; k++)
        is_told &= is_blamed[finding->ranks[k]];
    free(is_blamed);
    return is_told;
}

// Of two failures, the run's own stays, since it may give a cause. The figures show the loss.
static void drop_repeated_findings(struct record *last)
{
    for (int i = last->finding_count; i-- > 0;) {
        const struct finding *finding = &last->findings[i];
        if ((finding->id == FINDING_REGRESSION || finding->severity == SEVERITY_WARN) &&
            is_told_otherwise(last, finding))
            record_remove_finding(last, i);
    }
}

// A barrier, or a training step with its extremes as the percentiles.
static struct result lone_row(const struct record *record, int index)
{
    struct result row = summary_row(record, index);
    if (index >= record->result_count && row.iterations >= FEWEST_STEPS) {
        const struct workload *workload = &record->workloads[index - record->result_count];
        row.min_us = workload->fastest_step_us;
        row.p50_us = row.p90_us = row.p99_us = row.time_us;
        row.max_us = workload->slowest_step_us;
    }
    return row;
}

static bool is_lone_row(const struct figure *figure)
{
    return figure->test != TEST_BANDWIDTH && figure->rows[FIRST] != NONE &&
           figure->rows[LAST] != NONE;
}

static struct losses find_losses(struct comparison *comparison, enum end end)
{
    struct record *record = end == LAST ? &comparison->last : &comparison->first;
    const struct record *other = end == LAST ? &comparison->first : &comparison->last;
    struct losses losses = {NEW_ARRAY(bool, summary_row_count(record))};
    losses.judged = judge_baseline(record, other, "", comparison->tolerance);
    for (int i = 0; i < record->finding_count; i++) {
        const struct finding *finding = &record->findings[i];
        if (finding->severity == SEVERITY_FAIL && finding->test != NONE &&
            finding_exit_codes[finding->id] == EXIT_SLOW)
            losses.of_test[finding->test] = true;
    }
    struct curves curves = curves_of(record);
    for (int i = 0; i < record->mark_count; i++) {
        const struct mark *mark = &record->marks[i];
        if (mark->kind == MARK_BASELINE && mark->status == MARK_MISSED && !mark->within_noise)
            losses.of_row[curves_row(&curves, &mark->key) - record->results] = true;
    }
    curves_free(&curves);
    for (int i = 0; i < comparison->figure_count; i++) {
        const struct figure *figure = &comparison->figures[i];
        if (!is_lone_row(figure))
            continue;
        struct result own = lone_row(record, figure->rows[end]);
        struct result old = lone_row(other, figure->rows[!end]);
        losses.judged++;
        losses.of_row[figure->rows[end]] =
            baseline_row_has_slowed(record, &own, &old, comparison->tolerance);
    }
    return losses;
}

static bool is_lost(const struct comparison *comparison, const struct figure *figure,
                    const struct losses *losses, enum end end)
{
    for (int i = 0; figure->test == TEST_BANDWIDTH && i < figure->part_count; i++)
        if (losses->of_row[comparison->figures[figure->parts[i]].rows[end]])
            return true;
    return figure->rows[end] != NONE
               ? losses->of_row[figure->rows[end]]
               : figure->test != TEST_BANDWIDTH && losses->of_test[figure->test];
}

// By Mann and Kendall's test, which looks only at the order of the values, and so at no outlier.
static bool is_declining(const struct figure *figure, int runs)
{
    double score = 0, count = 0;
    for (int later = 0; later < runs; later++) {
        count += figure->values[later] > 0;
        for (int run = 0; run < later; run++)
            score += ORDER(figure_share(figure, run), figure_share(figure, later));
    }
    return score >= TREND_SCORE * sqrt(count * (count - 1) * (2 * count + 5) / 18);
}

static enum shift shift_of(const struct comparison *comparison, const struct figure *figure,
                           const struct losses *losses)
{
    double kept = 1 - comparison->tolerance;
    bool is_less = figure->share < kept;
    bool is_more = figure->share * kept > 1;
    bool is_watched =
        comparison->figures[figure->whole == NONE ? figure - comparison->figures : figure->whole]
            .is_main;
    if (isnan(figure->share))
        return SHIFT_UNSHARED;
    if (is_less && is_lost(comparison, figure, &losses[LAST], LAST))
        return SHIFT_SLOWER;
    if (is_more && is_lost(comparison, figure, &losses[FIRST], FIRST))
        return SHIFT_FASTER;
    if (is_watched && figure->share < 1 - comparison->tolerance / 2 &&
        is_declining(figure, comparison->run_count))
        return SHIFT_DECLINING;
    return is_less || is_more ? SHIFT_UNSURE : SHIFT_SAME;
}

// The figure that has lost most, of those with this shift: in one test, or with NONE in any.
static bool describe_worst(struct text *text, const struct comparison *comparison, enum shift shift,
                           int test)
{
    const struct figure *worst = NULL;
    for (int i = 0; i < comparison->figure_count; i++) {
        const struct figure *figure = &comparison->figures[i];
        if (figure->shift == shift &&
            (test == NONE || (figure->test == test && is_lone_row(figure))) &&
            (!worst || figure->share < worst->share))
            worst = figure;
    }
    if (!worst)
        return false;
    text_add(text, shift == SHIFT_SLOWER ? "Slower than the baseline: " : "A steady decline: ");
    figure_describe(text, worst);
    text_add(text, " has lost %.0f%% of its speed.", 100 * (1 - worst->share));
    return true;
}

// As with a sweep's small sizes, a barrier fails only where there is nothing else to go by.
static void report_figures(struct comparison *comparison, int judged)
{
    for (int test = 0; test < TEST_COUNT; test++) {
        struct text message = {0};
        if (describe_worst(&message, comparison, SHIFT_SLOWER, test))
            baseline_add_finding(
                &comparison->last,
                test == TEST_BARRIER && judged > 1 ? SEVERITY_WARN : SEVERITY_FAIL, test, &message,
                "Look among the changes for a cause, and run --tests links to find a "
                "slow rank or path.");
    }
    struct text message = {0};
    if (describe_worst(&message, comparison, SHIFT_DECLINING, NONE))
        baseline_add_finding(&comparison->last, SEVERITY_WARN, NONE, &message,
                             "Check the cooling, and what has changed meanwhile.");
}

static void note_unshared(struct comparison *comparison, int test, enum end end)
{
    struct text example = {0};
    int count = 0;
    for (int i = 0; i < comparison->figure_count; i++) {
        const struct figure *figure = &comparison->figures[i];
        if (figure->test == test && figure->shift == SHIFT_UNSHARED &&
            figure->values[end == LAST ? comparison->run_count - 1 : 0] > 0 && count++ == 0)
            figure_describe(&example, figure);
    }
    if (count > 0)
        record_add_note(&comparison->last, test, "Only the %s run has %d %s figure%s %s.",
                        end == LAST ? "last" : "first", count, test_names[test],
                        count > 1 ? "s, such as" : ":", example.chars);
    text_free(&example);
}

static void note_unjudged_links(const struct record *first, struct record *last)
{
    int linked = baseline_linked_devices(first, last);
    if (first->link_count == 0 || last->link_count == 0 || linked == last->rank_count)
        return;
    if (record_has_devices(last))
        record_add_note(last, TEST_LINKS,
                        "Links are judged for the %d of %d devices that both runs have.", linked,
                        last->rank_count);
    else
        record_add_note(last, TEST_LINKS, "On host memory, links are shown but not judged.");
}

bool comparison_judge(struct comparison *comparison)
{
    struct record *first = &comparison->first, *last = &comparison->last;
    keep_new_failures(comparison);
    note_unjudged_links(first, last);
    struct losses losses[2];
    losses[LAST] = find_losses(comparison, LAST);
    drop_repeated_findings(last);
    marks_forget(first, MARK_BASELINE);
    while (first->finding_count > 0)
        record_remove_finding(first, first->finding_count - 1);
    first->strict = false;
    losses[FIRST] = find_losses(comparison, FIRST);
    for (int i = 0; i < comparison->figure_count; i++)
        comparison->figures[i].shift = shift_of(comparison, &comparison->figures[i], losses);
    free(losses[FIRST].of_row);
    free(losses[LAST].of_row);
    report_figures(comparison, losses[LAST].judged);
    for (int test = 0; test < TEST_COUNT; test++) {
        note_unshared(comparison, test, FIRST);
        note_unshared(comparison, test, LAST);
    }
    last->exit_code = record_findings(last, SEVERITY_FAIL) ? EXIT_SLOW : EXIT_PASS;
    return losses[LAST].judged > 0;
}
