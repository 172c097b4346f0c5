// The memory that all calls are made in. All but the last three functions are local, and give the
// same on every rank.
#ifndef MEASURE_ARENA_H
#define MEASURE_ARENA_H

#include "measure/batch.h"

// The arena that a call of this size takes, and the largest size for which there is room.
uint64_t arena_for(uint64_t bytes, bool in_place);
uint64_t arena_largest_size(const struct session *session, bool in_place);

// A test's usual size, or less if -e or the memory says so.
uint64_t arena_limit_size(const struct session *session, uint64_t usual);

// The room that one call takes, with the library's scratch.
uint64_t arena_need(const struct session *session, const struct trial *trial);
bool arena_fits(const struct session *session, const struct trial *trial);

// Makes one of at least `wanted` bytes, which may depend on session->room. False, with a finding,
// if there is no room for a call of `named_size`.
bool arena_allocate(struct session *session, uint64_t named_size,
                    uint64_t (*wanted)(const struct session *));
void arena_release(struct session *session);

// Reports that `what` needs more room than there is, and blames the ranks that lack it.
void arena_report_shortage(struct session *session, int test, const char *what, uint64_t need,
                           const char *remedy);

#endif
