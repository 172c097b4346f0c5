// The library: the host program owns MPI and the signals.
#include "base/clock.h"
#include "base/lock.h"
#include "base/sysfile.h"
#include "base/version.h"
#include "hang/judge/diagnosis.h"
#include "job/mpi_library.h"
#include "run/run.h"

#include <locale.h>
#include <setjmp.h>
#include <unistd.h>

#pragma GCC visibility push(default)
#include <ddpbench.h>
#pragma GCC visibility pop

// An error ends the job, since the other ranks would wait for ever; but if every rank has met one,
// nobody is left waiting, and the call returns. This is how long a rank that has failed waits for
// the others to fail too.
static const double ARRIVAL_SECONDS = 3;
static const double IDLE_WITHIN_SECONDS = 1;

struct recovery {
    struct run *run;
    MPI_Comm spare;
    struct rank_state own;
    jmp_buf resume_at;
};

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): a barrier that stays open ends with the job
// Whether every rank of `spare` calls this within a few seconds. If not, the job must end.
static bool all_ranks_arrive(MPI_Comm spare)
{
    MPI_Request request;
    if (MPI_Ibarrier(spare, &request) != MPI_SUCCESS)
        return false;
    struct backoff backoff = backoff_start();
    int done = 0;
    while (MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done &&
           clock_now() - backoff.since < ARRIVAL_SECONDS)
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
    if (!falls_idle(recovery->run->backend.memory) || !all_ranks_arrive(recovery->spare))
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

static bool attempt_job(struct recovery *recovery, MPI_Comm comm)
{
    if (setjmp(recovery->resume_at) != 0)
        return false;
    recovery->run->progress.escape = escape;
    recovery->run->progress.escape_context = recovery;
    run_job(recovery->run, comm);
    return true;
}

// run_job() on `comm`, except that it also returns, with the findings on record, if every rank
// fails. They learn that on `spare`, which has the same ranks and no other use.
static void run_job_with_recovery(struct run *run, MPI_Comm comm, MPI_Comm spare)
{
    struct recovery recovery = {.run = run, .spare = spare};
    bool has_ended_well = attempt_job(&recovery, comm);
    run->progress.escape = NULL;
    run->progress.escape_context = NULL;
    if (!has_ended_well)
        put_on_record(run, spare, &recovery.own);
}

// What must be given back, however the call ends.
struct call_state {
    MPI_Comm host, own, spare;
    struct launch place;
    locale_t plain, hosts;
    char **words;
    struct run *run;
    jmp_buf resume_at;
};

static pid_t loaded_in; // set once, before anything can read it

__attribute__((constructor)) static void note_process(void)
{
    loaded_in = getpid();
}

// A child that loads the library only after the fork has no memory of its parent, but Linux marks
// it: see `flags` of /proc/pid/stat in proc(5).
static bool is_forked_child(void)
{
    enum { FLAGS_AFTER_NAME = 7, PF_FORKNOEXEC = 0x40 };
    char line[512];
    const char *at =
        sysfile_line("/proc/self/stat", "", line, sizeof line) ? strrchr(line, ')') : NULL;
    for (int field = 0; at && field < FLAGS_AFTER_NAME; field++)
        at = strchr(at + 1, ' ');
    return getpid() != loaded_in || (at && strtoul(at, NULL, 10) & PF_FORKNOEXEC);
}

// Why the call cannot go ahead, or NULL.
static const char *find_place(MPI_Comm comm, struct launch *place)
{
    int started = 0, ended = 0, is_inter = 0;
    if (is_forked_child())
        return "in a forked child, which cannot use its parent's MPI or devices; call it in the "
               "process that the launcher started";
    if (MPI_Initialized(&started) != MPI_SUCCESS || !started)
        return "before MPI_Init; the program must start MPI itself";
    if (MPI_Finalized(&ended) != MPI_SUCCESS || ended)
        return "after MPI_Finalize; MPI cannot be started again";
    if (comm == MPI_COMM_NULL)
        return "with MPI_COMM_NULL; only the members of a communicator call it";
    if (MPI_Comm_test_inter(comm, &is_inter) != MPI_SUCCESS ||
        MPI_Comm_rank(comm, &place->rank) != MPI_SUCCESS ||
        MPI_Comm_size(comm, &place->size) != MPI_SUCCESS)
        return "with an invalid communicator";
    return is_inter ? "with an intercommunicator; join its groups with MPI_Intercomm_merge" : NULL;
}

// Split and not duplicated, since a duplicate takes on the host's hints and runs its callbacks.
static bool copy_comm(MPI_Comm comm, MPI_Comm *copy, struct error *error)
{
    MPI_Comm made;
    if (!CHECK_MPI(error, MPI_Comm_split, comm, 0, 0, &made))
        return false;
    *copy = made;
    return CHECK_MPI(error, MPI_Comm_set_errhandler, made, MPI_ERRORS_RETURN);
}

static bool all_are_armed(MPI_Comm own, bool is_armed, struct error *error)
{
    int all = is_armed;
    return CHECK_MPI(error, MPI_Allreduce, MPI_IN_PLACE, &all, 1, MPI_INT, MPI_MIN, own) &&
           (all || error_set(error, ERROR_LIBRARY, "a rank cannot start its watchdog thread"));
}

// The other ranks conclude last, so that their watchdogs watch the reporter until then.
static int share_verdict(struct run *run, MPI_Comm own, int rank, struct error *error)
{
    int exit_code = rank == REPORTER ? (int)run_conclude(run) : EXIT_ERROR;
    (void)CHECK_MPI(error, MPI_Bcast, &exit_code, 1, MPI_INT, REPORTER, own);
    if (rank != REPORTER)
        (void)run_conclude(run);
    return exit_code;
}

static int run_on(struct call_state *call, struct error *error)
{
    struct run *run = call->run;
    (void)run_arm(run, call->place);
    progress_phase(&run->progress, PHASE_FIRST_EXCHANGE, NONE);
    if (!copy_comm(call->host, &call->own, error) || !copy_comm(call->own, &call->spare, error) ||
        !all_are_armed(call->own, run->is_armed, error))
        return EXIT_ERROR;
    run_job_with_recovery(run, call->own, call->spare);
    return share_verdict(run, call->spare, call->place.rank, error);
}

static int parse_and_run(struct call_state *call, int argc, char **argv, struct error *error)
{
    // Options and reports have decimal points, whatever the host's language.
    call->plain = alloc_checked(newlocale(LC_ALL_MASK, "C", (locale_t)0));
    call->hosts = uselocale(call->plain);
    // The host's own name must not choose a command, as the program's does.
    static char name[] = "ddpbench";
    call->words = NEW_ARRAY(char *, argc > 1 ? argc : 1);
    call->words[0] = name;
    int count = 1;
    for (; count < argc && argv && argv[count]; count++)
        call->words[count] = argv[count];

    struct run *run = call->run = NEW_ARRAY(struct run, 1);
    run_init(run, count, call->words, false);
    run->is_library = true;
    if (count < argc && run->complaint.length == 0)
        text_add(&run->complaint, "ddpbench_run: argc is %d, but argv[%d] is missing", argc, count);
    if (run->options.command >= COMMAND_REPORT && run->complaint.length == 0)
        text_add(&run->complaint, "%s: is a command of the program, and not of the library",
                 command_names[run->options.command]);
    enum exit_code answer;
    return run_answer_query(run, call->place.rank == REPORTER, &answer) ? (int)answer
                                                                        : run_on(call, error);
}

// The host's communicator has no other use here, and may be the only one that there is yet.
static void escape_out_of_memory(void *context)
{
    struct call_state *call = context;
    if (!all_ranks_arrive(call->host))
        return;
    if (call->run && call->run->is_armed)
        run_abandon(call->run); // while what it holds on the stack is still there
    longjmp(call->resume_at, 1);
}

static int attempt(struct call_state *call, int argc, char **argv, struct error *error)
{
    if (setjmp(call->resume_at) != 0)
        return EXIT_ERROR;
    alloc_escape = (struct alloc_escape){escape_out_of_memory, call};
    return parse_and_run(call, argc, argv, error);
}

int ddpbench_run(MPI_Comm comm, int argc, char **argv)
{
    struct call_state call = {comm, MPI_COMM_NULL, MPI_COMM_NULL, {.has_launcher = true}};
    const char *misuse = find_place(comm, &call.place);
    if (misuse) {
        (void)fprintf(stderr, "ddpbench: ddpbench_run was called %s\n", misuse);
        return EXIT_SETUP;
    }
    struct error error = {0};
    int exit_code = attempt(&call, argc, argv, &error);
    alloc_escape = (struct alloc_escape){0};
    if (call.spare != MPI_COMM_NULL)
        (void)CHECK_MPI(&error, MPI_Comm_free, &call.spare);
    if (call.own != MPI_COMM_NULL)
        (void)CHECK_MPI(&error, MPI_Comm_free, &call.own);
    if (call.run && call.run->is_armed)
        watchdog_stop(&call.run->watchdog);
    if (call.run)
        run_free(call.run);
    free(call.run);
    free((void *)call.words);
    if (call.plain) {
        (void)uselocale(call.hosts);
        freelocale(call.plain);
    }
    if (error.origin == ERROR_NONE)
        return exit_code;
    (void)fprintf(stderr, "ddpbench: %s\n", error.message);
    return EXIT_ERROR;
}

const char *ddpbench_version(void)
{
    return DDPBENCH_VERSION;
}
