// What the rules about a stopped job share: the evidence, and the ways to file a finding.
#ifndef JUDGE_COURT_H
#define JUDGE_COURT_H

#include "judge/paths.h"
#include "record/testimony.h"

struct court {
    struct record *record;
    const struct inquest *inquest;
    const struct testimony *said; // by rank
    int size;
    const struct testimony *witness; // whose account of the phase is quoted
    bool *was_probed, *was_heard;
    bool *is_explained; // its trouble, or its partner's, already has a finding
    bool has_quoted_library;
};

// "the links test (transfer, 16 MiB, call 2)"
void court_add_whereabouts(struct text *text, const struct testimony *said);

// A draft that says where the job stopped.
struct draft court_open_finding(const struct court *court, enum finding_id id);

// The first finding also quotes the library's own view of the hang.
void court_file(struct court *court, struct draft *draft);

// For a stoppage in which no network has a part.
const char *court_remedy_inside_node(const struct court *court);

// Files the draft if it blames anyone, with the blamed ranks as the subject of `what`.
bool court_accuse(struct court *court, struct draft *draft, const char *what, const char *remedy);

void court_file_dead_links(struct court *court, struct paths *paths, const char *evidence);

#endif
