// What the rules work with: every rank's facts, and ways to fold ranks that have something in
// common, so that a fault that 512 ranks share is one message.
#pragma once

#include "doctor/facts.h"

enum { MOST_TOLD = 4 }; // groups, in one message

// In the order in which the facts become known.
enum check_stage {
    CHECK_OPTIONS,
    CHECK_BEFORE_OPENING,
    CHECK_AFTER_OPENING,
    CHECK_AFTER_CONNECTING,
    CHECK_AFTER_TESTS
};

struct doctor;

// What the checks know of a vendor. Zero is "has none".
struct vendor_rules {
    const struct vendor_terms *terms;
    const char *slurm_request;        // asks for all of a node's devices
    const char *driver_api, *runtime; // the names of that software
    bool (*knows_health)(const struct facts *facts);
    // Its own checks, after the common ones. False if the run cannot go on.
    bool (*check)(const struct doctor *doctor, enum check_stage stage);
};

struct doctor {
    const struct facts *facts;
    struct record *record; // with its ranks filled in
    const struct vendor_rules *vendor;
    const struct library *library;
    bool is_alone;       // no job: each rank stands for one device of this node
    const void *subject; // whatever one rule hands to its own callbacks
};

// The same doctor with a subject, until the end of the block.
#define ABOUT(of, subject)                                                                    \
    (&(struct doctor){(of)->facts, (of)->record, (of)->vendor, (of)->library, (of)->is_alone, \
                      subject})

static inline const struct machine *doctor_machine(const struct doctor *doctor, int rank)
{
    return &doctor->facts[rank].machine;
}

// Whether a job here uses the network between nodes, or may once it is launched.
static inline bool doctor_spans_nodes(const struct doctor *doctor)
{
    return record_uses_nics(doctor->record) || doctor->is_alone;
}

// The ranks that have one thing in common, ascending.
struct group {
    const int *ranks;
    int count, nodes;
};

// The odd one out comes first, and the usual last.
struct grouping {
    struct group *groups;
    int *ranks; // starts with those that are left out
    int count, left_out;
};

// A rank is left out if its key is 0, or if nothing is said of it.
typedef uint64_t rank_key(const struct doctor *doctor, int rank);
typedef void rank_words(const struct doctor *doctor, int rank, struct text *words);

struct grouping group_ranks(const struct doctor *doctor, rank_key *key_of, rank_words *words_of);
#define group_by_key(doctor, key_of) group_ranks(doctor, key_of, NULL)
#define group_by_words(doctor, words_of) group_ranks(doctor, NULL, words_of)
void grouping_free(struct grouping *grouping);

// The nodes that have a rank in any of the groups.
int grouping_nodes(const struct doctor *doctor, const struct grouping *grouping);

// Defines the words that are simply a string among a rank's facts.
#define SAY_FACT(name, member)                                           \
    void name(const struct doctor *doctor, int rank, struct text *words) \
    {                                                                    \
        text_add(words, "%s", doctor->facts[rank].member);               \
    }                                                                    \
    rank_words name

// " On rank 5 (gpu01): WORDS. On ranks 0-4 (gpu[02-06]): WORDS." Of many groups, only a few.
void grouping_tell(const struct doctor *doctor, const struct grouping *grouping,
                   rank_words *words_of, struct text *text);

void blame_group(struct new_finding *finding, const struct group *group);

// All but the usual group; nobody if none is more usual than the rest.
void blame_odd_ones(const struct doctor *doctor, const struct grouping *grouping,
                    struct new_finding *finding);

enum blame { BLAME_EACH, BLAME_UNLESS_ALL, BLAME_NOBODY };

// A rule that each rank passes or fails by itself.
struct check {
    enum finding_id id;
    enum severity severity;
    rank_words *fault;             // says what is wrong with a rank, or nothing
    const char *headline, *remedy; // without a remedy, it is that of the id
    rank_words *advise; // continues the remedy, for one of the ranks at fault; may be NULL
    enum blame blames;
};

// Adds one finding for each check that any rank fails. False if one fails and was not waived.
bool doctor_apply(const struct doctor *doctor, const struct check *checks, size_t count);

// The same for a warning about a path, which names nobody if all ranks have it.
void doctor_warn_of_path(const struct doctor *doctor, rank_words *cause, const char *headline,
                         const char *remedy);

struct new_finding finding_start_warning(enum finding_id id);

// One figure of one thing, to be compared with those of things of the same kind.
struct sample {
    uint64_t kind;
    double value;
};

struct samples {
    struct sample *list; // the caller frees it
    int count;
};

void samples_add(struct samples *samples, uint64_t kind, double value);
// Leaves the commonest value of each kind, and of several the greatest: things break in different
// ways, and are sound in one.
void samples_reduce(struct samples *samples);
// After that. NaN for a kind that is not there.
double samples_usual(const struct samples *samples, uint64_t kind);
