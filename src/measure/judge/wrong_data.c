#include "measure/judge/wrong_data.h"

#include "base/alloc.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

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

void wrong_case_observe(struct wrong_case *evidence, struct record *record, enum test_id test,
                        const char *subject, const struct mismatch *mismatches)
{
    if (evidence->batches++ == 0) {
        evidence->size = record->rank_count;
        evidence->test = (int)test;
        evidence->is_witness = NEW_ARRAY(bool, evidence->size);
    }
    int wrong_outputs = 0;
    for (int rank = 0; rank < evidence->size; rank++) {
        const struct mismatch *seen = &mismatches[rank];
        if (seen->wrong == 0)
            continue;
        record->ranks[rank].wrong += seen->wrong;
        if (evidence->first.length == 0)
            describe(&evidence->first, record, rank, subject, seen);
        // The only reader of some data sees its errors, whoever made them.
        if ((seen->partner != NONE || seen->has_one_reader) && seen->damage == DAMAGE_OUTPUT)
            continue;
        evidence->is_witness[rank] = true;
        wrong_outputs += seen->damage == DAMAGE_OUTPUT;
        evidence->may_be_path |= seen->damage == DAMAGE_OUTPUT && !seen->is_alone;
    }
    // Their bits need not agree: a faulty sender may damage each copy differently.
    evidence->has_spread |= wrong_outputs > 1;
}

void wrong_case_end_trace(struct wrong_case *evidence, bool has_recurred)
{
    evidence->traces++;
    evidence->recurrences += has_recurred;
}

void wrong_case_add_round(struct wrong_case *evidence, const struct pair_report *reports)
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

// Two flaky ranks can both fail with the same healthy one, so it takes a third accuser to convict
// a rank that is sometimes right.
enum { ACCUSERS_IF_ALWAYS_WRONG = 2, ACCUSERS_IF_FLAKY = 3 };

// One rank's part in the pairs.
struct standing {
    int passes, failures;
    int accusers[ACCUSERS_IF_FLAKY]; // distinct failing partners that passed with someone else
    int accuser_count;
    bool accusers_differ; // they are not all on one other node, which could be the faulty one
    bool saw_wrong, partner_saw_wrong;
};

static void hear_accuser(const struct record *record, struct standing *standing, int rank,
                         int accuser)
{
    bool is_new = standing->accuser_count < ACCUSERS_IF_FLAKY;
    for (int i = 0; i < standing->accuser_count; i++)
        is_new &= standing->accusers[i] != accuser;
    if (is_new)
        standing->accusers[standing->accuser_count++] = accuser;
    standing->accusers_differ |= record_same_node(record, rank, accuser) ||
                                 !record_same_node(record, standing->accusers[0], accuser);
}

static bool is_accused(const struct standing *standing, int all_failures)
{
    if (standing->passes == 0)
        return standing->accusers_differ && standing->accuser_count >= ACCUSERS_IF_ALWAYS_WRONG;
    return standing->accusers_differ && standing->accuser_count >= ACCUSERS_IF_FLAKY &&
           standing->failures == all_failures;
}

static struct standing *weigh_pairs(const struct wrong_case *evidence, const struct record *record,
                                    int *failures)
{
    struct standing *standings = NEW_ARRAY(struct standing, evidence->size);
    *failures = 0;
    for (int i = 0; i < evidence->pair_count; i++) {
        const struct pair_evidence *pair = &evidence->pairs[i];
        *failures += has_failed(pair);
        for (int end = 0; end < 2; end++) {
            struct standing *standing = &standings[pair->ranks[end]];
            standing->failures += has_failed(pair);
            standing->passes += !has_failed(pair);
            standing->saw_wrong |= pair->saw_wrong[end];
            standing->partner_saw_wrong |= pair->saw_wrong[1 - end];
        }
    }
    for (int i = 0; i < evidence->pair_count; i++)
        for (int end = 0; end < 2 && has_failed(&evidence->pairs[i]); end++) {
            int rank = evidence->pairs[i].ranks[end], other = evidence->pairs[i].ranks[1 - end];
            if (standings[other].passes > 0)
                hear_accuser(record, &standings[rank], rank, other);
        }
    return standings;
}

struct trials {
    int tried, failed;
};

// The pairs that hold no accused rank: all of them, and those that leave each node.
struct background {
    struct trials all, *leaving;
};

static struct background weigh_background(const struct wrong_case *evidence,
                                          const struct record *record,
                                          const struct standing *standings, int failures)
{
    struct background background = {.leaving = NEW_ARRAY(struct trials, evidence->size)};
    for (int i = 0; i < evidence->pair_count; i++) {
        const struct pair_evidence *pair = &evidence->pairs[i];
        const int *ranks = pair->ranks;
        if (is_accused(&standings[ranks[0]], failures) ||
            is_accused(&standings[ranks[1]], failures))
            continue;
        background.all.tried++;
        background.all.failed += has_failed(pair);
        for (int end = 0; end < 2 && !record_same_node(record, ranks[0], ranks[1]); end++) {
            struct trials *leaving = &background.leaving[record->ranks[ranks[end]].node];
            leaving->tried++;
            leaving->failed += has_failed(pair);
        }
    }
    return background;
}

// Where other pairs fail too, as with a library that is sometimes wrong, some rank of a large job
// will fail with every partner by chance. What leaves its own node may share its fault, so is no
// measure of chance.
static bool could_be_chance(const struct background *background, const struct record *record,
                            int rank, int its_failures)
{
    static const double NEGLIGIBLE = 1e-3;
    const struct trials *own = &background->leaving[record->ranks[rank].node];
    int tried = background->all.tried - own->tried, failed = background->all.failed - own->failed;
    return failed > 0 &&
           record->rank_count * pow((double)failed / tried, its_failures) > NEGLIGIBLE;
}

static bool convict_ranks(const struct wrong_case *evidence, const struct record *record,
                          const struct standing *standings, int failures,
                          struct new_finding *finding)
{
    bool sends = false, receives = false;
    struct background background = weigh_background(evidence, record, standings, failures);
    for (int rank = 0; rank < evidence->size; rank++) {
        const struct standing *standing = &standings[rank];
        if (!is_accused(standing, failures) ||
            could_be_chance(&background, record, rank, standing->failures))
            continue;
        finding_blame(finding, rank);
        sends |= standing->partner_saw_wrong;
        receives |= standing->saw_wrong && !standing->partner_saw_wrong;
    }
    free(background.leaving);
    if (finding->rank_count == 0)
        return false;
    text_add(&finding->message, "Repeated in pairs, the call goes wrong wherever it includes ");
    record_name_blamed(record, &finding->message, finding);
    text_add(&finding->message,
             ", and not between the others: the data is damaged as it is %s there.",
             sends && receives ? "sent or received"
             : sends           ? "sent"
                               : "received");
    return true;
}

static bool has_ever_passed(const struct wrong_case *evidence, const struct pair_evidence *pair)
{
    for (int i = 0; i < evidence->pair_count; i++)
        if (evidence->pairs[i].ranks[0] == pair->ranks[0] &&
            evidence->pairs[i].ranks[1] == pair->ranks[1] && !has_failed(&evidence->pairs[i]))
            return true;
    return false;
}

// The pair that failed in the links test fails every time, alone, and both ends are right with
// others.
static bool convict_path(const struct wrong_case *evidence, const struct record *record,
                         const struct standing *standings, int failures,
                         struct new_finding *finding)
{
    for (int i = 0; i < evidence->pair_count && evidence->test == TEST_LINKS; i++) {
        const struct pair_evidence *pair = &evidence->pairs[i];
        const struct standing *a = &standings[pair->ranks[0]], *b = &standings[pair->ranks[1]];
        if (!has_failed(pair) || failures < 2 || a->failures < failures || b->failures < failures ||
            a->passes == 0 || b->passes == 0)
            continue;
        if (has_ever_passed(evidence, pair))
            return false;
        finding->names_a_path = true;
        finding_blame(finding, pair->ranks[0]);
        finding_blame(finding, pair->ranks[1]);
        text_add(&finding->message, "It happens again between ");
        record_name_blamed(record, &finding->message, finding);
        text_add(&finding->message,
                 ", and both are right with others, so it is the path between them.");
        return true;
    }
    return false;
}

// Why the fault may be a path's and not theirs, or NULL.
static const char *doubt_of_witnesses(const struct wrong_case *evidence,
                                      const struct standing *standings,
                                      const struct new_finding *finding)
{
    if (!evidence->may_be_path)
        return NULL;
    if (evidence->traces == 0)
        return "but it has not been traced in pairs";
    // A rare error may well not recur in a pair. One that recurs whenever the collective is
    // repeated would, if it were the rank's.
    for (int i = 0; i < finding->rank_count && evidence->recurrences == evidence->traces; i++)
        if (standings[finding->ranks[i]].passes > 0)
            return "again and again, but not with every partner in pairs";
    return NULL;
}

// An error that few ranks see is theirs, unless it went wrong elsewhere in pairs too.
static bool convict_witnesses(const struct wrong_case *evidence, const struct record *record,
                              const struct standing *standings, struct new_finding *finding)
{
    bool is_theirs = !evidence->has_spread;
    for (int i = 0; i < evidence->pair_count; i++)
        for (int end = 0; end < 2; end++)
            is_theirs &= !evidence->pairs[i].saw_wrong[end] ||
                         evidence->is_witness[evidence->pairs[i].ranks[end]];
    for (int rank = 0; rank < evidence->size; rank++)
        if (evidence->is_witness[rank])
            finding_blame(finding, rank);
    int count = finding->rank_count;
    if (!is_theirs || count == 0 || (count > 1 && 2 * count > evidence->size)) {
        finding->rank_count = 0;
        return false;
    }
    text_add(&finding->message, "Only ");
    record_name_blamed(record, &finding->message, finding);
    const char *doubt = doubt_of_witnesses(evidence, standings, finding);
    finding->names_a_path = doubt != NULL;
    text_add(&finding->message, " saw wrong data in a collective, ");
    if (doubt)
        text_add(&finding->message, "%s. So it may be a path that ends there.", doubt);
    else
        text_add(&finding->message, "so it was damaged as it was received.");
    return true;
}

bool wrong_case_judge(const struct wrong_case *evidence, struct record *record)
{
    struct new_finding finding = finding_start(FINDING_WRONG_DATA, evidence->test);
    for (int i = record->finding_count - 1; i >= 0; i--) {
        if (record->findings[i].id == FINDING_WRONG_DATA) {
            finding.first_cycle = record->findings[i].first_cycle;
            record_remove_finding(record, i);
        }
    }
    text_add(&finding.message, "%s (seed %" PRId64 "). ", text_chars(&evidence->first),
             record->seed);
    int failures;
    struct standing *standings = weigh_pairs(evidence, record, &failures);
    bool is_solved = convict_ranks(evidence, record, standings, failures, &finding) ||
                     convict_path(evidence, record, standings, failures, &finding);
    bool is_named = is_solved || convict_witnesses(evidence, record, standings, &finding);
    if (!is_solved && finding.names_a_path) {
        text_add(
            &finding.remedy,
            "Do not train there yet. Run --tests links --partners all to find the other end. ");
    } else if (is_named) {
        text_add(&finding.remedy,
                 "Keep that hardware out of training. Check its memory, and dmesg for "
                 "ECC, PCIe and driver errors. ");
    } else {
        text_add(&finding.message, "%s, so nobody is named.",
                 evidence->pair_count == 0 ? "Its source has not been traced"
                 : failures == 0           ? "It could not be reproduced in pairs"
                                           : "Repeated in pairs, it singles out no rank");
        text_add(&finding.remedy,
                 "Do not train on this job's nodes yet. Give it more chances to be "
                 "traced with -N, and try another version of the library. ");
    }
    text_add(&finding.remedy, "--seed %" PRId64 " repeats the same data.", record->seed);
    record_add_finding(record, &finding);
    free(standings);
    return is_solved;
}

void wrong_case_free(struct wrong_case *evidence)
{
    text_free(&evidence->first);
    free(evidence->is_witness);
    free(evidence->pairs);
    *evidence = (struct wrong_case){0};
}
