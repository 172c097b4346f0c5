#include "run/run.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/lock.h"
#include "hang/judge/diagnosis.h"
#include "job/tree.h"

#include <setjmp.h>
#include <stdlib.h>

// How long a rank that has failed waits for the others to fail too.
static const double PATIENCE_SECONDS = 3;
static const double IDLE_WITHIN_SECONDS = 1;

struct recovery {
    struct run *run;
    MPI_Comm spare;
    struct rank_state own;
    jmp_buf resume_at;
};

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): a barrier that stays open ends with the job
bool recovery_all_arrive(MPI_Comm spare)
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
    if (!falls_idle(recovery->run->backend.memory) || !recovery_all_arrive(recovery->spare))
        return;
    recovery->own = progress_read(&recovery->run->progress);
    run_abandon(recovery->run); // while what it holds on the stack is still there
    longjmp(recovery->resume_at, 1);
}

static void put_on_record(struct run *run, MPI_Comm spare, struct rank_state *own)
{
    struct job_state job_state = {
        .reporter = REPORTER,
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

static bool attempt(struct recovery *recovery, MPI_Comm comm)
{
    if (setjmp(recovery->resume_at) != 0)
        return false;
    recovery->run->progress.escape = escape;
    recovery->run->progress.escape_context = recovery;
    run_job(recovery->run, comm, comm);
    return true;
}

void recovery_run_job(struct run *run, MPI_Comm comm, MPI_Comm spare)
{
    struct recovery recovery = {.run = run, .spare = spare};
    bool has_ended_well = attempt(&recovery, comm);
    run->progress.escape = NULL;
    run->progress.escape_context = NULL;
    if (!has_ended_well)
        put_on_record(run, spare, &recovery.own);
}
