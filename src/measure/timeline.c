#include "measure/session.h"

#include "base/alloc.h"
#include "base/clock.h"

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
