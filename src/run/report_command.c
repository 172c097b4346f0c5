#include "run/file_commands.h"

#include "limits/marks.h"
#include "record/nodes/nodes.h"
#include "record/paired_rows.h"

#include <string.h>

static void prepare_run(const struct options *options, struct record *run)
{
    for (int i = 0; backend_kind_at(i); i++)
        if (strcmp(backend_kind_at(i)->name, run->backend) == 0)
            run->terms = backend_kind_at(i)->vendor->rules->terms;
    marks_reweigh_findings(run, options->strict, options->waived);
}

static bool read_stored(const char *path, struct record *stored, struct text *why)
{
    return stored_report_load(path, stored, why) &&
           (!stored->usage_error[0] ||
            text_complain(why, "%s: that run was refused: %s", path, stored->usage_error));
}

static bool read_all(const struct options *options, struct record *stored, struct text *why)
{
    for (int i = 0; i < options->operand_count && why->length == 0; i++) {
        struct record next;
        record_init(&next);
        bool is_alone = options->operand_count == 1;
        if (read_stored(options->operands[i], is_alone ? stored : &next, why) && !is_alone)
            record_merge(stored, &next);
        record_free(&next);
        if (stored->run_count > MOST_MERGED_RUNS)
            text_complain(why, "report: merges at most %d runs", MOST_MERGED_RUNS);
    }
    prepare_run(options, stored);
    for (int i = 0; i < stored->run_count; i++)
        prepare_run(options, &stored->runs[i]);
    if (stored->run_count > 0 && why->length == 0)
        judge_verdict(stored);
    return why->length == 0;
}

static bool suits_options(const struct options *options, const struct record *stored,
                          struct text *why)
{
    static const char *const OF_ONE_RUN[] = {"criteria", "baseline", "trace"};
    for (size_t i = 0; stored->run_count > 0 && i < COUNT_OF(OF_ONE_RUN); i++)
        if (options_has(options, OF_ONE_RUN[i]))
            return text_complain(why,
                                 "--%s: applies to one run, and here are %d; use it on that "
                                 "run's own report",
                                 OF_ONE_RUN[i], stored->run_count);
    if (options->format == FORMAT_NCCL_TESTS && (stored->run_count > 0 || options->node))
        return text_complain(why, "--format nccl-tests: shows one whole run");
    return !options->node ||
           nodes_find(stored->node_verdicts, stored->node_verdict_count, options->node) != NONE ||
           text_complain(why, "--node: '%s' is not the name of one node of this report",
                         options->node);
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
    if (!read_all(options, &stored, &run->complaint) ||
        !suits_options(options, &stored, &run->complaint) ||
        !inputs_judge_stored(&run->inputs, &stored)) {
        record_free(&stored);
        text_make_printable(run->complaint.chars);
        return run_refuse(run);
    }
    if (options_has(options, "tolerance") && !options->baseline)
        (void)fputs("ddpbench: --tolerance has no effect on a stored run without --baseline\n",
                    stderr);
    echo_judgement(run, &stored);
    judge_mean_busbw(&stored);
    if (options_has(options, "drain-limit"))
        stored.drain_limit = options->drain_limit;
    stored.shown_node = options->node;
    record_free(&reports->shared.record);
    reports->shared.record = stored;
    reports->is_stored = reports->is_reporter = true;
    // An unwritable path is bad usage, as it is before a run.
    return reports_save(reports, &run->complaint) ? reports_conclude(reports) : run_refuse(run);
}
