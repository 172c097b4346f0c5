// `doctor` where MPI is not to be started: alone, under torchrun, and for ddpbench.doctor().
#include "run/run.h"

#include "base/lock.h"
#include "base/version.h"
#include "explain/explain.h"

#include <errno.h>
#include <unistd.h>

static const char STEP_VARIABLE[] = "DDPBENCH_WORKER";

static struct launch_facts launch_of(struct launch launch, int pid)
{
    struct launch_facts facts;
    probe_launch(launch, &facts);
    probe_launch_parents(pid, &facts);
    return facts;
}

bool doctor_needs_no_mpi(struct launch launch)
{
    return !launch.has_launcher || getenv(STEP_VARIABLE) ||
           probe_torchrun(launch_of(launch, (int)getpid()).launch).size > 0;
}

// Standard input has what `probe` has answered on each rank, and first on this one.
static bool judge_workers(struct run *run, FILE *out)
{
    struct worker *heard = NULL, next;
    int count = 0;
    while (fread(&next, sizeof next, 1, stdin) == 1)
        if (strncmp(next.version, DDPBENCH_VERSION, sizeof next.version) == 0 && next.rank >= 0 &&
            next.rank < next.size && next.size <= MOST_WORKERS && backend_kind_at(next.backend) &&
            (count == 0 || next.size == heard->size))
            *APPEND(heard, count) = next;
    errno = EINVAL;
    if (count == 0)
        return false;
    setup_check_workers(&run->setup, heard, count);
    const struct record *record = &run->reports.shared.record;
    bool is_written = fprintf(out, "%s\n", heard->rank == 0 ? record->set_up_summary : "") > 0 &&
                      explain_write_json(record, out);
    free(heard);
    return is_written;
}

// The caller minds the time, and takes the answer from the file of --json.
static enum exit_code serve_python(struct run *run, struct launch launch, const char *step)
{
    const char *path = run->options.files[FILE_JSON];
    if (!path)
        text_complain(&run->complaint, "%s: is for ddpbench.doctor(); unset it", STEP_VARIABLE);
    if (!path || run->complaint.length > 0)
        return run_refuse(run);
    setup_start(&run->setup, &run->session, &run->catalog, false);
    FILE *out = fopen(path, "we");
    bool is_written = false;
    if (out && strcmp(step, "judge") == 0) {
        is_written = judge_workers(run, out);
    } else if (out) {
        struct launch_facts facts = launch_of(launch, (int)getppid());
        struct worker worker;
        setup_probe_worker(&run->setup, &facts, &worker);
        is_written = fwrite(&worker, sizeof worker, 1, out) == 1;
    }
    if (out && fclose(out) == 0 && is_written)
        return EXIT_PASS;
    (void)fprintf(stderr, "ddpbench: cannot answer in %s: %s\n", path, strerror(errno));
    return EXIT_ERROR;
}

// False if torchrun has started more workers on this node than it shows devices.
static bool check_torchrun(struct run *run, const struct launch_facts *launch)
{
    struct setup setup = run->setup;
    struct worker worker;
    setup_probe_worker(&setup, launch, &worker);
    worker.rank = worker.torchrun.local_rank;
    worker.size = worker.torchrun.local_size;
    bool is_short = worker_foresees_shortage(&worker) &&
                    !is_chosen(run->options.waived, FINDING_TOO_FEW_DEVICES);
    if (is_short)
        setup_check_workers(&setup, &worker, 1);
    setup_free(&setup);
    if (worker.torchrun.size == worker.size)
        return !is_short;
    struct new_finding finding = finding_start_warning(FINDING_COVERAGE);
    text_add(&finding.message, "Under torchrun each node is checked by itself, and gives a report "
                               "of its own. This one holds for no other node.");
    text_add(&finding.remedy,
             "To compare the nodes, call ddpbench.doctor() in the script, or run: "
             "srun --mpi=%s ddpbench doctor",
             srun_mpi_type(run->reports.shared.record.mpi_library));
    lock(&run->reports.shared.lock);
    record_add_finding(&run->reports.shared.record, &finding);
    unlock(&run->reports.shared.lock);
    return !is_short;
}

enum exit_code run_doctor_without_mpi(struct run *run, struct launch launch)
{
    const char *step = getenv(STEP_VARIABLE);
    if (step)
        return serve_python(run, launch, step);
    struct launch_facts facts = launch_of(launch, (int)getpid());
    struct torchrun torchrun = probe_torchrun(facts.launch);
    // One worker speaks for those that see the same, and the first of all writes the files.
    if (torchrun.local_rank > 0 && torchrun.has_its_view)
        return EXIT_PASS;
    for (int i = 0; torchrun.rank > 0 && i < FILE_COUNT; i++)
        run->reports.files[i].path = NULL;
    if (!run_arm(run, torchrun.size > 0 ? (struct launch){.size = 1} : launch))
        return run_fail_to_arm();
    // A sick driver can hang any call.
    progress_phase(&run->progress, PHASE_DEVICE_SETUP, NONE);
    bool is_refused = run->complaint.length > 0;
    bool can_launch = !is_refused && (torchrun.size == 0 || check_torchrun(run, &facts)) &&
                      setup_check_alone(&run->setup);
    run->is_complete = true;
    enum exit_code exit_code = is_refused ? EXIT_USAGE : run_conclude(run);
    watchdog_stop(&run->watchdog);
    if (can_launch)
        (void)setup_print_launch_line(&run->setup, run->reports.out); // or the report failed too
    return is_refused ? run_refuse(run) : exit_code;
}
