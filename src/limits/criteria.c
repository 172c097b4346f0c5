#include "limits/criteria.h"

#include "limits/marks.h"
#include "record/curves.h"

// Marks of one status, and the one that a finding quotes.
struct tally {
    int count;
    int quoted; // in the record's marks
    const struct result *row;
};

struct judgement {
    struct record *record;
    const struct criteria *criteria;
    enum mark_kind kind;
    struct teams teams;
    bool shares_devices;
    bool *has_mark; // by team
    int marks;
    struct tally missed, unmeasured;
    struct new_finding failure;
};

static void count_mark(struct judgement *judgement, const struct result *row)
{
    const struct record *record = judgement->record;
    const struct mark *mark = &record->marks[record->mark_count - 1];
    judgement->marks++;
    if (mark->status == MARK_MET)
        return;
    struct tally *tally = mark->status == MARK_MISSED ? &judgement->missed : &judgement->unmeasured;
    if (tally->count++ == 0 ||
        mark_attainment(mark) < mark_attainment(&record->marks[tally->quoted])) {
        tally->quoted = record->mark_count - 1;
        tally->row = row;
    }
    if (mark->status == MARK_MISSED)
        row_blame_node(&judgement->failure, record, row);
}

static void add_mark(struct judgement *judgement, const struct curve *curve,
                     const struct criterion *criterion, const struct team *team)
{
    int64_t bytes = criterion->bytes;
    if (judgement->criteria->round)
        bytes = judgement->criteria->round(&curve->rows[0]->key, bytes, team->rank_count,
                                           judgement->teams.widest);
    const struct result *row = curve_at(curve, bytes);
    struct result_key key = (row ? row : curve->rows[0])->key;
    if (!row) {
        key.bytes = criterion->bytes;
        key.count = NONE;
    }
    struct mark *mark = marks_add(judgement->record, judgement->kind, &key, row);
    mark->min_busbw_gb_s = criterion_min_busbw(criterion, team);
    mark->max_time_us = criterion->max_time_us;
    criterion_cite(judgement->criteria, criterion, mark);
    if (!judgement->shares_devices)
        mark_assess(mark);
    judgement->has_mark[team - judgement->teams.list] = true;
    count_mark(judgement, row ? row : curve->rows[0]);
}

// A sweep that was skipped has one row for all groups.
static const struct team *team_for(const struct judgement *judgement,
                                   const struct criterion *criterion, int group)
{
    if (group == NONE)
        return criterion_first_fit(criterion, judgement->record, &judgement->teams);
    const struct team *team = group < judgement->teams.count ? &judgement->teams.list[group] : NULL;
    return team && criterion_fits(criterion, judgement->record, team) ? team : NULL;
}

static void mark_curve(struct judgement *judgement, const struct curve *curve)
{
    const struct result_key *key = &curve->rows[0]->key;
    for (int i = 0; i < judgement->criteria->count; i++) {
        const struct criterion *criterion = &judgement->criteria->rows[i];
        const struct team *team =
            criterion_suits(criterion, key) ? team_for(judgement, criterion, key->group) : NULL;
        if (team)
            add_mark(judgement, curve, criterion, team);
    }
}

static void describe_missed(struct judgement *judgement)
{
    struct new_finding *finding = &judgement->failure;
    const struct mark *worst = &judgement->record->marks[judgement->missed.quoted];
    text_add(&finding->message, "%d of %d pass mark%s missed", judgement->missed.count,
             judgement->marks, plural(judgement->marks));
    if (finding->rank_count > 0) {
        text_add(&finding->message, ", by ");
        record_name_blamed(judgement->record, &finding->message, finding);
    }
    text_add(&finding->message, "%s", judgement->missed.count > 1 ? ". The worst: " : ": ");
    row_describe(&finding->message, judgement->record, judgement->missed.row);
    text_add(&finding->message, " at %s ", label_bytes((uint64_t)worst->key.bytes).chars);
    mark_describe_miss(&finding->message, worst);
    text_add(&finding->remedy, "%s",
             finding->rank_count > 0
                 ? "Run --tests links --partners all there, to find the device or the path."
                 : "Any one slow rank or link could cause this, so none is named. See the other "
                   "findings, or run --tests links --partners all, --split node and --split rail.");
}

static void describe_unmeasured(struct judgement *judgement)
{
    struct new_finding *finding = &judgement->failure;
    const struct tally *tally = &judgement->unmeasured;
    const struct mark *first = &judgement->record->marks[tally->quoted];
    text_add_item(&finding->message, " ", "%d of %d pass mark%s not measured, and so not met%s",
                  tally->count, judgement->marks, plural(judgement->marks),
                  tally->count > 1 ? ". The first: " : ": ");
    row_describe(&finding->message, judgement->record, tally->row);
    text_add(&finding->message, " at %s (%s)", label_bytes((uint64_t)first->key.bytes).chars,
             first->source);
    if (tally->row->status == RESULT_SKIPPED)
        text_add(&finding->message, ", since %s", tally->row->reason);
    text_add(&finding->message, ".");
    text_add_item(
        &finding->remedy, " ",
        "A run with --criteria measures every size that its marks name. Restrict or remove "
        "a row that cannot be measured here.");
}

// A node that has lost a device no longer fits its row, and must not pass for that reason unseen.
static void warn_of_unmarked_teams(const struct judgement *judgement)
{
    struct new_finding finding = finding_start(FINDING_BELOW_CRITERIA, TEST_BANDWIDTH);
    finding.severity = SEVERITY_WARN;
    for (int group = 0; group < judgement->teams.count; group++)
        for (int i = 0; !judgement->has_mark[group] && i < judgement->teams.list[group].rank_count;
             i++)
            finding_blame(&finding, judgement->teams.list[group].ranks[i]);
    if (finding.rank_count == 0)
        return;
    text_add(&finding.message, "No pass mark applies to ");
    record_name_blamed(judgement->record, &finding.message, &finding);
    text_add(&finding.message, ", whose size or devices differ from the other groups'.");
    text_add(&finding.remedy, "If they are meant to differ, add a row for them.");
    finding.rank_count = 0;
    record_add_finding(judgement->record, &finding);
}

static void report(struct judgement *judgement)
{
    // A run that was cut short has failed for that reason.
    bool is_whole = judgement->record->tests[TEST_BANDWIDTH] == TEST_FINISHED;
    if (judgement->missed.count > 0)
        describe_missed(judgement);
    if (judgement->unmeasured.count > 0 && is_whole)
        describe_unmeasured(judgement);
    if (judgement->failure.message.length > 0)
        record_add_finding(judgement->record, &judgement->failure);
    if (is_whole && judgement->marks > judgement->unmeasured.count)
        warn_of_unmarked_teams(judgement);
}

void judge_criteria(struct record *record, const struct criteria *criteria, enum mark_kind kind)
{
    struct judgement judgement = {record, criteria, kind, teams_measured(record),
                                  record_devices_are_shared(record)};
    judgement.has_mark = NEW_ARRAY(bool, judgement.teams.count);
    judgement.failure = finding_start(FINDING_BELOW_CRITERIA, TEST_BANDWIDTH);
    struct curves curves = curves_of(record);
    for (int i = 0; i < curves.count; i++)
        mark_curve(&judgement, &curves.list[i]);
    if (kind == MARK_CRITERIA && !judgement.shares_devices)
        report(&judgement);
    for (int i = 0; i < criteria->count; i++)
        if (criteria->rows[i].test != TEST_BANDWIDTH &&
            part_criterion_fits(&criteria->rows[i], record, &judgement.teams))
            judge_part_criterion(record, criteria, &criteria->rows[i]);
    finding_discard(&judgement.failure);
    curves_free(&curves);
    free(judgement.has_mark);
    teams_free(&judgement.teams);
}
