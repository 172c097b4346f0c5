#include "run/run.h"

#include "base/lock.h"
#include "job/launcher.h"
#include "limits/baseline.h"
#include "limits/marks.h"
#include "limits/nccl_log.h"
#include "record/json.h"
#include "table/table.h"

static const char NOTHING_IN_COMMON[] =
    "the baseline has no size of this run's sweeps, and no figures of its devices";

static bool is_published(const struct options *options)
{
    return options->criteria && strcmp(options->criteria, PUBLISHED_CRITERIA) == 0;
}

static bool has_criteria_file(const struct options *options)
{
    return options->criteria && !is_published(options);
}

static bool parse_criteria(struct inputs *inputs, const struct input_file *file)
{
    return criteria_read(&inputs->criteria, inputs->catalog, inputs->options->criteria, file->bytes,
                         file->size, inputs->complaint);
}

bool inputs_parse_run(const char *path, const struct input_file *file, struct record *record,
                      struct text *complaint)
{
    size_t at = 0;
    while (at < file->size && strchr(" \t\r\n\ufeff", file->bytes[at]))
        at++;
    if (at < file->size && file->bytes[at] != '{')
        return nccl_log_read(record, path, file->bytes, file->size, complaint);
    return stored_report_parse(path, file, record, complaint) &&
           (record->run_count == 0 ||
            text_complain(complaint, "%s: merges several runs; give the report of one of them",
                          path));
}

static bool parse_baseline(struct inputs *inputs, const struct input_file *file)
{
    const char *path = inputs->baseline_path.chars;
    if (!inputs_parse_run(path, file, &inputs->baseline, inputs->complaint))
        return false;
    if (baseline_has_figures(&inputs->baseline))
        return true;
    text_add(inputs->complaint,
             "%s: the baseline has no figure of the bandwidth, links, copy or compute test", path);
    return false;
}

bool inputs_agree(const struct inputs *inputs, struct session *session)
{
    int complainer = job_first(session->job, inputs->complaint->length > 0);
    if (complainer == NONE)
        return true;
    struct shared_record *shared = session->shared;
    char complaint[sizeof shared->record.usage_error];
    PUT(complaint, "%s", text_chars(inputs->complaint));
    text_make_printable(complaint);
    job_broadcast(session->job, complainer, complaint, sizeof complaint);
    lock(&shared->lock);
    PUT(shared->record.usage_error, "%s", complaint);
    unlock(&shared->lock);
    return false;
}

// Frees the file, which `owner` may have read already.
static bool load(struct inputs *inputs, struct session *session, int owner, const char *path,
                 size_t limit, struct input_file *file,
                 bool (*parse)(struct inputs *, const struct input_file *))
{
    if (shared_file_load(session, owner, path, limit, TO_RECORDERS, file, inputs->complaint) &&
        job_keeps_record(session->job))
        (void)parse(inputs, file); // the complaint is agreed on
    input_file_free(file);
    return inputs_agree(inputs, session);
}

bool inputs_load(struct inputs *inputs, struct session *session, struct input_guard *guard)
{
    const struct options *options = inputs->options;
    struct input_file file;
    if (has_criteria_file(options) &&
        !load(inputs, session, NONE, options->criteria, TABLE_MAX_BYTES, &file, parse_criteria))
        return false;
    if (options->baseline) {
        int owner = job_first(session->job, guard->copy.length > 0);
        text_add(&inputs->baseline_path, "%s%s", options->baseline,
                 owner == NONE ? "" : COPY_SUFFIX);
        if (!load(inputs, session, owner, inputs->baseline_path.chars, REPORT_MAX_BYTES,
                  &guard->baseline, parse_baseline))
            return false;
    }
    suite_load(session, inputs->complaint);
    return inputs_agree(inputs, session);
}

static bool apply_criteria(struct inputs *inputs, struct record *record)
{
    struct criteria *criteria = &inputs->criteria;
    if (is_published(inputs->options))
        *criteria = published_criteria(record);
    criteria->round = plan_round_size;
    if (record_devices_are_shared(record))
        marks_note(record, MARK_CRITERIA, "not judged, since ranks share devices.");
    return plan_apply_criteria(&inputs->plan, criteria, record, inputs->complaint);
}

static bool refuse_baseline(struct inputs *inputs, const char *why)
{
    text_add(inputs->complaint, "%s: %s", inputs->baseline_path.chars, why);
    return false;
}

// Above 0 if any device can be compared by its links or its own figures; NONE if it is refused.
static int apply_baseline(struct inputs *inputs, struct record *record)
{
    const struct record *baseline = &inputs->baseline;
    struct text why = {0};
    bool is_like = baseline_can_serve(baseline, record, &why) || refuse_baseline(inputs, why.chars);
    text_free(&why);
    if (!is_like)
        return NONE;
    if (strcmp(inputs->baseline_path.chars, inputs->options->baseline) != 0)
        marks_note(record, MARK_BASELINE,
                   "the run of %s, kept as %s until a run passes that measures all its sizes.",
                   baseline->started, basename(inputs->baseline_path.chars));
    bool has_links = record->tests[TEST_LINKS] != TEST_NOT_ASKED;
    int devices = has_links ? baseline_linked_devices(baseline, record) : 0;
    if (record_devices_are_shared(record))
        marks_note(record, MARK_BASELINE, "not compared, since ranks share devices.");
    else if (has_links && record->rank_count > 0 && record->ranks[0].device.is_present)
        marks_note(record, MARK_BASELINE, "it has link figures of %d of these %d device%s.",
                   devices, record->rank_count, plural(record->rank_count));
    return devices + baseline_timed_devices(baseline, record);
}

static bool apply_to_run(struct inputs *inputs, struct session *session, struct record *record)
{
    if (inputs->options->criteria &&
        !(apply_criteria(inputs, record) &&
          part_criteria_are_measurable(&inputs->criteria, record, &inputs->plan.teams,
                                       inputs->complaint)))
        return false;
    if (!inputs->options->criteria && is_chosen(inputs->options->tests, TEST_BANDWIDTH))
        published_note_other_scale(record, &inputs->plan.teams);
    if (!inputs->options->baseline)
        return true;
    session->baseline = &inputs->baseline;
    int devices = apply_baseline(inputs, record);
    return devices != NONE && (devices > 0 || baseline_has_other_nodes(&inputs->baseline, record) ||
                               plan_meets_baseline(session, &inputs->baseline) ||
                               refuse_baseline(inputs, NOTHING_IN_COMMON));
}

bool inputs_apply(struct inputs *inputs, struct session *session)
{
    const struct options *options = inputs->options;
    if (options->command != COMMAND_RUN)
        return true;
    const int *granted = session_gather(session, &(int){launch_granted_devices()}, sizeof(int));
    struct record *record = session_edit(session);
    for (int rank = 0; record && rank < record->rank_count; rank++)
        record->ranks[rank].granted_devices = granted[rank];
    plan_of_run(&inputs->plan, session, record);
    if (record) {
        inputs->is_applied = apply_to_run(inputs, session, record);
        session_commit(session, false);
    }
    bool can_run = (!options->criteria && !options->baseline) || inputs_agree(inputs, session);
    if (can_run && options->criteria)
        plan_share(&inputs->plan, session->job);
    return can_run;
}

// False if a whole run had nothing to compare.
static bool compare_with_baseline(const struct inputs *inputs, struct record *record)
{
    return judge_baseline(record, &inputs->baseline, inputs->baseline_path.chars,
                          inputs->options->tolerance_percent / 100) > 0 ||
           baseline_has_other_nodes(&inputs->baseline, record) || !record->finished ||
           !judge_anything_ran(record) || record_devices_are_shared(record);
}

void inputs_judge(void *context, struct record *record)
{
    const struct inputs *inputs = context;
    const struct options *options = inputs->options;
    if (!inputs->is_applied)
        return;
    if (options->criteria) {
        judge_criteria(record, &inputs->criteria, MARK_CRITERIA);
    } else {
        struct criteria published = published_criteria(record);
        judge_criteria(record, &published, MARK_FOR_INFORMATION);
        criteria_free(&published);
    }
    if (options->baseline && !compare_with_baseline(inputs, record)) {
        struct new_finding finding = finding_start(FINDING_REGRESSION, NONE);
        text_add(&finding.message, "Nothing was compared, and so nothing has passed: %s.",
                 NOTHING_IN_COMMON);
        text_add(&finding.remedy, "Run with the options of the baseline's run.");
        record_add_finding(record, &finding);
    }
}

static bool read_alone(struct inputs *inputs, const char *path, size_t limit,
                       bool (*parse)(struct inputs *, const struct input_file *))
{
    struct input_file file;
    bool is_read = input_file_load(&file, path, limit, inputs->complaint) && parse(inputs, &file);
    input_file_free(&file);
    return is_read;
}

static bool judge_stored_by_criteria(struct inputs *inputs, struct record *record)
{
    marks_forget(record, MARK_CRITERIA);
    marks_forget(record, MARK_FOR_INFORMATION);
    // A run that never got to the end of its sweep has failed already, whatever applies to it.
    int state = record->tests[TEST_BANDWIDTH];
    bool is_cut_short = state == TEST_NOT_RUN || state == TEST_STARTED;
    inputs->plan = plan_of_stored(record);
    if (!apply_criteria(inputs, record) && !is_cut_short)
        return false;
    text_free(inputs->complaint);
    judge_criteria(record, &inputs->criteria, MARK_CRITERIA);

    const struct mark *lacking = NULL;
    for (int i = 0; i < record->mark_count; i++) {
        const struct mark *mark = &record->marks[i];
        if (mark->kind == MARK_CRITERIA && (mark->time_us > 0 || mark->key.test != TEST_BANDWIDTH))
            return true;
        if (mark->kind == MARK_CRITERIA && !lacking)
            lacking = mark;
    }
    if (!lacking || is_cut_short)
        return true;
    text_add(inputs->complaint,
             "%s: no row applies to a size that the stored run measured; it lacks %s at %s (%s)",
             inputs->options->criteria, lacking->key.collective,
             label_bytes((uint64_t)lacking->key.bytes).chars, lacking->source);
    return false;
}

static bool judge_stored_by_baseline(struct inputs *inputs, struct record *record)
{
    marks_forget(record, MARK_BASELINE);
    // One that was stopped before any test may not even know its devices, and has failed already.
    if (!judge_anything_ran(record))
        return true;
    return apply_baseline(inputs, record) != NONE &&
           (compare_with_baseline(inputs, record) || refuse_baseline(inputs, NOTHING_IN_COMMON));
}

bool inputs_judge_stored(struct inputs *inputs, struct record *record)
{
    const struct options *options = inputs->options;
    if (options->baseline)
        text_add(&inputs->baseline_path, "%s", options->baseline);
    return (!has_criteria_file(options) ||
            read_alone(inputs, options->criteria, TABLE_MAX_BYTES, parse_criteria)) &&
           (!options->baseline ||
            read_alone(inputs, options->baseline, REPORT_MAX_BYTES, parse_baseline)) &&
           (!options->criteria || judge_stored_by_criteria(inputs, record)) &&
           (!options->baseline || judge_stored_by_baseline(inputs, record));
}

void inputs_free(struct inputs *inputs)
{
    criteria_free(&inputs->criteria);
    record_free(&inputs->baseline);
    text_free(&inputs->baseline_path);
    plan_free(&inputs->plan);
}
