#include "run/file_commands.h"

#include "limits/marks.h"
#include "record/json.h"

#include <string.h>

static bool read_stored(struct run *run, struct record *stored)
{
    const char *path = run->options.stored_run;
    struct input_file file;
    bool is_read = input_file_load(&file, path, REPORT_MAX_BYTES, &run->complaint) &&
                   stored_report_parse(path, &file, stored, &run->complaint);
    input_file_free(&file);
    for (int i = 0; backend_kind_at(i); i++)
        if (strcmp(backend_kind_at(i)->name, stored->backend) == 0)
            stored->terms = backend_kind_at(i)->vendor->rules->terms;
    if (is_read && stored->usage_error[0])
        text_add(&run->complaint, "%s: that run was refused: %s", path, stored->usage_error);
    return run->complaint.length == 0;
}

static void replace_setting(struct record *record, const char *name, const char *value)
{
    int at = 0;
    while (at < record->setting_count && strcmp(record->settings[at].name, name) != 0)
        at++;
    struct setting *setting = at < record->setting_count
                                  ? &record->settings[at]
                                  : APPEND(record->settings, record->setting_count);
    PUT(setting->name, "%s", name);
    free(setting->value);
    setting->value = alloc_string(value);
}

// The report must say what it was last judged by.
static void echo_judgement(const struct run *run, struct record *stored)
{
    static const char *const names[] = {"criteria", "baseline", "tolerance", "strict"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        bool is_tolerance = strcmp(names[i], "tolerance") == 0;
        const char *value = record_setting(&run->reports.shared.record, names[i]);
        if (value && options_has(&run->options, is_tolerance ? "baseline" : names[i]))
            replace_setting(stored, names[i], value);
    }
}

enum exit_code report_command(struct run *run)
{
    const struct options *options = &run->options;
    struct reports *reports = &run->reports;
    struct record stored;
    record_init(&stored);
    reports_check_paths(reports, &run->complaint);
    bool is_judged = run->complaint.length == 0 && read_stored(run, &stored);
    if (is_judged) {
        marks_reweigh_findings(&stored, options->strict, options->waived);
        is_judged = inputs_judge_stored(&run->inputs, &stored);
    }
    if (!is_judged) {
        record_free(&stored);
        text_make_printable(run->complaint.chars);
        return run_refuse(run);
    }
    if (options_has(options, "tolerance") && !options->baseline)
        (void)fputs("ddpbench: --tolerance has no effect on a stored run without --baseline\n",
                    stderr);
    echo_judgement(run, &stored);
    record_free(&reports->shared.record);
    reports->shared.record = stored;
    reports->is_stored = reports->is_reporter = true;
    // An unwritable path is bad usage, as it is before a run.
    return reports_save(reports, &run->complaint) ? reports_conclude(reports) : run_refuse(run);
}
