// The order of the text report, with its header and its verdict.
#include "report/text/parts.h"

enum { MOST_SOAK_LINES = 8, SOAK_LINE_SECONDS = 5 };

void text_header(struct text *out, const struct record *record)
{
    struct text line = {0};
    text_add(&line, "ddpbench %s   ", record->version);
    if (record->backend[0])
        text_add(&line, "back end %s   ", record->backend);
    summary_name_scale(&line, record);
    if (record->seed != NONE)
        text_add(&line, "   seed %" PRId64, record->seed);
    text_move_paragraph(out, "", 0, &line);

    text_add(&line, "%s", record->library[0] ? record->library : record->mpi_library);
    if (record->network[0])
        text_add(&line, " over %s", record->network);
    if (record->library[0] && record->memory[0]) {
        text_add(&line, " on ");
        summary_name_devices(&line, record);
    }
    if (record->backend_reason[0])
        text_add(&line, ", since %s", record->backend_reason);
    text_move_paragraph(out, "", 0, &line);
    if (record->slurm_job_id[0])
        text_add_line(out, "Slurm job %s", record->slurm_job_id);
    if (!record->verified)
        text_add(out, "Verification is off (-c 0): no data is checked.\n");
    text_add(out, "\n");
}

static void add_set_up(struct text *out, const struct record *record, const struct text_view *view)
{
    struct text body = {0};
    int remarks = 0;
    for (int i = 0; i < record->finding_count; i++)
        remarks += finding_exit_codes[record->findings[i].id] == EXIT_SETUP;
    if (remarks > 0)
        text_add(&body, "%d finding%s, %s", remarks, plural(remarks),
                 view->early_findings == 0         ? "below"
                 : view->early_findings >= remarks ? "above"
                                                   : "above and below");
    else
        text_add(&body, "%s", record->set_up_summary[0] ? record->set_up_summary : "nothing found");
    if (view->early_findings > 0 && record->network[0])
        text_add(&body, "; NCCL connected over %s", record->network);
    text_section(out, outcome_test_name(NONE), text_outcomes[outcome_of(record, NONE)], &body);
    text_notes(out, record, NONE);
}

static void add_opening(struct text *out, const struct record *record, struct text_view *view)
{
    if (view->has_header)
        return;
    if (view->early_findings == 0)
        text_header(out, record);
    if (record->set_up) {
        add_set_up(out, record, view);
        view->has_set_up_ok = outcome_of(record, NONE) == OUTCOME_PASS;
    }
    view->has_header = true;
}

// The hardware is checked again after the tests, when the first line can no longer be changed.
static void correct_set_up(struct text *out, const struct record *record,
                           const struct text_view *view)
{
    if (!view->has_set_up_ok || outcome_of(record, NONE) != OUTCOME_FAIL)
        return;
    struct text body = {0};
    text_add(&body, "a fault has shown since the first check; see below");
    text_section(out, outcome_test_name(NONE), text_outcomes[OUTCOME_FAIL], &body);
}

static double setting(const struct record *record, const char *name)
{
    const char *value = record_setting(record, name);
    return value ? strtod(value, NULL) : 0;
}

// Infinite for a soak that runs until it is signalled.
static double seconds_left(const struct record *record, double elapsed)
{
    double duration = setting(record, "duration"), cycles = setting(record, "run_cycles");
    return fmin(duration > 0 ? duration - elapsed : INFINITY,
                cycles > 0 ? elapsed * (cycles / (double)record->cycles - 1) : INFINITY);
}

void text_soak_progress(struct text *out, const struct record *record, struct text_view *view)
{
    if (record->epoch_count == 0 || record->cycles == view->cycles)
        return;
    const struct epoch *last = &record->history[record->epoch_count - 1];
    bool is_first = view->cycles == 0;
    view->cycles = record->cycles;
    if (!is_first && last->elapsed_s - view->cycle_shown_at_s < SOAK_LINE_SECONDS)
        return;
    view->cycle_shown_at_s = last->elapsed_s;
    int failures = summary_count_findings(record, SEVERITY_FAIL);
    text_add(out, "%s%s  cycle %" PRId64 " done, %d failure%s", is_first ? "\n" : "", last->ended,
             record->cycles, failures, plural(failures));
    double left = seconds_left(record, last->elapsed_s);
    if (isfinite(left))
        text_add(out, ", %s left\n", summary_clock(left).chars);
    else
        text_add(out, "; SIGUSR1 ends the soak\n");
}

static void add_soak(struct text *out, const struct record *record)
{
    bool has_fault = history_sum(record->history, record->epoch_count).faulty_cycles > 0;
    struct text body = {0};
    summary_soak(&body, record);
    text_section(out, "soak", has_fault ? "FAIL" : text_status_by(record, FINDING_FLAKY, "ok"),
                 &body);
    struct grid grid = {0};
    grid_of_soak(&grid, record, MOST_SOAK_LINES);
    text_table(out, &grid);
}

// What the machines are, with the hosts only where they differ.
static void add_inventory(struct text *out, const struct record *record)
{
    for (int i = 0; i < record->inventory_count; i++) {
        const struct inventory_item *item = &record->inventory[i];
        bool is_repeat = i > 0 && strcmp(item->name, item[-1].name) == 0;
        struct text body = {0};
        text_add(&body, "%s", item->value);
        if (item->rank_count < record->rank_count)
            text_add(&body, " (%d rank%s: %s)", item->rank_count, plural(item->rank_count),
                     item->hosts);
        text_add(out, "%s", i == 0 ? "\n" : "");
        text_move_paragraph(out, is_repeat ? "" : item->name, INVENTORY_INDENT, &body);
    }
}

static void add_findings(struct text *out, const struct record *record, enum severity severity,
                         int first)
{
    for (int i = first; i < record->finding_count; i++)
        if (record->findings[i].severity == (int)severity)
            text_finding(out, record, &record->findings[i]);
}

void text_early_findings(struct text *out, const struct record *record, struct text_view *view)
{
    for (int severity = SEVERITY_INFO; severity >= SEVERITY_FAIL; severity--)
        add_findings(out, record, severity, 0);
    view->early_findings = record->finding_count;
}

static void add_all_findings(struct text *out, const struct record *record,
                             const struct text_view *view)
{
    struct text body = {0};
    add_findings(out, record, SEVERITY_INFO, view->early_findings);
    finding_set early = 0;
    for (int i = 0; i < view->early_findings && i < record->finding_count; i++)
        if (record->findings[i].severity == SEVERITY_WARN)
            early |= FINDING_BIT(record->findings[i].id);
    if (early) {
        text_add(&body, "Read the set-up warnings at the top of this report: ");
        summary_name_findings(&body, early);
        text_add(out, "\n");
        text_move_paragraph(out, "WARN", VERDICT_INDENT, &body);
    }
    add_findings(out, record, SEVERITY_WARN, view->early_findings);
    add_findings(out, record, SEVERITY_FAIL, 0);
}

static void add_verdict(struct text *out, const struct record *record)
{
    struct text body = {0};
    outcome_verdict(&body, record);
    if (body.length > 0) {
        const char *lead = verdict_words[record->verdict];
        text_add(out, "\n");
        text_move_paragraph(out, lead, (int)strlen(lead) + 2, &body);
    }
}

void text_conclusion(struct text *out, const struct record *record, const struct text_view *view)
{
    add_all_findings(out, record, view);
    add_verdict(out, record);
}

void render_text_early(struct text_view *view, const struct record *record, struct text *out)
{
    text_header(out, record);
    out->length--; // each finding comes after an empty line of its own
    text_early_findings(out, record, view);
    text_add(out, "\n");
}

void render_text_progress(struct text_view *view, const struct record *record, struct text *out)
{
    if (!record->set_up)
        return;
    add_opening(out, record, view);
    text_tests(out, record, view, false);
    text_soak_progress(out, record, view);
}

void render_text_end(struct text_view *view, const struct record *record, struct text *out)
{
    if (record->shown_node) {
        text_evidence(out, record);
        return;
    }
    if (record->run_count > 0) {
        text_runs(out, record);
        add_all_findings(out, record, view);
        text_nodes(out, record);
        add_verdict(out, record);
        return;
    }
    // A stored run has only the merged figures.
    bool was_shown = view->has_header;
    add_opening(out, record, view);
    text_tests(out, record, view, true);
    if (record->cycles > 1 && was_shown) {
        text_add(out, "\nOver all %" PRId64 " cycles:\n", record->cycles);
        text_tests(out, record, &(struct text_view){.verbose = view->verbose}, true);
    }
    if (record->epoch_count > 0)
        add_soak(out, record);
    correct_set_up(out, record, view);
    text_marks(out, record, view->verbose);
    if (view->verbose || record->command == COMMAND_DOCTOR)
        add_inventory(out, record);
    if (record->nodes != NONE)
        text_ranks(out, record, view->verbose);
    text_nodes(out, record);
    text_conclusion(out, record, view);
}
