#include "job/mpirun.h"

#include "base/alloc.h"
#include "base/names.h"
#include "base/text.h"
#include "job/launcher.h"
#include "job/mpi_library.h"
#include "job/supervisor.h"

#include <errno.h>
#include <sched.h>
#include <unistd.h>

// The starts of the names by which mpirun would take itself for a part of the job around it, or
// spread over a scheduler's allocation. SLURM_JOB_ID stays, for the report.
// clang-format off
static const char *const INHERITED[] = {
    "SLURM_JOBID=", "SLURM_NODELIST=", "SLURM_STEP_ID=", "PBS_JOBID=", "LSB_JOBID=", "PE_HOSTFILE=",
    "PMI_", "PMIX_RANK=", "PMIX_NAMESPACE=", "PMIX_ID=", "PMIX_SERVER_", "PMIX_DSTORE_",
    "PMIX_GDS_MODULE=", "PMIX_SYSTEM_TMPDIR=", "OMPI_COMM_WORLD_", "OMPI_UNIVERSE_SIZE=",
    "OMPI_MCA_ess", "OMPI_MCA_orte_", "OMPI_MCA_pmix=", "OMPI_MCA_mpi_oversubscribe=",
};
// clang-format on

static bool is_open_mpi(void)
{
    char mpi[96];
    mpi_library_name(mpi, sizeof mpi);
    return open_mpi_major(mpi) > 0;
}

// Each comes after a space, and holds none.
static void add_options(struct text *line, int ranks)
{
    text_add(line, " -np %d --bind-to none", ranks);
    if (!is_open_mpi()) {
        text_add(line, " -hosts localhost");
        return;
    }
    // Ranks that outnumber the slots yield while they wait. It wants an agent even on one node.
    cpu_set_t cpus;
    text_add(line, " --host localhost:%d --oversubscribe --mca plm_rsh_agent false%s",
             sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : ranks,
             geteuid() == 0 ? " --allow-run-as-root" : "");
    text_add(line, " -x " NOTICES_VARIABLE "=2"); // the ranks lack the supervisor's descriptor
}

static bool is_inherited(const char *variable)
{
    for (size_t i = 0; i < COUNT_OF(INHERITED); i++)
        if (strncmp(variable, INHERITED[i], strlen(INHERITED[i])) == 0)
            return true;
    return false;
}

void mpirun_exec(const char *mpirun, int ranks, char *const *command)
{
    // Open MPI binds its one process to a core. Where that stays, cpu-binding tells of it.
    cpu_set_t all;
    memset(&all, 0xff, sizeof all);
    if (launch_from_environment().launcher == LAUNCHER_OPEN_MPI)
        (void)sched_setaffinity(0, sizeof all, &all);

    struct text options = {0};
    add_options(&options, ranks);
    const char **words = NULL, **variables = NULL;
    int word_count = 0, variable_count = 0;
    // Called by a full path, Open MPI puts its own folders first on the ranks' search paths.
    *APPEND(words, word_count) = is_open_mpi() ? basename(mpirun) : mpirun;
    for (char *rest = options.chars + 1; rest;)
        *APPEND(words, word_count) = strsep(&rest, " ");
    bool reads_input = false;
    for (; *command; command++) {
        *APPEND(words, word_count) = *command;
        reads_input |= strstr(*command, "/dev/stdin") != NULL;
    }
    *APPEND(words, word_count) = NULL;
    for (char **variable = environ; *variable; variable++)
        if (!is_inherited(*variable))
            *APPEND(variables, variable_count) = *variable;
    *APPEND(variables, variable_count) = NULL;

    // mpirun would swallow the rest of a script that is piped into a shell.
    if (reads_input || freopen("/dev/null", "r", stdin))
        execvpe(mpirun, (char *const *)words, (char *const *)variables);
    int reason = errno;
    free((void *)words);
    free((void *)variables);
    text_free(&options);
    errno = reason;
}
