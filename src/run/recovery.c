#include "run/recovery.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/lock.h"
#include "hang/judge/stop.h"
#include "job/tree.h"

#include <setjmp.h>
#include <stdlib.h>

// How long a rank that has failed waits for the others to fail too.
static const double PATIENCE_SECONDS = 3;
static const double IDLE_WITHIN_SECONDS = 1;

struct recovery {
    struct run *run;
    MPI_Comm spare;
    jmp_buf resume_at;
};

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): a barrier that stays open ends with the job
static bool all_arrive(MPI_Comm spare)
{
    MPI_Request request;
    if (MPI_Ibarrier(spare, &request) != MPI_SUCCESS)
        return false;
    struct backoff backoff = backoff_start();
    int done = 0;
    while (MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done &&
           clock_now() - backoff.since < PATIENCE_SECONDS)
        backoff_pause(&backoff);
    return done;
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

// Work that stays on the device would block the clean-up, and then the host's own work.
static bool falls_idle(struct memory *memory)
{
    struct backoff backoff = backoff_start();
    while (memory && memory->ops->poll(memory) == STREAM_BUSY) {
        if (clock_now() - backoff.since > IDLE_WITHIN_SECONDS)
            return false;
        backoff_pause(&backoff);
    }
    return true;
}

// After a first error, more are expected and say nothing new. If any of the clean-up hangs, the
// watchdog reports the first.
static void escape(void *context)
{
    struct recovery *recovery = context;
    if (!falls_idle(recovery->run->backend.memory) || !all_arrive(recovery->spare))
        return;
    session_close(&recovery->run->session); // while what it holds on the stack is still there
    longjmp(recovery->resume_at, 1);
}

static void put_on_record(struct run *run, MPI_Comm spare, struct rank_state *own)
{
    struct job_state job_state = {
        .judge = REPORTER,
        .could_talk = true,
        .log_hint = run->emergency.transport ? run->emergency.transport->log_hint : NULL};
    if (MPI_Comm_size(spare, &job_state.rank_count) != MPI_SUCCESS ||
        MPI_Comm_rank(spare, &own->rank) != MPI_SUCCESS)
        progress_fail(&run->progress, &own->error);
    bool is_reporter = own->rank == REPORTER;
    job_state.states = NEW_ARRAY(struct rank_state, is_reporter ? job_state.rank_count : 0);
    if (!tree_gather(spare, own, job_state.states, sizeof *own, &own->error))
        progress_fail(&run->progress, &own->error);
    if (is_reporter) {
        lock(&run->reports.shared.lock);
        diagnose_stop(&run->reports.shared.record, &job_state);
        unlock(&run->reports.shared.lock);
    }
    free(job_state.states);
}

static void recover(struct run *run, MPI_Comm spare)
{
    struct rank_state own = progress_read(&run->progress);
    run->is_complete = false;
    watchdog_set_device(&run->watchdog, NULL, NULL);
    (void)backend_close(&run->backend);
    if (!run->job.node_comm) // it failed while joining
        run->job.node_comm = MPI_COMM_NULL;
    if (run->job.size > 0)
        job_leave(&run->job);
    put_on_record(run, spare, &own);
    struct channel channel = run->watchdog.channel;
    watchdog_set_channel(&run->watchdog, MPI_COMM_NULL, channel.rank, channel.size, channel.backup);
}

void recovery_run_job(struct run *run, MPI_Comm comm, MPI_Comm spare)
{
    struct recovery recovery = {.run = run, .spare = spare};
    run->progress.escape_context = &recovery;
    if (setjmp(recovery.resume_at) == 0) {
        run->progress.escape = escape;
        run_job(run, comm, comm);
        run->progress.escape = NULL;
    } else {
        run->progress.escape = NULL;
        recover(run, spare);
    }
    run->progress.escape_context = NULL;
}
