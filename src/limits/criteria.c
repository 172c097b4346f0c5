#include "limits/criteria.h"

#include "base/alloc.h"
#include "limits/marks.h"
#include "record/curves.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Marks of one status, and the one that a finding quotes.
struct tally {
    int count;
    int quoted; // in the record's marks
    const struct result *row;
};

struct exchange {
    struct record *record;
    const struct criteria *criteria;
    enum mark_kind kind;
    struct teams teams;
    bool *has_mark; // by team
    int marks;
    struct tally missed, unmeasured;
    struct new_finding failure;
};

static const struct result *row_for(const struct exchange *exchange, const struct curve *curve,
                                    const struct criterion *criterion, const struct team *team)
{
    size_rounding *round = exchange->criteria->round;
    int64_t bytes = criterion->bytes;
    if (round)
        bytes = round(&curve->rows[0]->key, bytes, team->rank_count, exchange->teams.widest);
    return curve_at(curve, bytes);
}

// The share of what was asked that was reached.
static double attainment(const struct mark *mark)
{
    return fmin(mark->busbw_gb_s / mark->min_busbw_gb_s, mark->max_time_us / mark->time_us);
}

static void count_mark(struct exchange *exchange, const struct result *row)
{
    const struct record *record = exchange->record;
    const struct mark *mark = &record->marks[record->mark_count - 1];
    exchange->marks++;
    if (mark->status == MARK_MET)
        return;
    struct tally *tally = mark->status == MARK_MISSED ? &exchange->missed : &exchange->unmeasured;
    if (tally->count++ == 0 || attainment(mark) < attainment(&record->marks[tally->quoted])) {
        tally->quoted = record->mark_count - 1;
        tally->row = row;
    }
    if (mark->status == MARK_MISSED)
        row_blame_node(&exchange->failure, record, row);
}

static void add_mark(struct exchange *exchange, const struct curve *curve,
                     const struct criterion *criterion, const struct team *team)
{
    const struct result *row = row_for(exchange, curve, criterion, team);
    struct result_key key = (row ? row : curve->rows[0])->key;
    if (!row) {
        key.bytes = criterion->bytes;
        key.count = NONE;
    }
    struct mark *mark = marks_add(exchange->record, exchange->kind, &key, row);
    mark->min_busbw_gb_s = criterion_min_busbw(criterion, team);
    mark->max_time_us = criterion->max_time_us;
    if (criterion->line > 0)
        PUT(mark->source, "%.100s:%d%s%s", basename(exchange->criteria->name), criterion->line,
            criterion->source[0] ? ", " : "", criterion->source);
    else
        PUT(mark->source, "%s", criterion->source);
    text_make_printable(mark->source);
    if (!record_devices_are_shared(exchange->record))
        mark_assess(mark);
    exchange->has_mark[team - exchange->teams.list] = true;
    count_mark(exchange, row ? row : curve->rows[0]);
}

// A sweep that was skipped has one row for all groups.
static const struct team *team_for(const struct exchange *exchange,
                                   const struct criterion *criterion, int group)
{
    if (group == NONE)
        return criterion_first_fit(criterion, exchange->record, &exchange->teams);
    const struct team *team = group < exchange->teams.count ? &exchange->teams.list[group] : NULL;
    return team && criterion_fits(criterion, exchange->record, team) ? team : NULL;
}

static void mark_curve(struct exchange *exchange, const struct curve *curve)
{
    const struct result_key *key = &curve->rows[0]->key;
    for (int i = 0; i < exchange->criteria->count; i++) {
        const struct criterion *criterion = &exchange->criteria->rows[i];
        const struct team *team =
            criterion_suits(criterion, key) ? team_for(exchange, criterion, key->group) : NULL;
        if (team)
            add_mark(exchange, curve, criterion, team);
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

static void describe_missed(struct exchange *exchange)
{
    struct new_finding *finding = &exchange->failure;
    const struct mark *worst = &exchange->record->marks[exchange->missed.quoted];
    text_add(&finding->message, "%d of %d pass mark%s missed", exchange->missed.count,
             exchange->marks, plural(exchange->marks));
    if (finding->rank_count > 0) {
        text_add(&finding->message, ", by ");
        record_name_blamed(exchange->record, &finding->message, finding);
    }
    text_add(&finding->message, "%s", exchange->missed.count > 1 ? ". The furthest: " : ": ");
    row_describe(&finding->message, exchange->record, exchange->missed.row);
    text_add(&finding->message, " at %s ", label_bytes((uint64_t)worst->key.bytes).chars);
    bool is_bandwidth = attainment(worst) == worst->busbw_gb_s / worst->min_busbw_gb_s;
    text_add(&finding->message, "%s ", is_bandwidth ? "reaches" : "takes");
    if (is_bandwidth)
        add_pair(&finding->message, worst->busbw_gb_s, "GB/s", worst->min_busbw_gb_s);
    else
        add_pair(&finding->message, worst->time_us, "us", worst->max_time_us);
    text_add(&finding->message, " (%s).", worst->source);
    text_add(&finding->remedy, "%s",
             finding->rank_count > 0
                 ? "Run --tests links --partners all there, to find the device or the path."
                 : "One slow member slows all, so this names nobody. See the other findings, or "
                   "run --tests links --partners all, --split node and --split rail.");
}

static void describe_unmeasured(struct exchange *exchange)
{
    struct new_finding *finding = &exchange->failure;
    const struct tally *tally = &exchange->unmeasured;
    const struct mark *first = &exchange->record->marks[tally->quoted];
    text_add(&finding->message, "%s%d of %d pass mark%s not measured, and so not met%s",
             finding->message.length ? " " : "", tally->count, exchange->marks,
             plural(exchange->marks), tally->count > 1 ? ". The first: " : ": ");
    row_describe(&finding->message, exchange->record, tally->row);
    text_add(&finding->message, " at %s (%s)", label_bytes((uint64_t)first->key.bytes).chars,
             first->source);
    if (tally->row->status == RESULT_SKIPPED)
        text_add(&finding->message, ", since %s", tally->row->reason);
    text_add(&finding->message, ".");
    text_add(&finding->remedy,
             "%sA run with --criteria measures every size that its marks name. Restrict or remove "
             "a row that cannot be measured here.",
             finding->remedy.length ? " " : "");
}

// A node that has lost a device no longer fits its row, and must not pass for that reason unseen.
static void warn_of_unmarked_teams(const struct exchange *exchange)
{
    struct new_finding finding = finding_start(FINDING_BELOW_CRITERIA, TEST_BANDWIDTH);
    finding.severity = SEVERITY_WARN;
    for (int group = 0; group < exchange->teams.count; group++)
        for (int i = 0; !exchange->has_mark[group] && i < exchange->teams.list[group].rank_count;
             i++)
            finding_blame(&finding, exchange->teams.list[group].ranks[i]);
    if (finding.rank_count == 0)
        return;
    text_add(&finding.message, "No pass mark applies to ");
    record_name_blamed(exchange->record, &finding.message, &finding);
    text_add(&finding.message, ", whose size or devices differ from the other groups'.");
    text_add(&finding.remedy, "If they are meant to differ, add a row for them.");
    finding.rank_count = 0;
    record_add_finding(exchange->record, &finding);
}

static void report(struct exchange *exchange)
{
    // A run that was cut short has failed for that reason.
    bool is_whole = exchange->record->tests[TEST_BANDWIDTH] == TEST_FINISHED;
    if (exchange->missed.count > 0)
        describe_missed(exchange);
    if (exchange->unmeasured.count > 0 && is_whole)
        describe_unmeasured(exchange);
    if (exchange->failure.message.length > 0)
        record_add_finding(exchange->record, &exchange->failure);
    if (is_whole && exchange->marks > exchange->unmeasured.count)
        warn_of_unmarked_teams(exchange);
}

void judge_criteria(struct record *record, const struct criteria *criteria, enum mark_kind kind)
{
    struct exchange exchange = {record, criteria, kind, teams_measured(record)};
    exchange.has_mark = NEW_ARRAY(bool, exchange.teams.count);
    exchange.failure = finding_start(FINDING_BELOW_CRITERIA, TEST_BANDWIDTH);
    struct curves curves = curves_of(record);
    for (int i = 0; i < curves.count; i++)
        mark_curve(&exchange, &curves.list[i]);
    if (kind == MARK_CRITERIA && !record_devices_are_shared(record))
        report(&exchange);
    finding_discard(&exchange.failure);
    curves_free(&curves);
    free(exchange.has_mark);
    teams_free(&exchange.teams);
}
