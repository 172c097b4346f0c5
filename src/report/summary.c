#include "report/summary.h"

#include "base/alloc.h"
#include "base/sort.h"
#include "record/history.h"
#include "report/text/parts.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const standing_names[] = {"not-asked", "not-run", "unfinished", "skipped",
                                      "pass",      "fail",    NULL};

static uint64_t failures_of(const struct record *record)
{
    uint64_t ids = 0;
    for (int i = 0; i < record->finding_count; i++)
        if (record->findings[i].severity == SEVERITY_FAIL)
            ids |= UINT64_C(1) << record->findings[i].id;
    return ids;
}

bool summary_mark_fails(const struct record *record, const struct mark *mark)
{
    int id = mark->kind == MARK_CRITERIA ? FINDING_BELOW_CRITERIA : FINDING_REGRESSION;
    return mark->status == MARK_MISSED && mark->kind != MARK_FOR_INFORMATION &&
           failures_of(record) >> id & 1;
}

// A whole run that compared nothing has a finding for that.
bool summary_has_baseline(const struct record *record)
{
    return record_setting(record, "baseline") && record->finished &&
           !record_devices_are_shared(record);
}

static void describe_pass(struct text *body, const struct record *record)
{
    if (record->command == COMMAND_DOCTOR) {
        text_add(body, "The set-up checks found no fault. No test was run.");
        return;
    }
    bool has_marks = false, has_baseline = summary_has_baseline(record);
    for (int i = 0; i < record->mark_count; i++)
        has_marks |=
            record->marks[i].kind == MARK_CRITERIA && record->marks[i].status != MARK_NOT_MEASURED;
    bool has_data = record->link_count > 0 || record->workload_count > 0,
         has_speeds = groups_were_compared(record);
    for (int i = 0; i < record->result_count; i++)
        has_data |=
            record->results[i].status == RESULT_PASS && record->results[i].key.test != TEST_BARRIER;
    for (int scope = 0; scope < SCOPE_COUNT; scope++)
        has_speeds |= record->coverage[scope].resolution_percent <= HOPELESS_RESOLUTION_PERCENT;
    text_add(body, "%s%s",
             !record->verified ? "Verification was off, so no data was checked. "
             : has_data        ? "Every byte was verified on every rank. "
                               : "The barrier held. ",
             has_marks && has_baseline ? "Speed was judged by the pass marks and the baseline."
             : has_marks               ? "Speed was judged by the pass marks."
             : has_baseline            ? "Speed was judged by the baseline."
             : has_speeds              ? "Speed was compared among peers only, with no pass marks."
                                       : "Speed was not judged.");
    if (record->interrupted_by[0] && record->epoch_count > 0)
        text_add(body, " %s ended the soak after %s.", record->interrupted_by,
                 summary_clock(record->history[record->epoch_count - 1].elapsed_s).chars);
}

void summary_verdict(struct text *body, const struct record *record)
{
    if (record->verdict == VERDICT_PASS)
        describe_pass(body, record);
    else if (record->verdict == VERDICT_INCOMPLETE && !record->was_stopped &&
             !record->interrupted_by[0])
        text_add(body, "The run had not finished when this was written. Nothing had failed so "
                       "far, but this is not a pass.");
    else if (record->verdict == VERDICT_INCOMPLETE)
        text_add(body,
                 "The run was ended%s%s before it finished. Nothing had failed so far, but this "
                 "is not a pass.",
                 record->interrupted_by[0] ? " by " : "", record->interrupted_by);
    else if (record->usage_error[0] || record->output_error[0])
        text_add(body, "%s", record->usage_error[0] ? record->usage_error : record->output_error);
    else if (!failures_of(record))
        text_add(body, "Nothing that was asked for could run, so nothing has passed.");
}

void summary_headline(struct text *body, const struct record *record)
{
    uint64_t failures = failures_of(record);
    int left = __builtin_popcountll(failures);
    text_add(body, "%s", failures ? "The run failed with " : "");
    for (int id = 0; id < FINDING_COUNT; id++) {
        if (failures >> id & 1) {
            left--;
            text_add(body, "%s%s", finding_names[id], left > 1 ? ", " : left ? " and " : ".");
        }
    }
    if (failures && (record->usage_error[0] || record->output_error[0]))
        text_add(body, " ");
    summary_verdict(body, record);
}

enum standing summary_standing(const struct record *record, int test)
{
    const char *status = text_status(record, test);
    if (strcmp(status, "FAIL") == 0)
        return STANDING_FAIL;
    if (test == NONE)
        return record->set_up ? STANDING_PASS : STANDING_NOT_RUN;
    switch (record->tests[test]) {
    case TEST_FINISHED:
        return strcmp(status, "ok") == 0 ? STANDING_PASS : STANDING_SKIPPED;
    case TEST_STARTED:
        return STANDING_UNFINISHED;
    case TEST_NOT_RUN:
        return record->command == COMMAND_DOCTOR ? STANDING_NOT_ASKED : STANDING_NOT_RUN;
    default:
        return STANDING_NOT_ASKED;
    }
}

const char *summary_test_name(int test)
{
    return test == NONE ? "set-up" : test_names[test];
}

// Rounded, two sizes could get one name.
static struct label exact_size(int64_t bytes)
{
    struct label label = label_bytes((uint64_t)bytes);
    int unit_bits = bytes > 0 ? (63 - __builtin_clzll((uint64_t)bytes)) / 10 * 10 : 0;
    if (bytes % (INT64_C(1) << unit_bits) != 0)
        PUT(label.chars, "%" PRId64 " B", bytes);
    return label;
}

// The search starts where the node is if ranks lie in equal blocks.
const char *summary_group_host(const struct record *record, int node)
{
    if (record->split != SPLIT_NODE || node == NONE)
        return "";
    int64_t start = record->nodes > 0 ? (int64_t)node * record->rank_count / record->nodes : 0;
    for (int i = 0; i < record->rank_count; i++) {
        const struct rank_record *rank = &record->ranks[(start + i) % record->rank_count];
        if (rank->node == node)
            return rank->host;
    }
    return "";
}

void summary_name_result(struct text *text, const struct record *record,
                         const struct result_key *key)
{
    result_name_case(text, key);
    if (key->test >= TEST_BANDWIDTH && key->bytes != NONE)
        text_add(text, ", %s", exact_size(key->bytes).chars);
    if (key->test != TEST_BARRIER)
        text_add(text, ", %s", key->in_place ? "in place" : "out of place");
    if (key->root != NONE)
        text_add(text, ", root %d", key->root);
    if (key->group != NONE)
        text_add(text, ", %s %d", split_names[record->split], key->group);
    const char *host = summary_group_host(record, key->group);
    if (*host)
        text_add(text, " (%s)", host);
}

void summary_name_workload(struct text *text, const struct workload *workload)
{
    text_add(text, "%s %s", workload->model, dtype_names[workload->dtype]);
    if (!isnan(workload->bucket_mb))
        text_add(text, ", buckets of %g MiB", workload->bucket_mb);
}

double summary_link_quantile(const struct record *record, int scope, double share)
{
    double *speeds = NEW_ARRAY(double, record->link_count);
    int count = 0;
    for (int i = 0; i < record->link_count; i++)
        if (record->links[i].scope == scope && !isnan(record->links[i].bandwidth_gb_s))
            speeds[count++] = record->links[i].bandwidth_gb_s;
    double speed = sort_quantile(speeds, count, share);
    free(speeds);
    return speed;
}

void summary_links(struct text *body, const struct record *record, int scope)
{
    const struct link_coverage *coverage = &record->coverage[scope];
    int count = 0;
    int64_t bytes = 0;
    for (int i = 0; i < record->link_count; i++) {
        if (record->links[i].scope == scope && !isnan(record->links[i].bandwidth_gb_s)) {
            count++;
            bytes = record->links[i].bytes;
        }
    }
    if (count == 0)
        return;
    text_add(body, "%s: ", scope == SCOPE_INTRA_NODE ? "inside nodes" : "between nodes");
    if (coverage->pairs > 0)
        text_add(body, "%" PRId64 " of %" PRId64, coverage->pairs, coverage->possible_pairs);
    else
        text_add(body, "%d", count / 2);
    text_add(body, " %spairs, %s GB/s at %s", scope == SCOPE_INTER_NODE ? "same-rail " : "",
             label_figure(summary_link_quantile(record, scope, 0.5)).chars,
             label_bytes((uint64_t)bytes).chars);
    if (coverage->not_judged[0])
        text_add(body, "; speed not judged: %s", coverage->not_judged);
    else if (coverage->resolution_percent > HOPELESS_RESOLUTION_PERCENT)
        text_add(body, "; too noisy to show any deficit");
    else if (!isnan(coverage->resolution_percent))
        text_add(body, "; would show a deficit of %.0f%%",
                 ceil(coverage->resolution_percent - 0.01));
}

struct label summary_clock(double seconds)
{
    struct label label;
    int64_t whole = (int64_t)fmin(fmax(round(seconds), 0), 1e12);
    PUT(label.chars, "%" PRId64 ":%02d:%02d", whole / 3600, (int)(whole / 60 % 60),
        (int)(whole % 60));
    return label;
}

static void add_drift(struct text *body, const struct record *record)
{
    int third = record->epoch_count / 3;
    if (third == 0)
        return;
    struct epoch early = history_sum(record->history, third);
    struct epoch late = history_sum(record->history + record->epoch_count - third, third);
    double busbw = 100 * (late.busbw_gb_s / early.busbw_gb_s - 1),
           latency = 100 * (late.latency_us / early.latency_us - 1);
    if (isfinite(busbw) || isfinite(latency))
        text_add(body, "; drift from the first third to the last:");
    if (isfinite(busbw))
        text_add(body, " busbw %+.1f%%%s", busbw, isfinite(latency) ? "," : "");
    if (isfinite(latency))
        text_add(body, " latency %+.1f%%", latency);
}

void summary_soak(struct text *body, const struct record *record)
{
    struct epoch all = history_sum(record->history, record->epoch_count);
    text_add(body, "%" PRId64 " cycle%s in %s, %" PRId64 " with a fault", all.cycles,
             plural(all.cycles), summary_clock(all.elapsed_s).chars, all.faulty_cycles);
    add_drift(body, record);
}

// A neighbour may seem to start a little early, since stored times are rounded.
static bool starts_in_previous(const struct record *record, int index)
{
    if (index <= 0)
        return false;
    const struct span *span = &record->timeline[index], *before = span - 1;
    return span->rank == before->rank && span->start_us >= before->start_us &&
           span->start_us + 1 < before->start_us + before->duration_us;
}

const struct span *summary_enclosing_span(const struct record *record, int index)
{
    bool is_wait = starts_in_previous(record, index) && !starts_in_previous(record, index - 1);
    return is_wait ? &record->timeline[index - 1] : NULL;
}

static void note_link(struct rank_summary *all, const struct link *link)
{
    struct rank_summary *sender = &all[link->ranks[0]], *receiver = &all[link->ranks[1]];
    int scope = link->scope;
    sender->sent[scope] = fmax(sender->sent[scope], link->bandwidth_gb_s);
    receiver->received[scope] = fmax(receiver->received[scope], link->bandwidth_gb_s);
    for (int end = 0; end < 2; end++)
        if (link->status > all[link->ranks[end]].worst_link[scope])
            all[link->ranks[end]].worst_link[scope] = link->status;
}

struct rank_summary *summary_ranks(const struct record *record)
{
    struct rank_summary *all = NEW_ARRAY(struct rank_summary, record->rank_count);
    for (int rank = 0; rank < record->rank_count; rank++)
        all[rank] =
            (struct rank_summary){.sent = {NAN, NAN}, .received = {NAN, NAN}, .time_us = NAN};
    for (int i = 0; i < record->link_count; i++)
        note_link(all, &record->links[i]);
    for (int i = 0; i < record->result_count; i++) {
        const struct result *row = &record->results[i];
        for (int k = 0; row->key.test == TEST_BANDWIDTH && k < row->rank_count; k++)
            all[row->per_rank[k].rank].time_us = row->per_rank[k].time_us;
    }
    for (int i = 0; i < record->finding_count; i++) {
        const struct finding *finding = &record->findings[i];
        for (int k = 0; finding->severity != SEVERITY_INFO && k < finding->rank_count; k++)
            all[finding->ranks[k]].findings |= UINT64_C(1) << finding->id;
    }
    return all;
}

double summary_scope_speed(const struct rank_summary *rank, int scope)
{
    return fmin(rank->sent[scope], rank->received[scope]);
}

double summary_link_speed(const struct rank_summary *rank)
{
    return summary_scope_speed(rank, isnan(rank->sent[SCOPE_INTER_NODE]) ? SCOPE_INTRA_NODE
                                                                         : SCOPE_INTER_NODE);
}

void summary_name_findings(struct text *text, uint64_t findings)
{
    for (int id = 0; findings >> id; id++)
        if (findings >> id & 1)
            text_add(text, "%s%s", finding_names[id], findings >> id == 1 ? "" : ", ");
}

static int compare_nodes(const struct rank_record *a, const struct rank_record *b)
{
    if (a->node != b->node)
        return a->node < b->node ? -1 : 1;
    return a->node == NONE ? strverscmp(a->host, b->host) : 0;
}

static int by_node_then_rank(const void *left, const void *right)
{
    const struct rank_record *a = *(const struct rank_record *const *)left,
                             *b = *(const struct rank_record *const *)right;
    int order = compare_nodes(a, b);
    return order ? order : a->rank - b->rank;
}

struct node_list summary_nodes(const struct record *record)
{
    struct node_list list = {.by_node = NEW_ARRAY(const struct rank_record *, record->rank_count)};
    for (int rank = 0; rank < record->rank_count; rank++)
        list.by_node[rank] = &record->ranks[rank];
    qsort((void *)list.by_node, (size_t)record->rank_count, sizeof(void *), by_node_then_rank);
    for (int i = 0; i < record->rank_count; i++) {
        if (i == 0 || compare_nodes(list.by_node[i - 1], list.by_node[i]) != 0)
            APPEND(list.nodes, list.count)->ranks = &list.by_node[i];
        list.nodes[list.count - 1].rank_count++;
    }
    return list;
}

void node_list_free(struct node_list *list)
{
    free(list->nodes);
    free((void *)list->by_node);
}

void summary_name_node(struct text *text, const struct rank_record *rank)
{
    text_add(text, "%s", rank->host[0] ? rank->host : "unknown host");
    if (rank->slurm_node[0] && strcmp(rank->slurm_node, rank->host) != 0)
        text_add(text, " (Slurm: %s)", rank->slurm_node);
}
