// -g and -t. A process drives one device, so they ask for more processes.
#include "run/run.h"

#include "job/mpirun.h"

#include <errno.h>
#include <sys/auxv.h>

// For `all`, one for each visible device, or 0 on host memory. A device that cannot be used gets a
// rank too, which reports it.
static int count_ranks(const struct options *options)
{
    if (options_ranks(options) != ALL)
        return (int)options_ranks(options);
    for (int i = 0; backend_kind_at(i); i++) {
        const struct backend_kind *kind = backend_kind_at(i);
        bool is_auto = options->backend == BACKEND_AUTO;
        if (is_auto ? kind != kind->vendor->backends : i != options->backend - 1)
            continue;
        struct candidate candidate;
        candidate_survey(&candidate, kind);
        if (!is_auto || candidate_suits_node(&candidate))
            return candidate.survey.count > 0 ? candidate.survey.count : kind->vendor->pci_id != 0;
    }
    return 0;
}

static const char NO_DEVICES[] = "-g, --ngpus: 'all' counts accelerators, and this run has none; "
                                 "to test host memory, give a number";

// Under PMI_PORT, or where the size is a guess, there may be other processes.
bool run_starts_ranks(const struct run *run, struct launch launch)
{
    return run->complaint.length == 0 && options_ranks(&run->options) != 1 && launch.size == 1 &&
           (!launch.has_launcher || launch.size_variable) && !getenv("PMI_PORT");
}

void run_start_ranks(struct run *run)
{
    progress_phase(&run->progress, PHASE_DEVICE_SETUP, NONE);
    int ranks = count_ranks(&run->options);
    watchdog_stop(&run->watchdog);
    if (ranks == 0)
        text_complain(&run->complaint, NO_DEVICES);
    if (run->complaint.length > 0)
        return;

    // The name that was typed, and not /proc/self/exe: it may be a drop-in's, or a wrapper's.
    char **command = options_without_ranks(run->argc, run->argv), mpirun[PATH_MAX];
    char *found = (char *)getauxval(AT_EXECFN); // NOLINT(performance-no-int-to-ptr)
    if (found && strcmp(basename(found), command[0]) == 0)
        command[0] = found;
    probe_mpirun(mpirun, sizeof mpirun);
    mpirun_exec(mpirun, ranks, command);
    text_add(&run->complaint,
             "-g, --ngpus: %s cannot be started (%s); put the launcher of %s on PATH", mpirun,
             strerror(errno), run->reports.shared.record.mpi_library);
    free((void *)command);
}

void run_refuse_more_ranks(struct run *run)
{
    struct text *why = &run->complaint;
    const char *flag = run->options.gpus > 1 || run->options.gpus == ALL ? "-g" : "-t";
    if (run->is_library) {
        text_add(why, "%s: ddpbench_run() starts no process; call it on a rank for each device",
                 flag);
        return;
    }
    int each = count_ranks(&run->options), nodes = run->job.node_count;
    if (each == 0) {
        text_add(why, NO_DEVICES);
        return;
    }
    each *= run->options.gpus == ALL ? 1 : run->job.local_size;
    text_add(why,
             "%s: a process drives one device, and only the launcher can add more; with the "
             "same nodes and settings, use: ",
             flag);
    char mpirun[PATH_MAX];
    probe_mpirun(mpirun, sizeof mpirun);
    bool is_srun = run->launch.launcher == LAUNCHER_SRUN;
    bool is_open_mpi = open_mpi_major(run->reports.shared.record.mpi_library) > 0;
    text_add_shell_word(why, is_srun ? "srun" : mpirun);
    if (is_srun)
        text_add(why, " --mpi=%s -N%d -n%d --ntasks-per-node=%d",
                 getenv("PMIX_RANK") ? "pmix" : "pmi2", nodes, nodes * each, each);
    else
        text_add(why, " -np %d %s %d --bind-to none", nodes * each,
                 is_open_mpi ? "--oversubscribe -N" : "-ppn", each);
    char **command = options_without_ranks(run->argc, run->argv);
    for (char **word = command; *word; word++) {
        text_add(why, " ");
        text_add_shell_word(why, *word);
    }
    free((void *)command);
}
