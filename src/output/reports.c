#include "output/reports.h"

#include "base/clock.h"
#include "job/mpi_library.h"
#include "job/signals.h"
#include "output/terminal.h"
#include "record/json.h"
#include "record/paired_rows.h"
#include "report/files.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

static const double SAVE_EVERY_SECONDS = 2;
enum { WORK_PER_SAVE = 20 }; // a large record is saved less often, rather than slow the run

static const double STALL_SECONDS = 20; // for one file, once the job is over or has stopped

enum { SEVERAL_FILES = NONE, STANDARD_OUTPUT = FILE_COUNT };

// Comes before every use of a file, and file_wait_end() after the last of a series. A job that is
// still under way cannot wait for longer than its timeout.
static void wait_for(struct reports *reports, int file)
{
    bool is_last = reports->is_concluded || reports->shared.record.was_stopped;
    file_wait_begin(&reports->wait, file,
                    is_last ? STALL_SECONDS : fmin(STALL_SECONDS, reports->options->timeout));
}

static bool write_to(struct reports *reports, FILE *stream, struct text *text)
{
    wait_for(reports, STANDARD_OUTPUT);
    sigset_t mask = signals_defer();
    bool printed = text->length == 0 || (fputs(text->chars, stream) != EOF && fflush(stream) == 0);
    signals_resume(&mask);
    file_wait_end(&reports->wait);
    text_free(text);
    return printed;
}

static bool print(struct reports *reports, struct text *text)
{
    struct text all = {0};
    if (text->length > 0)
        meter_clear(&reports->meter, &all);
    text_add(&all, "%s", text_chars(text));
    text_free(text);
    return write_to(reports, reports->out, &all);
}

// The saved record, if it can be read.
static bool read_saved(struct reports *reports, struct record *saved)
{
    const struct output_file *json = &reports->files[FILE_JSON];
    record_init(saved);
    wait_for(reports, FILE_JSON);
    FILE *in = json->path && !output_file_is_stream(json) ? fopen(json->path, "re") : NULL;
    struct text why = {0};
    bool ok = in && record_read_json(saved, in, &why);
    ok = in && fclose(in) == 0 && ok;
    file_wait_end(&reports->wait);
    text_free(&why);
    return ok;
}

static bool was_replaced(struct reports *reports, int file)
{
    wait_for(reports, file);
    bool is_new = output_file_was_replaced(&reports->files[file]);
    file_wait_end(&reports->wait);
    return is_new;
}

bool reports_are_taken_over(struct reports *reports, enum exit_code *exit_code)
{
    if (reports->is_stored || reports->shares_files || !was_replaced(reports, FILE_JSON))
        return false;
    // Before the ranks have agreed on an id, it is enough that the file is new.
    struct record saved;
    int64_t own_id = reports->shared.record.run_id;
    // By then, a finished report is that of another process which has refused this launch.
    bool is_taken_over =
        read_saved(reports, &saved) &&
        (saved.was_stopped || (saved.finished && saved.run_id == NONE && own_id == NONE)) &&
        (saved.run_id == own_id || saved.run_id == NONE || own_id == NONE);
    *exit_code = (enum exit_code)saved.exit_code;
    record_free(&saved);
    return is_taken_over;
}

// Whether a run that is under way may still save this file. Only the JSON says who wrote it, so
// without one, a file that has been replaced waits for the final report.
static bool is_still_ours(struct reports *reports, int file)
{
    enum exit_code exit_code;
    if (!reports->files[file].has_been_written)
        return true;
    return reports->files[FILE_JSON].path ? !reports_are_taken_over(reports, &exit_code)
                                          : !was_replaced(reports, file);
}

static bool refuse_clashes(struct reports *reports, struct text *why)
{
    for (int i = 0; i < FILE_COUNT; i++)
        (void)was_replaced(reports, i); // one by one first, to know which if one stalls
    wait_for(reports, SEVERAL_FILES);
    bool are_apart = input_guard_refuse_clashes(reports->options, reports->files, why);
    file_wait_end(&reports->wait);
    return are_apart;
}

static bool save(struct reports *reports, bool is_final, struct text *why)
{
    struct record *record = &reports->shared.record;
    double start = clock_now();
    if (!reports->is_stored)
        record->elapsed_s = start - reports->started_at;
    judge_verdict(record);
    // Here, since a refused launch or a hang can make any process the one that writes.
    bool saved = refuse_clashes(reports, why);
    wait_for(reports, FILE_JSON);
    saved &= input_guard_keep_baseline(&reports->guard, reports->options,
                                       &reports->files[FILE_JSON], why);
    reports->has_checked_paths = true;
    sigset_t mask = signals_defer(); // a file may be a pipe
    // Every file is tried, so that none is left holding an old pass.
    for (int i = 0; i < FILE_COUNT; i++) {
        struct output_file *file = &reports->files[i];
        file->is_claimed = !reports->shares_files && !reports->is_stored;
        file->ignores_claim =
            reports->shares_files || (!reports->is_reporter && record->was_stopped);
        if (!file->path || (!is_final && !is_still_ours(reports, i)))
            continue;
        wait_for(reports, i);
        // A stored run does not change, so its first save is its last.
        bool is_once =
            reports->is_stored && !record->output_error[0] && !output_file_is_stream(file);
        if ((is_once && file->has_been_written) ||
            output_file_write(file, record, is_final || is_once))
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
    file_wait_end(&reports->wait);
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

// After bad usage an old pass must not stay. A new file appears only under a launcher, whose own
// exit code a script cannot trust.
static void replace_old_files(struct reports *reports)
{
    for (int i = 0; i < FILE_COUNT; i++) {
        struct output_file *file = &reports->files[i];
        wait_for(reports, i);
        if (file->path && (output_file_is_stream(file) ||
                           (!reports->has_launcher && access(file->path, F_OK) != 0)))
            file->path = NULL;
    }
    file_wait_end(&reports->wait);
    struct text why = {0};
    if (reports->options->command < COMMAND_REPORT)
        (void)save(reports, true, &why);
    text_free(&why);
}

void reports_check_paths(struct reports *reports, struct text *complaint)
{
    for (int i = 0; i < FILE_COUNT; i++) {
        if (!reports->files[i].path)
            continue;
        wait_for(reports, i);
        output_file_look(&reports->files[i]);
        // The text would spoil a document on standard output.
        if (output_file_is_stdout(&reports->files[i]))
            reports->out = stderr;
    }
    (void)refuse_clashes(reports, complaint);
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
    if (is_due)
        (void)save(reports, false, &text);
    text_free(&text);
    reports->shared.record.elapsed_s = clock_now() - reports->started_at;
    LAYOUTS[reports->options->format].progress(&reports->view, &reports->shared.record, &text);
    (void)print(reports, &text);
    // In place it must share the text's stream to stay in order; in a log it must not spoil that.
    reports->meter.is_on_terminal &= reports->out == stdout;
    meter_update(&reports->meter, &reports->shared, reports->options, clock_now(), &text);
    (void)write_to(reports, reports->meter.is_on_terminal ? stdout : stderr, &text);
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
    *reports = (struct reports){
        .shared = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = changed, .context = reports},
        .started_at = clock_now(),
        .view = {.verbose = options->verbose, .average = options->average},
        .meter = {.is_on_terminal = terminal_is_watched()},
        .out = stdout,
        .options = options,
        .wait = {PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP},
    };
    for (int i = 0; i < FILE_COUNT; i++)
        reports->files[i] = (struct output_file){options->files[i], file_renderers[i],
                                                 .outdates_old = options->command < COMMAND_REPORT};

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

void reports_adopt_saved(struct reports *reports)
{
    struct record saved, *record = &reports->shared.record;
    if (read_saved(reports, &saved) && saved.run_id != NONE && saved.run_id == record->run_id) {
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

    enum exit_code exit_code;
    if (!record->was_stopped && reports_are_taken_over(reports, &exit_code))
        return exit_code;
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

bool reports_seize_if_stalled(struct reports *reports)
{
    struct file_wait *wait = &reports->wait;
    if (!file_wait_seize(wait))
        return false;
    struct text what = {0};
    if (wait->file == SEVERAL_FILES || wait->file == STANDARD_OUTPUT)
        text_add(&what, wait->file == SEVERAL_FILES ? "The reports" : "Standard output");
    else
        text_add(&what, "--%s: '%s'", options_file_name(wait->file),
                 reports->files[wait->file].path);
    struct record *record = &reports->shared.record;
    PUT(record->output_error,
        "%s cannot be written: the file system has not answered for %.0f s. No node is at fault: "
        "check that file system, or write the reports to another.",
        what.chars, clock_now() - wait->since);
    text_free(&what);
    record->was_stopped = true;
    judge_verdict(record);
    return true;
}

void reports_salvage(struct reports *reports)
{
    const struct record *record = &reports->shared.record;
    int stalled = reports->wait.file;
    struct text text = {0};
    if (stalled != STANDARD_OUTPUT) {
        LAYOUTS[reports->options->format].end(&reports->view, record, &text);
        (void)print(reports, &text); // the exit code is a failure either way
    }
    for (int i = 0; reports->has_checked_paths && i < FILE_COUNT; i++)
        if (i != stalled && reports->files[i].path)
            (void)output_file_write(&reports->files[i], record, true); // likewise
    if (stalled == STANDARD_OUTPUT)
        (void)fprintf(stderr, "ddpbench: %s\n", record->output_error);
}
