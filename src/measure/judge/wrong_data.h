// Whose fault wrong data is. A run has one such finding, which is rewritten as
// the evidence grows.
#pragma once

#include "record/record.h"

enum damage { DAMAGE_OUTPUT, DAMAGE_BEFORE, DAMAGE_AFTER, DAMAGE_INPUT };

// What one rank found in one batch. The rest describes the first wrong element.
struct mismatch {
    int64_t wrong;
    int partner; // if only two ranks took part
    enum damage damage;
    uint64_t call, index;
    uint64_t expected, actual;
    unsigned element_bytes; // 0 if a second look found nothing
    bool is_unwritten;
    bool has_one_reader; // no other rank could have seen it, whoever made it
    bool is_alone;       // in its group, so nothing came over a path
};

// What one rank found when the call was repeated in pairs.
struct pair_report {
    int partner;
    bool saw_wrong;
};

struct pair_evidence {
    int ranks[2];
    bool saw_wrong[2];
};

// The evidence so far. Zero is none.
struct wrong_data {
    int size, test;
    int64_t batches;
    bool began_in_transfer;
    struct text first; // the first mismatch, in words
    bool *has_seen_it; // by rank: an error in a collective
    bool has_spread;   // several ranks saw wrong output in one batch, so it may have been sent
    bool may_be_path;  // a rank saw it in data that came from other ranks
    int retests,
        recurrences; // finished retests of a collective, and those in which it failed again
    struct pair_evidence *pairs;
    int pair_count;
};

// `mismatches` has one entry for each rank. Also counts them against the ranks in the record.
void wrong_data_observe(struct wrong_data *evidence, struct record *record, enum test_id test,
                        const char *subject, const struct mismatch *mismatches);
void wrong_data_add_round(struct wrong_data *evidence, const struct pair_report *reports);

// After the last round. `has_recurred` is of the failed collective, repeated as it was.
void wrong_data_end_retest(struct wrong_data *evidence, bool has_recurred);

// Rewrites the finding. True if the pairs have shown whose fault it is.
bool wrong_data_judge(const struct wrong_data *evidence, struct record *record);

void wrong_data_free(struct wrong_data *evidence);
