#include "measure/session.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/lock.h"
#include "job/signals.h"

void *session_hold(struct session *session, void *thing, void (*release)(void *thing))
{
    if (thing)
        *APPEND(session->held, session->held_count) = (struct held){thing, release};
    return thing;
}

void session_forget(struct session *session, const void *thing)
{
    int kept = 0;
    for (int i = 0; i < session->held_count; i++)
        if (session->held[i].thing != thing)
            session->held[kept++] = session->held[i];
    session->held_count = kept;
}

void session_release(struct session *session, void *thing)
{
    for (int i = 0; i < session->held_count; i++)
        if (session->held[i].thing == thing)
            session->held[i].release(thing);
    session_forget(session, thing);
}

void session_close(struct session *session)
{
    while (session->held_count > 0)
        session_release(session, session->held[session->held_count - 1].thing);
    // After the communicators, with which it may be registered.
    if (session->arena)
        (void)backend_release(session->backend, session->arena, session->arena_bytes);
    wrong_data_free(&session->wrong_data);
    free(session->gathered);
    free(session->held);
    *session = (struct session){0};
}

void *session_gather(struct session *session, const void *mine, size_t bytes)
{
    void *all = job_gather(session->job, mine, bytes);
    free(session->gathered);
    return session->gathered = all;
}

struct record *session_edit(struct session *session)
{
    if (!job_keeps_record(session->job))
        return NULL;
    lock(&session->shared->lock);
    return &session->shared->record;
}

void session_commit(struct session *session, bool is_milestone)
{
    session->shared->changed(session->shared->context, is_milestone);
    unlock(&session->shared->lock);
}

void session_enter_part(struct session *session, struct part outer, double done, double size,
                        double total)
{
    static const double SHOW_EVERY_SECONDS = 0.25;
    session->part =
        (struct part){outer.start + outer.length * done / total, outer.length * size / total};
    // Before the tests the part is empty, and the caller may be holding the record.
    if (outer.length == 0 || clock_now() - session->part_shown_at < SHOW_EVERY_SECONDS ||
        !session_edit(session))
        return;
    session->shared->share_done = fmax(session->shared->share_done, session->part.start);
    session_commit(session, false);
    session->part_shown_at = clock_now();
}

void session_note(struct session *session, int test, const char *format, ...)
{
    struct record *record = session_edit(session);
    if (!record)
        return;
    char note[SENTENCE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    text_put_list(note, sizeof note, format, arguments);
    va_end(arguments);
    record_add_note(record, test, "%s", note);
    session_commit(session, false);
}

void session_agree(struct session *session, double *values, int count)
{
    enum { MOST_VALUES = 6 };
    int received = signals_received();
    // The first cycle is always finished, and so is the search for the source of wrong data.
    if (!received && session->deadline > 0 && session->cycle > 0 && !session->is_retesting &&
        clock_now() > session->deadline)
        received = STOP_AT_DEADLINE;
    // Apart, so that an urgent signal wins whatever the numbers of the two are.
    double all[2 + MOST_VALUES] = {signal_is_urgent(received) ? received : 0, received};
    for (int i = 0; i < count; i++)
        all[2 + i] = values[i];
    job_max(session->job, all, 2 + count);
    for (int i = 0; i < count; i++)
        values[i] = all[2 + i];
    session->stop_signal = (int)(all[0] > 0 ? all[0] : all[1]);
}

void session_register(struct session *session, struct comm *comm)
{
    enum registration asked = (enum registration)session->options->registration, done = asked;
    if (asked == REGISTER_NOTHING)
        return;
    if (comm) {
        progress_activity(session->job->progress, ACTIVITY_CALLING);
        session_require(session, comm->transport->ops->register_buffer(
                                     comm, session->arena, session->arena_bytes, &done));
    }
    double shortfall = asked - done;
    job_max(session->job, &shortfall, 1);
    if (shortfall > 0 && comm == session->world)
        session_note(session, NONE, "-R %d has no full effect: %s %s.", (int)asked,
                     session->backend->transport->library,
                     shortfall < asked
                         ? "has no symmetric windows here, so the buffers are registered "
                           "as by -R 1"
                         : "does not register buffers; that takes 2.19 or newer, "
                           "without NCCL_LOCAL_REGISTER=0");
}

static void abandon_members(void *members)
{
    if (*(MPI_Comm *)members != MPI_COMM_NULL)
        (void)MPI_Comm_free(members);
}

static void abandon_comm(void *comm)
{
    (void)((struct comm *)comm)->transport->ops->disconnect(comm);
}

struct comm *session_connect(struct session *session, int group, enum comm_purpose purpose,
                             const struct method *variant)
{
    struct job *job = session->job;
    struct transport *transport = session->backend->transport;
    progress_phase(job->progress, PHASE_COMM_SETUP, session->world ? (int)session->test : NONE);
    MPI_Comm members = job_split(job, group);
    session_hold(session, &members, abandon_members);
    struct comm *comm = NULL;
    if (group != NONE) {
        progress_activity(job->progress, ACTIVITY_CALLING);
        comm = transport->ops->connect(transport, members, purpose,
                                       variant ? variant : &(struct method){0});
        session_require(session, session_hold(session, comm, abandon_comm) != NULL);
    }
    job_meet(job);
    session_forget(session, &members);
    job_free_comm(job, &members);
    // Calls on a symmetric window would take kernels of their own, whatever the variant.
    if (session->arena && !variant)
        session_register(session, comm);
    if (session->world)
        progress_phase(job->progress, PHASE_TEST, (int)session->test);
    session->pace = (struct pace){0};
    return comm;
}

void session_disconnect(struct session *session, struct comm *comm)
{
    job_meet(session->job);
    if (comm) {
        session_forget(session, comm);
        progress_activity(session->job->progress, ACTIVITY_CALLING);
        session_require(session, comm->transport->ops->disconnect(comm));
    }
    job_meet(session->job);
    session->pace = (struct pace){0};
}

uint64_t session_next_seed(struct session *session)
{
    uint64_t seed = hash_number(hash_number(0, session->seed), (uint64_t)session->cycle);
    // Counted from links, so that a seed gives each test the data that it did in release 0.1.0.
    uint64_t test = (uint64_t)session->test - TEST_LINKS;
    return hash_number(hash_number(seed, test), session->trial_number++);
}

static const double SHORTEST_SHOWN_WAIT_SECONDS = 1e-3;

static void add_span(struct record *record, int rank, const char *name, struct interval interval)
{
    struct span *span = APPEND(record->timeline, record->span_count);
    *span = (struct span){
        .rank = rank, .start_us = 1e6 * interval.start, .duration_us = 1e6 * interval.seconds};
    PUT(span->name, "%s", name);
}

static void record_span(struct session *session, const char *name, double end, struct interval wait)
{
    struct interval mine[2] = {{session->span_start - session->epoch, end - session->span_start},
                               {wait.start - session->epoch, wait.seconds}};
    struct interval(*all)[2] = session_gather(session, mine, sizeof mine);
    session->span_start = end;
    struct record *record = session_edit(session);
    if (record) {
        for (int rank = 0; rank < record->rank_count; rank++) {
            add_span(record, rank, name, all[rank][0]);
            if (all[rank][1].seconds > SHORTEST_SHOWN_WAIT_SECONDS)
                add_span(record, rank, "waiting for other ranks", all[rank][1]);
        }
        session_commit(session, false);
    }
}

void timeline_end_span(struct session *session, const char *name)
{
    record_span(session, name, clock_now(), progress_take_longest_wait(session->job->progress));
}

void timeline_begin(struct session *session, double started_at, double mpi_ready_at)
{
    job_align(session->job);
    double now = clock_now(), longest = now - started_at;
    job_max(session->job, &longest, 1);
    session->epoch = now - longest;
    session->span_start = started_at;
    if (mpi_ready_at > started_at)
        record_span(session, "MPI_Init", mpi_ready_at, (struct interval){0});
    timeline_end_span(session, "first exchange");
}
