#include "output/reports.h"

#include "base/clock.h"
#include "job/mpi_library.h"
#include "job/signals.h"
#include "record/json.h"
#include "record/paired_rows.h"
#include "report/files.h"

#include <errno.h>
#include <unistd.h>

static const double SAVE_EVERY_SECONDS = 2;
enum { WORK_PER_SAVE = 20 }; // a large record is saved less often, rather than slow the run

static bool print(const struct reports *reports, struct text *text)
{
    sigset_t mask = signals_defer();
    bool printed =
        text->length == 0 || (fputs(text->chars, reports->out) != EOF && fflush(reports->out) == 0);
    signals_resume(&mask);
    text_free(text);
    return printed;
}

static bool save(struct reports *reports, bool is_final, struct text *why)
{
    struct record *record = &reports->shared.record;
    double start = clock_now();
    if (!reports->is_stored)
        record->elapsed_s = start - reports->started_at;
    judge_verdict(record);
    // Here, since a refused launch or a hang can make any process the one that writes.
    bool saved = input_guard_refuse_clashes(reports->options, reports->files, why);
    saved &= input_guard_keep_baseline(&reports->guard, reports->options,
                                       &reports->files[FILE_JSON], why);
    sigset_t mask = signals_defer(); // a file may be a pipe
    // Every file is tried, so that none is left holding an old pass.
    for (int i = 0; i < FILE_COUNT; i++) {
        struct output_file *file = &reports->files[i];
        file->is_claimed = !reports->shares_files && !reports->is_stored;
        file->ignores_claim =
            reports->shares_files || (!reports->is_reporter && record->was_stopped);
        if (!file->path || output_file_write(file, record, is_final))
            continue;
        int reason = errno;
        if (saved)
            text_add(why, "--%s: '%s' cannot be written: %s", options_file_name(i), file->path,
                     reason == EBUSY
                         ? "another ddpbench is writing it; give each run a file of its own"
                     : reason == ENXIO ? "nothing is reading from it; start the reader first"
                                       : strerror(reason));
        saved = false;
        if (reason == EBUSY)
            file->path = NULL; // or its report could be lost once it has ended
    }
    signals_drop_write_errors();
    signals_resume(&mask);
    reports->saved_at = clock_now();
    reports->save_took = reports->saved_at - start;
    return saved;
}

bool reports_save(struct reports *reports, struct text *why)
{
    return save(reports, false, why);
}

// No new file appears for a run that never started, but an old pass must not stay.
static void replace_old_files(struct reports *reports)
{
    for (int i = 0; i < FILE_COUNT; i++) {
        struct output_file *file = &reports->files[i];
        if (file->path && (output_file_is_stream(file) || access(file->path, F_OK) != 0))
            file->path = NULL;
    }
    struct text why = {0};
    if (reports->options->command != COMMAND_REPORT)
        (void)save(reports, true, &why);
    text_free(&why);
}

void reports_check_paths(struct reports *reports, struct text *complaint)
{
    // The text would spoil a document on standard output.
    for (int i = 0; i < FILE_COUNT; i++)
        if (reports->files[i].path && output_file_is_stdout(&reports->files[i]))
            reports->out = stderr;
    (void)input_guard_refuse_clashes(reports->options, reports->files, complaint);
    if (complaint->length > 0 && reports->is_reporter)
        replace_old_files(reports); // now, since MPI_Init may end the process
}

typedef void layout(struct text_view *view, const struct record *record, struct text *out);
static const struct {
    layout *early, *progress, *end;
} LAYOUTS[] = {
    [FORMAT_TEXT] = {render_text_early, render_text_progress, render_text_end},
    [FORMAT_NCCL_TESTS] = {render_nccl_tests_early, render_nccl_tests_progress,
                           render_nccl_tests_end},
};

void reports_skip_shown(struct reports *reports)
{
    struct text unshown = {0};
    LAYOUTS[reports->options->format].progress(&reports->view, &reports->shared.record, &unshown);
    text_free(&unshown);
}

static void changed(void *context, bool is_milestone)
{
    struct reports *reports = context;
    if (!reports->is_reporter || reports->is_concluded)
        return;
    double since = clock_now() - reports->saved_at;
    bool is_due =
        is_milestone || (since > SAVE_EVERY_SECONDS && since > WORK_PER_SAVE * reports->save_took);
    // If either of these fails now it is tried again at the end, and only that counts.
    struct text text = {0};
    if (is_due && !reports_are_taken_over(reports))
        (void)save(reports, false, &text);
    text_free(&text);
    reports->shared.record.elapsed_s = clock_now() - reports->started_at;
    LAYOUTS[reports->options->format].progress(&reports->view, &reports->shared.record, &text);
    (void)print(reports, &text);
}

void reports_show_findings(struct reports *reports)
{
    const struct record *record = &reports->shared.record;
    if (!reports->is_reporter || reports->is_concluded || record->finding_count == 0)
        return;
    changed(reports, true);
    struct text text = {0};
    LAYOUTS[reports->options->format].early(&reports->view, record, &text);
    (void)print(reports, &text); // tried again at the end
    output_wait_until_read();
}

void reports_init(struct reports *reports, const struct options *options,
                  const struct catalog *catalog)
{
    static bool (*const RENDERERS[FILE_COUNT])(const struct record *, FILE *) = {
        [FILE_JSON] = record_write_json, [FILE_CSV] = render_csv,
        [FILE_JUNIT] = render_junit,     [FILE_PROMETHEUS] = render_prometheus,
        [FILE_HTML] = render_html,       [FILE_TRACE] = render_trace,
        [FILE_DRAIN] = render_drain};
    *reports = (struct reports){
        .shared = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = changed, .context = reports},
        .started_at = clock_now(),
        .view = {.verbose = options->verbose, .average = options->average},
        .out = stdout,
        .options = options,
    };
    for (int i = 0; i < FILE_COUNT; i++)
        reports->files[i] = (struct output_file){
            options->files[i], RENDERERS[i], .outdates_old = options->command != COMMAND_REPORT};

    struct record *record = &reports->shared.record;
    record_init(record);
    clock_utc(record->started, sizeof record->started);
    mpi_library_name(record->mpi_library, sizeof record->mpi_library);
    const char *job_id = getenv("SLURM_JOB_ID");
    PUT(record->slurm_job_id, "%s", job_id ? job_id : "");
    text_make_printable(record->slurm_job_id);
    record->command = (int)options->command;
    record->verified = options->check > 0;
    record->strict = options->strict;
    record->waived = options->waived;
    record->split = options->split;
    for (int test = 0; test < TEST_COUNT; test++)
        record->tests[test] = is_chosen(options->tests, test) ? TEST_NOT_RUN : TEST_NOT_ASKED;
    options_echo(options, catalog, record);
}

void reports_free(struct reports *reports)
{
    for (int i = 0; i < FILE_COUNT; i++)
        output_file_close(&reports->files[i]);
    input_guard_release(&reports->guard, &reports->shared.record);
    record_free(&reports->shared.record);
}

// The saved record, if it is this run's.
static bool read_saved(const struct reports *reports, struct record *saved)
{
    record_init(saved);
    if (!reports->files[FILE_JSON].path || output_file_is_stream(&reports->files[FILE_JSON]))
        return false;
    FILE *in = fopen(reports->files[FILE_JSON].path, "re");
    if (!in)
        return false;
    struct text why = {0};
    bool ok = record_read_json(saved, in, &why) && saved->run_id != NONE &&
              saved->run_id == reports->shared.record.run_id;
    text_free(&why);
    return fclose(in) == 0 && ok;
}

bool reports_are_taken_over(const struct reports *reports)
{
    if (reports->is_reporter && !output_file_was_replaced(&reports->files[FILE_JSON]))
        return false;
    struct record saved;
    bool is_taken_over = read_saved(reports, &saved) && saved.was_stopped;
    record_free(&saved);
    return is_taken_over;
}

void reports_adopt_saved(struct reports *reports)
{
    struct record saved, *record = &reports->shared.record;
    if (read_saved(reports, &saved)) {
        saved.terms = record->terms;
        record_free(record);
        *record = saved;
    } else {
        record_free(&saved);
    }
}

static void apply_marks(struct reports *reports)
{
    if (reports->has_applied_marks || reports->shared.record.usage_error[0])
        return;
    reports->has_applied_marks = true;
    reports->judge(reports->judge_context, &reports->shared.record);
    judge_mean_busbw(&reports->shared.record);
}

bool reports_would_pass(struct reports *reports)
{
    struct record *record = &reports->shared.record;
    record->finished = true;
    apply_marks(reports);
    judge_verdict(record);
    record->finished = false;
    return record->exit_code == EXIT_PASS;
}

enum exit_code reports_conclude(struct reports *reports)
{
    struct record *record = &reports->shared.record;
    reports->is_concluded = true;
    if (record->usage_error[0]) {
        (void)fprintf(stderr, "ddpbench: %s\n", record->usage_error);
        replace_old_files(reports);
        return EXIT_USAGE;
    }

    apply_marks(reports);
    // Files first: the launcher may not wait for more.
    struct text text = {0};
    if (!save(reports, true, &text)) {
        PUT(record->output_error, "%s", text.chars);
        (void)save(reports, true, &text); // so that the other files agree with the exit code
    }
    text_free(&text);
    LAYOUTS[reports->options->format].end(&reports->view, record, &text);
    if (!print(reports, &text) && !record->output_error[0]) {
        PUT(record->output_error, "standard output cannot be written: %s", strerror(errno));
        (void)fprintf(stderr, "ddpbench: %s\n", record->output_error);
        (void)save(reports, true, &text);
        text_free(&text);
    }
    return (enum exit_code)record->exit_code;
}
