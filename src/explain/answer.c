// The answer in words, and as JSON.
#include "base/version.h"
#include "explain/fixes.h"
#include "explain/judge.h"

#include <jansson.h>
#include <limits.h>

enum { INDENT = 7 };

// A finding's lists have them all.
static void add_list(struct text *out, const char *lead, struct text *list)
{
    enum { LONGEST_LIST = 240 };
    text_add(out, "%s%.*s%s", lead, LONGEST_LIST, text_chars(list),
             list->length > LONGEST_LIST ? "..." : "");
    text_free(list);
}

static void add_party(struct text *out, const struct party *party, enum blame blame)
{
    if (party->rank_count + party->host_count == 0) {
        text_add(out, "%s", blame == BLAME_NOBODY ? "" : " The logs single out no rank or host.");
        return;
    }
    text_add(out, blame == BLAME_NOBODY ? " Reported by" : " At fault:");
    struct text list = {0};
    text_add_ranges(&list, party->ranks, party->rank_count);
    if (party->rank_count > 0)
        add_list(out, party->rank_count == 1 ? " rank " : " ranks ", &list);
    text_add_hosts(&list, party->hosts, party->host_count);
    if (party->host_count > 0)
        add_list(out, party->rank_count > 0 ? " on " : " ", &list);
    text_add(out, ".");
}

// From the error's own words, or else from CUDA_VISIBLE_DEVICES; 0 if neither says.
static long stated_devices(const struct evidence *evidence)
{
    const char *count = evidence->of[SIGN_DEVICE_COUNT].values[0];
    const char *list = evidence->of[SIGN_VISIBLE_DEVICES].values[0];
    if (count)
        return strtol(count, NULL, 10);
    long listed = list && !list[strspn(list, "0123456789,")];
    for (; listed && *list; list++)
        listed += list[0] == ',' && list[1];
    return listed;
}

// A node has no more visible GPUs than the lowest local rank that found none.
static void count_devices(const struct evidence *evidence, const struct party *party,
                          struct text *summary, struct text *fix)
{
    enum { USUAL_NODE = 8 }; // a rank from here on may well be on another node
    int lowest = INT_MAX;
    bool is_first_of_later_node = false;
    for (int i = 0; i < party->rank_count; i++) {
        const struct place *place = evidence_place(evidence, party->ranks[i]);
        int local = party->ranks[i] < USUAL_NODE ? party->ranks[i] : INT_MAX;
        if (place && place->local_rank != NONE)
            local = place->local_rank;
        is_first_of_later_node |= local == 0 && party->ranks[i] > 0;
        lowest = local < lowest ? local : lowest;
    }
    long stated = stated_devices(evidence);
    bool is_stated = stated > 0 && stated <= lowest;
    long count = is_stated ? stated : lowest;
    if (lowest == 0) {
        text_add(
            summary,
            " Even local rank 0 failed, so the script does not number devices by local rank%s.",
            is_first_of_later_node ? ", and may use the global rank" : "");
        text_add(fix, "Call torch.cuda.set_device(int(os.environ[\"LOCAL_RANK\"])). ");
    } else if (count == INT_MAX) {
        text_add(fix, "Start one process for each visible GPU: torchrun --nproc-per-node=gpu. ");
    } else {
        text_add(summary, " %s %ld GPU%s visible to it.", is_stated ? "Only" : "At most", count,
                 count == 1 ? " is" : "s are");
        fix_process_count(fix, count);
    }
}

// On the page a quote keeps to one line, so that it can be searched for.
static void add_quote(struct text *page, struct text *message, const struct quote *quote)
{
    if (!quote->chars)
        return;
    text_add_line(page, "%*s%s:%" PRId64 ": %s", INDENT + 2, "", quote->log_name, quote->line,
                  quote->chars);
    if (message)
        text_add(message, " %s:%" PRId64 ": \"%s\"", quote->log_name, quote->line, quote->chars);
}

static void add_finding(struct record *record, const struct meaning *meaning,
                        const struct party *party, struct new_finding *fresh)
{
    bool blames = meaning->blame != BLAME_NOBODY;
    for (int i = 0; blames && i < party->rank_count; i++)
        finding_blame(fresh, party->ranks[i]);
    fresh->severity = SEVERITY_FAIL;
    text_make_printable(fresh->message.chars);
    record_add_finding(record, fresh);
    // A log can name a host and not its ranks.
    struct finding *finding = &record->findings[record->finding_count - 1];
    free(finding->hosts);
    finding->host_count = blames ? party->host_count : 0;
    finding->hosts = NEW_ARRAY(struct host_name, finding->host_count);
    for (int i = 0; i < finding->host_count; i++)
        PUT(finding->hosts[i].chars, "%s", party->hosts[i]);
}

static void give_cause(const struct evidence *evidence, enum sign sign, struct record *record,
                       struct text *page)
{
    const struct meaning *meaning = &meanings[sign];
    struct party party = explain_party(evidence, sign);
    struct new_finding finding = finding_start(meaning->id, NONE);
    text_add(&finding.message, "%s", meaning->summary);
    if (sign == SIGN_BAD_ORDINAL)
        count_devices(evidence, &party, &finding.message, &finding.remedy);
    add_party(&finding.message, &party, meaning->blame);
    text_add(&finding.remedy, "%s", meaning->fix);

    struct text body = {0};
    text_add(&body, "[%s] %s", finding_names[meaning->id], finding.message.chars);
    text_add_paragraph(page, "CAUSE", INDENT, body.chars);
    text_free(&body);
    add_quote(page, &finding.message, &evidence->of[sign].first);
    add_quote(page, &finding.message, &evidence->of[sign].differing);
    for (int other = 0; other < SIGN_COUNT; other++)
        if (meaning->quotes >> other & 1)
            add_quote(page, &finding.message, &evidence->of[other].first);
    text_add_paragraph(page, "FIX", INDENT, finding.remedy.chars);
    text_add_paragraph(page, "CHECK", INDENT, meaning->check);
    text_add(&finding.remedy, " %s", meaning->check);
    add_finding(record, meaning, &party, &finding);
    party_free(&party);
}

void explain_answer(const struct evidence *evidence, struct record *record, struct text *page)
{
    int sign = explain_first_sign(evidence);
    bool is_cause = sign != NONE && meanings[sign].weight < WEIGHT_ECHO;
    record->exit_code = is_cause ? EXIT_SETUP : EXIT_PASS;
    if (is_cause) {
        give_cause(evidence, sign, record, page);
        return;
    }
    text_add_line(page, "There is no known cause in %" PRId64 " line%s.", evidence->lines,
                  plural(evidence->lines));
    text_add_paragraph(page, "", 0,
                       sign != NONE
                           ? meanings[sign].summary
                           : "If the job failed, give its standard error too (2>&1), from all "
                             "nodes, and run it with NCCL_DEBUG=INFO.");
    if (sign != NONE)
        add_quote(page, NULL, &evidence->of[sign].first);
}

static void append(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) != 0)
        alloc_checked(NULL);
}

bool explain_write_json(const struct record *record, FILE *out)
{
    json_t *findings = json_array();
    for (int i = 0; i < record->finding_count; i++) {
        const struct finding *finding = &record->findings[i];
        json_t *ranks = json_array(), *hosts = json_array();
        for (int k = 0; k < finding->rank_count; k++)
            append(ranks, json_integer(finding->ranks[k]));
        for (int k = 0; k < finding->host_count; k++)
            append(hosts, json_string(finding->hosts[k].chars));
        append(findings,
               json_pack("{ss ss so so s[] ss ss}", "id", finding_names[finding->id], "severity",
                         severity_names[finding->severity], "ranks", ranks, "hosts", hosts,
                         "switches", "message", finding->message, "remedy", finding->remedy));
    }
    json_t *json = alloc_checked(json_pack("{si ss ss si so}", "schema_version",
                                           RECORD_SCHEMA_VERSION, "version", DDPBENCH_VERSION,
                                           "command", command_names[COMMAND_EXPLAIN], "exit_code",
                                           record->exit_code, "findings", findings));
    bool written = json_dumpf(json, out, JSON_INDENT(1)) == 0 && fputc('\n', out) != EOF;
    json_decref(json);
    return written;
}
