// JUnit XML. It has a failure or an error exactly when the verdict is not a pass.
#include "report/files.h"

#include "report/escape.h"
#include "report/summary.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum ending { PASSED, FAILED, BROKEN, SKIPPED, ENDING_COUNT };

struct suite {
    const char *name;
    struct text cases;
    int counts[ENDING_COUNT];
};

struct test_case {
    struct text name, message, details;
    enum ending ending;
    const char *type;
    double seconds;
};

// Empties `test`.
static void add_case(struct suite *suite, struct test_case *test)
{
    static const char *const TAGS[] = {
        [FAILED] = "failure", [BROKEN] = "error", [SKIPPED] = "skipped"};
    struct text *out = &suite->cases;
    const char *tag = TAGS[test->ending], *message = text_chars(&test->message),
               *details = text_chars(&test->details);
    markup_add(out, "  <testcase classname=\"ddpbench.%s\" name=\"%s\" time=\"%.6f\">", suite->name,
               text_chars(&test->name), isfinite(test->seconds) ? fmax(test->seconds, 0) : 0);
    if (test->ending == SKIPPED)
        markup_add(out, "<skipped message=\"%s\"/>", message);
    else if (tag)
        markup_add(out, "<%s type=\"%s\" message=\"%s\">%s%s%s</%s>", tag, test->type, message,
                   message, *details ? "\n" : "", details, tag);
    else if (*message || *details)
        markup_add(out, "<system-out>%s%s%s</system-out>", message,
                   *message && *details ? "\n" : "", details);
    markup_add(out, "</testcase>\n");
    suite->counts[test->ending]++;
    text_free(&test->name);
    text_free(&test->message);
    text_free(&test->details);
}

static enum ending ending_of(enum result_status status)
{
    return status == RESULT_PASS ? PASSED : status == RESULT_FAIL ? FAILED : SKIPPED;
}

static void add_verdict(struct suite *suite, const struct record *record)
{
    struct test_case test = {.type = verdict_names[record->verdict], .seconds = record->elapsed_s};
    test.ending = record->verdict == VERDICT_PASS                              ? PASSED
                  : record->verdict == VERDICT_FAIL && !record->usage_error[0] ? FAILED
                                                                               : BROKEN;
    text_add(&test.name, "verdict");
    summary_headline(&test.message, record);
    text_add(&test.details, "exit code %d", record->exit_code);
    for (int i = 0; i < record->epoch_count; i++) {
        const struct epoch *epoch = &record->history[i];
        text_add(&test.details,
                 "\nuntil %s: %" PRId64 " cycle%s, %" PRId64 " faulty; %s GB/s, latency %s",
                 epoch->ended, epoch->cycles, plural(epoch->cycles), epoch->faulty_cycles,
                 label_figure(epoch->busbw_gb_s).chars,
                 label_microseconds(epoch->latency_us).chars);
    }
    add_case(suite, &test);
}

static void add_findings(struct suite *suite, const struct record *record)
{
    int seen[FINDING_COUNT] = {0};
    for (int i = 0; i < record->finding_count; i++) {
        const struct finding *finding = &record->findings[i];
        struct test_case test = {.ending = finding->severity == SEVERITY_FAIL ? FAILED : PASSED,
                                 .type = finding_names[finding->id]};
        text_add(&test.name, "%s: %s", severity_names[finding->severity], test.type);
        if (seen[finding->id]++)
            text_add(&test.name, " (%d)", seen[finding->id]);
        if (finding->rank_count > 0) {
            text_add(&test.name, ", ");
            record_name_ranks(record, &test.name, finding->ranks, finding->rank_count);
        }
        text_add(&test.message, "%s", finding->message);
        text_add(&test.details, "%s", finding->remedy);
        add_case(suite, &test);
    }
}

static void add_standing(struct suite *suite, const struct record *record, int which)
{
    static const enum ending ENDINGS[] = {[STANDING_NOT_RUN] = SKIPPED,
                                          [STANDING_UNFINISHED] = BROKEN,
                                          [STANDING_SKIPPED] = SKIPPED,
                                          [STANDING_PASS] = PASSED,
                                          [STANDING_FAIL] = FAILED};
    enum standing standing = summary_standing(record, which);
    if (standing == STANDING_NOT_ASKED)
        return;
    struct test_case test = {.ending = ENDINGS[standing], .type = standing_names[standing]};
    text_add(&test.name, "%s", summary_test_name(which));
    text_add(&test.message, "%s", test.type);
    for (int scope = 0; which == TEST_LINKS && scope < SCOPE_COUNT; scope++) {
        text_add(&test.details, "%s", test.details.length ? "\n" : "");
        summary_links(&test.details, record, scope);
    }
    for (int i = 0; i < record->note_count; i++)
        if (record->notes[i].test == which)
            text_add(&test.details, "%s%s", test.details.length ? "\n" : "", record->notes[i].text);
    add_case(suite, &test);
}

static void add_figures(struct text *details, double time_us, double busbw_gb_s)
{
    if (!isnan(time_us))
        text_add(details, "time %s", label_microseconds(time_us).chars);
    if (!isnan(busbw_gb_s))
        text_add(details, ", busbw %s GB/s", label_figure(busbw_gb_s).chars);
}

static void add_results(struct suite *suite, const struct record *record, int which)
{
    for (int i = 0; i < record->result_count; i++) {
        const struct result *row = &record->results[i];
        if (row->key.test != which)
            continue;
        struct test_case test = {.ending = ending_of(row->status),
                                 .type = test_names[which],
                                 .seconds = row->time_us * (double)row->iterations / 1e6};
        summary_name_result(&test.name, record, &row->key);
        text_add(&test.message, "%s", row->reason);
        add_figures(&test.details, row->time_us, row->busbw_gb_s);
        add_case(suite, &test);
    }
    for (int i = 0; i < record->workload_count; i++) {
        const struct workload *workload = &record->workloads[i];
        if (workload->test != which)
            continue;
        struct test_case test = {.ending = ending_of(workload->status),
                                 .type = test_names[which],
                                 .seconds = workload->step_time_us * (double)workload->steps / 1e6};
        summary_name_workload(&test.name, workload);
        text_add(&test.message, "%s", workload->reason);
        add_figures(&test.details, workload->step_time_us, workload->busbw_gb_s);
        add_case(suite, &test);
    }
}

// Healthy links are too many to list, and a slow one may have earned only a warning.
static void add_bad_links(struct suite *suite, const struct record *record)
{
    enum ending ending = summary_standing(record, TEST_LINKS) == STANDING_FAIL ? FAILED : PASSED;
    for (int i = 0; i < record->link_count; i++) {
        const struct link *link = &record->links[i];
        if (link->status != LINK_SLOW && link->status != LINK_DEAD)
            continue;
        struct test_case test = {.ending = ending, .type = link_status_names[link->status]};
        record_name_rank(record, &test.name, link->ranks[0]);
        text_add(&test.name, " to ");
        record_name_rank(record, &test.name, link->ranks[1]);
        text_add(&test.message, "%s", test.type);
        if (!isnan(link->bandwidth_gb_s))
            text_add(&test.message, ": %s GB/s", label_figure(link->bandwidth_gb_s).chars);
        add_case(suite, &test);
    }
}

static void describe_mark(struct text *message, const struct mark *mark)
{
    text_add(message, "%s", mark_status_names[mark->status]);
    if (!isnan(mark->min_busbw_gb_s))
        text_add(message, "; busbw %s GB/s, at least %s", label_figure(mark->busbw_gb_s).chars,
                 label_figure(mark->min_busbw_gb_s).chars);
    if (!isnan(mark->max_time_us))
        text_add(message, "; time %s, at most %s", label_microseconds(mark->time_us).chars,
                 label_microseconds(mark->max_time_us).chars);
}

static void add_marks(struct suite *suite, const struct record *record)
{
    for (int i = 0; i < record->mark_count; i++) {
        const struct mark *mark = &record->marks[i];
        struct test_case test = {.type = mark_kind_names[mark->kind]};
        test.ending = mark->status == MARK_MET           ? PASSED
                      : summary_mark_fails(record, mark) ? FAILED
                                                         : SKIPPED;
        text_add(&test.name, "%s: ", test.type);
        summary_name_result(&test.name, record, &mark->key);
        if (mark->kind == MARK_CRITERIA) // several rows may name one result
            text_add(&test.name, " (%s)", mark->source);
        else
            text_add(&test.details, "%s", mark->source);
        describe_mark(&test.message, mark);
        add_case(suite, &test);
    }
}

static void add_node(struct suite *suite, const struct node_summary *node)
{
    struct test_case test = {.ending = PASSED, .type = rank_status_names[RANK_FAULTY]};
    summary_name_node(&test.name, node->ranks[0]);
    bool is_unknown = false;
    for (int i = 0; i < node->rank_count; i++) {
        const struct rank_record *rank = node->ranks[i];
        is_unknown |= rank->status == RANK_UNKNOWN;
        test.ending = rank->status == RANK_FAULTY ? FAILED : test.ending;
        if (rank->status == RANK_FAULTY || rank->status == RANK_SUSPECT)
            text_add(&test.message, "%srank %d is %s", test.message.length ? ", " : "", rank->rank,
                     rank_status_names[rank->status]);
    }
    if (test.ending == PASSED && is_unknown && test.message.length == 0)
        text_add(&test.message, "neither cleared nor convicted");
    if (test.ending == PASSED && test.message.length > 0)
        test.ending = SKIPPED;
    add_case(suite, &test);
}

static void add_property(struct text *out, const char *prefix, const char *name, const char *value)
{
    if (*value)
        markup_add(out, "   <property name=\"%s%s\" value=\"%s\"/>\n", prefix, name, value);
}

static void add_properties(struct text *out, const struct record *record)
{
    const struct {
        const char *name;
        int64_t value;
    } numbers[] = {{"exit_code", record->exit_code}, {"ranks", record->rank_count},
                   {"nodes", record->nodes},         {"seed", record->seed},
                   {"cycles", record->cycles},       {NULL}};
    markup_add(out, "  <properties>\n");
    add_property(out, "", "verdict", verdict_names[record->verdict]);
    add_property(out, "", "verified", record->verified ? "true" : "false");
    add_property(out, "", "version", record->version);
    add_property(out, "", "backend", record->backend);
    add_property(out, "", "library", record->library);
    add_property(out, "", "slurm_job_id", record->slurm_job_id);
    for (int i = 0; numbers[i].name; i++)
        if (numbers[i].value != NONE)
            markup_add(out, "   <property name=\"%s\" value=\"%" PRId64 "\"/>\n", numbers[i].name,
                       numbers[i].value);
    for (int i = 0; i < record->setting_count; i++)
        add_property(out, "option.", record->settings[i].name, record->settings[i].value);
    for (int i = 0; i < record->inventory_count; i++) {
        const struct inventory_item *item = &record->inventory[i];
        markup_add(out, "   <property name=\"inventory.%s\" value=\"%s%s%s\"/>\n", item->name,
                   item->value, item->hosts[0] ? " on " : "", item->hosts);
    }
    markup_add(out, "  </properties>\n");
}

static int total(const int counts[ENDING_COUNT])
{
    return counts[PASSED] + counts[FAILED] + counts[BROKEN] + counts[SKIPPED];
}

static void add_counts(struct text *out, const int counts[ENDING_COUNT])
{
    markup_add(out, " tests=\"%d\" failures=\"%d\" errors=\"%d\" skipped=\"%d\"", total(counts),
               counts[FAILED], counts[BROKEN], counts[SKIPPED]);
}

// Adds a suite to the document, unless it has no case, and empties it.
static void close_suite(struct suite *document, struct suite *suite, const struct record *record)
{
    struct text *out = &document->cases;
    if (total(suite->counts) == 0)
        return;
    markup_add(out, " <testsuite name=\"%s\"", suite->name);
    add_counts(out, suite->counts);
    if (record->started[0])
        markup_add(out, " timestamp=\"%s\"", record->started);
    text_add(out, ">\n%s </testsuite>\n", suite->cases.chars);
    for (int ending = 0; ending < ENDING_COUNT; ending++)
        document->counts[ending] += suite->counts[ending];
    text_free(&suite->cases);
}

bool render_junit(const struct record *record, FILE *out)
{
    struct suite document = {0}, suite = {.name = "run"};
    add_properties(&suite.cases, record);
    add_verdict(&suite, record);
    for (int test = NONE; test < TEST_COUNT; test++)
        add_standing(&suite, record, test);
    close_suite(&document, &suite, record);

    suite = (struct suite){.name = "findings"};
    add_findings(&suite, record);
    close_suite(&document, &suite, record);

    for (int test = 0; test < TEST_COUNT; test++) {
        suite = (struct suite){.name = test_names[test]};
        if (test == TEST_LINKS)
            add_bad_links(&suite, record);
        add_results(&suite, record, test);
        close_suite(&document, &suite, record);
    }

    suite = (struct suite){.name = "marks"};
    add_marks(&suite, record);
    close_suite(&document, &suite, record);

    suite = (struct suite){.name = "nodes"};
    struct node_list nodes = summary_nodes(record);
    for (int i = 0; i < nodes.count; i++)
        add_node(&suite, &nodes.nodes[i]);
    node_list_free(&nodes);
    close_suite(&document, &suite, record);

    struct text xml = {0};
    markup_add(&xml, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"ddpbench\"");
    add_counts(&xml, document.counts);
    text_add(&xml, " time=\"%.3f\">\n%s</testsuites>\n", fmax(record->elapsed_s, 0),
             document.cases.chars);
    text_free(&document.cases);
    return text_flush(&xml, out);
}
