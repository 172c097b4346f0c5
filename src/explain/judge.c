#include "explain/judge.h"

#include "base/sort.h"

#define BIT(sign) ((sign_set)1 << (sign))

static sign_set signs_seen(const struct evidence *evidence)
{
    sign_set seen = 0;
    for (int sign = 0; sign < SIGN_COUNT; sign++)
        if ((meanings[sign].must_differ ? evidence->of[sign].differing : evidence->of[sign].first)
                .chars)
            seen |= BIT(sign);
    return seen;
}

static sign_set of_weight(enum weight weight)
{
    sign_set signs = 0;
    for (int sign = 0; sign < SIGN_COUNT; sign++)
        signs |= meanings[sign].weight == weight ? BIT(sign) : 0;
    return signs;
}

// Logs share no clock, so nothing in one is known to come before anything in another.
static bool is_before(const struct evidence *evidence, int sign, int other)
{
    const struct quote *a = &evidence->of[sign].first, *b = &evidence->of[other].first;
    return a->log_index == b->log_index && a->line < b->line;
}

// Of the signs that none comes before, the first in their list.
static int earliest(const struct evidence *evidence, sign_set signs)
{
    for (int sign = 0; sign < SIGN_COUNT; sign++) {
        bool is_first = signs & BIT(sign);
        for (int other = 0; is_first && other < SIGN_COUNT; other++)
            is_first = !(signs & BIT(other)) || !is_before(evidence, other, sign);
        if (is_first)
            return sign;
    }
    return NONE;
}

// An unknown exception that ended a process, or NONE. Without PyTorch's mark, that takes a peer or
// a launcher that misses the process before any other failure.
static int fatal_exception(const struct evidence *evidence, sign_set seen)
{
    if (seen & SIGN(UNCAUGHT))
        return SIGN_UNCAUGHT;
    sign_set missed = SIGN(PEER_GONE) | SIGN(WORKER_FAILED);
    if (!(seen & SIGN(EXCEPTION)))
        return NONE;
    sign_set nearby = 0;
    for (int sign = 0; sign < SIGN_COUNT; sign++)
        if (is_before(evidence, SIGN_EXCEPTION, sign))
            nearby |= BIT(sign);
    int next = earliest(evidence, nearby & (missed | of_weight(WEIGHT_SYMPTOM)));
    return next != NONE && missed & BIT(next) ? SIGN_EXCEPTION : NONE;
}

static bool holds(const struct meaning *meaning, sign_set seen)
{
    return (!meaning->needs[0] || meaning->needs[0] & seen) &&
           (!meaning->needs[1] || meaning->needs[1] & seen) && !(meaning->yields_to & seen);
}

int explain_first_sign(const struct evidence *evidence)
{
    sign_set seen = signs_seen(evidence), valid = 0;
    // What may have followed from an unknown error is no evidence of anything else.
    int exception = fatal_exception(evidence, seen);
    for (int sign = 0; exception != NONE && sign < SIGN_COUNT; sign++)
        if (meanings[sign].weight >= WEIGHT_SYMPTOM && meanings[sign].weight <= WEIGHT_ECHO &&
            !is_before(evidence, sign, exception))
            seen &= ~BIT(sign);
    for (int sign = 0; sign < SIGN_COUNT; sign++)
        valid |= holds(&meanings[sign], seen) ? seen & BIT(sign) : 0;
    // A slowdown does not explain a failure.
    sign_set exceptions = SIGN(EXCEPTION) | SIGN(UNCAUGHT), echoes = of_weight(WEIGHT_ECHO);
    const sign_set tiers[] = {of_weight(WEIGHT_CAUSE),
                              of_weight(WEIGHT_SUSPECT),
                              of_weight(WEIGHT_SYMPTOM),
                              exception == NONE ? 0 : BIT(exception),
                              echoes & ~SIGN(STOPPED),
                              of_weight(WEIGHT_SLOWDOWN),
                              exceptions,
                              echoes};
    for (size_t i = 0; i < COUNT_OF(tiers); i++)
        if (valid & tiers[i])
            return earliest(evidence, valid & tiers[i]);
    return NONE;
}

static int by_host(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

// The witnesses of a sign, except those with one value. Ranks from different sources need not
// agree, so only those from the best are taken.
static struct party gather(const struct evidence *evidence, enum sign sign, const char *except)
{
    const struct sightings *sightings = &evidence->of[sign];
    const struct witness *all = sightings->witnesses;
    int count = sightings->witness_count, known = 0;
    enum rank_source best =
        evidence->of[SIGN_TORCHRUN].first.chars ? RANK_FROM_GROUP : RANK_FROM_TASK;
    for (int i = 0; i < count; i++)
        best = all[i].rank != NONE && all[i].source > best ? all[i].source : best;
    bool are_global = best != RANK_FROM_GROUP && meanings[sign].blame != BLAME_NAMED;

    struct party party = {NEW_ARRAY(int, count), NEW_ARRAY(const char *, count)};
    for (int i = 0; i < count; i++) {
        if (except && all[i].value == except)
            continue;
        bool has_rank = all[i].rank != NONE && all[i].source == best;
        const struct place *place =
            has_rank && are_global ? evidence_place(evidence, all[i].rank) : NULL;
        if (has_rank)
            party.ranks[party.rank_count++] = all[i].rank;
        if (all[i].host || place)
            party.hosts[known++] = all[i].host ? all[i].host : place->host;
    }
    party.rank_count = sort_distinct(party.ranks, party.rank_count);
    qsort((void *)party.hosts, (size_t)known, sizeof *party.hosts, by_host);
    // NCCL drops a host's domain, and torchrun does not.
    for (int i = 0; i < known; i++) {
        const char *host = party.hosts[i], *last = i ? party.hosts[party.host_count - 1] : "";
        size_t length = strlen(last);
        if (i == 0 || strncmp(host, last, length) != 0 || (host[length] && host[length] != '.'))
            party.hosts[party.host_count++] = host;
    }
    return party;
}

void party_free(struct party *party)
{
    free(party->ranks);
    free((void *)party->hosts);
    *party = (struct party){0};
}

struct party explain_party(const struct evidence *evidence, enum sign sign)
{
    struct party party = gather(evidence, sign, NULL);
    if (meanings[sign].blame == BLAME_MINORITY) {
        int host_count = party.host_count;
        for (size_t i = 0; i < COUNT_OF(evidence->of[sign].values); i++) {
            party_free(&party);
            party = gather(evidence, sign, evidence->of[sign].values[i]);
            if (2 * party.host_count < host_count)
                return party;
        }
        party_free(&party);
    } else if (sign == SIGN_BAD_ORDINAL && party.rank_count == 0) {
        // This error comes before PyTorch marks lines with ranks, and before a peer could fail too.
        struct party failed = gather(evidence, SIGN_WORKER_FAILED, NULL);
        bool fits = failed.rank_count > 0 && failed.rank_count <= evidence->of[sign].witness_count;
        party_free(fits ? &party : &failed);
        return fits ? failed : party;
    }
    return party;
}
