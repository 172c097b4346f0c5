// How each test and the whole run came out, for every format to show.
#ifndef REPORT_OUTCOME_H
#define REPORT_OUTCOME_H

#include "record/record.h"

enum outcome {
    OUTCOME_NOT_ASKED,
    OUTCOME_NOT_RUN,
    OUTCOME_UNFINISHED,
    OUTCOME_SKIPPED,
    OUTCOME_PASS,
    OUTCOME_FAIL,
};
extern const char *const outcome_names[];
extern const char *const verdict_words[]; // "PASS"

// Here the set-up checks count as the test NONE.
enum outcome outcome_of(const struct record *record, int test);
const char *outcome_test_name(int test);

// Each adds whole lines. The first sums up the test's links and rows; it lists the rows if they are
// few, or if asked to.
void outcome_describe(struct text *lines, const struct record *record, int test, bool lists_all);
void outcome_notes(struct text *lines, const struct record *record, int test);

// Adds what the verdict means, or nothing if the findings say it all.
void outcome_verdict(struct text *body, const struct record *record);

// The same, but for a failure it also names the findings that caused it.
void outcome_headline(struct text *body, const struct record *record);

// Beyond this, a link of almost any speed would pass.
enum { HOPELESS_RESOLUTION_PERCENT = 99 };

#endif
