#include "run/run.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/lock.h"
#include "base/version.h"
#include "doctor/probe/probe.h"
#include "job/mpi_library.h"
#include "job/signals.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/random.h>
#include <unistd.h>

void run_init(struct run *run, int argc, char **argv, bool heeds_name)
{
    *run = (struct run){.backend_names = {[BACKEND_AUTO] = "auto"}, .argc = argc, .argv = argv};
    for (int i = 0; backend_kind_at(i); i++)
        run->backend_names[i + 1] = backend_kind_at(i)->name;
    for (int i = 0; i < collective_count; i++) {
        run->collective_names[i] = collectives[i]->name;
        run->program_names[i] = collectives[i]->program ? collectives[i]->program : "";
    }
    run->catalog = (struct catalog){run->backend_names, run->collective_names,
                                    heeds_name ? run->program_names : NULL};
    options_parse(&run->options, &run->catalog, argc, argv, &run->complaint);
    run->inputs = (struct inputs){&run->options, &run->catalog, &run->complaint};
    reports_init(&run->reports, &run->options, &run->catalog);
    run->reports.judge = inputs_judge;
    run->reports.judge_context = &run->inputs;
    run->emergency.reports = &run->reports;
    progress_init(&run->progress, run->options.timeout);
    topology_own_address(run->progress.state.switches, sizeof run->progress.state.switches);
    run->session = (struct session){
        .options = &run->options,
        .job = &run->job,
        .backend = &run->backend,
        .shared = &run->reports.shared,
        .device_sharers = 1,
    };
}

void run_free(struct run *run)
{
    setup_free(&run->setup);
    session_close(&run->session);
    inputs_free(&run->inputs);
    topology_free(&run->topology);
    reports_free(&run->reports);
    text_free(&run->complaint);
}

bool run_answer_query(struct run *run, bool prints, enum exit_code *exit_code)
{
    bool printed = true;
    if (prints && run->options.help)
        printed = options_print_help(&run->catalog, stdout);
    else if (prints && run->options.version)
        printed = puts("ddpbench " DDPBENCH_VERSION) != EOF && fflush(stdout) == 0;
    *exit_code = printed ? EXIT_PASS : EXIT_ERROR;
    return run->options.help || run->options.version;
}

enum exit_code run_refuse(struct run *run)
{
    PUT(run->reports.shared.record.usage_error, "%s", text_chars(&run->complaint));
    return reports_conclude(&run->reports);
}

enum exit_code run_fail_to_arm(void)
{
    (void)fprintf(stderr, "ddpbench: the watchdog cannot be started: %s\n", strerror(errno));
    return EXIT_ERROR;
}

bool run_arm(struct run *run, struct launch launch)
{
    run->launch = launch;
    run->reports.is_reporter = launch.rank == REPORTER;
    run->reports.has_launcher = launch.has_launcher;
    setup_start(&run->setup, &run->session, &run->catalog, run->is_library);
    struct watchdog_client client = emergency_client(&run->emergency);
    // The watchdog first, since a file system can hang too.
    lock(&run->reports.shared.lock);
    client.is_guest = run->is_library;
    run->is_armed = watchdog_start(&run->watchdog, &run->progress, launch, &client);
    reports_check_paths(&run->reports, &run->complaint);
    // Before MPI_Init, which may never return: an old pass must not be mistaken for this run's.
    if (run->reports.is_reporter && run->complaint.length == 0)
        (void)reports_save(&run->reports, &run->complaint);
    unlock(&run->reports.shared.lock);
    // A lone doctor never gets to run_job.
    if (run->options.command == COMMAND_DOCTOR && !launch.has_launcher && !run->is_library &&
        run->options.topology && run->complaint.length == 0)
        topology_check_file(run->options.topology, &run->complaint);
    return run->is_armed;
}

static const char *thread_level_name(int level)
{
    return level == MPI_THREAD_MULTIPLE     ? "multiple"
           : level == MPI_THREAD_SERIALIZED ? "serialized"
           : level == MPI_THREAD_FUNNELED   ? "funneled"
                                            : "single";
}

static void join(struct run *run, MPI_Comm comm)
{
    struct error error = {0};
    int rank = 0, size = 0, level = 0;
    if (!CHECK_MPI(&error, MPI_Comm_rank, comm, &rank) ||
        !CHECK_MPI(&error, MPI_Comm_size, comm, &size) ||
        !CHECK_MPI(&error, MPI_Query_thread, &level))
        progress_fail(&run->progress, &error);
    bool has_threads =
        level == MPI_THREAD_MULTIPLE && run->options.mpi_threads != MPI_THREADS_SINGLE;
    MPI_Comm channel = has_threads ? comm : MPI_COMM_NULL;

    struct shared_record *shared = &run->reports.shared;
    lock(&shared->lock);
    run->reports.is_reporter = rank == REPORTER;
    PUT(shared->record.mpi_threads, "%s", thread_level_name(level));
    unlock(&shared->lock);

    progress_phase(&run->progress, PHASE_FIRST_EXCHANGE, NONE);
    setup_find_mpi_addresses(&run->progress);
    if (run->watchdog.has_relay) // so that it can be probed even if MPI never joins the nodes
        lifelines_listen(&run->progress.lifelines, true);
    watchdog_set_channel(&run->watchdog, channel, rank, size, size - 1);
    job_join(&run->job, comm, &run->progress);
    run->session.widest = run->session.narrowest = size;
    watchdog_set_channel(&run->watchdog, channel, rank, size, run->job.backup);
    lock(&shared->lock);
    run->emergency.keeps_record = job_keeps_record(&run->job);
    unlock(&shared->lock);
    setup_probe_neighbours(&run->setup);
}

static void mark_set_up(struct session *session)
{
    struct record *record = session_edit(session);
    if (record) {
        record->set_up = true;
        session_commit(session, true);
    }
}

// Small enough for a reader that keeps JSON numbers in doubles, and for a person to type.
static int64_t random_number(void)
{
    uint32_t number;
    if (getrandom(&number, sizeof number, GRND_NONBLOCK) != sizeof number)
        number = (uint32_t)hash_number((uint64_t)getpid(), (uint64_t)(1e9 * clock_now()));
    return number;
}

// False if the launcher started many processes and MPI joined none of them. All but the launcher's
// first then fall silent.
static bool is_one_job(struct run *run)
{
    if (run->is_library || run->job.size > 1)
        return true;
    struct launch_facts facts;
    probe_launch(run->launch, &facts);
    facts.world_size = run->job.size;
    struct shared_record *shared = &run->reports.shared;
    lock(&shared->lock);
    bool was_waived = false;
    for (int i = 0; i < shared->record.finding_count; i++)
        was_waived |= shared->record.findings[i].id == FINDING_LAUNCHER_MISMATCH;
    bool can_run = was_waived || launch_check(&facts, &shared->record);
    if (!can_run)
        run->reports.is_reporter = facts.speaks;
    unlock(&shared->lock);
    return can_run;
}

static bool agree_on_options(struct run *run)
{
    if (run->complaint.length == 0 && run->options.root >= run->job.size)
        text_add(&run->complaint, "-r, --root: there is no rank %" PRId64 " among %d",
                 run->options.root, run->job.size);
    if (run->complaint.length == 0 && options_ranks(&run->options) != 1)
        run_refuse_more_ranks(run);
    groups_check_fit(&run->options, run->job.size, &run->complaint);
    if (!inputs_agree(&run->inputs, &run->session))
        return false;
    // First, since lone ranks all take themselves for the reporter until then.
    bool can_run = is_one_job(run);
    int64_t numbers[] = {run->options.seed == NONE ? random_number() : run->options.seed,
                         random_number()};
    job_broadcast(&run->job, REPORTER, numbers, sizeof numbers);
    run->session.seed = (uint64_t)numbers[0];
    struct shared_record *shared = &run->reports.shared;
    lock(&shared->lock);
    shared->record.seed = numbers[0];
    shared->record.run_id = numbers[1];
    unlock(&shared->lock);
    can_run &= setup_check(&run->setup, CHECK_OPTIONS);
    lock(&shared->lock);
    rules_drop_foresight(&shared->record);
    unlock(&shared->lock);
    return can_run;
}

static bool device_answers(void *memory)
{
    return ((struct memory *)memory)->ops->answers(memory);
}

static bool open_backend(struct run *run)
{
    struct setup *setup = &run->setup;
    progress_phase(&run->progress, PHASE_DEVICE_SETUP, NONE);
    setup_place(setup);
    lock(&run->reports.shared.lock);
    run->emergency.transport = setup->choice.kind->transport;
    unlock(&run->reports.shared.lock);
    if (!setup_check(setup, CHECK_BEFORE_OPENING))
        return false;
    setup_open(setup);
    if (run->backend.memory && run->backend.memory->ops->answers)
        watchdog_set_device(&run->watchdog, device_answers, run->backend.memory);
    run->progress.explain = setup_explain_error;
    run->progress.explain_context = setup;
    return setup_check(setup, CHECK_AFTER_OPENING);
}

// With `auto`, this cannot be known any earlier.
static bool suits_backend(struct run *run)
{
    const struct options *options = &run->options;
    const struct backend_kind *kind = run->setup.choice.kind;
    const char *need =
        options->graph_launches > 0 && !kind->transport->has_graphs
            ? "-G, --cudagraph: only the nccl and rccl back ends have graphs"
        : options->registration > 0 && !kind->transport->register_buffer
            ? "-R, --local_register: only the nccl and rccl back ends register buffers"
        : options->aggregation > 1 && !kind->transport->begin_group
            ? "-m, --agg_iters: only the nccl and rccl back ends aggregate calls"
        : options->variants && !kind->transport->has_variants
            ? "--variants: only the nccl back end has a choice of algorithms"
        : options->loopback && !kind->transport->has_loopback
            ? "--loopback: only the nccl and rccl back ends can be sent through the NICs"
            : NULL;
    if (need)
        text_add(&run->complaint, "%s, and this run's is %s", need, kind->name);
    else if ((options->variants || options->loopback) && run->is_library)
        text_add(&run->complaint, "%s, and ddpbench_run() sets no variable; use the program",
                 options->variants ? "--variants: has to set NCCL_ALGO"
                                   : "--loopback: has to set NCCL_P2P_DISABLE");
    else if (options->loopback && (run->job.node_count > 1 || run->job.size == 1))
        text_add(&run->complaint,
                 "--loopback: takes one node with a rank for each GPU, and this job has %d rank%s "
                 "on %d node%s",
                 run->job.size, plural(run->job.size), run->job.node_count,
                 plural(run->job.node_count));
    return run->complaint.length == 0 || inputs_agree(&run->inputs, &run->session);
}

// Whether the run can go on. If not, there is a finding or a usage error.
static bool prepare(struct run *run, double mpi_ready_at)
{
    if (!agree_on_options(run))
        return false;
    timeline_begin(&run->session, run->reports.started_at, mpi_ready_at);
    if (!inputs_load(&run->inputs, &run->session, &run->reports.guard))
        return false;
    topology_learn(&run->topology, &run->session, &run->complaint);
    if (run->options.topology && !inputs_agree(&run->inputs, &run->session))
        return false;
    bool is_open = open_backend(run);
    // Not earlier, since each check up to here makes the ranks' entries anew.
    struct record *record = session_edit(&run->session);
    if (record) {
        topology_record(&run->topology, record);
        session_commit(&run->session, false);
    }
    return is_open && suits_backend(run) && inputs_apply(&run->inputs, &run->session) &&
           setup_check_network(&run->setup);
}

static void test(struct run *run)
{
    struct session *session = &run->session;
    timeline_end_span(session, "devices and set-up checks");
    suite_prepare_library(session);
    // What the findings warn of may kill the job while it connects, as a small /dev/shm does. No
    // rank goes on before the reporter has, since connecting starts with a meeting.
    lock(&run->reports.shared.lock);
    PUT(run->emergency.status_address, "%s", run->backend.transport->status_address);
    reports_show_findings(&run->reports);
    unlock(&run->reports.shared.lock);
    session->world = session_connect(session, 0, PURPOSE_WORLD, NULL);
    timeline_end_span(session, "communicator");
    // After the communicator, which takes memory of its own.
    progress_phase(&run->progress, PHASE_DEVICE_SETUP, NONE);
    bool can_test = setup_check(&run->setup, CHECK_AFTER_CONNECTING) &&
                    run->options.command == COMMAND_RUN && suite_allocate(session);
    if (can_test)
        session_register(session, session->world);
    timeline_end_span(session, "buffers");
    mark_set_up(session);
    if (can_test) {
        run->is_complete = suite_run(session);
        progress_phase(&run->progress, PHASE_TEARDOWN, NONE);
        if (session->cycle > (run->options.cycles == 1) || !run->is_complete)
            timeline_end_span(session,
                              session->cycle > 0 ? "later cycles" : test_names[session->test]);
        setup_check(&run->setup, CHECK_AFTER_TESTS);
    }
    progress_phase(&run->progress, PHASE_TEARDOWN, NONE);
    session_disconnect(session, session->world);
    arena_release(session);
}

void run_job(struct run *run, MPI_Comm comm)
{
    struct session *session = &run->session;
    double mpi_ready_at = run->is_library ? 0 : clock_now();
    join(run, comm);
    run->is_complete = true;
    if (prepare(run, mpi_ready_at))
        test(run);
    else if (!run->reports.shared.record.usage_error[0])
        mark_set_up(session);
    progress_phase(&run->progress, PHASE_TEARDOWN, NONE);
    watchdog_set_device(&run->watchdog, NULL, NULL);
    session_require(session, backend_close(&run->backend));

    struct record *record = session_edit(session);
    if (record && session->stop_signal && session->stop_signal != STOP_AT_DEADLINE)
        PUT(record->interrupted_by, "%s", signal_name(session->stop_signal));
    if (record)
        session_commit(session, session->stop_signal != 0);
    job_meet(&run->job);
    // A rank that falls silent from here on may simply have left.
    progress_phase(&run->progress, PHASE_LEAVING, NONE);
    job_meet(&run->job);
    watchdog_set_channel(&run->watchdog, MPI_COMM_NULL, run->job.rank, run->job.size,
                         run->job.backup);
    job_leave(&run->job);
}

void run_abandon(struct run *run)
{
    session_close(&run->session);
    run->is_complete = false;
    watchdog_set_device(&run->watchdog, NULL, NULL);
    (void)backend_close(&run->backend); // after a first error, more say nothing new
    if (!run->job.node_comm)            // it failed while joining
        run->job.node_comm = MPI_COMM_NULL;
    if (run->job.size > 0)
        job_leave(&run->job);
    struct channel channel = run->watchdog.channel;
    watchdog_set_channel(&run->watchdog, MPI_COMM_NULL, channel.rank, channel.size, channel.backup);
}

bool run_would_pass(struct run *run)
{
    lock(&run->reports.shared.lock);
    bool would_pass = run->is_complete && reports_would_pass(&run->reports);
    unlock(&run->reports.shared.lock);
    return would_pass;
}

enum exit_code run_conclude(struct run *run)
{
    struct reports *reports = &run->reports;
    enum exit_code exit_code = EXIT_PASS;
    lock(&reports->shared.lock);
    reports->shared.record.finished = run->is_complete;
    if (reports->is_reporter)
        exit_code = reports_conclude(reports);
    reports->is_concluded = true;
    unlock(&reports->shared.lock);
    return exit_code;
}
