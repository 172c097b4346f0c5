#include "measure/judge/wrong_data.h"

#include <inttypes.h>
#include <math.h>

static void describe(struct text *text, const struct record *record, int rank, const char *subject,
                     const struct mismatch *seen)
{
    text_add(text, "In call %" PRIu64 " of %s, ", seen->call + 1, subject);
    record_name_rank(record, text, rank);
    if (seen->element_bytes == 0) {
        text_add(text, " read wrong data that was right at a second look");
        return;
    }
    int digits = 2 * (int)seen->element_bytes;
    text_add(text, " found 0x%0*" PRIx64 " instead of 0x%0*" PRIx64, digits, seen->actual, digits,
             seen->expected);
    if (seen->damage == DAMAGE_BEFORE || seen->damage == DAMAGE_AFTER)
        text_add(text, " in byte %" PRIu64 " %s its output buffer", seen->index + 1,
                 seen->damage == DAMAGE_BEFORE ? "before the start of" : "past the end of");
    else
        text_add(text, " at index %" PRIu64 " of its %s", seen->index,
                 seen->damage == DAMAGE_INPUT ? "input" : "output");
    if (seen->is_unwritten)
        text_add(text, ", which seems never to have been written");
    if (seen->partner != NONE)
        text_add(text, "; rank %d was sending", seen->partner);
}

void wrong_data_observe(struct wrong_data *evidence, struct record *record, enum test_id test,
                        const char *subject, const struct mismatch *mismatches)
{
    if (evidence->batches++ == 0) {
        evidence->size = record->rank_count;
        evidence->test = (int)test;
        evidence->has_seen_it = NEW_ARRAY(bool, evidence->size);
    }
    int wrong_outputs = 0;
    for (int rank = 0; rank < evidence->size; rank++) {
        const struct mismatch *seen = &mismatches[rank];
        if (seen->wrong == 0)
            continue;
        record->ranks[rank].wrong += seen->wrong;
        evidence->began_in_transfer |= evidence->batches == 1 && seen->partner != NONE;
        if (evidence->first.length == 0)
            describe(&evidence->first, record, rank, subject, seen);
        // The only reader of some data sees its errors, whoever made them.
        if ((seen->partner != NONE || seen->has_one_reader) && seen->damage == DAMAGE_OUTPUT)
            continue;
        evidence->has_seen_it[rank] = true;
        wrong_outputs += seen->damage == DAMAGE_OUTPUT;
        evidence->may_be_path |= seen->damage == DAMAGE_OUTPUT && !seen->is_alone;
    }
    // Their bits need not agree: a faulty sender may damage each copy differently.
    evidence->has_spread |= wrong_outputs > 1;
}

void wrong_data_end_retest(struct wrong_data *evidence, bool has_recurred)
{
    evidence->retests++;
    evidence->recurrences += has_recurred;
}

void wrong_data_add_round(struct wrong_data *evidence, const struct pair_report *reports)
{
    for (int rank = 0; rank < evidence->size; rank++) {
        int partner = reports[rank].partner;
        if (partner > rank)
            *APPEND(evidence->pairs, evidence->pair_count) = (struct pair_evidence){
                {rank, partner}, {reports[rank].saw_wrong, reports[partner].saw_wrong}};
    }
}

static bool has_failed(const struct pair_evidence *pair)
{
    return pair->saw_wrong[0] || pair->saw_wrong[1];
}

// Two flaky ranks can both fail with the same healthy one, so it takes a third partner to blame
// a rank that is sometimes right.
enum { PARTNERS_IF_ALWAYS_WRONG = 2, PARTNERS_IF_FLAKY = 3 };

// One rank's part in the pairs.
struct tally {
    int passes, failures;
    int partners[PARTNERS_IF_FLAKY]; // distinct failing partners that passed with someone else
    int partner_count;
    bool partners_differ; // they are not all on one other node, which could be the faulty one
    bool saw_wrong, partner_saw_wrong;
};

struct trials {
    int tried, failed;
};

struct judgement {
    const struct wrong_data *evidence;
    const struct record *record;
    struct tally *tallies; // by rank
    int failures;
    // The pairs that hold no suspect: all of them, and those that leave each node.
    struct trials background, *leaving;
    struct new_finding finding;
};

static void add_failing_partner(const struct record *record, struct tally *tally, int rank,
                                int partner)
{
    bool is_new = tally->partner_count < PARTNERS_IF_FLAKY;
    for (int i = 0; i < tally->partner_count; i++)
        is_new &= tally->partners[i] != partner;
    if (is_new)
        tally->partners[tally->partner_count++] = partner;
    tally->partners_differ |= record_same_node(record, rank, partner) ||
                              !record_same_node(record, tally->partners[0], partner);
}

static bool is_suspect(const struct judgement *judgement, int rank)
{
    const struct tally *tally = &judgement->tallies[rank];
    if (tally->passes == 0)
        return tally->partners_differ && tally->partner_count >= PARTNERS_IF_ALWAYS_WRONG;
    return tally->partners_differ && tally->partner_count >= PARTNERS_IF_FLAKY &&
           tally->failures == judgement->failures;
}

static void tally_pairs(struct judgement *judgement)
{
    const struct wrong_data *evidence = judgement->evidence;
    for (int i = 0; i < evidence->pair_count; i++) {
        const struct pair_evidence *pair = &evidence->pairs[i];
        judgement->failures += has_failed(pair);
        for (int end = 0; end < 2; end++) {
            struct tally *tally = &judgement->tallies[pair->ranks[end]];
            tally->failures += has_failed(pair);
            tally->passes += !has_failed(pair);
            tally->saw_wrong |= pair->saw_wrong[end];
            tally->partner_saw_wrong |= pair->saw_wrong[1 - end];
        }
    }
    for (int i = 0; i < evidence->pair_count; i++)
        for (int end = 0; end < 2 && has_failed(&evidence->pairs[i]); end++) {
            int rank = evidence->pairs[i].ranks[end], other = evidence->pairs[i].ranks[1 - end];
            if (judgement->tallies[other].passes > 0)
                add_failing_partner(judgement->record, &judgement->tallies[rank], rank, other);
        }
    for (int i = 0; i < evidence->pair_count; i++) {
        const struct pair_evidence *pair = &evidence->pairs[i];
        const int *ranks = pair->ranks;
        if (is_suspect(judgement, ranks[0]) || is_suspect(judgement, ranks[1]))
            continue;
        judgement->background.tried++;
        judgement->background.failed += has_failed(pair);
        for (int end = 0; end < 2 && !record_same_node(judgement->record, ranks[0], ranks[1]);
             end++) {
            struct trials *leaving = &judgement->leaving[judgement->record->ranks[ranks[end]].node];
            leaving->tried++;
            leaving->failed += has_failed(pair);
        }
    }
}

// Where other pairs fail too, as with a library that is sometimes wrong, some rank of a large job
// will fail with every partner by chance. What leaves its own node may share its fault, so is no
// measure of chance.
static bool could_be_chance(const struct judgement *judgement, int rank)
{
    static const double NEGLIGIBLE = 1e-3;
    const struct trials *own = &judgement->leaving[judgement->record->ranks[rank].node];
    int tried = judgement->background.tried - own->tried;
    int failed = judgement->background.failed - own->failed;
    return failed > 0 && judgement->record->rank_count *
                                 pow((double)failed / tried, judgement->tallies[rank].failures) >
                             NEGLIGIBLE;
}

static void name_blamed(struct judgement *judgement, const char *before, const char *after)
{
    text_add(&judgement->finding.message, "%s", before);
    record_name_blamed(judgement->record, &judgement->finding.message, &judgement->finding);
    text_add(&judgement->finding.message, "%s", after);
}

static bool blame_ranks(struct judgement *judgement)
{
    bool sends = false, receives = false;
    for (int rank = 0; rank < judgement->evidence->size; rank++) {
        const struct tally *tally = &judgement->tallies[rank];
        if (!is_suspect(judgement, rank) || could_be_chance(judgement, rank))
            continue;
        finding_blame(&judgement->finding, rank);
        sends |= tally->partner_saw_wrong;
        receives |= tally->saw_wrong && !tally->partner_saw_wrong;
    }
    if (judgement->finding.rank_count == 0)
        return false;
    name_blamed(judgement, "In retests, the pairs that include ", " went wrong, ");
    text_add(&judgement->finding.message, "so the data is damaged as it is %s there.",
             !sends     ? "received"
             : receives ? "sent or received"
                        : "sent");
    return true;
}

// The pair whose transfer went wrong fails every time, alone, and both ends are right with
// others.
static bool blame_path(struct judgement *judgement)
{
    const struct wrong_data *evidence = judgement->evidence;
    int failures = judgement->failures;
    for (int i = 0; i < evidence->pair_count && evidence->began_in_transfer; i++) {
        const struct pair_evidence *pair = &evidence->pairs[i];
        const struct tally *a = &judgement->tallies[pair->ranks[0]],
                           *b = &judgement->tallies[pair->ranks[1]];
        if (!has_failed(pair) || failures < 2 || a->failures < failures || b->failures < failures ||
            a->passes == 0 || b->passes == 0)
            continue;
        for (int k = 0; k < evidence->pair_count; k++)
            if (evidence->pairs[k].ranks[0] == pair->ranks[0] &&
                evidence->pairs[k].ranks[1] == pair->ranks[1] && !has_failed(&evidence->pairs[k]))
                return false;
        judgement->finding.names_a_path = true;
        finding_blame(&judgement->finding, pair->ranks[0]);
        finding_blame(&judgement->finding, pair->ranks[1]);
        name_blamed(judgement, "It happens again between ",
                    ", and both are right with others, so it is the path between them.");
        return true;
    }
    return false;
}

// Why the fault may be a path's and not theirs, or NULL.
static const char *doubt_of_receivers(const struct judgement *judgement)
{
    const struct wrong_data *evidence = judgement->evidence;
    const struct new_finding *finding = &judgement->finding;
    if (!evidence->may_be_path)
        return NULL;
    if (evidence->retests == 0)
        return "but it has not been retested in pairs";
    // A rare error may well not recur in a pair. One that recurs whenever the collective is
    // repeated would, if it were the rank's.
    for (int i = 0; i < finding->rank_count && evidence->recurrences == evidence->retests; i++)
        if (judgement->tallies[finding->ranks[i]].passes > 0)
            return "again and again, but not with every partner in pairs";
    return NULL;
}

// An error that few ranks see is theirs, unless it went wrong elsewhere in pairs too.
static bool blame_receivers(struct judgement *judgement)
{
    const struct wrong_data *evidence = judgement->evidence;
    struct new_finding *finding = &judgement->finding;
    bool is_theirs = !evidence->has_spread;
    for (int i = 0; i < evidence->pair_count; i++)
        for (int end = 0; end < 2; end++)
            is_theirs &= !evidence->pairs[i].saw_wrong[end] ||
                         evidence->has_seen_it[evidence->pairs[i].ranks[end]];
    for (int rank = 0; rank < evidence->size; rank++)
        if (evidence->has_seen_it[rank])
            finding_blame(finding, rank);
    int count = finding->rank_count;
    if (!is_theirs || count == 0 || (count > 1 && 2 * count > evidence->size)) {
        finding->rank_count = 0;
        return false;
    }
    name_blamed(judgement, "Only ", " saw wrong data in a collective, ");
    const char *doubt = doubt_of_receivers(judgement);
    finding->names_a_path = doubt != NULL;
    if (doubt)
        text_add(&finding->message, "%s. So it may be a path that ends there.", doubt);
    else
        text_add(&finding->message, "so it was damaged as it was received.");
    return true;
}

bool wrong_data_judge(const struct wrong_data *evidence, struct record *record)
{
    struct judgement judgement = {evidence, record, NEW_ARRAY(struct tally, evidence->size),
                                  .leaving = NEW_ARRAY(struct trials, evidence->size),
                                  .finding = finding_start(FINDING_WRONG_DATA, evidence->test)};
    struct new_finding *finding = &judgement.finding;
    for (int i = record->finding_count - 1; i >= 0; i--) {
        // Those with a subject are about a device alone.
        if (record->findings[i].id == FINDING_WRONG_DATA && record->findings[i].subject == 0) {
            finding->first_cycle = record->findings[i].first_cycle;
            record_remove_finding(record, i);
        }
    }
    text_add(&finding->message, "%s (seed %" PRId64 "). ", text_chars(&evidence->first),
             record->seed);
    tally_pairs(&judgement);
    bool is_solved = blame_ranks(&judgement) || blame_path(&judgement);
    const char *remedy = "Keep that hardware out of training. Check its memory, and dmesg for ECC, "
                         "PCIe and driver errors.";
    if (!is_solved && !blame_receivers(&judgement)) {
        text_add(&finding->message, "%s, so nobody is named.",
                 evidence->pair_count == 0 ? "Its source has not been traced"
                 : judgement.failures == 0 ? "It could not be reproduced in pairs"
                                           : "Retested in pairs, it singles out no rank");
        remedy =
            "Do not train on this job's nodes yet. Run again with -N 20, so that the error can "
            "recur and be traced, and try another version of the library.";
    } else if (!is_solved && finding->names_a_path) {
        remedy = "Do not train there yet. Run --tests links --partners all to find the other end.";
    }
    text_add(&finding->remedy, "%s --seed %" PRId64 " repeats the same data.", remedy,
             record->seed);
    record_add_finding(record, finding);
    free(judgement.tallies);
    free(judgement.leaving);
    return is_solved;
}

void wrong_data_free(struct wrong_data *evidence)
{
    text_free(&evidence->first);
    free(evidence->has_seen_it);
    free(evidence->pairs);
    *evidence = (struct wrong_data){0};
}
