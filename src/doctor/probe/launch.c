#include "doctor/probe/probe.h"

#include "base/sysfile.h"
#include "job/mpi_library.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MOST_ANCESTORS = 64 };
static const char TORCHRUN_SIGN[] = "TORCHELASTIC_RUN_ID";

// Each node's torchrun has an exit code of its own. And without its sign, the variables may be left
// over in a shell, with no rank 0 anywhere.
static bool must_speak(struct launch launch)
{
    return launch.rank == 0 || (launch.launcher == LAUNCHER_TORCHRUN &&
                                (launch_number("LOCAL_RANK") == 0 || !getenv(TORCHRUN_SIGN)));
}

void probe_launch(struct launch launch, struct launch_facts *facts)
{
    *facts = (struct launch_facts){
        .launch = launch,
        .offers_pmix = getenv("PMIX_RANK"),
        .offers_pmi = getenv("PMI_RANK") || getenv("PMI_PORT"),
        .is_in_slurm_step = getenv("SLURM_STEP_ID") && getenv("SLURM_NODELIST"),
        .is_torchruns_worker = launch.launcher == LAUNCHER_TORCHRUN && getenv(TORCHRUN_SIGN),
    };
    facts->speaks = must_speak(launch);
    mpi_library_name(facts->mpi, sizeof facts->mpi);
    probe_mpirun(facts->mpirun, sizeof facts->mpirun);
}

// Whether any record of a process's file in /proc satisfies `matches`.
static bool proc_has(int pid, const char *name, int separator,
                     bool (*matches)(const char *record, const void *context), const void *context)
{
    char path[64];
    PUT(path, "/proc/%d/%s", pid, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char *record = NULL;
    size_t size = 0;
    bool found = false;
    while (!found && getdelim(&record, &size, separator, file) > 0)
        found = matches(record, context);
    free(record);
    (void)fclose(file); // only read
    return found;
}

static bool is_as_ours(const char *entry, const void *variable)
{
    const char *ours = getenv(variable);
    size_t length = strlen(variable);
    return ours && strncmp(entry, variable, length) == 0 && entry[length] == '=' &&
           strcmp(entry + length + 1, ours) == 0;
}

// The environment in /proc is the one that a process was started with, so this holds neither for
// the launcher nor for a program that started MPI by itself, whose children can do the same.
static bool was_launched_as_our_rank(int pid)
{
    if (getenv("PMIX_RANK"))
        return proc_has(pid, "environ", '\0', is_as_ours, "PMIX_RANK") &&
               proc_has(pid, "environ", '\0', is_as_ours, "PMIX_NAMESPACE");
    return proc_has(pid, "environ", '\0', is_as_ours, "PMI_RANK") &&
           proc_has(pid, "environ", '\0', is_as_ours, "PMI_FD");
}

static bool maps_file(const char *mapping, const void *starts)
{
    return name_list_selects(starts, basename(mapping), 0);
}

static bool holds_socket(int pid, const char *inode)
{
    char folder_name[64], wanted[64];
    PUT(folder_name, "/proc/%d/fd", pid);
    PUT(wanted, "socket:[%s]", inode);
    DIR *folder = opendir(folder_name);
    if (!folder)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(folder));) {
        char target[64] = "";
        found = readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 &&
                strcmp(target, wanted) == 0;
    }
    (void)closedir(folder);
    return found;
}

struct client {
    int pid;
    long server_port;
};

static bool is_clients_connection(const char *connection, const void *context)
{
    const struct client *client = context;
    char port[8], inode[24];
    return sscanf(connection, "%*s %*s %*[^:]:%7s %*s %*s %*s %*s %*s %*s %23s", port, inode) ==
               2 &&
           strtol(port, NULL, 16) == client->server_port && holds_socket(client->pid, inode);
}

static bool is_pmix_client(int pid)
{
    static const char *const ADDRESSES[] = {"PMIX_SERVER_URI41", "PMIX_SERVER_URI4",
                                            "PMIX_SERVER_URI3", "PMIX_SERVER_URI2"};
    for (size_t i = 0; i < COUNT_OF(ADDRESSES); i++) {
        const char *address = getenv(ADDRESSES[i]);
        if (address && strrchr(address, ':')) {
            struct client client = {pid, strtol(strrchr(address, ':') + 1, NULL, 10)};
            return proc_has(pid, "net/tcp", '\n', is_clients_connection, &client);
        }
    }
    return false;
}

// A profiler or a wrapper may be linked with MPI too, so that alone proves nothing.
static bool has_started_mpi(int pid)
{
    static const char SEGMENTS[] = "vader_segment.,sm_segment.,mpich_sh,ucx_shm_";
    return proc_has(pid, "maps", '\n', maps_file, MPI_FILES) &&
           (is_pmix_client(pid) || proc_has(pid, "maps", '\n', maps_file, SEGMENTS));
}

// 0 if it is not known.
static int parent_of(int pid)
{
    char path[64];
    uint64_t parent;
    PUT(path, "/proc/%d/status", pid);
    return sysfile_number(path, "PPid:", &parent) ? (int)parent : 0;
}

static void find_mpi_parent(int pid, struct launch_facts *facts)
{
    for (int depth = 0; depth < MOST_ANCESTORS && was_launched_as_our_rank(pid); depth++) {
        char path[64];
        if (has_started_mpi(pid)) {
            facts->mpi_parent = pid;
            PUT(path, "/proc/%d/comm", pid);
            sysfile_line(path, "", facts->mpi_parent_name, sizeof facts->mpi_parent_name);
            text_make_printable(facts->mpi_parent_name);
            return;
        }
        pid = parent_of(pid);
    }
}

// The first ancestor that torchrun has not started, and so torchrun itself.
static int find_torchrun(void)
{
    int pid = (int)getppid();
    for (int depth = 0;
         depth < MOST_ANCESTORS && proc_has(pid, "environ", '\0', is_as_ours, TORCHRUN_SIGN);
         depth++)
        pid = parent_of(pid);
    return pid;
}

static bool is_equal(const char *entry, const void *wanted)
{
    return strcmp(entry, wanted) == 0;
}

struct torchrun probe_torchrun(struct launch launch)
{
    int local_rank = launch_number("LOCAL_RANK"), local_size = launch_number("LOCAL_WORLD_SIZE");
    if (launch.launcher != LAUNCHER_TORCHRUN || !getenv(TORCHRUN_SIGN) || local_rank == NONE ||
        local_size <= local_rank || local_size > launch.size || launch.size > MOST_WORKERS)
        return (struct torchrun){0};
    int pid = find_torchrun();
    bool has_its_view = pid > 0;
    for (char **entry = environ; *entry; entry++)
        if (memmem(*entry, strcspn(*entry, "="), "_VISIBLE_", strlen("_VISIBLE_")))
            has_its_view &= proc_has(pid, "environ", '\0', is_equal, *entry);
    return (struct torchrun){launch.rank, launch.size, local_rank, local_size, has_its_view};
}

// As in "srun torchrun": torchrun is one task, and has made several workers that inherit its
// rank. A wrapper that only imitates torchrun's variables gives the job's own size.
static void find_torchrun_inside_task(struct launch_facts *facts)
{
    int rank = launch_number("RANK"), size = launch_number("WORLD_SIZE");
    if (!getenv(TORCHRUN_SIGN) || launch_number("LOCAL_WORLD_SIZE") < 2 || rank == NONE ||
        !facts->launch.size_variable || size <= facts->launch.size ||
        !was_launched_as_our_rank(find_torchrun()))
        return;
    facts->launch = (struct launch){true, rank, size, LAUNCHER_TORCHRUN, "WORLD_SIZE"};
    facts->is_torchruns_worker = true;
    facts->speaks = must_speak(facts->launch);
}

// Each component of Open MPI has control variables in its name, and a build without Slurm's takes
// no notice of a step. The tool interface is left initialised: some versions cannot start MPI once
// it has been finalised.
static bool open_mpi_lacks_slurm_pmi(void)
{
    int level, count;
    if (getenv("OMPI_MCA_ess") || MPI_T_init_thread(MPI_THREAD_MULTIPLE, &level) != MPI_SUCCESS ||
        MPI_T_cvar_get_num(&count) != MPI_SUCCESS)
        return false;
    bool lists_components = false, knows_slurm = false, has_pmi = false;
    for (int i = 0; i < count; i++) {
        char name[SENTENCE_BYTES];
        int size = sizeof name, no_description = 0, verbosity, binding, scope;
        MPI_Datatype type;
        MPI_T_enum choices;
        if (MPI_T_cvar_get_info(i, name, &size, &verbosity, &type, &choices, NULL, &no_description,
                                &binding, &scope) != MPI_SUCCESS)
            continue;
        lists_components |= name_list_selects("pmix_isolated_", name, 0);
        knows_slurm |= name_list_selects("plm_slurm_,schizo_slurm_", name, 0);
        has_pmi |= name_list_selects("pmix_s1_,pmix_s2_,pmix_cray_", name, 0);
    }
    return lists_components && knows_slurm && !has_pmi;
}

void probe_launch_parents(int pid, struct launch_facts *facts)
{
    find_mpi_parent(parent_of(pid), facts);
    find_torchrun_inside_task(facts);
}

void probe_launch_obstacles(struct launch_facts *facts)
{
    probe_launch_parents((int)getpid(), facts);
    char folder[PATH_MAX];
    facts->lacks_pmix = mpi_library_folder(folder) && !library_is_loaded("libpmi");
    // Flux brings a PMI of its own into a Slurm step.
    if (launch_needs_slurm_pmi(facts) && !getenv("FLUX_JOB_ID"))
        facts->lacks_slurm_pmi = open_mpi_lacks_slurm_pmi();
}
