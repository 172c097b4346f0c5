#include "report/summary.h"

#include "base/sort.h"

const char *const scope_words[] = {"inside nodes", "between nodes"};

int summary_count_findings(const struct record *record, enum severity severity)
{
    int count = 0;
    for (int i = 0; i < record->finding_count; i++)
        count += record->findings[i].severity == (int)severity;
    return count;
}

void summary_name_findings(struct text *text, finding_set findings)
{
    for (int id = 0; findings >> id; id++)
        if (findings >> id & 1)
            text_add(text, "%s%s", finding_names[id], findings >> id == 1 ? "" : ", ");
}

struct result summary_row(const struct record *record, int index)
{
    if (index < record->result_count)
        return record->results[index];
    const struct workload *workload = &record->workloads[index - record->result_count];
    struct result row = result_blank(&(struct result_key){
        workload->test, "", workload->dtype, NONE, false, NONE, NONE, workload->bytes, NONE});
    row.status = workload->status;
    PUT(row.reason, "%s", workload->reason);
    row.iterations = workload->steps;
    row.verified_iterations = workload->verified_steps;
    row.wrong = workload->wrong;
    row.time_us = workload->step_time_us;
    row.algbw_gb_s = workload->algbw_gb_s;
    row.busbw_gb_s = workload->busbw_gb_s;
    return row;
}

bool summary_has_data(const struct result_key *key)
{
    return key->dtype != NONE || key->bytes > 0;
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
static const char *group_host(const struct record *record, int node)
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
    if (summary_is_of_devices(key)) {
        text_add(text, "%s", key->collective);
        if (key->bytes != NONE)
            text_add(text, ", %s", exact_size(key->bytes).chars);
        else if (key->count != NONE)
            text_add(text, " %s, %" PRId64 " x %" PRId64, dtype_names[key->dtype], key->count,
                     key->count);
        return;
    }
    result_name_case(text, key);
    // A row of the correctness test covers several sizes.
    if (summary_has_data(key) && key->bytes != NONE && key->test != TEST_CORRECTNESS)
        text_add(text, ", %s", exact_size(key->bytes).chars);
    if (key->dtype != NONE || key->in_place)
        text_add(text, ", %s", key->in_place ? "in place" : "out of place");
    if (key->root != NONE)
        text_add(text, ", root %d", key->root);
    if (key->group != NONE)
        text_add(text, ", %s %d", split_names[record->split], key->group);
    const char *host = group_host(record, key->group);
    if (*host)
        text_add(text, " (%s)", host);
}

void summary_name_row(struct text *text, const struct record *record, int index)
{
    if (index < record->result_count) {
        summary_name_result(text, record, &record->results[index].key);
        return;
    }
    const struct workload *workload = &record->workloads[index - record->result_count];
    text_add(text, "%s %s", workload->model, dtype_names[workload->dtype]);
    if (!isnan(workload->bucket_mb))
        text_add(text, ", buckets of %g MiB", workload->bucket_mb);
}

bool summary_has_workloads(const struct record *record, int test)
{
    for (int i = 0; i < record->workload_count; i++)
        if (record->workloads[i].test == test)
            return true;
    return false;
}

// The sweep's own rows belong to it even if they were skipped, or failed before they were timed.
bool summary_is_in_sweep(const struct record *record, const struct result *row)
{
    return row->key.test == TEST_BANDWIDTH ||
           (row->key.bytes > 0 && row->time_us > 0 && !summary_is_of_devices(&row->key) &&
            !summary_has_workloads(record, row->key.test));
}

bool summary_same_sweep(const struct result_key *a, const struct result_key *b)
{
    return a->test == b->test && strcmp(a->collective, b->collective) == 0 &&
           a->dtype == b->dtype && a->op == b->op && strcmp(a->variant, b->variant) == 0;
}

struct sweep_point summary_point(const struct record *record, int first)
{
    const struct result *rows = &record->results[first];
    struct sweep_point point = {rows, 1, rows, rows, rows->wrong};
    for (; first + point.count < record->result_count; point.count++) {
        const struct result *row = &rows[point.count];
        if (row->key.group <= 0 || row->key.test != rows->key.test)
            break;
        if (row->time_us > point.slowest->time_us || isnan(point.slowest->time_us))
            point.slowest = row;
        if (row->time_us < point.fastest->time_us || isnan(point.fastest->time_us))
            point.fastest = row;
        point.wrong += row->wrong > 0 ? row->wrong : 0;
    }
    return point;
}

struct mark_counts summary_marks(const struct record *record, enum mark_kind kind)
{
    struct mark_counts counts = {0};
    for (int i = 0; i < record->mark_count; i++) {
        if (record->marks[i].kind == (int)kind) {
            counts.all++;
            counts.of_status[record->marks[i].status]++;
        }
    }
    for (int i = 0; kind == MARK_BASELINE && i < record->result_count; i++)
        counts.unmarked +=
            record->results[i].key.test == TEST_BANDWIDTH && record->results[i].time_us > 0;
    counts.unmarked = counts.unmarked > counts.all ? counts.unmarked - counts.all : 0;
    return counts;
}

bool summary_mark_fails(const struct record *record, const struct mark *mark)
{
    int id = mark->kind == MARK_CRITERIA ? FINDING_BELOW_CRITERIA : FINDING_REGRESSION;
    return mark->status == MARK_MISSED && mark->kind != MARK_FOR_INFORMATION &&
           record_findings(record, SEVERITY_FAIL) & FINDING_BIT(id);
}

bool summary_parts_had_baseline(const struct record *record)
{
    for (int rank = 0; rank < record->rank_count; rank++)
        if (record->ranks[rank].baseline_tests)
            return true;
    return false;
}

struct label summary_clock(double seconds)
{
    struct label label;
    int64_t whole = (int64_t)fmin(fmax(round(seconds), 0), 1e12);
    PUT(label.chars, "%" PRId64 ":%02d:%02d", whole / 3600, (int)(whole / 60 % 60),
        (int)(whole % 60));
    return label;
}

void summary_soak(struct text *body, const struct record *record)
{
    struct epoch all = history_sum(record->history, record->epoch_count);
    text_add(body, "%" PRId64 " cycle%s in %s, %" PRId64 " with a fault", all.cycles,
             plural(all.cycles), summary_clock(all.elapsed_s).chars, all.faulty_cycles);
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

struct rank_summary *summary_ranks(const struct record *record)
{
    struct rank_summary *all = NEW_ARRAY(struct rank_summary, record->rank_count);
    for (int rank = 0; rank < record->rank_count; rank++)
        all[rank] = (struct rank_summary){.best = {{NAN, NAN}, {NAN, NAN}}, .time_us = NAN};
    for (int i = 0; i < record->link_count; i++) {
        const struct link *link = &record->links[i];
        for (int end = 0; end < 2; end++) {
            struct rank_summary *rank = &all[link->ranks[end]];
            rank->best[link->scope][end] = fmax(rank->best[link->scope][end], link->bandwidth_gb_s);
            if (link->status > rank->worst_link[link->scope])
                rank->worst_link[link->scope] = link->status;
        }
    }
    for (int i = 0; i < record->result_count; i++) {
        const struct result *row = &record->results[i];
        for (int k = 0; row->key.test == TEST_BANDWIDTH && k < row->rank_count; k++)
            all[row->per_rank[k].rank].time_us = row->per_rank[k].time_us;
    }
    for (int i = 0; i < record->finding_count; i++) {
        const struct finding *finding = &record->findings[i];
        for (int k = 0; finding->severity != SEVERITY_INFO && k < finding->rank_count; k++)
            all[finding->ranks[k]].findings |= FINDING_BIT(finding->id);
    }
    return all;
}

double summary_scope_speed(const struct rank_summary *rank, int scope)
{
    return fmin(rank->best[scope][0], rank->best[scope][1]);
}

double summary_link_speed(const struct rank_summary *rank)
{
    bool is_inside = isnan(rank->best[SCOPE_INTER_NODE][0]);
    return summary_scope_speed(rank, is_inside ? SCOPE_INTRA_NODE : SCOPE_INTER_NODE);
}

static int compare_nodes(const struct rank_record *a, const struct rank_record *b)
{
    return a->node == NONE && b->node == NONE ? strverscmp(a->host, b->host)
                                              : ORDER(a->node, b->node);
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
        list.nodes[list.count - 1].has_status[list.by_node[i]->status] = true;
    }
    return list;
}

void node_list_free(struct node_list *list)
{
    free(list->nodes);
    free((void *)list->by_node);
}

struct host_name summary_short_host(const char *host)
{
    struct host_name name;
    PUT(name.chars, "%.*s", text_short_host_length(host), host);
    return name;
}

void summary_name_node(struct text *text, const struct rank_record *rank)
{
    text_add(text, "%s", rank->host[0] ? rank->host : "unknown host");
    if (rank->slurm_node[0] && strcmp(rank->slurm_node, rank->host) != 0)
        text_add(text, " (Slurm: %s)", rank->slurm_node);
}

void summary_name_scale(struct text *text, const struct record *record)
{
    text_add(text, "%d rank%s", record->rank_count, plural(record->rank_count));
    if (record->nodes != NONE)
        text_add(text, " on %d node%s", record->nodes, plural(record->nodes));
}

void summary_name_devices(struct text *text, const struct record *record)
{
    const char *name = NULL;
    bool are_alike = true;
    for (int rank = 0; rank < record->rank_count; rank++) {
        const struct device_identity *device = &record->ranks[rank].device;
        name = !name && device->is_present ? device->name : name;
        are_alike &= !device->is_present || strcmp(name, device->name) == 0;
    }
    if (name)
        text_add(text, "%s%s", name, are_alike ? "" : " and others");
    else if (record->memory[0])
        text_add(text, "%s memory", record->memory);
}
