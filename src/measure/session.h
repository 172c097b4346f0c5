// What every test works with. Unless it says otherwise, each function in measure/ and suite/ is
// collective over all ranks, and does not return from an error.
#pragma once

#include "backend/backend.h"
#include "base/input_file.h"
#include "cli/options.h"
#include "measure/judge/wrong_data.h"
#include "record/shared_record.h"

// In place of a signal's number: --duration is over.
enum { STOP_AT_DEADLINE = 1000 };

// The last batch, from which the next one's length and deadline are predicted.
struct pace {
    uint64_t bytes;
    double call_seconds; // by the back end's clock
    double wall_seconds; // for one call, with its filling and checking
};

// The last batch, if it left every output right.
struct clean_batch {
    uint64_t seed, count, next_call;
    uint32_t calls;
};

// A row whose figure is kept for each cycle of a soak. A test chooses it in the first cycle.
struct followed_row {
    struct result_key key;
    double time_us, busbw_gb_s; // in this cycle, of the slowest group; 0 if not measured
};

// A stretch of a test's work, as shares of all of it.
struct part {
    double start, length;
};
#define WHOLE_TEST ((struct part){0, 1})

struct session {
    const struct options *options;
    void *inputs[TEST_COUNT];      // what each test has loaded or planned, if anything
    const struct record *baseline; // on the reporter, if there is one
    struct job *job;
    struct backend *backend;
    struct shared_record *shared;
    struct comm *world;
    int device_sharers; // the most ranks on one device; 1 on a host
    uint64_t seed;
    // Local. The vendor's describe_speed, for this rank's device; it may add nothing.
    void (*describe_speed)(void *context, struct text *words);
    void *describe_context;

    unsigned char *arena;
    uint64_t arena_bytes;
    uint64_t room;       // what each rank may use, the library's scratch included
    uint64_t own_room;   // what this rank could
    uint64_t size_limit; // to which a drop-in cuts its sweep; else 0

    double epoch, span_start; // of the timeline, on this rank's clock
    int64_t cycle;
    double deadline; // of --duration, on this rank's clock; or 0
    struct followed_row bandwidth_row, latency_row;
    enum test_id test;
    struct part part; // that is under way
    double part_shown_at;
    uint64_t trial_number; // within the test
    int *group_of;         // for every rank, while the ranks are split into groups; else NULL
    int widest, narrowest; // the ranks of the largest and smallest communicators in this test
    bool has_graph;
    char obstacle[SENTENCE_BYTES]; // the latest reason to skip
    struct pace pace;
    struct clean_batch clean;
    struct histogram each; // of the latest calls that were timed singly
    int stop_signal;       // agreed by all ranks; 0 if none

    struct wrong_data wrong_data; // on the recorders
    int retests;
    bool is_retesting; // mismatches are then expected, and only counted

    void *gathered;
    struct held {
        void *thing;
        void (*release)(void *thing);
    } * held;
    int held_count;
};

// After an error the library goes back to its caller by longjmp. So whatever is kept across a call
// that can fail, in the heap or on the stack, must be given to the session. These are local.
void *session_hold(struct session *session, void *thing, void (*release)(void *thing));
void session_release(struct session *session, void *thing);
void session_forget(struct session *session, const void *thing); // its owner releases it after all
// Releases all that the session still has, the latest first. Heeds no error.
void session_close(struct session *session);

// Every rank's `bytes` on the recorders, valid until the next gathering; NULL elsewhere.
void *session_gather(struct session *session, const void *mine, size_t bytes);

// Local. The record, locked, on a recorder, who must then commit it. NULL on other ranks.
struct record *session_edit(struct session *session);
void session_commit(struct session *session, bool is_milestone);

// Local. Begins the part of `outer` that has this `size` and follows `done`, out of `total`.
void session_enter_part(struct session *session, struct part outer, double done, double size,
                        double total);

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

// The timeline tells when each rank went through each phase. A span is followed by its longest wait
// for other ranks, so the rank that was late is the one that did not wait.
// Aligns the ranks' clocks, and puts on record what they did before they could talk.
void timeline_begin(struct session *session, double started_at, double mpi_ready_at);
// Records the time since the last span ended.
void timeline_end_span(struct session *session, const char *name);

// So the figures include whatever else the CPU was doing.
static inline bool session_is_timed_on_host(const struct session *session)
{
    return session->backend->transport->ops->is_synchronous;
}

static inline bool session_is_on_device(const struct session *session)
{
    return session->backend->memory->ops->is_device;
}

// An input file that only one rank, any one, has to be able to read.
enum audience { TO_ALL_RANKS, TO_RECORDERS };

// Gives the bytes of `path` to the audience; `file` stays empty on other ranks. They come from
// `owner`, who has already tried to read them into `file`, or for NONE from the lowest rank that
// can. Failing that, all return false with "PATH: cause" added to `problem`. `limit` is below 2
// GiB.
bool shared_file_load(struct session *session, int owner, const char *path, size_t limit,
                      enum audience audience, struct input_file *file, struct text *problem);
