#include "doctor/rules.h"

#include <inttypes.h>
#include <string.h>

enum { FILES_TO_START_MPI = 24 }; // Open MPI 4 takes about 17, and the watchdog and reports more

static const char *const LAUNCHER_NAMES[] = {
    [LAUNCHER_NONE] = "a shell",
    [LAUNCHER_OPEN_MPI] = "Open MPI's mpirun",
    [LAUNCHER_HYDRA] = "the mpiexec of MPICH or Intel MPI",
    [LAUNCHER_PMI] = "a launcher that speaks PMI",
    [LAUNCHER_PMIX] = "a launcher that speaks PMIx",
    [LAUNCHER_SRUN] = "srun",
    [LAUNCHER_TORCHRUN] = "torchrun",
};

static bool is_mpich(const char *mpi)
{
    return strncmp(mpi, "MPICH Version", strlen("MPICH Version")) == 0;
}

// Open MPI 4 and older take any process of a Slurm step for one that srun has launched.
bool launch_needs_slurm_pmi(const struct launch_facts *facts)
{
    return open_mpi_major(facts->mpi) && open_mpi_major(facts->mpi) <= 4 &&
           facts->is_in_slurm_step && !facts->offers_pmix &&
           facts->launch.launcher != LAUNCHER_OPEN_MPI;
}

// What would come of the launch, or NULL if it may work.
static const char *outcome(const struct launch_facts *facts)
{
    static const char LONE_RANKS[] = "Each process would be a job of its own, and test nothing.";
    enum launcher launcher = facts->launch.launcher;
    bool are_many = facts->launch.size > 1;
    if (facts->world_size > 0)
        return are_many && facts->world_size == 1
                   ? "MPI made each process a job of its own, which would test nothing."
                   : NULL;
    if (launch_needs_slurm_pmi(facts) && facts->lacks_slurm_pmi)
        return "Inside a Slurm step this MPI needs PMIx, and none is offered, so MPI_Init would "
               "abort.";
    if (are_many && facts->is_torchruns_worker)
        return facts->offers_pmix || facts->offers_pmi
                   ? "The workers of a node would all claim one rank, and MPI_Init would abort or "
                     "hang."
                   : LONE_RANKS;
    if (are_many && launcher == LAUNCHER_HYDRA && open_mpi_major(facts->mpi) && !facts->offers_pmix)
        return LONE_RANKS;
    if (are_many && is_mpich(facts->mpi) && facts->offers_pmix && !facts->offers_pmi &&
        facts->lacks_pmix)
        return "This MPI does not speak PMIx, so it would abort or run each process alone.";
    return NULL;
}

static void report_mismatch(const struct launch_facts *facts, const char *consequence,
                            struct record *record)
{
    const struct launch *launch = &facts->launch;
    struct new_finding finding = finding_start(FINDING_LAUNCHER_MISMATCH, NONE);
    text_add(&finding.message, "ddpbench uses %s, and was started by %s", facts->mpi,
             LAUNCHER_NAMES[launch->launcher]);
    if (launch->size_variable)
        text_add(&finding.message, " (%s=%d)", launch->size_variable, launch->size);
    text_add(&finding.message, ". %s", consequence);
    text_add(&finding.remedy, "Launch with ");
    if (facts->is_in_slurm_step)
        text_add(&finding.remedy,
                 "srun --mpi=%s ddpbench (srun --mpi=list shows what there is), or ",
                 srun_mpi_type(facts->mpi));
    text_add(&finding.remedy, "this MPI's own launcher: %s -np %d ddpbench", facts->mpirun,
             launch->size);
    record_add_finding(record, &finding);
}

static void report_nesting(const struct launch_facts *facts, struct record *record)
{
    struct new_finding finding = finding_start(FINDING_NESTED_LAUNCH, NONE);
    text_add(&finding.message,
             "ddpbench was started from inside process %d (%s), which is already rank %d of an "
             "MPI job. A second MPI_Init for that rank would abort or hang.",
             facts->mpi_parent, facts->mpi_parent_name, facts->launch.rank);
    text_add(&finding.remedy,
             "Launch ddpbench by itself, before or after that program: %s -np %d ddpbench. Or "
             "call ddpbench_run() of libddpbench.so from it.",
             facts->mpirun, facts->launch.size);
    record_add_finding(record, &finding);
}

bool launch_lacks_files(const struct launch_facts *facts)
{
    return facts->file_limit > 0 && facts->file_limit < facts->open_files + FILES_TO_START_MPI;
}

static void report_file_limit(const struct launch_facts *facts, struct record *record)
{
    struct new_finding finding = finding_start(FINDING_FILE_LIMIT, NONE);
    text_add(&finding.message,
             "Rank %d may open only %" PRId64 " files (ulimit -n), and needs %" PRId64
             " just to start MPI.",
             facts->launch.rank, facts->file_limit, facts->open_files + FILES_TO_START_MPI);
    text_add(&finding.remedy, "%s", FILE_LIMIT_REMEDY);
    record_add_finding(record, &finding);
}

bool launch_check(const struct launch_facts *facts, struct record *record)
{
    const char *consequence = outcome(facts);
    if (facts->mpi_parent > 0) {
        report_nesting(facts, record);
        return record_waives(record, FINDING_NESTED_LAUNCH);
    }
    if (consequence)
        report_mismatch(facts, consequence, record);
    if (launch_lacks_files(facts))
        report_file_limit(facts, record);
    return (!consequence || record_waives(record, FINDING_LAUNCHER_MISMATCH)) &&
           (!launch_lacks_files(facts) || record_waives(record, FINDING_FILE_LIMIT));
}
