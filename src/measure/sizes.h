// How large each test's calls are, and the memory that they take.
#ifndef MEASURE_SIZES_H
#define MEASURE_SIZES_H

#include "measure/collective.h"
#include "measure/session.h"

enum { MOST_LINK_CALLS = 4 }; // that `links` times together

// All but sizes_allocate() are local, and give the same on every rank.

// The sweep's sizes in bytes, before they are rounded to a count.
struct sweep {
    uint64_t first, last;
    bool is_open_ended;    // the user named no end, so it may stop early
    bool is_over;          // only the sizes that pass marks name are left
    uint64_t least_wanted; // of those
};
struct sweep sizes_sweep(const struct session *session);

// Takes the next size off the sweep, or one that a pass mark names for this trial if that is
// smaller. False after the last.
bool sizes_take(const struct session *session, const struct trial *trial, struct sweep *sweep,
                uint64_t *bytes);

// The room that one call takes, with the library's scratch.
uint64_t sizes_need(const struct session *session, const struct trial *trial);
bool sizes_fit(const struct session *session, const struct trial *trial);

// The usual bytes, or less if -e or the memory says so.
uint64_t sizes_for_correctness(const struct session *session);
uint64_t sizes_for_links(const struct session *session);
uint64_t sizes_usual_for_links(const struct session *session);

// Makes the arena. False, with a finding, if what was asked for cannot fit.
bool sizes_allocate(struct session *session);
void sizes_release(struct session *session);

// On a recorder. Blames the ranks whose `rooms` are short, and continues the message with
// " needs ... and ... is free".
void sizes_describe_shortage(const struct session *session, const struct record *record,
                             const uint64_t *rooms, uint64_t need, struct new_finding *finding);

#endif
