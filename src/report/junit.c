// JUnit XML. It has a failure or an error exactly when the verdict is not a pass.
#include "report/files.h"

#include "report/acceptance.h"
#include "report/fabric.h"

enum ending { PASSED, FAILED, BROKEN, SKIPPED, ENDING_COUNT };

struct element {
    struct text content;
    int counts[ENDING_COUNT];
};

struct junit {
    const struct record *record;
    struct element document, suite;
    const char *suite_name;
    struct text name, message, details; // of the next case
};

static void add_case(struct junit *junit, enum ending ending, const char *type, double seconds)
{
    struct text *out = &junit->suite.content;
    const char *tag = ending == FAILED ? "failure" : "error",
               *message = text_chars(&junit->message), *details = text_chars(&junit->details);
    markup_add(out, "  <testcase classname=\"ddpbench.%s\" name=\"%s\" time=\"%.6f\">",
               junit->suite_name, text_chars(&junit->name),
               isfinite(seconds) ? fmax(seconds, 0) : 0);
    if (ending == FAILED || ending == BROKEN)
        markup_add(out, "<%s type=\"%s\" message=\"%s\">%s%s%s</%s>", tag, type, message, message,
                   *details ? "\n" : "", details, tag);
    if (ending == SKIPPED)
        markup_add(out, "<skipped message=\"%s\"/>", message);
    if ((ending == PASSED && *message) || ((ending == PASSED || ending == SKIPPED) && *details))
        markup_add(out, "<system-out>%s%s%s</system-out>", message,
                   *message && *details ? "\n" : "", details);
    markup_add(out, "</testcase>\n");
    junit->suite.counts[ending]++;
    junit->document.counts[ending]++;
    text_free(&junit->name);
    text_free(&junit->message);
    text_free(&junit->details);
}

static void add_counts(struct text *out, const int counts[ENDING_COUNT])
{
    markup_add(out, " tests=\"%d\" failures=\"%d\" errors=\"%d\"",
               counts[PASSED] + counts[FAILED] + counts[BROKEN] + counts[SKIPPED], counts[FAILED],
               counts[BROKEN]);
}

// Adds the present suite to the document, unless it is empty, and begins another.
static void next_suite(struct junit *junit, const char *name)
{
    struct text *out = &junit->document.content;
    if (junit->suite.content.length > 0) {
        markup_add(out, " <testsuite name=\"%s\"", junit->suite_name);
        add_counts(out, junit->suite.counts);
        // The schema of Jenkins's xUnit plug-in allows this on a suite only.
        markup_add(out, " skipped=\"%d\"", junit->suite.counts[SKIPPED]);
        if (junit->record->started[0])
            markup_add(out, " timestamp=\"%s\"", junit->record->started);
        text_add(out, ">\n%s </testsuite>\n", junit->suite.content.chars);
    }
    text_free(&junit->suite.content);
    junit->suite = (struct element){0};
    junit->suite_name = name;
}

static void add_property(struct text *out, const char *prefix, const char *name, const char *value)
{
    if (*value)
        markup_add(out, "   <property name=\"%s%s\" value=\"%s\"/>\n", prefix, name, value);
}

static void add_number(struct text *out, const char *name, int64_t value)
{
    if (value != NONE)
        markup_add(out, "   <property name=\"%s\" value=\"%" PRId64 "\"/>\n", name, value);
}

static void add_properties(struct text *out, const struct record *record)
{
    markup_add(out, "  <properties>\n");
    add_property(out, "", "verdict", verdict_names[record->verdict]);
    add_property(out, "", "verified", record->verified ? "true" : "false");
    add_property(out, "", "version", record->version);
    add_property(out, "", "backend", record->backend);
    add_property(out, "", "library", record->library);
    add_property(out, "", "slurm_job_id", record->slurm_job_id);
    add_number(out, "exit_code", record->exit_code);
    add_number(out, "ranks", record->rank_count);
    add_number(out, "nodes", record->nodes);
    add_number(out, "seed", record->seed);
    add_number(out, "cycles", record->cycles);
    for (int i = 0; i < record->setting_count; i++)
        add_property(out, "option.", record->settings[i].name, record->settings[i].value);
    for (int i = 0; i < record->inventory_count; i++) {
        const struct inventory_item *item = &record->inventory[i];
        markup_add(out, "   <property name=\"inventory.%s\" value=\"%s%s%s\"/>\n", item->name,
                   item->value, item->hosts[0] ? " on " : "", item->hosts);
    }
    markup_add(out, "  </properties>\n");
}

static void add_verdict(struct junit *junit, const struct record *record)
{
    text_add(&junit->name, "verdict");
    outcome_headline(&junit->message, record);
    text_add(&junit->details, "exit code %d", record->exit_code);
    for (int i = 0; i < record->epoch_count; i++) {
        const struct epoch *epoch = &record->history[i];
        text_add(&junit->details,
                 "\nuntil %s: %" PRId64 " cycle%s, %" PRId64 " faulty; %s GB/s, latency %s",
                 epoch->ended, epoch->cycles, plural(epoch->cycles), epoch->faulty_cycles,
                 label_figure(epoch->busbw_gb_s).chars,
                 label_microseconds(epoch->latency_us).chars);
    }
    bool has_failed = record->verdict == VERDICT_FAIL && !record->usage_error[0];
    enum ending ending = record->verdict == VERDICT_PASS ? PASSED : has_failed ? FAILED : BROKEN;
    add_case(junit, ending, verdict_names[record->verdict], record->elapsed_s);
}

static void add_outcome(struct junit *junit, int test)
{
    static const enum ending ENDINGS[] = {[OUTCOME_NOT_RUN] = SKIPPED,
                                          [OUTCOME_UNFINISHED] = BROKEN,
                                          [OUTCOME_SKIPPED] = SKIPPED,
                                          [OUTCOME_PASS] = PASSED,
                                          [OUTCOME_FAIL] = FAILED};
    enum outcome outcome = outcome_of(junit->record, test);
    if (outcome == OUTCOME_NOT_ASKED)
        return;
    text_add(&junit->name, "%s", outcome_test_name(test));
    text_add(&junit->message, "%s", outcome_names[outcome]);
    outcome_describe(&junit->details, junit->record, test, false);
    outcome_notes(&junit->details, junit->record, test);
    add_case(junit, ENDINGS[outcome], outcome_names[outcome], 0);
}

static void add_findings(struct junit *junit, const struct record *record)
{
    int seen[FINDING_COUNT] = {0};
    for (int i = 0; i < record->finding_count; i++) {
        const struct finding *finding = &record->findings[i];
        const char *id = finding_names[finding->id];
        text_add(&junit->name, "%s: %s", severity_names[finding->severity], id);
        if (seen[finding->id]++)
            text_add(&junit->name, " (%d)", seen[finding->id]);
        if (finding->rank_count > 0) {
            text_add(&junit->name, ", ");
            record_name_ranks(record, &junit->name, finding->ranks, finding->rank_count);
        }
        for (int k = 0; k < finding->switch_count; k++)
            text_add(&junit->name, ", switch %s", finding->switches[k].chars);
        text_add(&junit->message, "%s", finding->message);
        text_add(&junit->details, "%s", finding->remedy);
        add_case(junit, finding->severity == SEVERITY_FAIL ? FAILED : PASSED, id, 0);
    }
}

// Healthy links are too many to list, and a slow one may have earned only a warning.
static void add_bad_links(struct junit *junit, const struct record *record)
{
    enum ending ending = outcome_of(record, TEST_LINKS) == OUTCOME_FAIL ? FAILED : PASSED;
    for (int i = 0; i < record->link_count; i++) {
        const struct link *link = &record->links[i];
        if (link->status != LINK_SLOW && link->status != LINK_DEAD)
            continue;
        record_name_rank(record, &junit->name, link->ranks[0]);
        text_add(&junit->name, " to ");
        record_name_rank(record, &junit->name, link->ranks[1]);
        text_add(&junit->message, "%s", link_status_names[link->status]);
        if (!isnan(link->bandwidth_gb_s))
            text_add(&junit->message, ": %s GB/s", label_figure(link->bandwidth_gb_s).chars);
        add_case(junit, ending, link_status_names[link->status], 0);
    }
}

static void add_rows(struct junit *junit, const struct record *record, int test)
{
    static const enum ending ENDINGS[] = {
        [RESULT_PASS] = PASSED, [RESULT_FAIL] = FAILED, [RESULT_SKIPPED] = SKIPPED};
    for (int i = 0; i < summary_row_count(record); i++) {
        struct result row = summary_row(record, i);
        if (row.key.test != test)
            continue;
        summary_name_row(&junit->name, record, i);
        text_add(&junit->message, "%s", row.reason);
        if (!isnan(row.time_us))
            text_add(&junit->details, "time %s", label_microseconds(row.time_us).chars);
        if (!isnan(row.busbw_gb_s))
            text_add(&junit->details, ", busbw %s GB/s", label_figure(row.busbw_gb_s).chars);
        add_case(junit, ENDINGS[row.status], test_names[test],
                 row.time_us * (double)row.iterations / 1e6);
    }
}

static void add_mark(struct junit *junit, const struct mark *mark)
{
    text_add(&junit->name, "%s: ", mark_kind_names[mark->kind]);
    summary_name_result(&junit->name, junit->record, &mark->key);
    if (mark->kind == MARK_CRITERIA) // several rows may name one result
        text_add(&junit->name, " (%s)", mark->source);
    else
        text_add(&junit->details, "%s", mark->source);
    text_add(&junit->message, "%s", mark_status_names[mark->status]);
    if (!isnan(mark->min_busbw_gb_s))
        text_add(&junit->message, "; busbw %s GB/s, at least %s",
                 label_figure(mark->busbw_gb_s).chars, label_figure(mark->min_busbw_gb_s).chars);
    if (!isnan(mark->max_time_us))
        text_add(&junit->message, "; time %s, at most %s", label_microseconds(mark->time_us).chars,
                 label_microseconds(mark->max_time_us).chars);
    if (!isnan(mark->min_tflops))
        text_add(&junit->message, "; %s TFLOPS, at least %s", label_figure(mark->tflops).chars,
                 label_figure(mark->min_tflops).chars);
    enum ending unmet = summary_mark_fails(junit->record, mark) ? FAILED : SKIPPED;
    add_case(junit, mark->status == MARK_MET ? PASSED : unmet, mark_kind_names[mark->kind], 0);
}

static void add_node(struct junit *junit, const struct node_summary *node)
{
    struct text *message = &junit->message;
    summary_name_node(&junit->name, node->ranks[0]);
    for (int i = 0; i < node->rank_count; i++) {
        const struct rank_record *rank = node->ranks[i];
        if (rank->status == RANK_FAULTY || rank->status == RANK_SUSPECT)
            text_add_item(message, ", ", "rank %d is %s", rank->rank,
                          rank_status_names[rank->status]);
    }
    if (node->has_status[RANK_UNKNOWN] && message->length == 0)
        text_add(message, "neither cleared nor found faulty");
    enum ending ending = node->has_status[RANK_FAULTY] ? FAILED
                         : message->length             ? SKIPPED
                                                       : PASSED;
    add_case(junit, ending, rank_status_names[RANK_FAULTY], 0);
}

// A merged report has no ranks to go by.
static void add_node_verdict(struct junit *junit, const struct node_record *node)
{
    static const enum ending ENDINGS[] = {
        [NODE_RETEST] = SKIPPED, [NODE_ACCEPT] = PASSED, [NODE_REJECT] = FAILED};
    text_add(&junit->name, "%s", node_name(node));
    acceptance_explain(&junit->message, node);
    add_case(junit, ENDINGS[node->verdict], node_verdict_names[node->verdict], 0);
}

// Switches above the leaves are listed only if something is known of them.
static void add_switches(struct junit *junit, const struct record *record,
                         const struct node_list *nodes)
{
    static const enum ending ENDINGS[] = {[RANK_UNKNOWN] = SKIPPED,
                                          [RANK_OK] = PASSED,
                                          [RANK_SUSPECT] = SKIPPED,
                                          [RANK_FAULTY] = FAILED};
    struct switch_summary *summaries = fabric_switches(record, nodes);
    for (int i = 0; i < record->switch_count; i++) {
        const struct network_switch *entry = &record->switches[i];
        if (summaries[i].node_count == 0 && summaries[i].status == RANK_UNKNOWN)
            continue;
        text_add(&junit->name, "%s", entry->name);
        summary_name_findings(&junit->message, summaries[i].findings);
        if (!summaries[i].findings)
            text_add(&junit->message, "%s", link_status_names[entry->status]);
        if (!isnan(entry->uplink_gb_s))
            text_add(&junit->message, ": uplink %s GB/s", label_figure(entry->uplink_gb_s).chars);
        fabric_name_nodes(&junit->details, &summaries[i]);
        add_case(junit, ENDINGS[summaries[i].status], rank_status_names[RANK_FAULTY], 0);
    }
    fabric_switches_free(summaries, record);
}

bool render_junit(const struct record *record, FILE *out)
{
    struct junit junit = {record, .suite_name = "run"};
    add_properties(&junit.suite.content, record);
    add_verdict(&junit, record);
    for (int test = NONE; record->run_count == 0 && test < TEST_COUNT; test++)
        add_outcome(&junit, test);
    next_suite(&junit, "findings");
    add_findings(&junit, record);
    next_suite(&junit, test_names[TEST_LINKS]);
    add_bad_links(&junit, record);
    for (int test = 0; test < TEST_COUNT; test++) {
        next_suite(&junit, test_names[test]);
        add_rows(&junit, record, test);
    }
    next_suite(&junit, "marks");
    for (int i = 0; i < record->mark_count; i++)
        add_mark(&junit, &record->marks[i]);
    next_suite(&junit, "nodes");
    struct node_list nodes = summary_nodes(record);
    for (int i = 0; i < nodes.count; i++)
        add_node(&junit, &nodes.nodes[i]);
    for (int i = 0; record->run_count > 0 && i < record->node_verdict_count; i++)
        add_node_verdict(&junit, &record->node_verdicts[i]);
    next_suite(&junit, "switches");
    add_switches(&junit, record, &nodes);
    node_list_free(&nodes);
    next_suite(&junit, NULL);

    struct text xml = {0};
    markup_add(&xml, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"ddpbench\"");
    add_counts(&xml, junit.document.counts);
    text_add(&xml, " time=\"%.3f\">\n%s</testsuites>\n", fmax(record->elapsed_s, 0),
             junit.document.content.chars);
    text_free(&junit.document.content);
    return text_flush(&xml, out);
}
