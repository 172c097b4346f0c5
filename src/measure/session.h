// What every test works with. Unless it says otherwise, each function in src/suite is collective
// over all ranks, and an error ends the job through the watchdog.
#ifndef MEASURE_SESSION_H
#define MEASURE_SESSION_H

#include "backend/backend.h"
#include "cli/options.h"
#include "job/job.h"
#include "measure/judge/wrong_data.h"
#include "measure/soak.h"
#include "record/shared_record.h"

// In place of a signal's number: --duration is over.
enum { STOP_AT_DEADLINE = 1000 };

// The last batch, from which the next one's length and deadline are predicted.
struct pace {
    uint64_t bytes;
    double call_seconds; // by the back end's clock
    double wall_seconds; // for one call, with its filling and checking
};

// A size that the sweep must measure besides its own, since a pass mark names it.
struct wanted_size {
    int collective, dtype, op; // NONE for any; the first is an index into `collectives`
    uint64_t bytes;
};

struct session {
    const struct options *options;
    struct model *model;              // NULL unless a replay was asked for
    struct wanted_size *wanted_sizes; // the same on every rank, in any order
    int wanted_size_count;
    const struct record *baseline; // on the reporter, if there is one
    struct job *job;
    struct backend *backend;
    struct shared_record *shared;
    struct comm *world;
    struct comm *pairs; // of the node or the rail, while `links` has one; else NULL
    enum link_scope pair_scope;
    int device_sharers; // the most ranks on one device; 1 on a host
    uint64_t seed;

    unsigned char *arena;
    uint64_t arena_bytes;
    uint64_t room;     // what each rank may use, the library's scratch included
    uint64_t own_room; // what this rank could

    double epoch, span_start; // of the timeline, on this rank's clock
    int64_t cycle;
    struct soak soak;
    enum test_id test;
    uint64_t trial_number; // within the test
    int *group_of;         // for every rank, while the sweep is split; else NULL
    int widest, narrowest; // the ranks of the largest and smallest communicators in this test
    bool has_graph;
    char obstacle[SENTENCE_BYTES]; // the latest reason to skip
    struct pace pace;
    int stop_signal; // agreed by all ranks; 0 if none

    struct wrong_case wrong_case; // on the recorders
    int traces;
    bool is_tracing; // mismatches are then expected, and only counted
};

// Local. The record, locked, on a recorder, who must then commit it. NULL on other ranks.
struct record *session_edit(struct session *session);
void session_commit(struct session *session, bool is_milestone);

// Local. Adds a note to the record, on the recorders.
void session_note(struct session *session, int test, const char *format, ...) PRINTF_LIKE(3);

// Local. Ends the job with the back end's error unless `ok`.
static inline void session_require(struct session *session, bool ok)
{
    if (!ok)
        progress_fail(session->job->progress, &session->backend->error);
}

// Like job_max, for up to 6 values. All ranks also learn of a signal that any has received.
void session_agree(struct session *session, double *values, int count);

// A communicator under test for the ranks with the same `group`; NULL for NONE.
// `variant` is NULL unless the library is to be held to one.
struct comm *session_connect(struct session *session, int group, enum comm_purpose purpose,
                             const struct method *variant);
// Registers the arena as -R asks. Connecting does that too, once there is an arena.
void session_register(struct session *session, struct comm *comm);
void session_disconnect(struct session *session, struct comm *comm);

// Local. The seed of the next trial's data, which depends on no timing.
uint64_t session_next_seed(struct session *session);

// So the figures include whatever else the CPU was doing.
static inline bool session_is_timed_on_host(const struct session *session)
{
    return session->backend->transport->ops->is_synchronous;
}

static inline bool session_is_on_device(const struct session *session)
{
    return session->backend->memory->ops->is_device;
}

#endif
