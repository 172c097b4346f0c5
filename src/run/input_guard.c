// Keeps the outputs from destroying the inputs.
#include "run/input_guard.h"

#include "base/alloc.h"
#include "judge/baseline.h"
#include "record/json.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char COPY_SUFFIX[] = ".previous";

static bool is_same_file(const char *input, const char *output)
{
    struct stat a, b;
    if (!input || !output)
        return false;
    if (stat(input, &a) != 0)
        return strcmp(input, output) == 0;
    return stat(output, &b) == 0 && S_ISREG(a.st_mode) && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static void refuse_clashes(struct run *run)
{
    const struct options *options = &run->options;
    const struct {
        const char *role, *path;
        bool is_report; // which a newer report may replace
    } inputs[] = {
        {"the file of --criteria", options->criteria},
        {"the file of --model", options->model},
        {"the file of --baseline", options->baseline, true},
        {"the stored run", options->stored_run, true},
    };
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        for (int file = 0; file < FILE_COUNT; file++) {
            const char *path = options->files[file];
            if ((inputs[i].is_report && file == FILE_JSON) || !is_same_file(inputs[i].path, path))
                continue;
            run->reports.files[file].path = NULL;
            if (run->complaint.length == 0)
                text_add(&run->complaint, "--%s: '%s' is %s, and would be overwritten",
                         options_file_name(file), path, inputs[i].role);
        }
    }
}

static bool is_worth_keeping(const struct input_file *file)
{
    FILE *in = file->size > 0 ? fmemopen(file->bytes, file->size, "r") : NULL;
    if (!in)
        return false;
    struct record record;
    struct text why = {0};
    // What this version cannot read may still be of value.
    bool is_worth = !record_read_json(&record, in, &why) || baseline_has_figures(&record);
    record_free(&record);
    text_free(&why);
    return fclose(in) == 0 && is_worth;
}

// The JSON is replaced at once, so a run that is then refused or killed would leave no baseline.
static void keep_baseline(struct run *run)
{
    struct inputs *inputs = &run->inputs;
    const char *path = run->options.baseline;
    if (!input_file_read(&inputs->early_baseline, path, REPORT_MAX_BYTES)) {
        if (run->complaint.length == 0)
            input_file_explain(&inputs->early_baseline, path, REPORT_MAX_BYTES, &run->complaint);
        run->reports.files[FILE_JSON].path = NULL;
        return;
    }
    if (!is_worth_keeping(&inputs->early_baseline))
        return;
    text_add(&inputs->kept_baseline, "%s%s", path, COPY_SUFFIX);
    const char *copy = inputs->kept_baseline.chars;
    FILE *out = fopen(copy, "we");
    size_t size = inputs->early_baseline.size;
    bool is_kept = out && fwrite(inputs->early_baseline.bytes, 1, size, out) == size;
    if (out && fclose(out) == 0 && is_kept)
        return;
    if (run->complaint.length == 0)
        text_add(&run->complaint,
                 "--json: '%s' is the baseline, which cannot be kept meanwhile as '%s': %s", path,
                 copy, strerror(errno));
    if (out)
        (void)unlink(copy); // the original stays
    text_free(&inputs->kept_baseline);
    run->reports.files[FILE_JSON].path = NULL;
}

void inputs_read_early(struct run *run)
{
    const struct options *options = &run->options;
    struct inputs *inputs = &run->inputs;
    if (inputs->is_guarded)
        return;
    inputs->is_guarded = true;
    refuse_clashes(run);
    // A process that refuses its options or its launch writes the files without having been chosen.
    bool writes = run->reports.is_reporter ||
                  (!run->is_library && launch_from_environment().rank == REPORTER);
    inputs->json_replaces_baseline = options->command != COMMAND_REPORT && writes &&
                                     is_same_file(options->baseline, options->files[FILE_JSON]);
    if (inputs->json_replaces_baseline)
        keep_baseline(run);
}

void input_guard_mention_copy(const char *baseline, struct text *text)
{
    char copy[PATH_MAX];
    PUT(copy, "%s%s", baseline, COPY_SUFFIX);
    if (access(copy, F_OK) == 0)
        text_add(text, "; the report that it replaced is %s", copy);
}

void input_guard_release(struct run *run)
{
    struct inputs *inputs = &run->inputs;
    const struct record *record = &run->reports.ledger.record;
    if (inputs->kept_baseline.length > 0 && run->reports.is_concluded &&
        record->verdict == VERDICT_PASS && baseline_has_figures(record))
        (void)unlink(inputs->kept_baseline.chars); // a copy too many does no harm
    text_free(&inputs->kept_baseline);
    input_file_free(&inputs->early_baseline);
}
