#include "record/mark.h"
#include "record/nodes/nodes.h"

static const enum exit_code PRECEDENCE[] = {EXIT_USAGE, EXIT_WRONG, EXIT_HANG,       EXIT_ERROR,
                                            EXIT_SETUP, EXIT_SLOW,  EXIT_INTERRUPTED};

// Waived or not, these leave the later checks unmade.
static const finding_set CUTS_CHECKS_SHORT = FINDING_SET(NO_DEVICE) | FINDING_SET(OPTION_MISMATCH);

bool judge_anything_ran(const struct record *record)
{
    for (int i = 0; i < record->run_count; i++)
        if (judge_anything_ran(&record->runs[i]))
            return true;
    for (int i = 0; i < record->result_count; i++)
        if (record->results[i].status != RESULT_SKIPPED)
            return true;
    for (int i = 0; i < record->workload_count; i++)
        if (record->workloads[i].status != RESULT_SKIPPED)
            return true;
    return record->link_count > 0 ||
           (record->command == COMMAND_DOCTOR && record->set_up &&
            !(record_findings(record, SEVERITY_INFO) & CUTS_CHECKS_SHORT));
}

static enum exit_code exit_code_of(const struct record *record)
{
    bool applies[EXIT_INTERRUPTED + 1] = {false};
    applies[EXIT_USAGE] = record->usage_error[0] != '\0';
    applies[EXIT_ERROR] = record->output_error[0] != '\0';
    applies[EXIT_INTERRUPTED] = !record->finished;
    applies[EXIT_SETUP] = record->finished && !judge_anything_ran(record);
    for (int i = 0; i < record->finding_count; i++)
        if (record->findings[i].severity == SEVERITY_FAIL)
            applies[finding_exit_codes[record->findings[i].id]] = true;
    for (size_t i = 0; i < COUNT_OF(PRECEDENCE); i++)
        if (applies[PRECEDENCE[i]])
            return PRECEDENCE[i];
    return EXIT_PASS;
}

static void mark_ranks(struct record *record)
{
    // A rank is cleared only by a whole run in which every failure was pinned on someone else.
    bool clears_the_rest = record->finished && judge_anything_ran(record);
    for (int i = 0; i < record->finding_count; i++)
        if (record->findings[i].severity == SEVERITY_FAIL && record->findings[i].rank_count == 0 &&
            finding_exit_codes[record->findings[i].id] != EXIT_SETUP)
            clears_the_rest = false;
    for (int rank = 0; rank < record->rank_count; rank++)
        record->ranks[rank].status = clears_the_rest ? RANK_OK : RANK_UNKNOWN;

    for (int i = 0; i < record->finding_count; i++) {
        const struct finding *finding = &record->findings[i];
        bool is_at_fault = finding->severity == SEVERITY_FAIL && !finding->names_a_path;
        for (int k = 0; finding->severity != SEVERITY_INFO && k < finding->rank_count; k++) {
            int *status = &record->ranks[finding->ranks[k]].status;
            *status = is_at_fault || *status == RANK_FAULTY ? RANK_FAULTY : RANK_SUSPECT;
        }
    }
}

static void record_nodes(struct record *record)
{
    struct node_judgement judgement = nodes_judge(record);
    if (record->run_count > 0)
        nodes_sum_up_runs(&judgement, record);
    // The record's old list is freed with the judgement.
    struct node_judgement old = {record->node_verdicts, record->node_verdict_count, judgement.runs,
                                 judgement.run_count};
    record->node_verdicts = judgement.nodes;
    record->node_verdict_count = judgement.count;
    node_judgement_free(&old);
}

void judge_verdict(struct record *record)
{
    for (int i = 0; i < record->run_count; i++)
        judge_verdict(&record->runs[i]);
    record_nodes(record);
    record->exit_code = (int)exit_code_of(record);
    record->verdict = record->exit_code == EXIT_PASS          ? VERDICT_PASS
                      : record->exit_code == EXIT_INTERRUPTED ? VERDICT_INCOMPLETE
                                                              : VERDICT_FAIL;
    mark_ranks(record);
}

// `sought` has the ids that were looked for already, so that many failed rows cost one search.
static void restore(struct record *record, finding_set *sought, enum finding_id id,
                    finding_set reported_by, int test, const char *evidence)
{
    if (*sought & FINDING_BIT(id))
        return;
    *sought |= FINDING_BIT(id);
    // These shortfalls may rightly have been judged to be only warnings.
    bool may_warn = id == FINDING_REGRESSION || id == FINDING_SLOW_LINK;
    if (record_findings(record, may_warn ? SEVERITY_WARN : SEVERITY_FAIL) &
        (reported_by | FINDING_BIT(id)))
        return;
    struct new_finding finding = finding_start(id, test);
    text_add(&finding.message,
             "This report shows %s, but its finding is missing. The file may have been edited.",
             evidence);
    record_add_finding(record, &finding);
}

static void restore_wrong_data(struct record *record, finding_set *sought)
{
    for (int i = 0; i < record->result_count; i++) {
        const struct result *row = &record->results[i];
        bool is_wrong = row->wrong > 0, has_failed = row->status == RESULT_FAIL;
        for (int k = 0; k < row->rank_count; k++)
            is_wrong |= row->per_rank[k].wrong > 0;
        if (is_wrong || (has_failed && row->key.test != TEST_BARRIER))
            restore(record, sought, FINDING_WRONG_DATA, 0, row->key.test, "wrong data in a result");
        else if (has_failed)
            restore(record, sought, FINDING_BROKEN_BARRIER, 0, TEST_BARRIER,
                    "a barrier that failed");
    }
    for (int i = 0; i < record->workload_count; i++) {
        const struct workload *step = &record->workloads[i];
        if (step->wrong > 0 || step->status == RESULT_FAIL)
            restore(record, sought, FINDING_WRONG_DATA, 0, step->test,
                    "wrong data in a training step");
    }
    bool has_seen_wrong = false;
    for (int rank = 0; rank < record->rank_count; rank++)
        has_seen_wrong |= record->ranks[rank].wrong > 0;
    if (has_seen_wrong)
        restore(record, sought, FINDING_WRONG_DATA, 0, NONE, "a rank that saw wrong data");
}

// A local rank that is slow inside several nodes may be wired that way. Its links are then marked
// slow in a run that passes.
static bool has_slow_link(const struct record *record)
{
    bool *is_slow_inside = NEW_ARRAY(bool, record->rank_count), is_found = false;
    int *place_of = NEW_ARRAY(int, record->rank_count);
    int *slow_nodes = NEW_ARRAY(int, record->rank_count); // by place
    const struct link *links = record->links;
    for (int i = 0; i < record->link_count; i++)
        if (links[i].status == LINK_SLOW && links[i].scope == SCOPE_INTRA_NODE)
            is_slow_inside[links[i].ranks[0]] = is_slow_inside[links[i].ranks[1]] = true;
    for (int rank = 0; rank < record->rank_count; rank++) {
        int local = record->ranks[rank].local_rank;
        place_of[rank] = local >= 0 && local < record->rank_count ? local : rank;
        slow_nodes[place_of[rank]] += is_slow_inside[rank];
    }
    for (int i = 0; i < record->link_count; i++)
        is_found |= links[i].status == LINK_SLOW && slow_nodes[place_of[links[i].ranks[0]]] < 2 &&
                    slow_nodes[place_of[links[i].ranks[1]]] < 2;
    free(is_slow_inside);
    free(place_of);
    free(slow_nodes);
    return is_found;
}

static void restore_marks(struct record *record, finding_set *sought)
{
    marks_reassess(record);
    bool is_judged = !record_devices_are_shared(record);
    for (int i = 0; i < record->mark_count; i++) {
        const struct mark *mark = &record->marks[i];
        bool is_missed = mark->status == MARK_MISSED;
        if (mark->kind == MARK_BASELINE && is_missed && !mark->within_noise)
            restore(record, sought, FINDING_REGRESSION, 0, mark->key.test,
                    "a figure behind its baseline");
        if (mark->kind == MARK_CRITERIA &&
            (is_missed || (mark->status != MARK_MET && is_judged && mark_is_due(record, mark))))
            restore(record, sought, FINDING_BELOW_CRITERIA, 0, mark->key.test,
                    "a pass mark not met");
    }
}

static void restore_findings(struct record *record, finding_set *sought)
{
    restore_wrong_data(record, sought);
    bool has_dead_link = false;
    for (int i = 0; i < record->link_count; i++)
        has_dead_link |= record->links[i].status == LINK_DEAD;
    if (has_dead_link)
        restore(record, sought, FINDING_DEAD_LINK,
                FINDING_SET(DEAD_SWITCH) | FINDING_SET(MTU) | FINDING_SET(INTERFACE), TEST_LINKS,
                "a dead link");
    if (has_slow_link(record))
        restore(record, sought, FINDING_SLOW_LINK,
                FINDING_SET(SLOW_RANK) | FINDING_SET(SLOW_NODE) | FINDING_SET(FLAKY) |
                    FINDING_SET(SLOW_SWITCH) | FINDING_SET(SLOW_GROUP) | FINDING_SET(LOSSY_LINK),
                TEST_LINKS, "a slow link");
    for (int i = 0; i < record->switch_count; i++)
        if (record->switches[i].status == LINK_SLOW)
            restore(record, sought, FINDING_SLOW_SWITCH, 0, TEST_LINKS, "a slow switch");
        else if (record->switches[i].status == LINK_DEAD)
            restore(record, sought, FINDING_DEAD_SWITCH, 0, TEST_LINKS, "a dead switch");
    restore_marks(record, sought);
}

static bool is_failure(int exit_code)
{
    return exit_code > EXIT_PASS && exit_code != EXIT_INTERRUPTED;
}

bool judge_stored_data(struct record *record)
{
    restore_findings(record, &(finding_set){0});
    bool claims_failure = record->verdict == VERDICT_FAIL || is_failure(record->exit_code);
    for (int rank = 0; rank < record->rank_count; rank++)
        claims_failure |= record->ranks[rank].status == RANK_FAULTY;
    record_nodes(record);
    return !claims_failure || is_failure((int)exit_code_of(record));
}
