#include "judge/criteria.h"

#include "base/alloc.h"
#include "judge/curves.h"
#include "judge/marks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Marks of one status, and the one that a finding quotes.
struct tally {
    int count;
    int quoted; // in the record's marks
    const struct result *row;
};

struct hearing {
    struct record *record;
    const struct criteria *criteria;
    enum mark_kind kind;
    struct teams teams;
    bool *has_mark; // by team
    int marks;
    struct tally missed, unmeasured;
    struct draft failure;
};

static const struct result *row_for(const struct hearing *hearing, const struct curve *curve,
                                    const struct criterion *criterion, const struct team *team)
{
    size_rounding *round = hearing->criteria->round;
    int64_t bytes = criterion->bytes;
    if (round)
        bytes = round(&curve->rows[0]->key, bytes, team->rank_count, hearing->teams.widest);
    return curve_at(curve, bytes);
}

// The share of what was asked that was reached.
static double attainment(const struct mark *mark)
{
    return fmin(mark->busbw_gb_s / mark->min_busbw_gb_s, mark->max_time_us / mark->time_us);
}

static void count_mark(struct hearing *hearing, const struct result *row)
{
    const struct record *record = hearing->record;
    const struct mark *mark = &record->marks[record->mark_count - 1];
    hearing->marks++;
    if (mark->status == MARK_MET)
        return;
    struct tally *tally = mark->status == MARK_MISSED ? &hearing->missed : &hearing->unmeasured;
    if (tally->count++ == 0 || attainment(mark) < attainment(&record->marks[tally->quoted])) {
        tally->quoted = record->mark_count - 1;
        tally->row = row;
    }
    if (mark->status == MARK_MISSED)
        row_blame_node(&hearing->failure, record, row);
}

static void add_mark(struct hearing *hearing, const struct curve *curve,
                     const struct criterion *criterion, const struct team *team)
{
    const struct result *row = row_for(hearing, curve, criterion, team);
    struct result_key key = (row ? row : curve->rows[0])->key;
    if (!row) {
        key.bytes = criterion->bytes;
        key.count = NONE;
    }
    struct mark *mark = marks_add(hearing->record, hearing->kind, &key, row);
    mark->min_busbw_gb_s = criterion_min_busbw(criterion, team);
    mark->max_time_us = criterion->max_time_us;
    if (criterion->line > 0)
        PUT(mark->source, "%.100s:%d%s%s", basename(hearing->criteria->name), criterion->line,
            criterion->source[0] ? ", " : "", criterion->source);
    else
        PUT(mark->source, "%s", criterion->source);
    text_make_printable(mark->source);
    if (!record_devices_are_shared(hearing->record))
        mark_assess(mark);
    hearing->has_mark[team - hearing->teams.list] = true;
    count_mark(hearing, row ? row : curve->rows[0]);
}

// A sweep that was skipped has one row for all groups.
static const struct team *team_for(const struct hearing *hearing, const struct criterion *criterion,
                                   int group)
{
    if (group == NONE)
        return criterion_first_fit(criterion, hearing->record, &hearing->teams);
    const struct team *team = group < hearing->teams.count ? &hearing->teams.list[group] : NULL;
    return team && criterion_fits(criterion, hearing->record, team) ? team : NULL;
}

static void mark_curve(struct hearing *hearing, const struct curve *curve)
{
    const struct result_key *key = &curve->rows[0]->key;
    for (int i = 0; i < hearing->criteria->count; i++) {
        const struct criterion *criterion = &hearing->criteria->rows[i];
        const struct team *team =
            criterion_suits(criterion, key) ? team_for(hearing, criterion, key->group) : NULL;
        if (team)
            add_mark(hearing, curve, criterion, team);
    }
}

// With as many digits as it takes to tell the two apart.
static void add_pair(struct text *text, double figure, const char *unit, double limit)
{
    int digits = 4;
    while (digits < 12 && fabs(figure - limit) < fabs(limit) * pow(10, 1 - digits))
        digits++;
    int decimals = figure > 0 ? digits - 1 - (int)floor(log10(figure)) : 0;
    text_add(text, "%.*f %s, and the mark is %.12g", decimals > 0 ? decimals : 0, figure, unit,
             limit);
}

static void describe_missed(struct hearing *hearing)
{
    struct draft *draft = &hearing->failure;
    const struct mark *worst = &hearing->record->marks[hearing->missed.quoted];
    text_add(&draft->message, "%d of %d pass mark%s missed", hearing->missed.count, hearing->marks,
             plural(hearing->marks));
    if (draft->rank_count > 0) {
        text_add(&draft->message, ", by ");
        record_name_blamed(hearing->record, &draft->message, draft);
    }
    text_add(&draft->message, "%s", hearing->missed.count > 1 ? ". The furthest: " : ": ");
    row_describe(&draft->message, hearing->record, hearing->missed.row);
    text_add(&draft->message, " at %s ", label_bytes((uint64_t)worst->key.bytes).chars);
    bool is_bandwidth = attainment(worst) == worst->busbw_gb_s / worst->min_busbw_gb_s;
    text_add(&draft->message, "%s ", is_bandwidth ? "reaches" : "takes");
    if (is_bandwidth)
        add_pair(&draft->message, worst->busbw_gb_s, "GB/s", worst->min_busbw_gb_s);
    else
        add_pair(&draft->message, worst->time_us, "us", worst->max_time_us);
    text_add(&draft->message, " (%s).", worst->source);
    text_add(&draft->remedy, "%s",
             draft->rank_count > 0
                 ? "Run --tests links --partners all there, to find the device or the path."
                 : "One slow member slows all, so this names nobody. See the other findings, or "
                   "run --tests links --partners all, --split node and --split rail.");
}

static void describe_unmeasured(struct hearing *hearing)
{
    struct draft *draft = &hearing->failure;
    const struct tally *tally = &hearing->unmeasured;
    const struct mark *first = &hearing->record->marks[tally->quoted];
    text_add(&draft->message, "%s%d of %d pass mark%s not measured, and so not met%s",
             draft->message.length ? " " : "", tally->count, hearing->marks, plural(hearing->marks),
             tally->count > 1 ? ". The first: " : ": ");
    row_describe(&draft->message, hearing->record, tally->row);
    text_add(&draft->message, " at %s (%s)", label_bytes((uint64_t)first->key.bytes).chars,
             first->source);
    if (tally->row->status == RESULT_SKIPPED)
        text_add(&draft->message, ", since %s", tally->row->reason);
    text_add(&draft->message, ".");
    text_add(&draft->remedy,
             "%sA run with --criteria measures every size that its marks name. Restrict or remove "
             "a row that cannot be measured here.",
             draft->remedy.length ? " " : "");
}

// A node that has lost a device no longer fits its row, and must not pass for that reason unseen.
static void warn_of_unmarked_teams(const struct hearing *hearing)
{
    struct draft draft = draft_finding(FINDING_BELOW_CRITERIA, TEST_BANDWIDTH);
    draft.severity = SEVERITY_WARN;
    for (int group = 0; group < hearing->teams.count; group++)
        for (int i = 0; !hearing->has_mark[group] && i < hearing->teams.list[group].rank_count; i++)
            draft_blame(&draft, hearing->teams.list[group].ranks[i]);
    if (draft.rank_count == 0)
        return;
    text_add(&draft.message, "No pass mark applies to ");
    record_name_blamed(hearing->record, &draft.message, &draft);
    text_add(&draft.message, ", whose size or devices differ from the other groups'.");
    text_add(&draft.remedy, "If they are meant to differ, add a row for them.");
    draft.rank_count = 0;
    record_add_finding(hearing->record, &draft);
}

static void report(struct hearing *hearing)
{
    // A run that was cut short has failed for that reason.
    bool is_whole = hearing->record->tests[TEST_BANDWIDTH] == TEST_FINISHED;
    if (hearing->missed.count > 0)
        describe_missed(hearing);
    if (hearing->unmeasured.count > 0 && is_whole)
        describe_unmeasured(hearing);
    if (hearing->failure.message.length > 0)
        record_add_finding(hearing->record, &hearing->failure);
    if (is_whole && hearing->marks > hearing->unmeasured.count)
        warn_of_unmarked_teams(hearing);
}

void judge_criteria(struct record *record, const struct criteria *criteria, enum mark_kind kind)
{
    struct hearing hearing = {record, criteria, kind, teams_measured(record)};
    hearing.has_mark = NEW_ARRAY(bool, hearing.teams.count);
    hearing.failure = draft_finding(FINDING_BELOW_CRITERIA, TEST_BANDWIDTH);
    struct curves curves = curves_of(record);
    for (int i = 0; i < curves.count; i++)
        mark_curve(&hearing, &curves.list[i]);
    if (kind == MARK_CRITERIA && !record_devices_are_shared(record))
        report(&hearing);
    draft_discard(&hearing.failure);
    curves_free(&curves);
    free(hearing.has_mark);
    teams_free(&hearing.teams);
}
