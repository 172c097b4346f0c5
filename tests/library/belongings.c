#include "belongings.h"

#include <dirent.h>
#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

// More than the library ever holds, so that one that it kept shifts the numbers of these.
enum { HANDLES = 16 };

static int callbacks; // of the program's own, which MPI made on the library's behalf

static void on_signal(int number)
{
    (void)number;
}

static void on_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    callbacks++;
}

static int on_copy(MPI_Comm comm, int key, void *state, void *value, void *copy, int *is_copied)
{
    (void)comm, (void)key, (void)state, (void)value, (void)copy;
    *is_copied = 0;
    callbacks++;
    return MPI_SUCCESS;
}

static void on_reduce(void *from, void *into, int *count, MPI_Datatype *type)
{
    (void)from, (void)into, (void)count, (void)type;
}

void belongings_set_up(MPI_Comm comm)
{
    static const int SIGNALS[] = {SIGINT, SIGUSR1, SIGPIPE, SIGALRM};
    for (size_t i = 0; i < sizeof SIGNALS / sizeof *SIGNALS; i++)
        if (sigaction(SIGNALS[i], &(struct sigaction){.sa_handler = on_signal}, NULL) != 0)
            abort();
    struct timeval period = {.tv_usec = 5000};
    if (setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL) != 0)
        abort();

    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_set_name(comm, "training");
    int key;
    MPI_Comm_create_keyval(on_copy, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(comm, key, NULL);
}

static void describe_signals(FILE *out)
{
    sigset_t blocked;
    if (sigprocmask(SIG_BLOCK, NULL, &blocked) != 0)
        abort();
    (void)fprintf(out, "\"signals\": \"");
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0)
            (void)fprintf(out, "%d:%jx:%x:%d ", number, (uintmax_t)(uintptr_t)action.sa_handler,
                          (unsigned)action.sa_flags, sigismember(&blocked, number));
    }
    (void)fprintf(out, "\", ");
}

static void describe_environment(FILE *out)
{
    uint64_t digest = 0;
    for (char **variable = environ; *variable; variable++)
        for (const char *at = *variable; *at; at++)
            digest = digest * 1099511628211U + (unsigned char)*at;
    (void)fprintf(out, "\"environment\": %ju, \"decimal_point\": \"%s\", ", (uintmax_t)digest,
                  localeconv()->decimal_point);
}

static int error_handler_of(MPI_Comm comm)
{
    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(comm, &handler);
    int number = MPI_Errhandler_c2f(handler);
    MPI_Errhandler_free(&handler);
    return number;
}

#ifdef MPICH
// MPICH reuses the numbers of communicators in no fixed order, but runs out of them early.
static long communicators_left(void)
{
    enum { MOST = 1 << 16 };
    static MPI_Comm comms[MOST];
    MPI_Comm_dup(MPI_COMM_SELF, &comms[0]);
    MPI_Comm_set_errhandler(comms[0], MPI_ERRORS_RETURN);
    int count = 1;
    while (MPI_Comm_dup(comms[0], &comms[count]) == MPI_SUCCESS)
        if (++count == MOST)
            abort();
    for (int i = 0; i < count; i++)
        MPI_Comm_free(&comms[i]);
    return count;
}
#endif

// MPI hands out the lowest free numbers.
static void describe_free_handles(FILE *out)
{
    MPI_Comm comms[HANDLES];
    MPI_Op ops[HANDLES];
    MPI_Datatype types[HANDLES];
    long sums[3] = {0};
    for (int i = 0; i < HANDLES; i++) {
        MPI_Comm_dup(MPI_COMM_SELF, &comms[i]);
        MPI_Op_create(on_reduce, 1, &ops[i]);
        MPI_Type_dup(MPI_INT, &types[i]);
        sums[0] += MPI_Comm_c2f(comms[i]);
        sums[1] += MPI_Op_c2f(ops[i]);
        sums[2] += MPI_Type_c2f(types[i]);
    }
    for (int i = 0; i < HANDLES; i++) {
        MPI_Comm_free(&comms[i]);
        MPI_Op_free(&ops[i]);
        MPI_Type_free(&types[i]);
    }
#ifdef MPICH
    sums[0] = communicators_left();
#endif
    (void)fprintf(out, "\"communicators\": %ld, \"operators\": %ld, \"types\": %ld, ", sums[0],
                  sums[1], sums[2]);
}

static int entries_in(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        abort();
    int count = 0;
    while (readdir(folder))
        count++;
    (void)closedir(folder);
    return count;
}

// Linux lists a thread for a moment after it has been joined.
static int thread_count(void)
{
    static int at_first;
    int count = entries_in("/proc/self/task");
    for (int tries = 0; at_first > 0 && count > at_first && tries < 5000; tries++) {
        (void)usleep(1000);
        count = entries_in("/proc/self/task");
    }
    at_first = at_first > 0 ? at_first : count;
    return count;
}

static long mapped_bytes(void)
{
    char pages[32];
    FILE *in = fopen("/proc/self/statm", "r");
    if (!in || !fgets(pages, sizeof pages, in) || fclose(in) != 0)
        abort();
    return strtol(pages, NULL, 10) * sysconf(_SC_PAGESIZE);
}

void belongings_describe(FILE *out, MPI_Comm comm)
{
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Comm_get_name(comm, name, &length);
    describe_signals(out);
    describe_environment(out);
    describe_free_handles(out);
    (void)fprintf(out, "\"error_handlers\": [%d, %d, %d], \"name\": \"%s\", \"callbacks\": %d, ",
                  error_handler_of(comm), error_handler_of(MPI_COMM_WORLD),
                  error_handler_of(MPI_COMM_SELF), name, callbacks);
    struct mallinfo2 heap = mallinfo2();
    (void)fprintf(out, "\"descriptors\": %d, \"threads\": %d, \"heap\": %zu, \"mapped\": %ld",
                  entries_in("/proc/self/fd"), thread_count(), heap.uordblks + heap.hblkhd,
                  mapped_bytes());
}
