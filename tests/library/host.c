// A program that has MPI running and calls the library: library_host ARGV0 [OPTIONS]
// Each rank writes a line of JSON to host.RANK before the first call and after each. Variables:
//   HOST_THREADS  the thread level to ask for, from 0 (single) to 3 (multiple)
//   HOST_CALLS    how many calls to make
//   HOST_GROUPS   a digit for each rank: those with the same one call together, in reverse order
//                 and in a folder of that name. A rank with 0 makes no call.
//   HOST_CUDART   the CUDA runtime, which it asks for the current GPU
//   HOST_DEVICE   the GPU to select first
//   HOST_MISUSE   makes every call that must be refused
#include "belongings.h"

#include <ddpbench.h>
#include <dlfcn.h>
#include <locale.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TAGS = 16 };

struct host {
    int argc;
    char **argv;
    int rank;
    FILE *log;
    int (*get_device)(int *device);
};

static int setting(const char *name, int otherwise)
{
    const char *value = getenv(name);
    return value ? (int)strtol(value, NULL, 10) : otherwise;
}

static void select_device(struct host *host)
{
    const char *path = getenv("HOST_CUDART");
    if (!path)
        return;
    void *runtime = dlopen(path, RTLD_NOW);
    int (*set_device)(int device) = NULL;
    if (!runtime)
        abort();
    *(void **)&set_device = dlsym(runtime, "cudaSetDevice");
    *(void **)&host->get_device = dlsym(runtime, "cudaGetDevice");
    int device = setting("HOST_DEVICE", -1);
    if (!set_device || (device >= 0 && set_device(device) != 0))
        abort();
}

static void log_state(const struct host *host, MPI_Comm comm, int code, bool has_mail)
{
    int device = -1;
    if (host->get_device && host->get_device(&device) != 0)
        device = -2;
    (void)fprintf(host->log, "{\"code\": %d, \"mail_is_intact\": %s, \"device\": %d, ", code,
                  has_mail ? "true" : "false", device);
    belongings_describe(host->log, comm);
    (void)fprintf(host->log, "}\n");
    (void)fflush(host->log);
}

// With messages of every small tag waiting to be received, which the library must not take.
static int call_with_mail_waiting(const struct host *host, MPI_Comm comm, int next, bool *is_intact)
{
    int letters[TAGS];
    MPI_Request sends[TAGS];
    for (int tag = 0; tag < TAGS; tag++) {
        letters[tag] = tag;
        MPI_Isend(&letters[tag], 1, MPI_INT, next, tag, comm, &sends[tag]);
    }
    int code = ddpbench_run(comm, host->argc, host->argv);
    for (int tag = 0; tag < TAGS; tag++) {
        int letter = -1;
        MPI_Recv(&letter, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
        *is_intact &= letter == tag;
    }
    MPI_Status statuses[TAGS]; // gcc takes MPICH's MPI_STATUSES_IGNORE for an empty array
    MPI_Waitall(TAGS, sends, statuses);
    return code;
}

// A receive that any message would match. It is called off, which succeeds only if none did.
static bool stayed_open(MPI_Request *wildcard)
{
    MPI_Status status;
    int was_cancelled = 0;
    MPI_Cancel(wildcard);
    MPI_Wait(wildcard, &status);
    MPI_Test_cancelled(&status, &was_cancelled);
    return was_cancelled;
}

static int call_with_wildcards_posted(const struct host *host, MPI_Comm comm, bool *is_intact)
{
    char boxes[2][4096];
    MPI_Request own, world;
    MPI_Irecv(boxes[0], sizeof boxes[0], MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &own);
    MPI_Irecv(boxes[1], sizeof boxes[1], MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
              &world);
    int code = ddpbench_run(comm, host->argc, host->argv);
    *is_intact &= stayed_open(&own);
    *is_intact &= stayed_open(&world);
    return code;
}

static int call_repeatedly(struct host *host, MPI_Comm comm)
{
    int rank, size, code = -1;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    select_device(host);
    belongings_set_up(comm);
    log_state(host, comm, code, true);
    for (int call = 0; call < setting("HOST_CALLS", 2); call++) {
        bool is_intact = true;
        MPI_Barrier(comm);
        code = call % 2 ? call_with_wildcards_posted(host, comm, &is_intact)
                        : call_with_mail_waiting(host, comm, (rank + 1) % size, &is_intact);
        log_state(host, comm, code, is_intact);
    }
    return code;
}

static int call_in_groups(struct host *host, const char *groups)
{
    char folder[] = {groups[host->rank], '\0'};
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, folder[0] == '0' ? MPI_UNDEFINED : folder[0], -host->rank,
                   &comm);
    if (comm == MPI_COMM_NULL)
        return 0;
    (void)mkdir(folder, 0777); // by whichever rank is first
    if (chdir(folder) != 0)
        abort();
    int code = call_repeatedly(host, comm);
    MPI_Comm_free(&comm);
    return code;
}

static int call_in_child(const struct host *host)
{
    pid_t child = fork();
    if (child == 0)
        _exit(ddpbench_run(MPI_COMM_WORLD, host->argc, host->argv));
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status)
               ? WEXITSTATUS(status)
               : -1;
}

static int call_between_ranks(const struct host *host)
{
    MPI_Comm bridge;
    MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, host->rank ^ 1, 0, &bridge);
    int code = ddpbench_run(bridge, host->argc, host->argv);
    MPI_Comm_free(&bridge);
    return code;
}

static void misuse(const struct host *host, int before_init)
{
    int null = ddpbench_run(MPI_COMM_NULL, host->argc, host->argv);
    int bridge = call_between_ranks(host);
    int first_child = call_in_child(host);
    int proper = ddpbench_run(MPI_COMM_WORLD, host->argc, host->argv);
    int later_child = call_in_child(host);
    MPI_Finalize();
    (void)fprintf(host->log,
                  "{\"before_init\": %d, \"null\": %d, \"bridge\": %d, \"first_child\": %d, "
                  "\"proper\": %d, \"later_child\": %d, \"after_finalize\": %d}\n",
                  before_init, null, bridge, first_child, proper, later_child,
                  ddpbench_run(MPI_COMM_WORLD, host->argc, host->argv));
}

int main(int argc, char **argv)
{
    static const int LEVELS[] = {MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED,
                                 MPI_THREAD_MULTIPLE};
    struct host host = {.argc = argc - 1, .argv = argv + 1};
    bool misuses = getenv("HOST_MISUSE");
    int code = misuses ? ddpbench_run(MPI_COMM_WORLD, host.argc, host.argv) : 0, provided;
    MPI_Init_thread(NULL, NULL, LEVELS[setting("HOST_THREADS", 3)], &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &host.rank);
    (void)setlocale(LC_NUMERIC, ""); // the tests see from the log whether it was there
    char name[32];
    (void)snprintf(name, sizeof name, "host.%d", host.rank);
    host.log = fopen(name, "w");
    if (!host.log)
        abort();

    if (misuses) {
        misuse(&host, code);
        return fclose(host.log) != 0;
    }
    const char *groups = getenv("HOST_GROUPS");
    code = groups ? call_in_groups(&host, groups) : call_repeatedly(&host, MPI_COMM_WORLD);
    MPI_Finalize();
    return fclose(host.log) != 0 ? 1 : code;
}
