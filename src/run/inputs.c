#include "run/inputs.h"

#include "base/alloc.h"
#include "limits/baseline.h"
#include "limits/criteria_file.h"
#include "limits/marks.h"
#include "limits/published.h"
#include "output/input_guard.h"
#include "record/json.h"
#include "record/verdict.h"
#include "run/input_plan.h"
#include "run/setup.h"
#include "run/shared_file.h"
#include "table/table.h"

#include <stdlib.h>
#include <string.h>

static const char NOTHING_IN_COMMON[] =
    "the baseline has no size of this run's sweeps, and no links of its devices";

static bool is_published(const struct options *options)
{
    return options->criteria && strcmp(options->criteria, PUBLISHED_CRITERIA) == 0;
}

static bool has_criteria_file(const struct options *options)
{
    return options->criteria && !is_published(options);
}

static bool parse_criteria(struct run *run, const struct input_file *file)
{
    return criteria_read(&run->inputs.criteria, &run->catalog, run->options.criteria, file->bytes,
                         file->size, &run->complaint);
}

bool inputs_parse_report(const char *path, const struct input_file *file, struct record *record,
                         struct text *complaint)
{
    // An editor may have added a byte-order mark.
    size_t skipped = file->size >= 3 && memcmp(file->bytes, "\ufeff", 3) == 0 ? 3 : 0;
    if (file->size == skipped) {
        text_add(complaint, "%s: is empty", path);
        return false;
    }
    FILE *in = alloc_checked(fmemopen(file->bytes + skipped, file->size - skipped, "r"));
    struct text why = {0};
    bool is_read = record_read_json(record, in, &why);
    (void)fclose(in); // of memory
    if (!is_read)
        text_add(complaint, "%s: cannot be read as a JSON report: %s", path, why.chars);
    text_free(&why);
    return is_read;
}

static bool parse_baseline(struct run *run, const struct input_file *file)
{
    const char *path = run->inputs.baseline_path.chars;
    if (!inputs_parse_report(path, file, &run->inputs.baseline, &run->complaint))
        return false;
    if (baseline_has_figures(&run->inputs.baseline))
        return true;
    text_add(&run->complaint, "%s: the baseline has no figure of the bandwidth or links test",
             path);
    return false;
}

static bool load_criteria(struct run *run)
{
    struct input_file file;
    if (shared_file_load(&run->job, run->options.criteria, TABLE_MAX_BYTES, TO_RECORDERS, &file,
                         &run->complaint) &&
        job_keeps_record(&run->job))
        (void)parse_criteria(run, &file); // the complaint is agreed on
    input_file_free(&file);
    return setup_agree_on_usage(run);
}

static bool load_baseline(struct run *run)
{
    struct job *job = &run->job;
    struct input_file *file = &run->reports.guard.baseline;
    int owner = job_first(job, run->reports.guard.copy.length > 0);
    text_add(&run->inputs.baseline_path, "%s%s", run->options.baseline,
             owner == NONE ? "" : COPY_SUFFIX);
    const char *path = run->inputs.baseline_path.chars;
    bool is_read = owner != NONE ? shared_file_pass_on(job, owner, path, REPORT_MAX_BYTES,
                                                       TO_RECORDERS, file, &run->complaint)
                                 : shared_file_load(job, path, REPORT_MAX_BYTES, TO_RECORDERS, file,
                                                    &run->complaint);
    if (is_read && job_keeps_record(job))
        (void)parse_baseline(run, file); // the complaint is agreed on
    input_file_free(file);
    return setup_agree_on_usage(run);
}

bool inputs_load(struct run *run)
{
    return (!has_criteria_file(&run->options) || load_criteria(run)) &&
           (!run->options.baseline || load_baseline(run));
}

static bool apply_criteria(struct run *run, struct plan *plan, struct record *record)
{
    struct criteria *criteria = &run->inputs.criteria;
    if (is_published(&run->options))
        *criteria = published_criteria(record);
    criteria->round = plan_round_size;
    if (record_devices_are_shared(record))
        marks_note(record, MARK_CRITERIA, "not judged, since ranks share devices.");
    return plan_apply_criteria(plan, criteria, record, &run->complaint);
}

static bool refuse_baseline(struct run *run, const char *why)
{
    text_add(&run->complaint, "%s: %s", run->inputs.baseline_path.chars, why);
    return false;
}

// Gives how many of the devices can be compared by their links, or NONE if it is refused.
static int apply_baseline(struct run *run, struct record *record)
{
    const struct record *baseline = &run->inputs.baseline;
    struct text why = {0};
    bool is_like = baseline_is_like(baseline, record, &why) || refuse_baseline(run, why.chars);
    text_free(&why);
    if (!is_like)
        return NONE;
    if (strcmp(run->inputs.baseline_path.chars, run->options.baseline) != 0)
        marks_note(record, MARK_BASELINE, "the run of %s, kept as %s until one as wide passes.",
                   baseline->started, basename(run->inputs.baseline_path.chars));
    bool has_links = record->tests[TEST_LINKS] != TEST_NOT_ASKED;
    int devices = has_links ? baseline_linked_devices(baseline, record) : 0;
    if (record_devices_are_shared(record))
        marks_note(record, MARK_BASELINE, "not compared, since ranks share devices.");
    else if (has_links && record->rank_count > 0 && record->ranks[0].device.is_present)
        marks_note(record, MARK_BASELINE, "it has link figures of %d of these %d device%s.",
                   devices, record->rank_count, plural(record->rank_count));
    return devices;
}

static bool apply_to_run(struct run *run, struct plan *plan, struct record *record)
{
    if (run->options.criteria && !apply_criteria(run, plan, record))
        return false;
    if (!run->options.criteria && is_chosen(run->options.tests, TEST_BANDWIDTH))
        published_note_other_scale(record, &plan->teams);
    if (!run->options.baseline)
        return true;
    run->session.baseline = &run->inputs.baseline;
    int devices = apply_baseline(run, record);
    return devices != NONE &&
           (devices > 0 || plan_meets_baseline(plan, &run->session, &run->inputs.baseline) ||
            refuse_baseline(run, NOTHING_IN_COMMON));
}

static void share_wanted_sizes(struct run *run, const struct plan *plan)
{
    struct session *session = &run->session;
    int count = plan->wanted_count;
    job_broadcast(&run->job, REPORTER, &count, sizeof count);
    size_t bytes = (size_t)count * sizeof *plan->wanted;
    session->wanted_sizes = NEW_ARRAY(struct wanted_size, count);
    session->wanted_size_count = count;
    if (run->job.rank == REPORTER && plan->wanted)
        memcpy(session->wanted_sizes, plan->wanted, bytes);
    job_broadcast(&run->job, REPORTER, session->wanted_sizes, bytes);
}

bool inputs_apply(struct run *run)
{
    const struct options *options = &run->options;
    if (options->command != COMMAND_RUN)
        return true;
    struct plan plan = {0};
    struct record *record = session_edit(&run->session);
    if (record) {
        plan = plan_of_run(&run->session, record);
        run->inputs.is_applied = apply_to_run(run, &plan, record);
        session_commit(&run->session, false);
    }
    bool can_run = (!options->criteria && !options->baseline) || setup_agree_on_usage(run);
    if (can_run && options->criteria)
        share_wanted_sizes(run, &plan);
    plan_free(&plan);
    return can_run;
}

// False if a whole run had nothing to compare.
static bool compare_with_baseline(const struct inputs *inputs, const struct options *options,
                                  struct record *record)
{
    return judge_baseline(record, &inputs->baseline, inputs->baseline_path.chars,
                          options->tolerance_percent / 100) > 0 ||
           !record->finished || !judge_anything_ran(record) || record_devices_are_shared(record);
}

void inputs_judge(const struct inputs *inputs, const struct options *options, struct record *record)
{
    if (!inputs->is_applied)
        return;
    if (options->criteria) {
        judge_criteria(record, &inputs->criteria, MARK_CRITERIA);
    } else {
        struct criteria published = published_criteria(record);
        judge_criteria(record, &published, MARK_FOR_INFORMATION);
        criteria_free(&published);
    }
    if (options->baseline && !compare_with_baseline(inputs, options, record)) {
        struct new_finding finding = finding_start(FINDING_REGRESSION, NONE);
        text_add(&finding.message, "Nothing was compared, and so nothing has passed: %s.",
                 NOTHING_IN_COMMON);
        text_add(&finding.remedy, "Run with the options of the baseline's run.");
        record_add_finding(record, &finding);
    }
}

static bool read_alone(struct run *run, const char *path, size_t limit,
                       bool (*parse)(struct run *, const struct input_file *))
{
    struct input_file file;
    bool is_read = input_file_load(&file, path, limit, &run->complaint) && parse(run, &file);
    input_file_free(&file);
    return is_read;
}

static bool judge_stored_by_criteria(struct run *run, struct record *record)
{
    marks_forget(record, MARK_CRITERIA);
    marks_forget(record, MARK_FOR_INFORMATION);
    // A run that never got to the end of its sweep has failed already, whatever applies to it.
    int state = record->tests[TEST_BANDWIDTH];
    bool is_cut_short = state == TEST_NOT_RUN || state == TEST_STARTED;
    struct plan plan = plan_of_stored(record);
    bool applies = apply_criteria(run, &plan, record);
    plan_free(&plan);
    if (!applies && !is_cut_short)
        return false;
    text_free(&run->complaint);
    judge_criteria(record, &run->inputs.criteria, MARK_CRITERIA);

    const struct mark *lacking = NULL;
    for (int i = 0; i < record->mark_count; i++) {
        if (record->marks[i].kind == MARK_CRITERIA && record->marks[i].time_us > 0)
            return true;
        if (record->marks[i].kind == MARK_CRITERIA && !lacking)
            lacking = &record->marks[i];
    }
    if (!lacking || is_cut_short)
        return true;
    text_add(&run->complaint,
             "%s: no row applies to a size that the stored run measured; it lacks %s at %s (%s)",
             run->options.criteria, lacking->key.collective,
             label_bytes((uint64_t)lacking->key.bytes).chars, lacking->source);
    return false;
}

static bool judge_stored_by_baseline(struct run *run, struct record *record)
{
    marks_forget(record, MARK_BASELINE);
    // One that was stopped before any test may not even know its devices, and has failed already.
    if (!judge_anything_ran(record))
        return true;
    return apply_baseline(run, record) != NONE &&
           (compare_with_baseline(&run->inputs, &run->options, record) ||
            refuse_baseline(run, NOTHING_IN_COMMON));
}

bool inputs_judge_stored(struct run *run, struct record *record)
{
    const struct options *options = &run->options;
    if (options->baseline)
        text_add(&run->inputs.baseline_path, "%s", options->baseline);
    return (!has_criteria_file(options) ||
            read_alone(run, options->criteria, TABLE_MAX_BYTES, parse_criteria)) &&
           (!options->baseline ||
            read_alone(run, options->baseline, REPORT_MAX_BYTES, parse_baseline)) &&
           (!options->criteria || judge_stored_by_criteria(run, record)) &&
           (!options->baseline || judge_stored_by_baseline(run, record));
}

void inputs_free(struct run *run)
{
    criteria_free(&run->inputs.criteria);
    record_free(&run->inputs.baseline);
    text_free(&run->inputs.baseline_path);
    free(run->session.wanted_sizes);
    run->session.wanted_sizes = NULL;
    run->session.wanted_size_count = 0;
}
