// The order of the text report, with its header and its verdict.
#include "report/text/parts.h"

#include "report/summary.h"

#include <inttypes.h>
#include <string.h>

enum { SECTION_INDENT = 19, VERDICT_INDENT = 6 };

void text_section(struct text *out, const char *name, const char *status, struct text *body)
{
    char lead[2 * NAME_BYTES];
    PUT(lead, "%-12s %s", name, status);
    text_add_paragraph(out, *name ? lead : "", SECTION_INDENT, text_chars(body));
    text_free(body);
}

void text_notes(struct text *out, const struct record *record, int test)
{
    for (int i = 0; i < record->note_count; i++)
        if (record->notes[i].test == test)
            text_add_paragraph(out, "", SECTION_INDENT, record->notes[i].text);
}

const char *text_status(const struct record *record, int test)
{
    bool has_run = test == NONE || (test == TEST_LINKS && record->link_count > 0);
    for (int i = 0; i < record->finding_count; i++)
        if (record->findings[i].test == test && record->findings[i].severity == SEVERITY_FAIL &&
            (test != NONE || finding_exit_codes[record->findings[i].id] == EXIT_SETUP))
            return "FAIL";
    for (int i = 0; i < record->result_count; i++) {
        if (record->results[i].key.test == test && record->results[i].status == RESULT_FAIL)
            return "FAIL";
        has_run |= record->results[i].key.test == test && record->results[i].status == RESULT_PASS;
    }
    for (int i = 0; i < record->workload_count; i++) {
        if (record->workloads[i].test == test && record->workloads[i].status == RESULT_FAIL)
            return "FAIL";
        has_run |= record->workloads[i].test == test && record->workloads[i].status == RESULT_PASS;
    }
    if (test != NONE && record->tests[test] != TEST_FINISHED)
        return "part";
    return has_run ? "ok" : "skip";
}

const char *text_status_of_findings(const struct record *record, enum finding_id id)
{
    const char *status = NULL;
    for (int i = 0; i < record->finding_count; i++) {
        if (record->findings[i].id == (int)id && record->findings[i].severity == SEVERITY_FAIL)
            return "FAIL";
        if (record->findings[i].id == (int)id)
            status = "warn";
    }
    return status;
}

static void add_devices(struct text *text, const struct record *record)
{
    const char *name = NULL;
    for (int rank = 0; rank < record->rank_count; rank++) {
        const struct device_identity *device = &record->ranks[rank].device;
        if (device->is_present && name && strcmp(name, device->name) != 0) {
            text_add(text, " and others");
            return;
        }
        if (device->is_present && !name)
            text_add(text, " on %s", name = device->name);
    }
}

void text_header(struct text *out, const struct record *record)
{
    struct text line = {0};
    text_add(&line, "ddpbench %s", record->version);
    if (record->backend[0])
        text_add(&line, "   back end %s", record->backend);
    text_add(&line, "   %d rank%s", record->rank_count, plural(record->rank_count));
    if (record->nodes != NONE)
        text_add(&line, " on %d node%s", record->nodes, plural(record->nodes));
    if (record->seed != NONE)
        text_add(&line, "   seed %" PRId64, record->seed);
    text_add_paragraph(out, "", 0, line.chars);
    text_free(&line);

    text_add(&line, "%s", record->library[0] ? record->library : record->mpi_library);
    if (record->network[0])
        text_add(&line, " over %s", record->network);
    if (strcmp(record->memory, "host") == 0)
        text_add(&line, " on host memory");
    if (record->library[0])
        add_devices(&line, record);
    if (record->backend_reason[0])
        text_add(&line, ", since %s", record->backend_reason);
    text_add_paragraph(out, "", 0, text_chars(&line));
    text_free(&line);
    if (record->slurm_job_id[0])
        text_add_line(out, "Slurm job %s", record->slurm_job_id);
    if (!record->verified)
        text_add(out, "Verification is off (-c 0): no data is checked.\n");
    text_add(out, "\n");
}

static void add_set_up(struct text *out, const struct record *record, const struct text_view *view)
{
    struct text body = {0};
    const char *status = text_status(record, NONE);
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
    text_section(out, "set-up", status, &body);
}

static void add_test(struct text *out, const struct record *record, struct text_view *view,
                     int test)
{
    if (test == TEST_LINKS)
        text_links(out, record);
    if (test == TEST_CORRECTNESS)
        text_correctness(out, record, view->verbose);
    if (test == TEST_BARRIER)
        text_barrier(out, record);
    if (test == TEST_BANDWIDTH) {
        text_bandwidth_rows(out, record, view);
        text_bandwidth_end(out, record, view);
    }
    if (test == TEST_DDP || test == TEST_FSDP)
        text_workloads(out, record, test, view->verbose);
    text_notes(out, record, test);
}

static void add_tests(struct text *out, const struct record *record, struct text_view *view,
                      bool is_over)
{
    for (; view->next_test < TEST_COUNT; view->next_test++) {
        int test = view->next_test, state = record->tests[test];
        if (state == TEST_FINISHED || (is_over && state == TEST_STARTED)) {
            add_test(out, record, view, test);
        } else if (!is_over && state != TEST_NOT_ASKED) {
            if (test == TEST_BANDWIDTH)
                text_bandwidth_rows(out, record, view);
            return;
        }
    }
}

static void add_opening(struct text *out, const struct record *record, struct text_view *view)
{
    if (view->has_header)
        return;
    view->has_header = true;
    if (view->early_findings == 0)
        text_header(out, record);
    if (!record->set_up)
        return;
    add_set_up(out, record, view);
    text_notes(out, record, NONE);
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
    add_tests(out, record, view, false);
    text_soak_progress(out, record, view);
}

static void add_findings(struct text *out, const struct record *record, enum severity severity,
                         int first)
{
    static const char *const LEADS[] = {
        [SEVERITY_FAIL] = "FAIL", [SEVERITY_WARN] = "WARN", [SEVERITY_INFO] = "INFO"};
    for (int i = first; i < record->finding_count; i++) {
        const struct finding *finding = &record->findings[i];
        if (finding->severity != (int)severity)
            continue;
        struct text body = {0};
        text_add(&body, "[%s] %s", finding_names[finding->id], finding->message);
        if (record->cycles > 1 && finding->first_cycle != NONE)
            text_add(&body,
                     finding->first_cycle == finding->last_cycle
                         ? " Seen in cycle %" PRId64 " only."
                         : " First seen in cycle %" PRId64 ", and last in %" PRId64 ".",
                     finding->first_cycle, finding->last_cycle);
        text_add(out, "\n");
        text_add_paragraph(out, LEADS[severity], VERDICT_INDENT, body.chars);
        if (severity != SEVERITY_INFO)
            text_add_paragraph(out, "", VERDICT_INDENT, finding->remedy);
        text_free(&body);
    }
}

static void add_verdict(struct text *out, const struct record *record)
{
    struct text body = {0};
    summary_verdict(&body, record);
    if (body.length > 0) {
        const char *lead = record->verdict == VERDICT_PASS   ? "PASS"
                           : record->verdict == VERDICT_FAIL ? "FAIL"
                                                             : "INCOMPLETE";
        text_add(out, "\n");
        text_add_paragraph(out, lead, (int)strlen(lead) + 2, body.chars);
    }
    text_free(&body);
}

void text_early_findings(struct text *out, const struct record *record, struct text_view *view)
{
    for (int severity = SEVERITY_INFO; severity >= SEVERITY_FAIL; severity--)
        add_findings(out, record, severity, 0);
    view->early_findings = record->finding_count;
}

static void recall_early_warnings(struct text *out, const struct record *record, int count)
{
    uint64_t ids = 0;
    for (int i = 0; i < count && i < record->finding_count; i++)
        ids |= (uint64_t)(record->findings[i].severity == SEVERITY_WARN) << record->findings[i].id;
    if (!ids)
        return;
    struct text body = {0};
    text_add(&body, "See the top of this report for: ");
    summary_name_findings(&body, ids);
    text_add(out, "\n");
    text_add_paragraph(out, "WARN", VERDICT_INDENT, body.chars);
    text_free(&body);
}

void text_conclusion(struct text *out, const struct record *record, const struct text_view *view)
{
    add_findings(out, record, SEVERITY_INFO, view->early_findings);
    recall_early_warnings(out, record, view->early_findings);
    add_findings(out, record, SEVERITY_WARN, view->early_findings);
    add_findings(out, record, SEVERITY_FAIL, 0);
    add_verdict(out, record);
}

void render_text_end(struct text_view *view, const struct record *record, struct text *out)
{
    // A stored run has only the merged figures.
    bool was_shown = view->has_header;
    add_opening(out, record, view);
    add_tests(out, record, view, true);
    if (record->cycles > 1 && was_shown) {
        text_add(out, "\nOver all %" PRId64 " cycles:\n", record->cycles);
        struct text_view again = {.verbose = view->verbose};
        add_tests(out, record, &again, true);
    }
    text_soak(out, record);
    text_marks(out, record, view->verbose);
    if (view->verbose || record->command == COMMAND_DOCTOR)
        text_inventory(out, record);
    if (record->nodes != NONE)
        text_ranks(out, record, view->verbose);
    text_conclusion(out, record, view);
}
